"""Metrics: each is a weighted mean, over the rows, of a term that this module defines."""

from bonsai.reference.forest import Objective
from bonsai.reference.monitor import ERRORS, loss_behind

from .objectives import Loss, loss_of, normaliser
from .predict import linked
from .rows import Row
from .summation import mean, unit_of, units_above


def measure(metric: str, objective: Objective, rows: list[Row]) -> float:
    """A metric of the rows at their present scores. For `rmse` this is still its square."""
    weights = [row.weight for row in rows]
    if metric == "auc":
        return area_under_curve(rows, weights)
    if metric == "accuracy":
        return mean([1.0 if is_right(row) else 0.0 for row in rows], weights)
    if objective.name == "softmax":
        return mean([normaliser(r.scores) - r.scores[int(r.label(0))] for r in rows], weights)
    scores = [row.scores for row in rows]
    values = linked(objective, scores) if metric in ERRORS else scores
    losses = [loss_of(loss_behind(metric, objective), i) for i in range(objective.n_outputs)]
    return mean([mean_loss(losses, values[i], row) for i, row in enumerate(rows)], weights)


def mean_loss(losses: list[Loss], values: list[float], row: Row) -> float:
    """A row's loss, averaged over its targets or quantiles."""
    total = 0.0
    for output, loss in enumerate(losses):
        total += loss.loss(values[output], row.label(output))
    return total / float(len(losses))


def is_right(row: Row) -> bool:
    """Whether the likeliest class is the row's own. Of equally likely ones, the first counts."""
    if len(row.scores) == 1:
        return (row.scores[0] > 0.0) == (row.label(0) > 0.5)
    return row.scores.index(max(row.scores)) == int(row.label(0))


def area_under_curve(rows: list[Row], weights: list[float]) -> float:
    """The share of the negative rows that a positive row outscores, a tie counting half."""
    unit = unit_of(weights)
    negatives = {row.scores[0]: 0 for row in rows}
    for row in rows:
        if row.label(0) <= 0.5:
            negatives[row.scores[0]] += units_above(row.weight, unit)
    halves_below: dict[float, int] = {}
    total = 0
    for score in sorted(negatives):
        halves_below[score] = 2 * total + negatives[score]
        total += negatives[score]
    positives = [row for row in rows if row.label(0) > 0.5]
    if total == 0 or not positives:
        return 0.5
    shares = [float(halves_below[row.scores[0]]) / float(2 * total) for row in positives]
    return mean(shares, [row.weight for row in positives])
