"""Twin of `reference/summation.py`, for groups of values that are spread over processes.

All groups are worked on together, so the number of merges does not grow with theirs. What is
merged is a few integers for each group, however many values it has.
"""

from collections.abc import Sequence
from typing import Final, NamedTuple

import numpy as np
from numpy.typing import NDArray

from bonsai.fast.data import Floats
from bonsai.fast.peers import Peers
from bonsai.reference.summation import LIMB, unit_below

Integers = NDArray[np.int64]

DIGIT_BITS: Final = 8  # of a quantile that one merge settles
SIGN: Final = np.uint64(1 << 63)


class Group(NamedTuple):
    """This process's values of a group, and their weights unless those are all 1."""

    values: Floats
    weights: Floats | None


def greatest(peers: Peers, groups: Sequence[Floats]) -> Floats:
    return peers.merge(np.array([x.max(initial=-np.inf) for x in groups]), np.maximum)


def totals(peers: Peers, groups: Sequence[Floats]) -> Floats:
    """`total` of each."""
    units = np.array([*map(unit_below, np.maximum(0, greatest(peers, [*map(np.abs, groups)])))])
    limbs = np.zeros((2, len(groups)), np.int64)
    for index, values in enumerate(groups):
        scaled = values / units[index]
        whole = np.rint(scaled)
        left = np.rint((scaled - whole) * LIMB)
        limbs[:, index] = whole.astype(np.int64).sum(), left.astype(np.int64).sum()
    high, low = peers.merge(limbs, np.add)
    return np.asarray((high + low / LIMB) * units)


def means(peers: Peers, groups: Sequence[Group]) -> Floats:
    """`mean` of each. That of a group without values is NaN."""
    weights = [np.ones(len(x)) if w is None else w for x, w in groups]
    values = [group.values for group in groups]
    sums = totals(peers, [*map(np.multiply, values, weights), *weights]).reshape(2, -1)
    high, negated_low = greatest(peers, [*values, *map(np.negative, values)]).reshape(2, -1)
    with np.errstate(invalid="ignore"):
        return np.asarray(np.clip(sums[0] / sums[1], -negated_low, high) + 0.0)


def shared_mean(peers: Peers, values: Floats) -> float:
    """`mean` with equal weights."""
    return float(means(peers, [Group(values, None)])[0])


def quantiles(peers: Peers, groups: Sequence[Group], alpha: float) -> Floats:
    """`quantile` of each. That of a group without values is NaN.

    The first value to reach a weight is found digit by digit, from the weight below each digit.
    """
    peaks = greatest(peers, [np.ones(1) if w is None else w for _, w in groups])
    ladders = [Ladder(group, peak) for group, peak in zip(groups, peaks, strict=True)]
    total = peers.merge(np.array([ladder.total for ladder in ladders]), np.add)
    share = alpha * total.astype(np.float64)
    needed = np.minimum(np.ceil(share).astype(np.int64), total)
    found = np.zeros(len(groups), np.uint64)
    for shift in range(64 - DIGIT_BITS, -1, -DIGIT_BITS):
        steps = np.arange(1 << DIGIT_BITS, dtype=np.uint64) << shift
        lasts = steps + np.uint64((1 << shift) - 1)
        own = np.array(
            [x.weight_to(start + lasts) for x, start in zip(ladders, found, strict=True)]
        )
        running = peers.merge(own, np.add)
        digits = (running < needed[:, None]).sum(axis=1)
        found += steps[digits]
    reached = running[np.arange(len(groups)), digits]
    above = np.array([x.first_above(key) for x, key in zip(ladders, found, strict=True)])
    is_between = (reached <= np.floor(share).astype(np.int64)) & (reached < total)
    low, high = (
        numbers_of(found),
        numbers_of(np.where(is_between, peers.merge(above, np.minimum), found)),
    )
    return np.asarray(np.where(total > 0, (low + high) / 2.0 + 0.0, np.nan))


class Ladder:
    """A group's values in order, as integers that sort like them, with their running weight."""

    def __init__(self, group: Group, largest_weight: float) -> None:
        self.running: Integers | None = None
        if group.weights is None:
            ordered, self.total = np.sort(group.values), len(group.values)
        else:
            order = group.values.argsort()
            units = np.ceil(group.weights[order] / unit_below(max(0.0, largest_weight)))
            self.running = np.append(0, units.astype(np.int64).cumsum())
            ordered, self.total = group.values[order], int(self.running[-1])
        self.keys = keys_of(ordered + 0.0)

    def weight_to(self, keys: NDArray[np.uint64]) -> Integers:
        """The weight at or below each key."""
        places = self.keys.searchsorted(keys, "right")
        return places if self.running is None else self.running[places]

    def first_above(self, key: np.uint64) -> np.uint64:
        place = self.keys.searchsorted(key, "right")
        return self.keys[place] if place < len(self.keys) else ~np.uint64(0)


def keys_of(numbers: Floats) -> NDArray[np.uint64]:
    bits = numbers.view(np.uint64)
    return np.where(bits < SIGN, bits | SIGN, ~bits)


def numbers_of(keys: NDArray[np.uint64]) -> Floats:
    return np.where(keys < SIGN, ~keys, keys ^ SIGN).view(np.float64)


def renewed(
    peers: Peers, leaves: Sequence[Group], alpha: float, huber_delta: float | None
) -> Floats:
    """`RenewedLoss.renew` of each leaf's residuals, and NaN for a leaf that has none."""
    middles = quantiles(peers, leaves, alpha)
    if huber_delta is None:
        return middles
    deviations = [
        Group(np.clip(leaf.values - middle, -huber_delta, huber_delta), leaf.weights)
        for leaf, middle in zip(leaves, middles, strict=True)
    ]
    return middles + means(peers, deviations)
