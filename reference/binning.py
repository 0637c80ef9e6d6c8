"""Cuts: the thresholds that the histogram splitter may choose from.

Bin `b` holds the values in (cuts[b − 1], cuts[b]]. Missing values are kept apart.
"""

import math
from bisect import bisect_left
from collections import Counter
from typing import Final

MISSING: Final = -1


def quantile_cuts(column: list[float], max_bin: int) -> list[float]:
    """Exact quantiles of the present values, with no value counted for more than one bin."""
    tally = Counter(value for value in column if not math.isnan(value))
    size = bin_size(list(tally.values()), max_bin)
    cuts = []
    running = 0
    for value in sorted(tally)[:-1]:
        bins_filled = running // size
        running += min(tally[value], size)
        if running // size > bins_filled:
            cuts.append(value)
    return cuts


def bin_size(counts: list[int], max_bin: int) -> int:
    """The least size at which the counts, each capped at that size, fit into `max_bin` bins."""
    low, high = 1, sum(counts) // max_bin + 1
    while low < high:
        size = (low + high) // 2
        if sum(min(count, size) for count in counts) <= max_bin * size:
            high = size
        else:
            low = size + 1
    return low


def bin_of(value: float, cuts: list[float]) -> int:
    """The number of cuts below the value."""
    return MISSING if math.isnan(value) else bisect_left(cuts, value)
