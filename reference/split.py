"""The search for a node's best split: try every threshold, and keep the greatest gain."""

import math
from typing import Final

from bonsai.reference.params import Params

from .gain import Bounds, Newton
from .histogram import Histogram, Sums

ROUNDING_NOISE: Final = 2.0**-44


class Split:
    """Rows whose feature is at most the threshold go left, and missing ones as `missing_left`."""

    def __init__(self, feature: int, threshold: float, missing_left: bool, left: Sums) -> None:
        self.feature = feature
        self.threshold = threshold
        self.missing_left = missing_left
        self.left = left
        self.gain = 0.0
        self.categories: list[int] = []  # if there are any, these go left, and all else right


def candidates(feature: int, histogram: Histogram, node: Sums) -> list[Split]:
    """Every way to split a node on one feature: lowest threshold first, then missing-left."""
    missing = histogram.missing
    present = node.minus(missing)
    splits = []
    below = Sums()
    for index, threshold in enumerate(histogram.thresholds):
        if histogram.bins[index].count == 0:
            continue  # a lower threshold parts the same rows
        below = below.plus(histogram.bins[index])
        if below.count == present.count:
            break  # a threshold needs present rows on both sides
        if missing.count == 0:
            left_is_larger = below.count >= node.count - below.count
            splits.append(Split(feature, threshold, left_is_larger, below))
        else:
            splits.append(Split(feature, threshold, True, below.plus(missing)))
            splits.append(Split(feature, threshold, False, below))
    if missing.count > 0 and present.count > 0:
        splits.append(Split(feature, math.inf, False, present))
    return splits


class Search:
    """The best split of one node among the features scanned so far."""

    def __init__(self, params: Params, newton: Newton, node: Sums, bounds: Bounds) -> None:
        self.min_data_in_leaf = params.min_data_in_leaf
        self.min_child_hess = params.min_child_hess
        self.gain_to_beat = params.min_gain_to_split
        self.newton = newton
        self.node = node
        self.bounds = bounds
        self.parent_score = newton.score(node, bounds)
        self.best: Split | None = None

    def scan(self, feature: int, histogram: Histogram, direction: int) -> None:
        """Try every threshold of one feature."""
        for split in candidates(feature, histogram, self.node):
            split.gain = self.gain(split.left, self.node.minus(split.left), direction)
            self.offer(split)

    def offer(self, split: Split) -> None:
        """Only a greater gain replaces the best, so ties go to the earliest."""
        if split.gain > self.gain_to_beat:
            self.best, self.gain_to_beat = split, split.gain

    def gain(self, left: Sums, right: Sums, direction: int) -> float:
        """The children's scores less the parent's, or 0 for a split that is not allowed."""
        if not (self.is_large_enough(left) and self.is_large_enough(right)):
            return 0.0
        if not self.is_in_order(left, right, direction):
            return 0.0
        children = self.newton.score(left, self.bounds) + self.newton.score(right, self.bounds)
        gain = children - self.parent_score
        return gain if gain > ROUNDING_NOISE * abs(children) else 0.0

    def is_large_enough(self, child: Sums) -> bool:
        return (
            child.count >= self.min_data_in_leaf
            and self.newton.hessian(child) >= self.min_child_hess
        )

    def is_in_order(self, left: Sums, right: Sums, direction: int) -> bool:
        """Whether the children's values rise or fall as a monotone constraint demands."""
        if direction == 0:
            return True
        rise = self.newton.value(right, self.bounds) - self.newton.value(left, self.bounds)
        return rise >= 0.0 if direction > 0 else rise <= 0.0
