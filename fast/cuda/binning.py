"""From a table to its bins, a few columns at a time, so that only the bins have to fit the card."""

from collections.abc import Callable
from typing import Final

import numpy as np

from bonsai.fast.cuda.arguments import Struct
from bonsai.fast.cuda.card import Buffer, Card, pieces_in
from bonsai.fast.cuda.predict import as_asked
from bonsai.fast.cuda.source import CONSTANTS
from bonsai.fast.cuda.table import Reader, runs
from bonsai.reference.job import Plan

CODES: Final = CONSTANTS["CODES"]
TILE: Final = CONSTANTS["TILE"]

CACHE_LINE: Final = 64  # of the host, most of which a narrower group of columns would waste
LEAST_GROUP_BYTES: Final = 1 << 25
SORTS_A_GROUP: Final = 4  # a group is sorted in parts, to lower the peak of memory
LONG_COLUMN: Final = 1 << 17  # CuPy sorts one column by radix, and several more slowly, by merging


class Bins:
    """A code for each cell of a table."""

    def __init__(self, card: Card, n_rows: int, n_columns: int) -> None:
        self.n_tiles = pieces_in(n_columns, TILE)
        codes = card.zeros("u8", self.n_tiles * n_rows * TILE)
        self.struct = Struct("Bins", codes=codes, n_rows=n_rows, n_tiles=self.n_tiles)


def bin_training_set(reader: Reader, plan: Plan) -> tuple[Bins, Buffer]:
    """The table's bins and its cuts. Each cell reaches the card once."""
    card, table = reader.card, reader.table
    given = np.full((table.n_columns, CODES), np.inf)
    for feature, values in plan.cuts.items():
        given[feature, : len(values)] = values
    cuts = card.copy_of("double", given)
    is_given = card.copy_of("u8", np.array([f in plan.cuts for f in range(table.n_columns)]))

    def find_cuts(cells: Struct, group: range) -> None:
        for part in runs(group, pieces_in(len(group), SORTS_A_GROUP)):
            card.launch(
                "quantile_cuts",
                len(part),
                sorted_keys(reader, cells, part.start - group.start, len(part)),
                reader.dtype.itemsize,
                table.n_rows,
                plan.params.max_bin,
                is_given + part.start,
                cuts + part.start * CODES,
            )

    return encode(reader, cuts, find_cuts), cuts


def bin_evaluation_set(reader: Reader, plan: Plan, training_cuts: Buffer) -> Bins:
    """Rounding keeps the cuts in order, so a code goes left exactly where its value would."""
    card, table = reader.card, reader.table
    trained = training_cuts.read(np.float64)
    features = np.arange(len(trained)) // CODES
    cuts = card.copy_of("double", as_asked(trained, features, plan.columns, table.precisions))
    return encode(reader, cuts)


def encode(
    reader: Reader, cuts: Buffer, find_cuts: Callable[[Struct, range], None] | None = None
) -> Bins:
    """The table's bins. `find_cuts` sees each group of columns before its cuts are used."""
    card, n_rows = reader.card, reader.table.n_rows
    bins = Bins(card, n_rows, reader.table.n_columns)
    for group in column_groups(reader):
        cells = reader.cells(range(n_rows), group)
        if find_cuts:
            find_cuts(cells, group)
        card.spread("encode", n_rows * len(group), cells, group.start, cuts, bins.struct)
        del cells  # before the next group takes its memory
    card.trim()
    return bins


def column_groups(reader: Reader) -> list[range]:
    """The columns that are on the card together: fewer where the bins leave little room."""
    n_rows, itemsize = reader.table.n_rows, reader.dtype.itemsize
    n_bytes = min(max(CACHE_LINE * n_rows, LEAST_GROUP_BYTES), reader.card.free_bytes() // 2)
    return runs(range(reader.table.n_columns), max(1, n_bytes // (n_rows * itemsize)))


def sorted_keys(reader: Reader, cells: Struct, first_column: int, n_columns: int) -> Buffer:
    """Some of the cells' columns as ascending keys, the missing ones last."""
    card, n_rows, key = reader.card, reader.table.n_rows, np.dtype(f"i{reader.dtype.itemsize}")
    keys = card.empty("u8", n_columns * n_rows * key.itemsize)
    card.spread("take_keys", n_columns * n_rows, cells, first_column, n_columns, keys)
    if n_rows < LONG_COLUMN:
        card.sort(keys, key, 0, (n_columns, n_rows))
    else:
        for column in range(n_columns):
            card.sort(keys, key, column * n_rows, (n_rows,))
    return keys
