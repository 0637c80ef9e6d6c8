"""The scan of one feature: try every threshold, and keep the greatest gain.

It serves one node, or all nodes of a level of an oblivious tree, whose gains then add up.
"""

import math

from .bud import Bud
from .histogram import Axis, Histogram


class Split:
    """Rows whose feature is at most the threshold go left, and missing ones as `missing_left`."""

    def __init__(self, feature: int, last_bin: int, threshold: float, missing_left: bool) -> None:
        self.feature = feature
        self.last_bin = last_bin
        self.threshold = threshold
        self.missing_left = missing_left
        self.gain = 0.0
        self.categories: list[int] = []  # if there are any, these go left, and all else right


def candidates(axis: Axis, n_up_to: list[int], n_missing: int) -> list[Split]:
    """Every way to part some rows on one feature: lowest threshold first, then missing-left."""
    splits = []
    n_present, n_below = n_up_to[-1], 0
    for index, threshold in enumerate(axis.thresholds):
        if n_up_to[index] == n_below:
            continue  # a lower threshold parts the same rows
        n_below = n_up_to[index]
        if n_below == n_present:
            break  # a threshold needs present rows on both sides
        if n_missing == 0:
            left_is_larger = n_below >= n_present - n_below
            splits.append(Split(axis.feature, index, threshold, left_is_larger))
        else:
            splits.append(Split(axis.feature, index, threshold, True))
            splits.append(Split(axis.feature, index, threshold, False))
    if n_missing > 0 and n_present > 0:
        splits.append(Split(axis.feature, len(axis.thresholds), math.inf, False))
    return splits


def drawn(splits: list[Split], draw: float) -> list[Split]:
    """The random splitter's candidates: those of one threshold, chosen by a number in [0, 1)."""
    last_bins = sorted({split.last_bin for split in splits})
    place = math.floor(draw * float(len(last_bins)))
    return [split for split in splits if split.last_bin == last_bins[place]]


def scan(buds: list[Bud], axis: Axis, direction: int, draw: float | None) -> Split | None:
    """The best split along an axis. Only a greater gain replaces it, so ties go to the earliest."""
    outputs = range(len(buds[0].parts))
    histograms = [[Histogram(bud.rows, axis, output) for output in outputs] for bud in buds]
    n_up_to, n_missing = [0] * (len(axis.thresholds) + 1), 0
    for own in histograms:
        n_up_to = [n_up_to[index] + sums.count for index, sums in enumerate(own[0].up_to)]
        n_missing += own[0].missing.count
    splits = candidates(axis, n_up_to, n_missing)

    best: Split | None = None
    for split in splits if draw is None else drawn(splits, draw):
        for index, bud in enumerate(buds):
            lefts = [one.left_of(split.last_bin, split.missing_left) for one in histograms[index]]
            split.gain += bud.gain(lefts, direction)
        if split.gain > (best.gain if best else 0.0):
            best = split
    return best
