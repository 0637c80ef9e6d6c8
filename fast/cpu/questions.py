"""A forest's distinct questions, as `answers.pxi` asks them.

Each has a *plane*: a place for the rows that it sends right. Plane 0 stays empty.
"""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any, Final

import numpy as np
from numpy.typing import NDArray

from bonsai.fast.nodes import nodes_of
from bonsai.reference.arithmetic import LARGEST_FLOAT32
from bonsai.reference.forest import Tree

Indices = NDArray[np.intp]

PROBE: Final = np.dtype(
    [
        *((name, "i4") for name in ("feature", "first_plane", "n_questions", "gaps_plane")),
        *((name, "i8") for name in ("start", "ladder_start", "table_length")),
    ]
)
RUNGS: Final = 255  # thresholds of a ladder, so that a rank among them is a byte
# Where a search tree of 31 numbers has each, in ascending order. Its root is at 1.
PIVOT_PLACES: Final = np.array([(32 + k) // (2 * (k & -k)) for k in range(1, 33)])


class Questions:
    """The questions of some trees, for input of one `dtype`."""

    def __init__(self, trees: Sequence[Tree], rounds: bytes, dtype: np.dtype[Any]) -> None:
        """`rounds` marks the float64 columns that will be given as float32."""
        nodes = nodes_of(trees)
        self.n_planes = 1
        # For each node, its plane in a band without missing numbers, and in one with them.
        self.planes = np.zeros((len(nodes), 2), np.int32)
        is_set = nodes["category_set"] >= 0
        by_number = np.flatnonzero((nodes["feature"] >= 0) & ~is_set)
        probes = np.concatenate(
            [
                self.ask_numbers(nodes, by_number, rounds, dtype),
                self.ask_sets(nodes, np.flatnonzero(is_set), trees),
            ]
        )
        self.probes = probes[np.argsort(probes["feature"], kind="stable")]

    def new_planes(self, n: int) -> Indices:
        self.n_planes += n
        return np.arange(self.n_planes - n, self.n_planes)

    def ask_numbers(
        self, nodes: NDArray[Any], splits: Indices, rounds: bytes, dtype: np.dtype[Any]
    ) -> NDArray[Any]:
        """A probe for each ladder: up to `RUNGS` of one column's thresholds, ascending."""
        features = nodes["feature"][splits].astype(np.int64)
        asked = as_compared(
            nodes["threshold"][splits], np.frombuffer(rounds, bool)[features], dtype
        )
        values, places = np.unique(asked, return_inverse=True)
        keys, questions = np.unique(features << 32 | places, return_inverse=True)
        features, thresholds = keys >> 32, values[keys & 0xFFFFFFFF]
        rungs = (np.arange(len(keys)) - np.searchsorted(features, features)) % RUNGS
        firsts, ladders = np.flatnonzero(rungs == 0), np.cumsum(rungs == 0) - 1

        planes, probes = self.new_planes(len(keys)), np.zeros(len(firsts), PROBE)
        probes["feature"], probes["first_plane"] = features[firsts], planes[firsts]
        probes["n_questions"] = np.diff(firsts, append=len(keys))
        probes["gaps_plane"] = self.new_planes(len(probes))
        probes["start"] = firsts + np.arange(len(firsts))
        self.thresholds = np.full(len(keys) + len(firsts), np.inf, dtype)  # which ends each ladder
        self.thresholds[np.arange(len(keys)) + ladders] = thresholds
        self.ladders = ladders_of(probes, thresholds, ladders, rungs)
        self.planes[splits] = planes[questions, None]

        sends_right = ~nodes["missing_left"][splits]
        merged, places = np.unique(questions[sends_right], return_inverse=True)
        own, gaps = self.new_planes(len(merged)), probes["gaps_plane"][ladders[merged]]
        self.mergers = np.column_stack([own, planes[merged], gaps]).astype(np.int32)
        self.planes[splits[sends_right], 1] = own[places]
        return probes

    def ask_sets(self, nodes: NDArray[Any], splits: Indices, trees: Sequence[Tree]) -> NDArray[Any]:
        """A probe for each column of categories. A forest has its sets in its splits' order."""
        askers: dict[int, dict[bytes, list[int]]] = defaultdict(lambda: defaultdict(list))
        sets = (packed for tree in trees for packed in tree.packed_sets)
        features = nodes["feature"][splits].tolist()
        for split, feature, packed in zip(splits.tolist(), features, sets, strict=True):
            askers[feature][packed].append(split)
        probes, tables, start = np.zeros(len(askers), PROBE), [np.empty(0, np.uint8)], 0
        for index, (feature, by_set) in enumerate(askers.items()):
            table = table_of(list(by_set))
            planes = self.new_planes(8 * len(table))
            probes[index] = feature, planes[0], len(planes), -1, start, 0, table.shape[1]
            counts = list(map(len, by_set.values()))
            owners = [split for group in by_set.values() for split in group]
            self.planes[owners] = np.repeat(planes[: len(counts)], counts)[:, None]
            tables.append(table.ravel())
            start += table.size
        self.tables = np.concatenate(tables)
        return probes


def as_compared(
    thresholds: NDArray[np.float64], is_rounded: NDArray[np.bool_], dtype: np.dtype[Any]
) -> NDArray[Any]:
    """`predict.as_asked`, and then the greatest numbers of `dtype` that are not above those."""
    with np.errstate(all="ignore"):
        finite = np.clip(thresholds, -LARGEST_FLOAT32, LARGEST_FLOAT32).astype(np.float32)
        exact = np.where(is_rounded & np.isfinite(thresholds), finite, thresholds)
        nearest = exact.astype(dtype)
        return np.where(nearest > exact, np.nextafter(nearest, dtype.type(-np.inf)), nearest)


def ladders_of(
    probes: NDArray[Any], thresholds: NDArray[Any], ladders: Indices, rungs: Indices
) -> NDArray[np.float32]:
    """Each ladder in float32, padded with infinity, after every eighth rung as a search tree."""
    lengths = len(PIVOT_PLACES) + probes["n_questions"].astype(np.int64) // 8 * 8 + 8
    probes["ladder_start"] = np.cumsum(lengths) - lengths
    numbers = np.full(lengths.sum(), np.inf, np.float32)
    starts, is_pivot = probes["ladder_start"][ladders], rungs % 8 == 7
    with np.errstate(all="ignore"):
        numbers[starts + len(PIVOT_PLACES) + rungs] = thresholds
        numbers[(starts + PIVOT_PLACES[rungs // 8])[is_pivot]] = thresholds[is_pivot]
    return numbers


def table_of(sets: list[bytes]) -> NDArray[np.uint8]:
    """A row for every eight sets, with a byte for each code: the sets that it is not in."""
    codes = np.frombuffer(b"".join(sets), np.uint16)
    owners = np.repeat(np.arange(len(sets), dtype=np.int32), [len(one) // 2 for one in sets])
    table = np.full(((len(sets) + 7) // 8, int(codes.max()) + 2), 255, np.uint8)
    np.subtract.at(table, (owners >> 3, codes), (1 << (owners & 7)).astype(np.uint8))
    return table
