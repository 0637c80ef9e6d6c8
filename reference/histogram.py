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

    def include(self, row: Row, output: int) -> None:
        self.gradient += row.gradients[output]
        self.hessian += row.hessians[output]
        self.count += 1

    def plus(self, other: "Sums") -> "Sums":
        return Sums(
            self.gradient + other.gradient, self.hessian + other.hessian, self.count + other.count
        )

    def minus(self, other: "Sums") -> "Sums":
        return Sums(
            self.gradient - other.gradient, self.hessian - other.hessian, self.count - other.count
        )


def sums_of(rows: list[Row], output: int) -> Sums:
    """The sums of all these rows."""
    sums = Sums()
    for row in rows:
        sums.include(row, output)
    return sums


class Axis:
    """The bins of one feature. `thresholds[b]` lies between bin b and bin b + 1.

    This one is the histogram splitter's, with the bins that were fixed before the first tree.
    """

    def __init__(self, feature: int, thresholds: list[float]) -> None:
        self.feature = feature
        self.thresholds = thresholds

    def bin_of(self, row: Row) -> int:
        return row.bins[self.feature]


class ListedAxis(Axis):
    """A bin for each listed value, in the order of the list. All others count as missing."""

    def __init__(self, feature: int, thresholds: list[float], values: list[float]) -> None:
        super().__init__(feature, thresholds)
        self.places = {value: place for place, value in enumerate(values)}

    def bin_of(self, row: Row) -> int:
        return self.places.get(row.features[self.feature], MISSING)


def exact_axis(rows: list[Row], feature: int) -> Axis:
    """The exact splitter's: one bin for each distinct value of these rows."""
    values = sorted(
        {row.features[feature] for row in rows if not math.isnan(row.features[feature])}
    )
    thresholds = [between(values[i - 1], values[i]) for i in range(1, len(values))]
    return ListedAxis(feature, thresholds, values)


def between(low: float, high: float) -> float:
    """The midpoint, or `low` where rounding or an infinity would not part the two."""
    middle = low / 2.0 + high / 2.0
    return middle if low <= middle < high else low


class Histogram:
    """One output's sums along an axis. `up_to[b]` has the present rows of the bins 0 to b."""

    def __init__(self, rows: list[Row], axis: Axis, output: int) -> None:
        self.up_to = [Sums() for _ in range(len(axis.thresholds) + 1)]
        self.missing = Sums()
        for row in rows:
            index = axis.bin_of(row)
            (self.missing if index == MISSING else self.up_to[index]).include(row, output)
        for index in range(1, len(self.up_to)):
            self.up_to[index] = self.up_to[index - 1].plus(self.up_to[index])

    def left_of(self, last_bin: int, missing_left: bool) -> Sums:
        """The rows that a split after this bin sends left."""
        return self.up_to[last_bin].plus(self.missing) if missing_left else self.up_to[last_bin]
