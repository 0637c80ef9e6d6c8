"""A trained forest, as plain values that every backend shares."""

import struct
from array import array
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Final, Literal, NamedTuple

Precision = Literal["float32", "float64"]
Kind = Literal["number", "time", "duration", "category"]
Category = str | int | float


class Column(NamedTuple):
    """A feature as training saw it. Times and durations are numbers of seconds.

    A category's *code* is its place in `categories`. Any other value counts as missing.
    """

    name: str
    precision: Precision
    kind: Kind = "number"
    categories: tuple[Category, ...] = ()


class Objective(NamedTuple):
    """An objective's name and settings. `objectives` has its rules."""

    name: str
    huber_delta: float = 1.0
    quantile_alpha: float = 0.5
    classes: tuple[Category, ...] = ()  # the labels that 0, 1, ... stand for

    @property
    def n_outputs(self) -> int:
        """The number of raw scores that a row has, and of trees in a round."""
        return len(self.classes) if self.name == "softmax" else 1


class Node(NamedTuple):
    """A split or a leaf. The fields that only the other kind has keep their defaults."""

    threshold: float = 0.0
    gain: float = 0.0
    value: float = 0.0  # before shrinkage by the tree's rate
    hessian: float = 0.0
    cover: int = 0  # the number of sampled rows that came here
    feature: int = -1
    left: int = -1
    right: int = -1
    category_set: int = -1  # if not −1, the tree's set of the categories that go left
    missing_left: bool = False

    @property
    def is_leaf(self) -> bool:
        return self.feature < 0


NODE_LAYOUT: Final = struct.Struct("=4dq4i?7x")


@dataclass(frozen=True)
class Tree:
    """Nodes in preorder, packed so that compiled code reads and writes them as they are."""

    packed: bytes
    rate: float
    output: int = 0  # the raw score that it adds to
    packed_sets: tuple[bytes, ...] = ()  # each one's codes, ascending, in 16 bits

    @staticmethod
    def of(
        nodes: Iterable[Node], rate: float, output: int, sets: Iterable[Iterable[int]]
    ) -> "Tree":
        packed = b"".join(NODE_LAYOUT.pack(*node) for node in nodes)
        return Tree(packed, rate, output, tuple(array("H", sorted(s)).tobytes() for s in sets))

    @cached_property
    def sets(self) -> tuple[frozenset[int], ...]:
        return tuple(frozenset(array("H", packed)) for packed in self.packed_sets)

    @cached_property
    def nodes(self) -> tuple[Node, ...]:
        return tuple(map(Node._make, NODE_LAYOUT.iter_unpack(self.packed)))

    @property
    def n_nodes(self) -> int:
        return len(self.packed) // NODE_LAYOUT.size


@dataclass(frozen=True)
class Forest:
    """All that a prediction needs, and all that a model file holds."""

    objective: Objective
    columns: tuple[Column, ...]
    base_scores: tuple[float, ...]  # one for each output
    trees: tuple[Tree, ...] = ()  # round after round, and within a round output after output

    @property
    def n_iters(self) -> int:
        return len(self.trees) // len(self.base_scores)

    def first_rounds(self, n_iters: int) -> "Forest":
        return self.with_trees(self.trees[: n_iters * len(self.base_scores)])

    def with_trees(self, trees: Iterable[Tree]) -> "Forest":
        return replace(self, trees=tuple(trees))
