"""A trained forest, as plain values that every backend shares."""

import struct
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Final, Literal, NamedTuple

Precision = Literal["float32", "float64"]


class Column(NamedTuple):
    """A feature's name, and the precision that it had in training."""

    name: str
    precision: Precision


class Objective(NamedTuple):
    """An objective's name and settings. `objectives` has its rules."""

    name: str
    huber_delta: float = 1.0
    quantile_alpha: float = 0.5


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
    missing_left: bool = False

    @property
    def is_leaf(self) -> bool:
        return self.feature < 0


NODE_LAYOUT: Final = struct.Struct("=4dq3i?3x")


@dataclass(frozen=True)
class Tree:
    """Nodes in preorder, packed so that compiled code reads and writes them as they are."""

    packed: bytes
    rate: float

    @staticmethod
    def of(nodes: Iterable[Node], rate: float) -> "Tree":
        return Tree(b"".join(NODE_LAYOUT.pack(*node) for node in nodes), rate)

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
    base_score: float
    trees: tuple[Tree, ...] = ()

    def with_trees(self, trees: Iterable[Tree]) -> "Forest":
        return replace(self, trees=tuple(trees))
