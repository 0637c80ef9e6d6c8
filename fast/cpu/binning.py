"""From a table to its bins: sort each column for its cuts, share out the slots, and encode."""

from collections.abc import Hashable, Mapping
from types import ModuleType
from typing import Any, Final, NamedTuple

import numpy as np
from numpy.typing import NDArray

from bonsai.fast.cache import Cache
from bonsai.fast.coarse import cuts_of
from bonsai.fast.counted_cuts import Cuts
from bonsai.fast.data import Floats
from bonsai.fast.streamed import Streamed
from bonsai.fast.table import Table
from bonsai.reference.plan import Plan

BYTE: Final = 256
GROUP_BYTES: Final = 1 << 20  # of columns that a task sorts, where the table is short
CACHE_LINE: Final = 64


class Wide(NamedTuple):
    """The columns that have 16-bit codes, as `WideColumns` takes them."""

    features: list[int]
    n_codes: list[int]
    codes: NDArray[np.uint16]


def bin_table(
    kernels: ModuleType, crew: Any, table: Table, plan: Plan, cache: Cache
) -> tuple[Any, Wide]:
    """The table's codes, which no fit writes to. Each key names all that its result depends on."""
    key = key_of_cuts(kernels, table, plan)
    cuts, has_missing = cache.get(key, lambda: table_cuts(kernels, crew, table, plan))
    n_codes = [len(cuts[i]) + 1 + has_missing[i] for i in range(table.n_columns)]
    wide = {
        feature: None if column.kind == "category" else cuts[feature]
        for feature, column in enumerate(plan.columns)
        if max(len(column.categories), len(cuts[feature]) + 1) >= BYTE
        or (plan.params.vector_leaves and n_codes[feature] > 1)
    }
    in_bytes = [0 if feature in wide else n for feature, n in enumerate(n_codes)]
    slots = share_slots(in_bytes, has_missing, slot_room(table, plan))

    def encode() -> tuple[Any, Wide]:
        bins = kernels.Bins(table.n_rows, cuts, has_missing, slots, table.room)
        columns = wide_room(table, plan, wide)
        for first, piece in table.pieces():
            if slots:
                fill_bins(crew, bins, piece, first)
            fill_wide(kernels, crew, columns.codes[:, first : first + piece.n_rows], piece, wide)
        return bins, columns

    return cache.get((key, tuple(map(tuple, slots)), tuple(wide)), encode)


def key_of_cuts(kernels: ModuleType, table: Table, plan: Plan) -> Hashable:
    """All that the cuts depend on, among the fits that share a cache."""
    given_cuts = frozenset((feature, tuple(cuts)) for feature, cuts in plan.cuts.items())
    rows = None if table.kept is None else table.kept.tobytes()
    return kernels, plan.columns, rows, plan.params.max_bin, given_cuts


def table_cuts(
    kernels: ModuleType, crew: Any, table: Table, plan: Plan
) -> tuple[list[Floats], list[bool]]:
    """Each column's cuts, and whether it needs a code for missing values."""
    if isinstance(table, Streamed):
        found = cuts_of(table, plan, crew.each)
    else:
        found = sorted_cuts(kernels, crew, table, plan)
    cuts, has_missing = [], []
    for feature, column in enumerate(plan.columns):
        own, n_categories = found.get(feature, Cuts(np.empty(0), True)), len(column.categories)
        if column.kind == "category":  # each has a bin, if they fit a byte
            cuts.append(np.arange(n_categories - 1.0 if n_categories < BYTE else 0.0))
            has_missing.append(own.has_missing and 0 < n_categories < BYTE)
        else:
            cuts.append(np.array(plan.cuts.get(feature, own.values), np.float64))
            has_missing.append(own.has_missing)
    return cuts, has_missing


def sorted_cuts(kernels: ModuleType, crew: Any, table: Table, plan: Plan) -> dict[int, Cuts]:
    """The quantile cuts of a table that is in memory."""
    found = {}
    groups = column_groups(table, crew.size)

    def find_cuts(task: int) -> None:
        columns = table.columns(groups[task])
        columns.sort(axis=1)  # NaN sorts last
        for feature, column in zip(groups[task], columns, strict=True):
            has_missing = bool(column[-1] != column[-1])
            present = column[: column.searchsorted(column[-1])] if has_missing else column
            found[feature] = Cuts(kernels.quantile_cuts(present, plan.params.max_bin), has_missing)

    crew.each(find_cuts, len(groups))
    return found


def fill_bins(crew: Any, bins: Any, piece: Table, first_row: int) -> None:
    blocks, features = piece.blocks(), range(piece.n_columns)

    def fill(task: int) -> None:
        cells = np.require(piece.cells(blocks[task], features), requirements="A")
        bins.fill(cells, first_row + blocks[task].start)

    crew.each(fill, len(blocks))


def wide_codes(
    kernels: ModuleType, crew: Any, table: Table, plan: Plan, cuts: Mapping[int, Floats | None]
) -> Wide:
    """Encode some columns of a table that is at hand."""
    wide = wide_room(table, plan, cuts)
    fill_wide(kernels, crew, wide.codes, table, cuts)
    return wide


def wide_room(table: Table, plan: Plan, cuts: Mapping[int, Floats | None]) -> Wide:
    """Room for some columns, each with its cuts, or with None if it holds categories."""
    n_codes = [
        len(plan.columns[feature].categories) + 1 if own is None else len(own) + 2
        for feature, own in cuts.items()
    ]
    return Wide(list(cuts), n_codes, table.room.array((len(cuts), table.n_rows), np.uint16))


def fill_wide(
    kernels: ModuleType, crew: Any, codes: Any, piece: Table, cuts: Mapping[int, Floats | None]
) -> None:
    """Encode those columns of some rows."""
    features = list(cuts)

    def encode(task: int) -> None:
        feature = features[task]
        column = piece.columns(range(feature, feature + 1))[0]
        kernels.encode_wide(column, cuts[feature], codes[task])

    crew.each(encode, len(features))


def column_groups(table: Table, n_threads: int) -> list[range]:
    """Columns that are copied out together, since they share the cache lines of a row.

    All threads' copies together take at most two bytes a cell, as the bins will after them.
    """
    itemsize = table.dtype.itemsize
    wanted = max(CACHE_LINE // itemsize, GROUP_BYTES // (itemsize * table.n_rows))
    width = max(1, min(wanted, 2 * table.n_columns // (itemsize * n_threads)))
    n_groups = min(table.n_columns, -(-table.n_columns // (width * n_threads)) * n_threads)
    edges = [table.n_columns * group // n_groups for group in range(n_groups + 1)]
    return [range(edges[group], edges[group + 1]) for group in range(n_groups)]


def slot_room(table: Table, plan: Plan) -> int:
    """How many codes a shared slot may have. Each costs a node about as much as two rows do."""
    return min(BYTE, table.n_all_rows // (2 * min(2**plan.max_depth, plan.max_leaves, 4096)))


def share_slots(n_codes: list[int], has_missing: list[bool], room: int) -> list[list[int]]:
    """The features of each slot, tallest first. A feature of one code cannot split, and gets none.

    The feature with the most codes opens a slot, and those with the fewest fill it up.
    """
    waiting = sorted((i for i, n in enumerate(n_codes) if n > 1), key=n_codes.__getitem__)
    fewest = 0
    slots = []
    while fewest < len(waiting):
        members = [waiting.pop()]
        height = n_codes[members[0]]
        while fewest < len(waiting) and height * n_codes[waiting[fewest]] <= room:
            members.append(waiting[fewest])
            height *= n_codes[waiting[fewest]]
            fewest += 1
        if len(members) == 1 and not has_missing[members[0]]:
            height += 1  # alone in a slot, a feature always has the code for missing
        slots.append((height, members))
    return [members for _, members in sorted(slots, key=lambda slot: (-slot[0], slot[1]))]
