"""A trained forest, as plain values that every backend shares."""

import struct
from array import array
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Final, Literal, NamedTuple

Precision = Literal["float32", "float64"]
Kind = Literal["number", "time", "duration", "category"]
Category = str | int | float
Reading = Literal["plain", "widened", "zero_missing", "catch_all"]


class Column(NamedTuple):
    """A feature as training saw it. Times and durations are numbers of seconds.

    A category's *code* is its place in `categories`. Any other value counts as missing.

    Only a model that another library trained has a `reading` that is not plain:
    - `widened`: float32 input becomes float64, so that no threshold is rounded for it.
    - `zero_missing`: that too, and a value within `schema.NEAR_ZERO` of zero counts as missing.
    - `catch_all`: the last category also stands for every present value that is no category.
    """

    name: str
    precision: Precision
    kind: Kind = "number"
    categories: tuple[Category, ...] = ()
    reading: Reading = "plain"


class Objective(NamedTuple):
    """An objective's name and settings. `objectives` has its rules."""

    name: str
    huber_delta: float = 1.0
    quantile_alpha: tuple[float, ...] = (0.5,)  # ascending
    tweedie_power: float = 1.5
    classes: tuple[Category, ...] = ()  # the labels that 0, 1, ... stand for
    n_targets: int = 1  # the columns of y
    target_names: tuple[str, ...] = ()  # theirs, if there are several and they had any

    @property
    def n_outputs(self) -> int:
        """The number of raw scores that a row has: one a class, a quantile or a target."""
        if self.name == "softmax":
            return len(self.classes)
        return len(self.quantile_alpha) * self.n_targets

    @property
    def output_keys(self) -> list[Category]:
        """What tells a regression's outputs apart: their quantiles, or their names or places."""
        if self.name == "quantile" and self.n_targets == 1:
            return list(self.quantile_alpha)
        return list(self.target_names or range(self.n_targets))

    def alpha_of(self, output: int) -> float:
        return self.quantile_alpha[output % len(self.quantile_alpha)]


class Node(NamedTuple):
    """A split or a leaf. The fields that only the other kind has keep their defaults."""

    threshold: float = 0.0
    gain: float = 0.0
    value: float = 0.0  # before shrinkage by the tree's rate; 0 where leaves are vectors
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

    @property
    def weight(self) -> float:
        """How much of the training data came here. XGBoost counts no rows, only their hessians."""
        return float(self.cover) or self.hessian


NODE_LAYOUT: Final = struct.Struct("=4dq4i?7x")


def pack_sets(sets: Iterable[Iterable[int]]) -> tuple[bytes, ...]:
    return tuple(array("H", sorted(codes)).tobytes() for codes in sets)


@dataclass(frozen=True)
class Tree:
    """Nodes in preorder, packed so that compiled code reads and writes them as they are."""

    packed: bytes
    rate: float
    output: int = 0  # the raw score that it adds to, or the first of them
    packed_sets: tuple[bytes, ...] = ()  # each one's codes, ascending, in 16 bits
    packed_vectors: bytes = b""  # if it adds to all outputs: their values, node after node

    @staticmethod
    def of(
        nodes: Iterable[Node], rate: float, output: int, sets: Iterable[Iterable[int]]
    ) -> "Tree":
        packed = b"".join(NODE_LAYOUT.pack(*node) for node in nodes)
        return Tree(packed, rate, output, pack_sets(sets))

    def with_nodes(self, nodes: Iterable[Node]) -> "Tree":
        return replace(self, packed=b"".join(NODE_LAYOUT.pack(*node) for node in nodes))

    def with_values(self, values: Sequence[Sequence[float]]) -> "Tree":
        """The tree with other `values`. For several outputs, that gives it vector leaves."""
        if len(values) == 1:
            pairs = zip(self.nodes, values[0], strict=True)
            return self.with_nodes(node._replace(value=value) for node, value in pairs)
        by_node = (value for vector in zip(*values, strict=True) for value in vector)
        return replace(self, packed_vectors=array("d", by_node).tobytes())

    @property
    def outputs(self) -> range:
        """The raw scores that it adds to."""
        width = len(self.packed_vectors) // (8 * self.n_nodes) or 1
        return range(self.output, self.output + width)

    @cached_property
    def values(self) -> tuple[tuple[float, ...], ...]:
        """For each of `outputs`, every node's value."""
        if not self.packed_vectors:
            return (tuple(node.value for node in self.nodes),)
        by_node, width = array("d", self.packed_vectors), len(self.outputs)
        return tuple(tuple(by_node[place::width]) for place in range(width))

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
class Intervals:
    """A forest's calibration. `intervals` has its rules."""

    quantiles: "Forest"  # a low and a high one of label − prediction
    least_arm: float
    stretches: tuple[float, ...]  # ascending


@dataclass(frozen=True)
class Forest:
    """All that a prediction needs, and all that a model file holds."""

    objective: Objective
    columns: tuple[Column, ...]
    base_scores: tuple[float, ...]  # one for each output
    trees: tuple[Tree, ...] = ()  # round after round, and within a round output after output
    intervals: Intervals | None = None

    @cached_property
    def round_ends(self) -> tuple[int, ...]:
        """How many trees 0, 1, 2, ... rounds have. A round adds to every output once."""
        ends = (i + 1 for i, t in enumerate(self.trees) if t.outputs.stop == len(self.base_scores))
        return (0, *ends)

    @property
    def n_iters(self) -> int:
        return len(self.round_ends) - 1

    def first_rounds(self, n_iters: int) -> "Forest":
        return self.with_trees(self.trees[: self.round_ends[n_iters]])

    def with_trees(self, trees: Iterable[Tree]) -> "Forest":
        """The forest with other trees, for which no calibration holds."""
        return replace(self, trees=tuple(trees), intervals=None)
