"""Twin of `reference/metrics.py`."""

from functools import cache

import numpy as np

from bonsai.fast.cuda.card import Buffer
from bonsai.fast.cuda.objectives import Rows, vector
from bonsai.fast.cuda.predict import as_predictions, linked
from bonsai.fast.cuda.summation import Groups, only
from bonsai.fast.objectives import kind_of, settings_of
from bonsai.reference.monitor import ERRORS, Outcomes, cut_off, loss_behind
from bonsai.reference.summation import unit_below


class CudaMeasurer:
    """A `monitor.Measurer` of some sets."""

    def __init__(self, sets: list[Rows]) -> None:
        self.sets = sets
        self.curve = cache(Curve)

    def measure(self, index: int, metric: str) -> float:
        rows = self.sets[index]
        if rows.queries:
            return rows.queries.measure(rows.struct, *cut_off(metric))
        if metric == "auc":
            return self.curve(rows).area()
        if metric == "accuracy":
            return rows.mean_of(rows.terms("take_hits"))
        loss = loss_behind(metric, rows.objective)
        settings = vector(rows.card, settings_of(loss))
        values = predictions_of(rows) if metric in ERRORS else None
        return rows.mean_of(rows.terms("take_losses", kind_of(loss), settings, values))

    def outcomes(self, index: int) -> Outcomes:
        rows = self.sets[index]
        predictions = as_predictions(predictions_of(rows).read(np.float64), rows.n_rows)
        labels, weights = rows.examples.labels.T, rows.examples.weights
        return Outcomes(labels, predictions, np.ones(rows.n_rows) if weights is None else weights)


def predictions_of(rows: Rows) -> Buffer:
    return linked(rows.card, rows.objective, rows.scores, raw=False)


class Curve:
    """`area_under_curve` of one set, whose rows are parted by their labels once."""

    def __init__(self, rows: Rows) -> None:
        card, weights = rows.card, rows.examples.weights
        is_positive = rows.examples.labels > 0.5
        self.rows = rows
        self.positives = card.copy_of("int", np.flatnonzero(is_positive).astype(np.int32))
        self.negatives = card.copy_of("int", np.flatnonzero(~is_positive).astype(np.int32))
        self.positive_weights = vector(card, None if weights is None else weights[is_positive])
        self.unit = None if weights is None else unit_below(float(weights.max()))
        self.whole = Groups(card, np.array([self.positives.size]))

    def area(self) -> float:
        card, rows = self.rows.card, self.rows.struct
        n_positives, n_negatives = self.positives.size, self.negatives.size
        if not n_positives or not n_negatives:
            return 0.5
        keys, shares = card.empty("i64", n_negatives), card.empty("double", n_positives)
        card.spread("take_score_keys", n_negatives, rows, self.negatives, n_negatives, keys)
        card.sort(keys, np.int64, 0, (n_negatives,))
        ranked = keys, n_negatives, self.weight_before(keys)
        card.spread("take_shares", n_positives, rows, self.positives, n_positives, *ranked, shares)
        return only(self.whole.means(shares, self.positive_weights))

    def weight_before(self, keys: Buffer) -> Buffer | None:
        """Equal weights need none: they are 2^29 units each, which changes no ratio."""
        if self.unit is None:
            return None
        card, n = self.rows.card, keys.size
        weights = card.zeros("i64", n + 1)
        card.spread(
            "weigh_negatives", n, self.rows.struct, self.negatives, n, keys, self.unit, weights
        )
        return card.running_sums(weights)
