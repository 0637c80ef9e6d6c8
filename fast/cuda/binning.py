"""From a table to its bins, a few columns at a time, so that only the bins have to fit the card."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import Any, Final

import numpy as np
from numpy.typing import NDArray

from bonsai.fast.cuda.arguments import Struct
from bonsai.fast.cuda.card import Buffer, Card, pieces_in
from bonsai.fast.cuda.source import CONSTANTS, STRUCTS
from bonsai.fast.cuda.table import Reader, as_asked, runs
from bonsai.fast.data import Floats
from bonsai.reference.plan import Plan

CODES: Final = CONSTANTS["CODES"]
TILE: Final = CONSTANTS["TILE"]

CACHE_LINE: Final = 64  # of the host, most of which a narrower group of columns would waste
LEAST_GROUP_BYTES: Final = 1 << 25
SORTS_A_GROUP: Final = 4  # a group is sorted in parts, to lower the peak of memory
LONG_COLUMN: Final = 1 << 17  # CuPy sorts one column by radix, and several more slowly, by merging


class Cuts:
    """The cuts of some features. A *cell* is one bin of one feature, and has the cut above it."""

    def __init__(self, by_feature: list[Floats]) -> None:
        self.n_bins = np.array([len(cuts) + 1 for cuts in by_feature])
        self.starts = np.concatenate([[0], self.n_bins.cumsum()])  # each one's first cell
        self.features = np.repeat(np.arange(len(by_feature)), self.n_bins)
        ends = self.starts[1:] - np.arange(1, len(self.starts))
        self.thresholds = np.insert(np.concatenate(by_feature), ends, np.inf)
        self.is_wide = self.n_bins >= CODES
        self.ascending = pairs(self.features, self.thresholds)

    def last_bins(self, features: NDArray[Any], thresholds: Floats) -> NDArray[np.int64]:
        """The last bin that each of these splits sends left."""
        cells = self.ascending.searchsorted(pairs(features, thresholds))
        bins: NDArray[np.int64] = cells - self.starts[features]
        return bins

    def serve(self, nodes: NDArray[Any]) -> bool:
        """Whether every threshold of these nodes lies between two bins."""
        splits = nodes[(nodes["feature"] >= 0) & (nodes["category_set"] < 0)]
        cells = self.starts[splits["feature"]] + self.last_bins(
            splits["feature"], splits["threshold"]
        )
        return np.array_equal(self.thresholds[cells], splits["threshold"])


def pairs(first: NDArray[Any], second: Floats) -> NDArray[np.complex128]:
    """Numbers that NumPy orders by their first part, and then by their second."""
    return np.stack([first, second], axis=1).view(np.complex128)[:, 0]


@dataclass
class Bins:
    """A code for each value of a table: in tiles and wide columns, or as sparse entries."""

    n_rows: int
    n_tiles: int = 0
    codes: Buffer | None = None
    wide: Buffer | None = None  # the addresses of `wide_columns`
    wide_columns: list[Buffer] = field(default_factory=list)
    entries: Buffer | None = None
    starts: Buffer | None = None
    columns: Buffer | None = None

    @property
    def struct(self) -> Struct:
        return Struct("Bins", **{one.name: getattr(self, one.name) for one in STRUCTS["Bins"]})


def bin_training_set(reader: Reader, plan: Plan) -> tuple[Bins, Cuts]:
    """The table's bins and its cuts. Each value reaches the card once."""
    by_feature: list[Floats] = []

    def cuts_of(cells: Struct, group: range) -> list[Floats]:
        find = partial(quantile_cuts, reader, cells, max_bin=plan.params.max_bin)
        by_feature.extend(with_known_cuts(plan, group, find))
        return by_feature[group.start :]

    return encode(reader, cuts_of), Cuts(by_feature)


def with_known_cuts(
    plan: Plan, features: range, find: Callable[[list[bool]], list[Floats]]
) -> list[Floats]:
    """The cuts of some features. `find` is told which of them it must find in the data."""
    known = [known_cuts(plan, feature) for feature in features]
    found = find([cuts is None for cuts in known])
    return [other if cuts is None else cuts for cuts, other in zip(known, found, strict=True)]


def known_cuts(plan: Plan, feature: int) -> Floats | None:
    """Those that the user gave, or those that give each category a bin."""
    if plan.columns[feature].kind == "category":
        return np.arange(len(plan.columns[feature].categories) - 1.0)
    return np.array(plan.cuts[feature], np.float64) if feature in plan.cuts else None


def quantile_cuts(reader: Reader, cells: Struct, wanted: list[bool], max_bin: int) -> list[Floats]:
    """`binning.quantile_cuts` of each of the cells' columns that is wanted."""
    card, n_rows = reader.card, reader.table.n_rows
    room = min(max_bin, n_rows)
    cuts = card.copy_of("double", np.full(len(wanted) * room, np.nan))
    is_wanted = card.copy_of("u8", np.array(wanted))
    for part in runs(range(len(wanted)), pieces_in(len(wanted), SORTS_A_GROUP)):
        if any(wanted[part.start : part.stop]):
            keys = sorted_keys(reader, cells, part), reader.dtype.itemsize, n_rows
            places = is_wanted + part.start, room, cuts + part.start * room
            card.launch("quantile_cuts", len(part), *keys, max_bin, *places)
            del keys  # before the next part takes its memory
    return [row[row == row] for row in cuts.read(np.float64).reshape(-1, room)]


def bin_evaluation_set(reader: Reader, plan: Plan, cuts: Cuts) -> Bins:
    """Rounding keeps the cuts in order, so a code goes left exactly where its value would."""
    asked = as_asked(cuts.thresholds, cuts.features, plan.columns, reader.table)
    starts = cuts.starts
    return encode(reader, lambda _, group: [asked[starts[f] : starts[f + 1] - 1] for f in group])


def encode(reader: Reader, cuts_of: Callable[[Struct, range], list[Floats]]) -> Bins:
    """The table's bins. `cuts_of` is given the cells of each group of columns in turn."""
    card, n_rows, n_tiles = (
        reader.card,
        reader.table.n_rows,
        pieces_in(reader.table.n_columns, TILE),
    )
    bins = Bins(n_rows, n_tiles, card.zeros("u8", n_tiles * n_rows * TILE))
    for group in column_groups(reader):
        cells = reader.cells(range(n_rows), group)
        cuts = Cuts(cuts_of(cells, group))
        add_wide_columns(card, bins, group.start + np.flatnonzero(cuts.is_wide))
        laid_out = card.copy_of("double", cuts.thresholds), card.copy_of("i64", cuts.starts)
        card.spread("encode", n_rows * len(group), cells, *laid_out, group.start, bins.struct)
        del cells  # before the next group takes its memory
    card.trim()
    return bins


def add_wide_columns(card: Card, bins: Bins, features: NDArray[Any]) -> None:
    """Give each of these features 16 bits a row."""
    for feature in features.tolist():
        bins.wide = bins.wide or card.zeros("u64", bins.n_tiles * TILE)
        bins.wide_columns.append(card.empty("u16", bins.n_rows))
        address = np.array([bins.wide_columns[-1].address], np.uint64)
        bins.wide.write(address, feature * address.nbytes)


def column_groups(reader: Reader) -> list[range]:
    """The columns that are on the card together: fewer where the bins leave little room."""
    n_rows, itemsize = reader.table.n_rows, reader.dtype.itemsize
    n_bytes = min(max(CACHE_LINE * n_rows, LEAST_GROUP_BYTES), reader.card.free_bytes() // 2)
    return runs(range(reader.table.n_columns), max(1, n_bytes // (n_rows * itemsize)))


def sorted_keys(reader: Reader, cells: Struct, columns: range) -> Buffer:
    """Some of the cells' columns as ascending keys, the missing ones last."""
    card, n_rows, key = reader.card, reader.table.n_rows, np.dtype(f"i{reader.dtype.itemsize}")
    keys = card.empty("u8", len(columns) * n_rows * key.itemsize)
    card.spread("take_keys", len(columns) * n_rows, cells, columns.start, len(columns), keys)
    if n_rows < LONG_COLUMN:
        card.sort(keys, key, 0, (len(columns), n_rows))
    else:
        for column in range(len(columns)):
            card.sort(keys, key, column * n_rows, (n_rows,))
    return keys
