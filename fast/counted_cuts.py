"""`reference.binning.quantile_cuts` of columns that are never at hand all at once.

A column is known as buckets: ranges of values, each with its exact count. A bucket matters only
if a bin fills up inside it, or if it may hide a value too common to count in full. Each pass over
the rows looks closer at just those, until all that matter hold one value each. What a pass finds
is counts, which add up over pieces and over processes alike.

Two passes are usual: one counts between values of the first rows, and one tallies the few
hundredths of the values that lie near a cut. Where those are too many to hold, as in a sorted
column, two more passes first draw values among them and count between those.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, Final, NamedTuple

import numpy as np
from numpy.typing import NDArray

from bonsai.fast.data import Floats
from bonsai.fast.streamed import Streamed, piece_rows
from bonsai.fast.table import Features, Table

Counts = NDArray[np.int64]
Each = Callable[[Callable[[int], None], int], None]  # calls a function for each of so many tasks

GROUP_COLUMNS: Final = 8  # that a task copies out and sorts together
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
        values, places = np.unique(np.append(self.values, other.values), return_inverse=True)
        counts = np.bincount(places, np.append(self.counts, other.counts))  # exact below 2^53
        return Tally(values, counts.astype(np.int64))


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
        return np.diff(running // size, prepend=0) > 0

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


def counted_cuts(table: Streamed, features: list[int], max_bin: int, each: Each) -> dict[int, Cuts]:
    """The cuts of some columns of numbers."""
    if not features:
        return {}
    n_rows, room = table.n_all_rows, 2 * piece_rows(table.n_columns)
    n_edges = max(LEAST_EDGES_A_BIN * max_bin, min(3 * max_bin * n_rows // room, room // 4))
    room = max(room, n_edges)
    found: dict[int, Cuts] = {}
    passes: dict[int, Count | Draw] = dict(first_counts(table, features, n_edges))

    def after(feature: int, done: Count | Draw) -> Count | Draw | None:
        if isinstance(done, Count):
            buckets = done.result(table)
        elif done.step > 1:
            return Count(done.buckets.divided(done.tally(table)))
        else:
            buckets = done.buckets.resolved(done.is_open, done.tally(table))
        fills = buckets.fill_a_bin(max_bin)
        is_open = fills & ~buckets.is_single
        if n_open := int(buckets.counts[is_open].sum()):
            return Draw(buckets, is_open, 1 if n_open <= room else -(-n_open // n_edges))
        cuts = buckets.edges[:-1][fills[:-1]].astype(np.float64) + 0.0
        found[feature] = Cuts(cuts, bool(buckets.counts.sum() < n_rows))
        return None

    while passes:
        run(table, passes, each)
        passes = {i: step for i in list(passes) if (step := after(i, passes.pop(i)))}
    return found


def first_counts(table: Streamed, features: list[int], n_edges: int) -> Iterator[tuple[int, Count]]:
    """A count for each column, between values of its first rows. Any edges give the same cuts."""
    everything = Buckets(np.array([np.inf], table.dtype), np.zeros(1, np.int64), np.zeros(1, bool))
    size = max(1, n_edges // table.peers.size)
    drawn = [np.empty((len(features), 0), table.dtype)]
    for pieces in table.runs(features):
        step = -(-sum(piece.n_rows for piece in pieces) // size)
        for piece in pieces:
            some = piece.subset(np.arange(0, piece.n_rows, step))
            drawn.append(some.columns(range(len(features))).astype(table.dtype))
        break
    for feature, values in zip(features, np.hstack(drawn), strict=True):
        tally = Tally(*np.unique(values[values == values], return_counts=True))
        yield feature, Count(everything.divided(table.peers.merge(tally, Tally.plus)))


def run(table: Streamed, passes: dict[int, Count | Draw], each: Each) -> None:
    """Read the columns once, and show each its values, sorted a run of rows at a time."""
    takers = list(passes.values())
    groups = [
        range(len(takers))[i : i + GROUP_COLUMNS] for i in range(0, len(takers), GROUP_COLUMNS)
    ]

    def take(task: int) -> None:
        copies = [piece.columns(groups[task]).astype(table.dtype, copy=False) for piece in pieces]
        columns = copies[0] if len(copies) == 1 else np.hstack(copies)
        columns.sort(axis=1)
        for place, ordered in zip(groups[task], columns, strict=True):
            takers[place].take(ordered)

    for pieces in table.runs(list(passes)):  # noqa: B007
        each(take, len(groups))
