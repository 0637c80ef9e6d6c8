"""From a table to its bins: sort each column for its cuts, share out the slots, and encode."""

from collections.abc import Hashable, Mapping
from types import ModuleType
from typing import Any, Final, NamedTuple

import numpy as np
from numpy.typing import NDArray

from bonsai.fast.cache import Cache
from bonsai.fast.data import Floats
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
        bins = kernels.Bins(table.n_rows, cuts, has_missing, slots)
        blocks = table.blocks() if slots else []
        crew.each(lambda task: bins.fill(table.rows(blocks[task]), blocks[task].start), len(blocks))
        return bins, wide_codes(kernels, crew, table, plan, wide)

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
    cuts: list[Floats] = [np.empty(0)] * table.n_columns
    has_missing = [False] * table.n_columns
    groups = column_groups(table, crew.size)

    def find_cuts(task: int) -> None:
        columns = table.columns(groups[task])
        columns.sort(axis=1)  # NaN sorts last
        for feature, column in zip(groups[task], columns, strict=True):
            has_missing[feature] = bool(column[-1] != column[-1])
            present = column[: column.searchsorted(column[-1])] if has_missing[feature] else column
            n_categories = len(plan.columns[feature].categories)
            if plan.columns[feature].kind == "category":  # each has a bin, if they fit a byte
                has_missing[feature] &= 0 < n_categories < BYTE
                cuts[feature] = np.arange(n_categories - 1.0 if n_categories < BYTE else 0.0)
            elif feature in plan.cuts:
                cuts[feature] = np.array(plan.cuts[feature], np.float64)
            else:
                cuts[feature] = kernels.quantile_cuts(present, plan.params.max_bin)

    crew.each(find_cuts, len(groups))
    return cuts, has_missing


def wide_codes(
    kernels: ModuleType, crew: Any, table: Table, plan: Plan, cuts: Mapping[int, Floats | None]
) -> Wide:
    """Encode some columns, each by its cuts, or by None if it holds categories."""
    features = list(cuts)
    codes = np.empty((len(features), table.n_rows), np.uint16)

    def encode(task: int) -> None:
        feature = features[task]
        column = table.columns(range(feature, feature + 1))[0]
        kernels.encode_wide(column, cuts[feature], codes[task])

    crew.each(encode, len(features))
    n_codes = [
        len(plan.columns[feature].categories) + 1 if own is None else len(own) + 2
        for feature, own in cuts.items()
    ]
    return Wide(features, n_codes, codes)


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
    return min(BYTE, table.n_rows // (2 * min(2**plan.max_depth, plan.max_leaves, 4096)))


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
