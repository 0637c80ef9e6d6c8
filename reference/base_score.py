"""The base score: the constant that fits the labels best, given the offsets, before any tree.

Each is a formula in a few means or a quantile, which an engine computes over its rows.
"""

from collections.abc import Callable
from enum import IntEnum
from functools import partial
from typing import Final, Protocol

from bonsai.reference.arithmetic import clamp, log, without_negative_zero
from bonsai.reference.forest import Objective
from bonsai.reference.objectives import SCORE_LIMIT

NEWTON_STEPS: Final = 64
SETTLED: Final = 2.0**-40


class Term(IntEnum):
    """A number that each row has, given its label y and a score F = base + offset."""

    LABEL = 0
    SCORE = 1
    RESIDUAL = 2  # y − F
    EXPOSURE = 3  # e^F
    GRADIENT = 4
    HESSIAN = 5


class Statistics(Protocol):
    """What an engine can tell about its training rows."""

    def mean(self, term: Term, base: float, output: int) -> float:
        """The weighted mean of a term. Under `softmax` a label is 1 in its own class, or else 0."""

    def residual_quantile(self, alpha: float, output: int) -> float:
        """The weighted quantile of label − offset."""


def base_score(objective: Objective, rows: Statistics, output: int, has_offset: bool) -> float:
    """The raw score from which every row starts in one output."""
    mean = partial(rows.mean, output=output)
    match objective.name:
        case "mse":
            return mean(Term.RESIDUAL, 0.0)
        case "mae" | "huber":
            return rows.residual_quantile(0.5, output)
        case "quantile":
            return rows.residual_quantile(objective.alpha_of(output), output)
        case "lambdarank" | "custom":
            return 0.0
        case "softmax":
            return log_ratio(mean(Term.LABEL, 0.0), 1.0)
        case "logloss":
            positive = mean(Term.LABEL, 0.0)
            log_odds = log_ratio(positive, 1.0 - positive)
            return refine(log_odds - mean(Term.SCORE, 0.0), mean) if has_offset else log_odds
        case _:
            log_rate = log_ratio(mean(Term.LABEL, 0.0), mean(Term.EXPOSURE, 0.0))
            return (
                refine(log_rate, mean) if has_offset and objective.name != "poisson" else log_rate
            )


def log_ratio(above: float, below: float) -> float:
    """ln(above / below), within ±30."""
    if below == 0.0:
        return SCORE_LIMIT
    return within_limit(log(clamp(above / below, 1e-20, 1e20)))


def refine(base: float, mean: Callable[[Term, float], float]) -> float:
    """Newton's method on the base score. Steps of at most 1 cannot run away."""
    for _ in range(NEWTON_STEPS):
        base = within_limit(base)
        gradient, hessian = mean(Term.GRADIENT, base), mean(Term.HESSIAN, base)
        if abs(gradient) <= SETTLED * hessian:
            break
        base -= gradient / max(hessian, abs(gradient))
    return within_limit(base)


def within_limit(score: float) -> float:
    """A base score under a log or logit link stays within ±30."""
    return without_negative_zero(clamp(score, -SCORE_LIMIT, SCORE_LIMIT))
