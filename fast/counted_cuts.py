"""`reference.binning.quantile_cuts` of columns that are never at hand all at once.

A column is known as buckets: ranges of values, each with its exact count. A bucket matters only
if a bin fills up inside it, or if it may hide a value too common to count in full. Each pass over
the rows looks closer at just those, until all that matter hold one value each. What a pass finds
is counts, which add up over pieces and over processes alike.

Two passes are usual: one counts between values of the first rows, and one tallies the few
hundredths of the values that lie near a cut. Where those are too many to hold, as in a sorted
column, two more passes first draw values among them and count between those.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, Final, NamedTuple

import numpy as np
from numpy.typing import NDArray

from bonsai.fast.data import Floats
from bonsai.fast.streamed import Streamed, piece_rows
from bonsai.fast.table import LEAST_COLUMN_ROWS, Features, Table

Counts = NDArray[np.int64]
Each = Callable[[Callable[[int], None], int], None]  # calls a function for each of so many tasks

GROUP_COLUMNS: Final = 8  # that a task copies out and sorts together
HELD_COLUMNS: Final = 16  # of a table in memory, that are sorted once for all their passes
LEAST_EDGES_A_BIN: Final = 16


class Cuts(NamedTuple):
    """All that bins need to know of a column."""

    values: Floats
    has_missing: bool


class Tally(NamedTuple):
    """Distinct values, ascending, and how often each was seen."""

    values: Features
    counts: Counts

    def plus(self, other: "Tally") -> "Tally":
        if not (len(self.values) and len(other.values)):
            return self if len(self.values) else other
        values, counts = (np.append(*pair) for pair in zip(self, other, strict=True))
        order = values.argsort(kind="stable")  # which merges two ordered runs in one sweep
        values = values[order]
        firsts = np.flatnonzero(np.append(True, values[1:] != values[:-1]))
        return Tally(values[firsts], np.add.reduceat(counts[order], firsts))


@dataclass(frozen=True)
class Buckets:
    """Bucket `i` counts the values in (edges[i − 1], edges[i]]. A single one has only its edge."""

    edges: Features
    counts: Counts
    is_single: NDArray[np.bool_]

    def where(self, chosen: NDArray[Any]) -> "Buckets":
        return Buckets(self.edges[chosen], self.counts[chosen], self.is_single[chosen])

    def bin_size(self, max_bin: int) -> int:
        """`binning.bin_size`, if no bucket of several values hides one that should be capped."""
        total, repeated = int(self.counts.sum()), self.counts[self.is_single & (self.counts > 1)]
        low, high = 1, total // max_bin + 1
        while low < high:
            size = (low + high) // 2
            if total - np.maximum(repeated - size, 0).sum() <= max_bin * size:
                high = size
            else:
                low = size + 1
        return low

    def fill_a_bin(self, max_bin: int) -> NDArray[np.bool_]:
        """Where the running total reaches a multiple of the bin size.

        So it does in every bucket as large as a bin. Once all these are single, none hides a
        value that should be capped, and the size is right.
        """
        size = self.bin_size(max_bin)
        running = np.where(self.is_single, np.minimum(self.counts, size), self.counts).cumsum()
        return np.asarray(np.diff(running // size, prepend=0) > 0)

    def divided(self, drawn: Tally) -> "Buckets":
        """The buckets, not yet counted, with the drawn values as further edges.

        A value that turns up again is common, and gets a bucket to itself.
        """
        common = drawn.values[(drawn.counts > 1) | np.isin(drawn.values, self.edges)]
        with np.errstate(all="ignore"):
            below = np.nextafter(common, -np.inf)
        edges = np.unique(np.concatenate([self.edges, drawn.values, below]))
        is_single = np.zeros(len(edges), bool)
        is_single[edges.searchsorted(np.append(common, self.edges[self.is_single]))] = True
        return Buckets(edges, np.zeros(len(edges), np.int64), is_single)

    def resolved(self, is_open: NDArray[np.bool_], tally: Tally) -> "Buckets":
        """The buckets, with a single one for each value that the open ones held."""
        rest = self.where(~is_open)
        places = rest.edges.searchsorted(tally.values)
        return Buckets(
            np.insert(rest.edges, places, tally.values),
            np.insert(rest.counts, places, tally.counts),
            np.insert(rest.is_single, places, True),
        )


class Count:
    """A pass that counts the values of every bucket."""

    def __init__(self, buckets: Buckets) -> None:
        self.buckets = buckets
        self.running = np.zeros(len(buckets.edges), np.int64)

    def take(self, ordered: Features) -> None:
        self.running += ordered.searchsorted(self.buckets.edges, "right")  # NaN lies beyond all

    def result(self, table: Table) -> Buckets:
        counts = np.diff(table.peers.merge(self.running, np.add), prepend=0)
        return Buckets(self.buckets.edges, counts, self.buckets.is_single).where(counts > 0)


class Draw:
    """A pass that tallies every `step`-th value of the open buckets."""

    def __init__(self, buckets: Buckets, is_open: NDArray[np.bool_], step: int) -> None:
        self.buckets, self.is_open, self.step = buckets, is_open, step
        self.highs = buckets.edges[is_open]
        self.lows = np.roll(buckets.edges, 1)[is_open]
        self.drawn = [self.highs[:0]]
        self.to_skip = 0

    def take(self, ordered: Features) -> None:
        starts, ends = (ordered.searchsorted(edges, "right") for edges in (self.lows, self.highs))
        if self.is_open[0]:
            starts[0] = 0
        sizes = ends - starts
        places = np.repeat(ends - sizes.cumsum(), sizes) + np.arange(sizes.sum())
        self.drawn.append(ordered[places[self.to_skip :: self.step]])
        self.to_skip = (self.to_skip - len(places)) % self.step

    def tally(self, table: Table) -> Tally:
        drawn, self.drawn = np.concatenate(self.drawn), []
        return table.peers.merge(Tally(*np.unique(drawn, return_counts=True)), Tally.plus)


Pass = Count | Draw
Run = Callable[[dict[int, Pass]], None]  # shows each column's pass all of its values


def counted_cuts(table: Streamed, features: list[int], max_bin: int, each: Each) -> dict[int, Cuts]:
    """The cuts of some columns of numbers."""
    if not features:
        return {}
    search = Search(table, max_bin)
    if not table.is_in_memory:
        return search.cuts(
            first_rows(table, features, search.n_own_edges), partial(read, table, each)
        )
    found: dict[int, Cuts] = {}
    pieces = [piece for _, piece in table.pieces()]
    for first in range(0, table.n_columns, HELD_COLUMNS):
        group = range(first, min(first + HELD_COLUMNS, table.n_columns))
        if wanted := [feature for feature in features if feature in group]:
            columns = sorted_columns(table, pieces, group, each)
            step = max(1, table.n_rows // search.n_own_edges)
            drawn = {feature: columns[feature][::step] for feature in wanted}
            found |= search.cuts(drawn, partial(show, columns))
    return found


class Search:
    """Decides on each column's next pass, until it has the cuts."""

    def __init__(self, table: Table, max_bin: int) -> None:
        self.table, self.max_bin, self.n_rows = table, max_bin, table.n_all_rows
        room = 2 * piece_rows(table.n_columns)
        enough = 3 * max_bin * self.n_rows // room  # for the values near the cuts to fit the room
        self.n_edges = max(LEAST_EDGES_A_BIN * max_bin, min(enough, room // 4))
        self.n_own_edges = max(1, self.n_edges // table.peers.size)
        self.room = max(room, self.n_edges)  # the most values of a column that a pass holds

    def cuts(self, drawn: dict[int, Features], run: Run) -> dict[int, Cuts]:
        """The `drawn` values of each column are its first edges. Any give the same cuts."""
        passes: dict[int, Pass] = {i: self.first_count(values) for i, values in drawn.items()}
        found = {}
        while passes:
            run(passes)
            for feature in list(passes):
                step = self.after(passes.pop(feature))
                if isinstance(step, Cuts):
                    found[feature] = step
                else:
                    passes[feature] = step
        return found

    def first_count(self, values: Features) -> Count:
        everything = Buckets(np.array([np.inf], values.dtype), np.zeros(1, int), np.zeros(1, bool))
        tally = Tally(*np.unique(values[values == values], return_counts=True))
        return Count(everything.divided(self.table.peers.merge(tally, Tally.plus)))

    def after(self, done: Pass) -> Pass | Cuts:
        if isinstance(done, Count):
            buckets = done.result(self.table)
        elif done.step > 1:
            return Count(done.buckets.divided(done.tally(self.table)))
        else:
            buckets = done.buckets.resolved(done.is_open, done.tally(self.table))
        fills = buckets.fill_a_bin(self.max_bin)
        is_open = fills & ~buckets.is_single
        if n_open := int(buckets.counts[is_open].sum()):
            return Draw(buckets, is_open, 1 if n_open <= self.room else -(-n_open // self.n_edges))
        cuts = buckets.edges[:-1][fills[:-1]].astype(np.float64) + 0.0
        return Cuts(cuts, bool(buckets.counts.sum() < self.n_rows))


def first_rows(table: Streamed, features: list[int], size: int) -> dict[int, Features]:
    """About so many values of each column, from the table's first run of pieces."""
    pieces = next(table.runs(features))
    step = -(-sum(piece.n_rows for piece in pieces) // size)
    thinned = (piece.subset(np.arange(0, piece.n_rows, step)) for piece in pieces)
    values = np.hstack([piece.columns(range(len(features))) for piece in thinned])
    return dict(zip(features, values.astype(table.dtype), strict=True))


def read(table: Streamed, each: Each, passes: dict[int, Pass]) -> None:
    """A `Run` that reads the columns once more, and sorts them a run of pieces at a time."""
    takers, places = list(passes.values()), range(len(passes))
    groups = [places[first : first + GROUP_COLUMNS] for first in places[::GROUP_COLUMNS]]

    def take(pieces: list[Table], task: int) -> None:
        copies = [piece.columns(groups[task]).astype(table.dtype, copy=False) for piece in pieces]
        columns = copies[0] if len(copies) == 1 else np.hstack(copies)
        columns.sort(axis=1)
        for place, ordered in zip(groups[task], columns, strict=True):
            takers[place].take(ordered)

    for pieces in table.runs(list(passes)):
        each(partial(take, pieces), len(groups))


def show(columns: dict[int, Features], passes: dict[int, Pass]) -> None:
    """A `Run` over columns that are sorted already."""
    for feature, taker in passes.items():
        taker.take(columns[feature])


def sorted_columns(
    table: Table, pieces: list[Table], group: range, each: Each
) -> dict[int, Features]:
    """Some columns of pieces that are in memory, each whole and in order."""
    columns = np.empty((len(group), table.n_rows), table.dtype)
    ends = np.cumsum([piece.n_rows for piece in pieces])

    def copy(task: int) -> None:
        piece, own = pieces[task], columns[:, ends[task] - pieces[task].n_rows : ends[task]]
        for block in piece.blocks(least_rows=LEAST_COLUMN_ROWS):
            own[:, block] = piece.cells(block, group).T

    each(copy, len(pieces))
    each(lambda task: columns[task].sort(), len(group))
    return dict(zip(group, columns, strict=True))
