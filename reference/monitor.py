"""Watching the evaluation sets: which metrics, their history, and the best round."""

import math
import re
from collections.abc import Callable
from typing import Any, Final, NamedTuple, Protocol

from bonsai.reference import limits
from bonsai.reference.forest import Objective
from bonsai.reference.parsing import choice, is_collection, to_number

History = dict[str, dict[str, list[float]]]

ERRORS: Final = ("rmse", "mae", "huber", "pinball")  # these compare a prediction with its label
DEVIANCES: Final = ("poisson_deviance", "gamma_deviance", "tweedie_deviance")
RANKINGS: Final = ("ndcg", "map")  # these may end in a cutoff, as `ndcg@10` does
NAMES: Final = (*ERRORS, *DEVIANCES, "logloss", "auc", "accuracy", *RANKINGS)

# The metrics that make sense under each objective. The first is the default.
SUITABLE: Final = {
    "mse": ERRORS,
    "mae": ("mae", *ERRORS),
    "huber": ("huber", *ERRORS),
    "quantile": ("pinball", *ERRORS),
    "poisson": ("poisson_deviance", "tweedie_deviance", *ERRORS),
    "gamma": ("gamma_deviance", *DEVIANCES, *ERRORS),
    "tweedie": ("tweedie_deviance", "poisson_deviance", *ERRORS),
    "logloss": ("logloss", "auc", "accuracy", *ERRORS),
    "softmax": ("logloss", "accuracy"),
    "lambdarank": ("ndcg@10", *RANKINGS),
    "custom": ERRORS,
}


class Metric(NamedTuple):
    """A measure of an evaluation set: one of ours by name, or `function(y, predictions, weights)`.

    Where there are classes, `y` holds their numbers, in the order of the model's `classes`.
    """

    name: str
    function: Callable[[Any, Any, Any], float] | None = None
    higher_is_better: bool = False


class Outcomes(NamedTuple):
    """The arguments of a metric's function."""

    y: Any
    predictions: Any
    weights: Any


class Measurer(Protocol):
    """What an engine can tell about its evaluation sets."""

    def measure(self, index: int, metric: str) -> float:
        """`metrics.measure` of one set."""

    def outcomes(self, index: int) -> Outcomes:
        """One set's labels, present predictions and weights."""


def metric_list(value: Any) -> tuple[Metric, ...]:
    """The setting: names, functions or `Metric`s, alone, in a list, or as comma-separated text."""
    if isinstance(value, str):
        value = [name.strip("[]'\" ") for name in value.split(",")]
    items = [value] if isinstance(value, Metric) or not is_collection(value) else value
    metrics = tuple(map(one_metric, items))
    if not metrics or len({metric.name for metric in metrics}) < len(metrics):
        raise ValueError("must list at least one metric, and each under a name of its own")
    return metrics


def one_metric(item: Any) -> Metric:
    """A function on its own is a loss: lower is better."""
    if isinstance(item, Metric) and item.function is not None:
        if not (isinstance(item.name, str) and callable(item.function)):
            raise ValueError("must give a Metric a name and a function, in that order")
        return item
    if callable(item):
        return Metric(getattr(item, "__name__", type(item).__name__), item)
    name = item.name if isinstance(item, Metric) else item
    family = choice(*NAMES)(cut_off(name)[0] if isinstance(name, str) else name)
    return Metric(str(name), higher_is_better=family in ("auc", "accuracy", *RANKINGS))


def cut_off(metric: str) -> tuple[str, int]:
    """A metric's name without its `@k`, and how many ranks of a query it looks at."""
    family, at, digits = metric.partition("@")
    if not at or family not in RANKINGS:
        return metric, limits.QUERY_ROWS
    if not re.fullmatch("[1-9][0-9]{0,8}", digits):
        raise ValueError(f"must give a number of ranks after the @, as in {family}@10")
    return family, int(digits)


def metrics_for(objective: str, given: tuple[Metric, ...] | None) -> tuple[Metric, ...]:
    """The given metrics if they suit the objective, or else its own."""
    suitable = SUITABLE[objective]
    for metric in given or ():
        if metric.function is None and cut_off(metric.name)[0] not in suitable:
            raise ValueError(
                f"booster.metrics has {metric.name}, which cannot judge the objective {objective}; "
                f"those that can are {', '.join(dict.fromkeys(suitable))}"
            )
    return given or (one_metric(suitable[0]),)


def loss_behind(metric: str, objective: Objective) -> Objective:
    """The objective whose loss a metric averages."""
    name = {"rmse": "mse", "pinball": "quantile"}.get(metric, metric.removesuffix("_deviance"))
    return objective._replace(name=name)


def value_of(
    metric: Metric, engine: Measurer, index: int, as_argument: Callable[[Any], Any]
) -> float:
    """A metric of one evaluation set. `as_argument` copies data for the user's function."""
    if metric.function is None:
        value = engine.measure(index, metric.name)
        return math.sqrt(value) if metric.name == "rmse" else value
    result = metric.function(*map(as_argument, engine.outcomes(index)))
    if math.isnan(to_number(result)):
        raise ValueError(
            f"the metric {metric.name!r} returned {result!r:.60} for eval_set {index}, "
            "but must return a number"
        )
    return to_number(result)


class Monitor:
    """The history of all metrics, and the best round by the first metric of the last set."""

    def __init__(self, metrics: tuple[Metric, ...], n_sets: int, patience: int) -> None:
        self.metrics = metrics
        self.patience = patience
        self.history: History = {
            f"valid_{index}": {metric.name: [] for metric in metrics} for index in range(n_sets)
        }
        self.best_value: float | None = None
        self.best_n_iters = 0

    def judge(self, n_iters: int, value: float) -> None:
        """Only a strictly better value counts, so of equal rounds the earliest is best."""
        value = -value if self.metrics[0].higher_is_better else value
        if self.best_value is None or value < self.best_value:
            self.best_value, self.best_n_iters = value, n_iters

    def record(self, n_iters: int, values: list[list[float]]) -> None:
        """Note a round's values: for each set, one for each metric."""
        for curves, own_values in zip(self.history.values(), values, strict=True):
            for curve, value in zip(curves.values(), own_values, strict=True):
                curve.append(value)
        if values:
            self.judge(n_iters, values[-1][0])

    def has_stalled(self, n_iters: int) -> bool:
        return 0 < self.patience <= n_iters - self.best_n_iters

    def copy_of_history(self) -> History:
        return {
            name: {metric: list(curve) for metric, curve in curves.items()}
            for name, curves in self.history.items()
        }
