"""Gradient-based one-side sampling: the rows of large gradient, and a few for the rest."""

import math
from typing import Final

from bonsai.reference.params import Params

from .gain import Newton
from .rows import Row
from .sampling import row_key, uniform

LEADING_BITS: Final = 5


def size_of(row: Row) -> int:
    """A row's gradients in size. So few sizes are told apart that one count finds any quantile."""
    size = sum([abs(gradient) for gradient in row.gradients])
    dropped = max(0, size.bit_length() - LEADING_BITS)
    return size >> dropped << dropped


def top_rows(params: Params, n_rows: int) -> int:
    """The most rows that are kept for their size. Rows of equal size are kept all or none."""
    return min(math.floor(params.top_rate * float(n_rows)), n_rows - 1)


def chance_of_the_rest(params: Params, n_rows: int, n_top: int) -> float:
    """What brings the sample to `top_rate + other_rate` of the rows, on average."""
    wanted = (params.top_rate + params.other_rate) * float(n_rows) - float(n_top)
    return min(1.0, max(wanted, 1.0) / float(n_rows - n_top))


def headroom_for(chance: float) -> float:
    """The power of two by which the units grow, so that an emphasised row still fits 30 bits."""
    return math.ldexp(1.0, math.frexp(1.0 / chance)[1])


def sample_one_side(
    params: Params, round_index: int, rows: list[Row], newtons: list[Newton]
) -> list[Row]:
    """The sample. Every row's derivatives are multiplied by its emphasis, in larger units."""
    sizes = [size_of(row) for row in rows]
    bar = sorted(sizes, reverse=True)[top_rows(params, len(rows))]
    chance = chance_of_the_rest(params, len(rows), sum([size > bar for size in sizes]))
    key, headroom = row_key(params, round_index), headroom_for(chance)
    for index, row in enumerate(rows):
        is_drawn = uniform(key, index) < chance
        row.emphasis = 1.0 if sizes[index] > bar else 1.0 / chance if is_drawn else 0.0
        factor = row.emphasis / headroom
        row.gradients = [round(float(gradient) * factor) for gradient in row.gradients]
        row.hessians = [math.ceil(float(hessian) * factor) for hessian in row.hessians]
    for newton in newtons:
        newton.gradient_unit *= headroom
        newton.hessian_unit *= headroom
    return [row for row in rows if row.emphasis > 0.0]
