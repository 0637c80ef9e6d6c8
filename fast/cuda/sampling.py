"""Which rows a tree sees. The draws are made on the card."""

from bonsai.fast.cuda.card import Buffer, Card
from bonsai.reference.params import Params
from bonsai.reference.sampling import ROW_PURPOSE, sample_size, stream


def rows_left_out(card: Card, params: Params, round_index: int, n_rows: int) -> Buffer | None:
    """A flag for each row that `sampling.sample_rows` does not draw, or None if it takes all."""
    if params.subsample == 1.0:
        return None
    key = stream(params.random_seed, ROW_PURPOSE, round_index)
    left_out = card.zeros("u8", n_rows)
    if params.sampler == "bernoulli":
        card.spread("bernoulli", n_rows, key, params.subsample, n_rows, left_out)
    else:
        size, last_swap = sample_size(n_rows, params.subsample), card.zeros("int", n_rows)
        card.spread("note_swaps", size, key, size, n_rows, last_swap)
        card.spread("trace_swaps", n_rows - size, size, n_rows, last_swap, left_out)
    return left_out
