"""Histograms: a node's rows summed by the value of one feature."""

import math

from .binning import MISSING
from .rows import Row


class Sums:
    """The gradients and hessians of some rows, in whole units, and the number of those rows."""

    def __init__(self, gradient: int = 0, hessian: int = 0, count: int = 0) -> None:
        self.gradient = gradient
        self.hessian = hessian
        self.count = count

    def include(self, row: Row) -> None:
        self.gradient += row.gradient
        self.hessian += row.hessian
        self.count += 1

    def plus(self, other: "Sums") -> "Sums":
        return Sums(
            self.gradient + other.gradient, self.hessian + other.hessian, self.count + other.count
        )

    def minus(self, other: "Sums") -> "Sums":
        return Sums(
            self.gradient - other.gradient, self.hessian - other.hessian, self.count - other.count
        )


class Histogram:
    """The sums of each bin. `thresholds[b]` lies between bin b and bin b + 1."""

    def __init__(self, thresholds: list[float]) -> None:
        self.thresholds = thresholds
        self.bins = [Sums() for _ in range(len(thresholds) + 1)]
        self.missing = Sums()


def sums_of(rows: list[Row]) -> Sums:
    """The sums of all these rows."""
    sums = Sums()
    for row in rows:
        sums.include(row)
    return sums


def binned_histogram(rows: list[Row], feature: int, cuts: list[float]) -> Histogram:
    """The histogram splitter's view: the bins that were fixed before the first tree."""
    histogram = Histogram(cuts)
    for row in rows:
        index = row.bins[feature]
        sums = histogram.missing if index == MISSING else histogram.bins[index]
        sums.include(row)
    return histogram


def exact_histogram(rows: list[Row], feature: int) -> Histogram:
    """The exact splitter's view: one bin for each distinct value in this node."""
    column = [row.features[feature] for row in rows]
    distinct = sorted({value for value in column if not math.isnan(value)})
    rank = {value: index for index, value in enumerate(distinct)}
    histogram = Histogram([between(distinct[i - 1], distinct[i]) for i in range(1, len(distinct))])
    for row, value in zip(rows, column, strict=True):
        sums = histogram.missing if math.isnan(value) else histogram.bins[rank[value]]
        sums.include(row)
    return histogram


def between(low: float, high: float) -> float:
    """The midpoint, or `low` where rounding or an infinity would not part the two."""
    middle = low / 2.0 + high / 2.0
    return middle if low <= middle < high else low
