"""Trees laid out for `predict.cu`, with integers in place of their thresholds."""

from collections.abc import Callable, Sequence
from typing import Any, Final

import numpy as np
from numpy.typing import NDArray

from bonsai.fast.cuda.arguments import Struct
from bonsai.fast.cuda.card import Card
from bonsai.fast.cuda.source import CONSTANTS, dtype_of
from bonsai.fast.data import Floats
from bonsai.fast.nodes import nodes_of
from bonsai.reference.forest import Tree

BRANCH: Final = np.dtype([("number", "i8"), ("feature", "i4"), ("jump", "i4")])
STEM: Final = dtype_of("Stem")

Integers = NDArray[np.int64]
HighestKeys = Callable[[NDArray[Any], Floats], Integers]


class Walker:
    """`highest_keys` takes the features and thresholds of splits to the highest that go left."""

    def __init__(self, trees: Sequence[Tree], n_outputs: int, highest_keys: HighestKeys) -> None:
        self.n_outputs = n_outputs
        nodes = nodes_of(trees)
        sizes = np.array([tree.n_nodes for tree in trees], np.int64)
        self.stems = np.empty(len(trees), STEM)
        self.stems["root"] = starts_of(sizes)
        self.stems["output"] = [tree.output for tree in trees]
        self.stems["width"] = [len(tree.outputs) for tree in trees]

        is_split, has_set = nodes["feature"] >= 0, nodes["category_set"] >= 0
        self.branches = np.empty(len(nodes), BRANCH)
        self.branches["feature"] = nodes["feature"]
        self.branches["jump"] = (
            (nodes["right"] - nodes["left"] + 1) << CONSTANTS["JUMP_SHIFT"]
            | has_set * CONSTANTS["HAS_SET"]
            | (nodes["missing_left"] & ~has_set) * CONSTANTS["MISSING_LEFT"]
        )
        numbers, rates = self.branches["number"], np.repeat([tree.rate for tree in trees], sizes)
        numbers[:], self.vectors = self.steps(trees, rates, nodes["value"], sizes)
        numbers[is_split] = highest_keys(nodes["feature"][is_split], nodes["threshold"][is_split])
        self.sets = np.empty(0, np.uint8)
        if has_set.any():
            places, self.sets = bit_sets([one for tree in trees for one in tree.packed_sets])
            firsts = starts_of(np.array([len(tree.packed_sets) for tree in trees]))
            numbers[has_set] = places[(firsts.repeat(sizes) + nodes["category_set"])[has_set]]

    def steps(
        self, trees: Sequence[Tree], rates: Floats, values: Floats, sizes: Integers
    ) -> tuple[Integers, Floats]:
        """Each node's number if it is a leaf, and the vectors that some of those point into."""
        widths = self.stems["width"].astype(np.int64).repeat(sizes)
        widths[widths == 1] = 0
        vectors = np.frombuffer(b"".join(tree.packed_vectors for tree in trees), np.float64)
        numbers = (rates * values).view(np.int64)
        numbers[widths > 0] = starts_of(widths)[widths > 0]
        return numbers, rates.repeat(widths) * vectors

    def on(self, card: Card) -> Struct:
        """The `Trees`."""
        return Struct(
            "Trees",
            branches=card.copy_of("Branch", self.branches),
            stems=card.copy_of("Stem", self.stems),
            sets=card.copy_of("u8", self.sets) if len(self.sets) else None,
            vectors=card.copy_of("double", self.vectors) if len(self.vectors) else None,
            n_outputs=self.n_outputs,
        )


def bit_sets(packed_sets: list[bytes]) -> tuple[Integers, NDArray[np.uint8]]:
    """The number of each set's branch, and the bits of all, each set's up to its highest code."""
    sets = [np.frombuffer(packed, np.uint16) for packed in packed_sets]
    n_bytes = np.array([int(codes.max(initial=0)) // 8 + 1 for codes in sets])
    firsts, bits = starts_of(n_bytes), np.zeros(n_bytes.sum(), np.uint8)
    members = np.concatenate(sets) + 8 * firsts.repeat([len(codes) for codes in sets])
    np.bitwise_or.at(bits, members // 8, (1 << members % 8).astype(np.uint8))
    return firsts | 8 * n_bytes << 32, bits


def starts_of(sizes: Integers) -> Integers:
    """Where things of these sizes begin, if they lie end to end."""
    return np.asarray(sizes.cumsum() - sizes)
