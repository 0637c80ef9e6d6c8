"""DART adds the same trees to the scores again and again, so each is walked only once."""

from itertools import groupby
from typing import Any, Final

import numpy as np
from numpy.typing import NDArray

from bonsai.fast.cpu.scores import ScoredSet
from bonsai.reference.forest import Tree

KEPT_BYTES: Final = 1 << 30  # for all sets together
MOST_NODES: Final = 1 << 16

Splits = tuple[bytes, tuple[bytes, ...]]


class KnownLeaves:
    """Each row's leaf in as many trees as there is room for."""

    def __init__(self, scored: ScoredSet, n_rows_in_all: int) -> None:
        self.scored = scored
        self.room = KEPT_BYTES // max(1, n_rows_in_all)  # in bytes a row
        self.leaves: dict[Splits, NDArray[Any]] = {}

    def shift(self, trees: list[Tree]) -> None:
        """`Engine.shift`."""
        self.learn(trees)
        pairs = [(tree, self.leaves.get(splits_of(tree))) for tree in trees]
        for size, run in groupby(pairs, lambda pair: 0 if pair[1] is None else pair[1].itemsize):
            alike, leaves = zip(*run, strict=True)
            if size:
                self.scored.kernels.Shift(self.scored.rows, alike, leaves).apply()
            else:
                self.scored.scores.add(alike)

    def learn(self, trees: list[Tree]) -> None:
        """Walk those that are new, in one reading of the table."""
        new, leaves = [], []
        for tree in trees:
            if splits_of(tree) not in self.leaves and tree.n_nodes <= MOST_NODES:
                kind = np.min_scalar_type(tree.n_nodes - 1)
                if kind.itemsize <= self.room:
                    self.room -= kind.itemsize
                    new.append(tree)
                    leaves.append(np.empty(self.scored.examples.n_rows, kind))
                    self.leaves[splits_of(tree)] = leaves[-1]
        if new:
            self.scored.scores.find_leaves(new, leaves)


def splits_of(tree: Tree) -> Splits:
    """What stays the same when a tree's rate changes."""
    return tree.packed, tree.packed_sets
