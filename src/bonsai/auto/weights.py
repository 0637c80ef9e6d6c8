"""Each member's weight in the blend, by the loss on rows that none of them saw."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Final

import numpy as np

from bonsai.fast import Model
from bonsai.fast.backends import backend_named
from bonsai.fast.data import Floats, Loaded, read_examples, read_table, read_vector
from bonsai.reference import data
from bonsai.reference.data import EvalSet
from bonsai.reference.evaluation import report
from bonsai.reference.forest import Forest
from bonsai.reference.job import read_evaluation
from bonsai.reference.monitor import Metric
from bonsai.reference.plan import Plan

Loss = Callable[[list[float]], float]

VOTES: Final = 8


class Judge:
    """Held-out rows, which measure any scores. The CPU does so for every backend, in equal bits."""

    def __init__(self, plan: Plan, rows: EvalSet, n_threads: int | None) -> None:
        self.plan, self.n_threads, self.backend = plan, n_threads, backend_named("cpu")
        table = read_table(rows.X, plan.columns)
        read = partial(read_examples, self.backend.mean)
        self.examples = read_evaluation(read, rows._replace(X=Loaded(table)), plan)
        if self.examples.n_rows < table.n_rows:
            weights = read_vector(rows.sample_weight, data.WEIGHTS, table.n_rows)
            table = table.subset(np.flatnonzero(weights))
        self.X = Loaded(table)

    def scores(self, model: Model, n_iters: int | None = None) -> Floats:
        """A model's raw scores."""
        offset, n_threads = self.examples.offsets, self.n_threads
        return model.predict(self.X, raw=True, offset=offset, n_iters=n_iters, n_threads=n_threads)

    def measure(self, scores: Floats, metrics: tuple[Metric, ...]) -> dict[str, float]:
        """The metrics of these raw scores, which pass as the offsets of an empty forest."""
        plan = replace(self.plan, metrics=metrics)
        empty = Forest(plan.objective, plan.columns, (0.0,) * plan.objective.n_outputs)
        examples, measure = (
            replace(self.examples, offsets=scores.T),
            partial(report, plan, np.array),
        )
        return self.backend.evaluate(plan, empty, examples, measure, self.n_threads)


class Trial:
    """The members' scores on one set of held-out rows, as steps from where they all began."""

    def __init__(self, judge: Judge, models: list[Model], n_given: int) -> None:
        self.judge, self.models = judge, models
        self.start = judge.scores(models[0], n_given)
        self.steps = [judge.scores(model) - self.start for model in models]

    def value(self, weights: list[float]) -> float:
        """The first metric of a blend."""
        scores = self.start.copy()
        for weight, step in zip(weights, self.steps, strict=True):
            if weight:
                scores += weight * step
        (value,) = self.judge.measure(scores, self.judge.plan.metrics[:1]).values()
        return value


def mean_value(trials: list[Trial], weights: list[float]) -> float:
    """The first metric of a blend, over all trials."""
    return math.fsum(trial.value(weights) for trial in trials) / len(trials)


def best_weights(trials: list[Trial]) -> list[float]:
    """The weights that do best by the first metric."""
    sign = -1.0 if trials[0].judge.plan.metrics[0].higher_is_better else 1.0
    return elected(lambda weights: sign * mean_value(trials, weights), len(trials[0].models))


def elected(loss: Loss, n_members: int) -> list[float]:
    """Shares of a few votes, each cast for the member that then helps the blend most.

    So few leave little room to fit noise. Of equal members, the one with fewer votes gets the next.
    """
    votes = [0] * n_members

    def promise(member: int) -> tuple[float, int]:
        more = [count + (other == member) for other, count in enumerate(votes)]
        return loss([count / sum(more) for count in more]), votes[member]

    for _ in range(VOTES if n_members > 1 else 1):
        votes[min(range(n_members), key=promise)] += 1
    return [count / sum(votes) for count in votes]
