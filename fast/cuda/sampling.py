"""Which rows a tree sees. The draws are made on the card."""

from typing import NamedTuple

import numpy as np

from bonsai.fast.cuda.card import Buffer
from bonsai.fast.cuda.growth import Growth
from bonsai.fast.cuda.source import CONSTANTS
from bonsai.reference.goss import chance_of_the_rest, headroom_for, top_rows
from bonsai.reference.sampling import row_key, sample_size


class Sample(NamedTuple):
    """For each row, whether it is left out, and its emphasis. None means that no row has any."""

    left_out: Buffer | None = None
    emphasis: Buffer | None = None


def sample_rows(growth: Growth, round_index: int) -> Sample:
    """`sampling.sample_rows`, or GOSS."""
    card, params, n_rows = growth.card, growth.plan.params, growth.n_rows
    key = row_key(params, round_index)
    if params.sampler == "goss":
        return sample_one_side(growth, key)
    if params.subsample == 1.0:
        return Sample()
    left_out = card.zeros("u8", n_rows)
    if params.sampler == "bernoulli":
        card.spread("bernoulli", n_rows, key, params.subsample, n_rows, left_out)
    else:
        size, last_swap = sample_size(n_rows, params.subsample), card.zeros("int", n_rows)
        card.spread("note_swaps", size, key, size, n_rows, last_swap)
        card.spread("trace_swaps", n_rows - size, size, n_rows, last_swap, left_out)
    return Sample(left_out)


def sample_one_side(growth: Growth, key: int) -> Sample:
    """`goss.sample_one_side`."""
    card, params, n_rows = growth.card, growth.plan.params, growth.n_rows
    counts = card.zeros("int", CONSTANTS["GRADES"])
    card.spread("count_grades", min(n_rows, card.n_threads), growth.struct, n_rows, counts)
    n_above = n_rows - counts.read(np.int32).cumsum()
    bar = int(np.argmax(n_above <= top_rows(params, n_rows)))
    chance = chance_of_the_rest(params, n_rows, int(n_above[bar]))
    growth.set_headroom(headroom_for(chance))
    left_out, emphasis = card.empty("u8", n_rows), card.empty("double", n_rows)
    draw = bar, key, chance
    card.spread("sample_one_side", n_rows, growth.struct, n_rows, *draw, emphasis, left_out)
    return Sample(left_out, emphasis)
