"""Means and quantiles of groups of values that lie one after another on the card."""

from typing import Any, Final

import numpy as np
from numpy.typing import NDArray

from bonsai.fast.cuda.arguments import Pointer, Struct
from bonsai.fast.cuda.card import Buffer, Card
from bonsai.fast.cuda.source import CONSTANTS

PIECE: Final = CONSTANTS["SUMMED_PIECE"]
DIGIT_BITS: Final = CONSTANTS["DIGIT_BITS"]


class Groups:
    """Consecutive groups of the given sizes, none empty, cut into a piece for each block."""

    def __init__(self, card: Card, sizes: NDArray[Any]) -> None:
        self.card = card
        self.size = len(sizes)
        counts, ends = (sizes + PIECE - 1) // PIECE, sizes.cumsum()
        group = np.repeat(np.arange(self.size), counts)
        within = np.arange(len(group)) - (counts.cumsum() - counts)[group]
        begin = (ends - sizes)[group] + within * PIECE
        pieces = np.stack([group, begin, np.minimum(begin + PIECE, ends[group])], axis=1)
        self.pieces = card.copy_of("Piece", pieces.astype(np.int32))

    def means(self, values: Pointer, weights: Pointer | None) -> Buffer:
        """`summation.mean` of each group."""
        card, groups = self.card, self.with_extremes(values, weights)
        means = card.empty("double", self.size)
        card.launch("sum_limbs", self.pieces.size, groups)
        card.spread("finish_means", self.size, groups, means)
        return means

    def quantiles(self, values: Pointer, weights: Pointer | None, alpha: float) -> Buffer:
        """`summation.quantile` of each group."""
        card, groups = self.card, self.with_extremes(values, weights)
        digit_weights = card.empty("i64", self.size << DIGIT_BITS)
        for shift in reversed(range(0, 64, DIGIT_BITS)):
            digit_weights.zero()
            card.launch("weigh_digits", self.pieces.size, groups, shift, digit_weights)
            card.spread("choose_digits", self.size, groups, shift, alpha, digit_weights)
        quantiles = card.empty("double", self.size)
        card.launch("find_next_ranks", self.pieces.size, groups)
        card.spread("finish_quantiles", self.size, groups, quantiles)
        return quantiles

    def with_extremes(self, values: Pointer, weights: Pointer | None) -> Struct:
        """The groups as kernels take them, with the extremes that set their units."""
        groups = Struct(
            "Groups",
            values=values,
            weights=weights,
            pieces=self.pieces,
            tallies=self.card.zeros("Tally", self.size),
            n_groups=self.size,
        )
        self.card.launch("find_extremes", self.pieces.size, groups)
        return groups


def only(result: Buffer) -> float:
    """The result for a single group."""
    return float(result.read(np.float64)[0])
