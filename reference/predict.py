"""Prediction: each tree sends a row to one leaf, and the leaves add up to its raw score."""

import math

from bonsai.reference.data import Table
from bonsai.reference.forest import Column, Forest, Node, Tree

from .arithmetic import LARGEST_FLOAT32, clamp, to_float32
from .objectives import loss_of


def goes_left(value: float, threshold: float, missing_left: bool) -> bool:
    """The one question that a split asks."""
    return missing_left if math.isnan(value) else value <= threshold


def leaf_of(nodes: tuple[Node, ...], features: list[float]) -> Node:
    """The leaf at which a row arrives."""
    node = nodes[0]
    while not node.is_leaf:
        is_left = goes_left(features[node.feature], node.threshold, node.missing_left)
        node = nodes[node.left if is_left else node.right]
    return node


def as_trained(table: Table, columns: tuple[Column, ...]) -> list[list[float]]:
    """The table's rows, rounded to float32 in the columns that were trained as float32.

    A threshold is a value from the data, so the float64 1.4 must land where the float32 1.4 did.
    """
    narrow = [column.precision == "float32" for column in columns]
    return [
        [to_float32(value) if narrow[index] else value for index, value in enumerate(row)]
        for row in table.rows
    ]


def as_asked(tree: Tree, columns: tuple[Column, ...], table: Table) -> tuple[Node, ...]:
    """The tree's nodes, with float64 thresholds rounded where the table brings float32."""
    return tuple(
        node._replace(threshold=float32_threshold(node.threshold))
        if not node.is_leaf
        and table.precisions[node.feature] == "float32"
        and columns[node.feature].precision == "float64"
        else node
        for node in tree.nodes
    )


def float32_threshold(threshold: float) -> float:
    """The nearest float32. A finite threshold stays finite, so that it still parts ±inf."""
    if math.isinf(threshold):
        return threshold
    return to_float32(clamp(threshold, -LARGEST_FLOAT32, LARGEST_FLOAT32))


def raw_scores(forest: Forest, table: Table, offsets: list[float]) -> list[float]:
    """The base score plus the offset, and then rate · leaf, tree after tree."""
    rows = as_trained(table, forest.columns)
    scores = [forest.base_score + offset for offset in offsets]
    for tree in forest.trees:
        nodes = as_asked(tree, forest.columns, table)
        for index, features in enumerate(rows):
            scores[index] += tree.rate * leaf_of(nodes, features).value
    return scores


def predict(forest: Forest, table: Table, offsets: list[float], raw: bool) -> list[float]:
    """Raw scores, or what they mean in the label's scale."""
    loss = loss_of(forest.objective)
    return [score if raw else loss.link(score) for score in raw_scores(forest, table, offsets)]
