"""Twin of `numbers_of` in `reference/fingerprint.py`."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bonsai.fast.data import Examples
from bonsai.fast.sparse import Sparse
from bonsai.fast.table import BLOCK_CELLS


def numbers_of(examples: Examples) -> Iterator[bytes]:
    """The reference's bytes, a block of rows at a time."""
    for _, piece in examples.table.pieces():
        if isinstance(piece, Sparse):
            yield from entries_of(piece)
        else:
            yield from (plain(piece.rows(block)) for block in piece.blocks())
    blocks = examples.table.blocks()
    for block in blocks:
        yield plain(examples.labels.T[block])
    for given, default in ((examples.weights, 1.0), (examples.offsets, 0.0)):
        values = np.broadcast_to(default, examples.n_rows) if given is None else given
        for block in blocks:
            yield plain(values[block])
    if examples.queries is not None:
        yield plain(examples.queries)


def entries_of(table: Sparse) -> Iterator[bytes]:
    """In place of a sparse table's cells, which would take too long to read."""
    matrix = table.by_row
    for numbers in (table.fills, matrix.indptr, matrix.indices, matrix.data):
        for first in range(0, len(numbers), BLOCK_CELLS):
            yield plain(numbers[first : first + BLOCK_CELLS])


def plain(values: NDArray[Any]) -> bytes:
    """Little-endian float64, with one zero and one NaN."""
    with np.errstate(invalid="ignore"):  # a signalling NaN is as missing as any
        numbers = np.add(values, 0.0, dtype=np.float64)
    numbers[np.isnan(numbers)] = np.nan
    return bytes(numbers.astype("<f8", copy=False).tobytes())
