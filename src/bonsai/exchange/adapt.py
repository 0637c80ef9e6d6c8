"""What the writers share: our trees, thresholds and categories as other libraries need them."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Final

import numpy as np

from bonsai.reference.arithmetic import to_float32
from bonsai.reference.forest import Column, Forest, Node, Objective, Tree
from bonsai.reference.model_file import require
from bonsai.reference.predict import float32_threshold
from bonsai.reference.schema import WIDENING, is_unnamed

MOST_CODES: Final = 2**20  # a split takes a bit for every code up to its greatest
BEYOND_FLOAT32: Final = 2.0**128  # the next float32 after the largest, were there one


def plain_trees(forest: Forest) -> Iterator[Tree]:
    """Trees of one output each, with the rate in their leaves and the base score in the first."""
    n_outputs = len(forest.base_scores)
    bases = dict(enumerate(forest.base_scores))
    for tree in forest.trees or [Tree.of([Node()], 1.0, k, ()) for k in range(n_outputs)]:
        for output, values in zip(tree.outputs, tree.values, strict=True):
            base = bases.pop(output, 0.0)
            single = replace(tree, rate=1.0, output=output, packed_vectors=b"")
            yield single.with_nodes(
                node._replace(value=base + tree.rate * value) if node.is_leaf else node
                for node, value in zip(tree.nodes, values, strict=True)
            )


def sorts_outputs(objective: Objective) -> bool:
    return objective.name == "quantile" and len(objective.quantile_alpha) > 1


def number_splits(forest: Forest) -> dict[int, list[float]]:
    """For each column that is split as a number, its distinct thresholds in ascending order."""
    found: dict[int, set[float]] = {}
    for tree in forest.trees:
        for node in tree.nodes:
            if not node.is_leaf and node.category_set < 0:
                found.setdefault(node.feature, set()).add(node.threshold)
    return {feature: sorted(thresholds) for feature, thresholds in found.items()}


def next_float32(value: float, towards: float) -> float:
    with np.errstate(over="ignore"):
        return float(np.nextafter(np.float32(value), np.float32(towards)))


def for_float32(threshold: float, column: Column) -> float:
    """The greatest float32 that goes left."""
    if column.precision == "float64" and column.reading not in WIDENING:
        return float32_threshold(threshold)
    nearest = to_float32(threshold)
    return nearest if nearest <= threshold else next_float32(nearest, -math.inf)


def for_float64(threshold: float, column: Column) -> float:
    """The greatest float64 that goes left. A float32 column rounds it before it is compared."""
    if column.precision == "float64" or threshold == math.inf:
        return threshold
    low = for_float32(threshold, column)
    high = next_float32(low, math.inf)
    middle = (max(low, -BEYOND_FLOAT32) + min(high, BEYOND_FLOAT32)) / 2.0
    return middle if to_float32(middle) == low else math.nextafter(middle, -math.inf)


def has_text(column: Column) -> bool:
    return any(isinstance(value, str) for value in column.categories)


def takes_codes(columns: tuple[Column, ...]) -> bool:
    """Whether categories come as an array's numbers, which XGBoost and LightGBM take for codes.

    Otherwise they come in a data frame, and the file lists the values behind the codes.
    """
    is_array = is_unnamed(columns) or any(column.reading == "catch_all" for column in columns)
    return is_array and not any(map(has_text, columns))


def codes_for(columns: tuple[Column, ...]) -> list[Sequence[int]]:
    """For each column, the code that the other library has for each of ours."""
    if not takes_codes(columns):
        return [range(len(column.categories)) for column in columns]
    for column in columns:
        for value in column.categories:
            require(
                isinstance(value, int) and 0 <= value < MOST_CODES,
                f"column {column.name!r} has the category {value!r}, but those of an array must "
                f"be whole numbers from 0 to {MOST_CODES - 1:,} there; train on a data frame",
            )
    return [[int(value) for value in column.categories] for column in columns]
