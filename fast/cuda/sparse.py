"""From a sparse table to its bins, in time and memory that follow the stored entries."""

from typing import cast

import numpy as np

from bonsai.fast.cuda.arguments import Struct
from bonsai.fast.cuda.binning import Bins, Cuts, with_known_cuts
from bonsai.fast.cuda.table import Reader, as_asked
from bonsai.fast.data import Floats
from bonsai.fast.sparse import Sparse
from bonsai.reference.plan import Plan


def bin_training_set(reader: Reader, plan: Plan) -> tuple[Bins, Cuts]:
    """The table's bins and its cuts."""
    cells, features = all_cells(reader), range(reader.table.n_columns)

    def find_cuts(wanted: list[bool]) -> list[Floats]:
        return quantile_cuts(reader, cells, wanted, plan.params.max_bin)

    cuts = Cuts(with_known_cuts(plan, features, find_cuts))
    return encode(reader, cells, cuts, cuts.thresholds), cuts


def bin_evaluation_set(reader: Reader, plan: Plan, cuts: Cuts) -> Bins:
    """As `binning.bin_evaluation_set`."""
    asked = as_asked(cuts.thresholds, cuts.features, plan.columns, reader.table)
    return encode(reader, all_cells(reader), cuts, asked)


def all_cells(reader: Reader) -> Struct:
    return reader.cells(range(reader.table.n_rows), range(reader.table.n_columns))


def quantile_cuts(reader: Reader, cells: Struct, wanted: list[bool], max_bin: int) -> list[Floats]:
    """`binning.quantile_cuts` of each column that is wanted. None has more cuts than entries."""
    card, matrix = reader.card, cast(Sparse, reader.table).by_row
    keys, ranks = card.empty("i64", matrix.nnz), card.empty("i64", matrix.nnz)
    if matrix.nnz:
        card.spread("take_entry_keys", matrix.nnz, cells, keys)
        card.sort(keys, np.int64, 0, (matrix.nnz,))
        card.spread("take_entry_ranks", matrix.nnz, cells, keys, ranks)
        card.sort(ranks, np.int64, 0, (matrix.nnz,))
    room = np.bincount(matrix.indices[: matrix.nnz], minlength=len(wanted)).clip(1, max_bin)
    starts, cuts = room.cumsum() - room, card.copy_of("double", np.full(room.sum(), np.nan))
    places = card.copy_of("u8", np.array(wanted)), card.copy_of("i64", starts), cuts
    card.launch("sparse_quantile_cuts", len(wanted), cells, keys, ranks, max_bin, *places)
    return [own[own == own] for own in np.split(cuts.read(np.float64), starts[1:])]


def encode(reader: Reader, cells: Struct, cuts: Cuts, thresholds: Floats) -> Bins:
    """A code for each entry and each fill. The bins share the cells' places."""
    card, places = reader.card, {name: cells.fields[name] for name in ("starts", "columns")}
    entries = card.empty("u16", places["columns"].size)
    laid_out = card.copy_of("double", thresholds), card.copy_of("i64", cuts.starts)
    card.spread("encode_entries", entries.size, cells, *laid_out, entries)
    return Bins(reader.table.n_rows, entries=entries, **places)
