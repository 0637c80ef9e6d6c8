"""Labelled rows with their running scores, and twin of `reference/metrics.py`."""

from functools import cached_property
from types import ModuleType
from typing import Any, Self

import numpy as np

from bonsai.fast.cpu.predict import RunningScores
from bonsai.fast.data import Examples, Floats, shaped, starting_scores
from bonsai.fast.objectives import kind_of, link_kind_of, settings_of
from bonsai.fast.queries import rows_by_query
from bonsai.reference.forest import Forest, Objective
from bonsai.reference.monitor import ERRORS, Outcomes, cut_off, loss_behind
from bonsai.reference.plan import Plan
from bonsai.reference.summation import unit_below


class ScoredSet:
    """The training set or an evaluation set, with the raw scores of the trees so far."""

    def __init__(self, kernels: ModuleType, crew: Any, plan: Plan, examples: Examples) -> None:
        self.kernels = kernels
        self.crew = crew
        self.objective = objective = plan.objective
        self.examples = examples
        self.scores = RunningScores(
            kernels, crew, examples.table, plan.columns, objective.n_outputs
        )
        self.rows = self.rows_for(crew)
        self.queries: Any = None
        if examples.queries is not None:
            self.members = rows_by_query(examples.queries, examples.labels)
            self.queries = kernels.Queries(self.rows, self.members, examples.labels)

    def rows_for(self, crew: Any) -> Any:
        """The kernels' view of the rows and their scores, for some crew to work on."""
        kind, settings = kind_of(self.objective), settings_of(self.objective)
        return self.kernels.ScoredSet(crew, kind, settings, self.examples, self.scores.values)

    def at_hand(self) -> Self:
        """The set, ready to be walked after every tree."""
        self.scores.table = self.scores.table.at_hand()
        return self

    def start(self, forest: Forest) -> None:
        starting_scores(forest, self.examples.offsets, self.scores.values)
        if forest.trees:
            self.scores.add_forest(forest.trees)

    def measure(self, metric: str) -> float:
        if self.queries:
            values = self.queries.measure(*cut_off(metric))
            return float(self.kernels.weighted_mean(self.crew, values, self.query_weights))
        if metric == "auc":
            return self.area_under_curve()
        if metric == "accuracy":
            return float(self.rows.accuracy())
        loss = loss_behind(metric, self.objective)
        link = link_kind_of(self.objective if metric in ERRORS else Objective("mse"))
        return float(self.rows.loss(kind_of(loss), settings_of(loss), link))

    @cached_property
    def query_weights(self) -> Floats | None:
        """That of each query's heaviest row."""
        weights, (rows, starts) = self.examples.weights, self.members
        return None if weights is None else np.maximum.reduceat(weights[rows], starts[:-1])

    def outcomes(self) -> Outcomes:
        predictions = self.of_all_rows(self.scores.values).copy()
        self.kernels.apply_link(link_kind_of(self.objective), predictions)
        labels, weights = self.labels_and_weights
        ones = np.ones(self.rows.n_all_rows)
        return Outcomes(labels.T, shaped(predictions), ones if weights is None else weights)

    @cached_property
    def labels_and_weights(self) -> tuple[Floats, Floats | None]:
        labels, weights = self.examples.labels, self.examples.weights
        return self.of_all_rows(labels), None if weights is None else self.of_all_rows(weights)

    def of_all_rows(self, values: Floats) -> Floats:
        return self.examples.table.gathered(values)

    def area_under_curve(self) -> float:
        scores, (labels, weights) = self.of_all_rows(self.scores.values[0]), self.labels_and_weights
        is_positive = labels > 0.5
        if is_positive.all() or not is_positive.any():
            return 0.5
        positives, positive_weights = ranked(scores, weights, is_positive)
        negatives, negative_weights = ranked(scores, weights, ~is_positive)
        halves = [negatives.searchsorted(positives, side) for side in ("left", "right")]
        total = len(negatives)  # unit weights are 2^29 units each, which changes no ratio
        if weights is not None and negative_weights is not None:
            units = np.ceil(negative_weights / unit_below(float(weights.max()))).astype(np.int64)
            running = np.concatenate([[0], units.cumsum()])
            halves, total = [running[places] for places in halves], int(running[-1])
        shares = (halves[0] + halves[1]).astype(np.float64) / float(2 * total)
        crew = self.kernels.Crew(1) if self.crew.is_shared else self.crew
        return float(self.kernels.weighted_mean(crew, shares, positive_weights))


class OneSet:
    """A `Measurer` that has a single set."""

    def __init__(self, scored: ScoredSet) -> None:
        self.scored = scored

    def measure(self, index: int, metric: str) -> float:
        return self.scored.measure(metric)

    def outcomes(self, index: int) -> Outcomes:
        return self.scored.outcomes()


def ranked(scores: Floats, weights: Floats | None, chosen: Any) -> tuple[Floats, Floats | None]:
    """The chosen rows' scores, ascending, and their weights in that order."""
    if weights is None:
        return np.sort(scores[chosen]), None
    order = scores[chosen].argsort()
    return scores[chosen][order], weights[chosen][order]
