"""Prediction: each tree sends a row to one leaf, and the leaves add up to its raw score."""

import math
from collections.abc import Iterator

from bonsai.reference.forest import Column, Forest, Node, Objective, Tree
from bonsai.reference.table import Table

from .arithmetic import LARGEST_FLOAT32, clamp, to_float32
from .objectives import loss_of, normaliser


def goes_left(value: float, threshold: float, missing_left: bool) -> bool:
    """The question that a split asks of a number."""
    return missing_left if math.isnan(value) else value <= threshold


def is_member(code: float, categories: frozenset[int]) -> bool:
    """The question that a split asks of a category. A missing one is in no set."""
    return not math.isnan(code) and int(code) in categories


def turns_left(tree: Tree, split: Node, features: list[float]) -> bool:
    """A row's answer to one of the tree's splits."""
    if split.category_set >= 0:
        return is_member(features[split.feature], tree.sets[split.category_set])
    return goes_left(features[split.feature], split.threshold, split.missing_left)


def leaf_of(tree: Tree, features: list[float]) -> int:
    """The index of the leaf at which a row arrives."""
    nodes, index = tree.nodes, 0
    while not (node := nodes[index]).is_leaf:
        index = node.left if turns_left(tree, node, features) else node.right
    return index


def advance(scores: list[float], tree: Tree, features: list[float]) -> None:
    """Add a tree to one row's raw scores."""
    leaf = leaf_of(tree, features)
    for place, values in enumerate(tree.values):
        scores[tree.output + place] += tree.rate * values[leaf]


def as_trained(table: Table, columns: tuple[Column, ...]) -> list[list[float]]:
    """The table's rows, rounded to float32 in the columns that were trained as float32.

    A threshold is a value from the data, so the float64 1.4 must land where the float32 1.4 did.
    """
    narrow = [column.precision == "float32" for column in columns]
    return [
        [to_float32(value) if narrow[index] else value for index, value in enumerate(row)]
        for row in table.rows
    ]


def as_asked(tree: Tree, columns: tuple[Column, ...], table: Table) -> Tree:
    """The tree, with float64 thresholds rounded where the table brings float32."""
    nodes = [
        node._replace(threshold=float32_threshold(node.threshold))
        if not node.is_leaf
        and table.fields[node.feature].precision == "float32"
        and columns[node.feature].precision == "float64"
        else node
        for node in tree.nodes
    ]
    return tree.with_nodes(nodes)


def float32_threshold(threshold: float) -> float:
    """The nearest float32. A finite threshold stays finite, so that it still parts ±inf."""
    if math.isinf(threshold):
        return threshold
    return to_float32(clamp(threshold, -LARGEST_FLOAT32, LARGEST_FLOAT32))


def starting_scores(forest: Forest, offsets: list[float]) -> list[list[float]]:
    """For each row and output, the raw score before any tree."""
    return [[base + offset for base in forest.base_scores] for offset in offsets]


def advance_all(scores: list[list[float]], tree: Tree, rows: list[list[float]]) -> None:
    """Add a tree to every row's raw scores."""
    for index, features in enumerate(rows):
        advance(scores[index], tree, features)


def raw_scores(forest: Forest, table: Table, offsets: list[float]) -> list[list[float]]:
    """For each row and output: base score plus offset, then rate · leaf, tree after tree."""
    rows = as_trained(table, forest.columns)
    scores = starting_scores(forest, offsets)
    for tree in forest.trees:
        advance_all(scores, as_asked(tree, forest.columns, table), rows)
    return scores


def linked(objective: Objective, scores: list[list[float]]) -> list[list[float]]:
    """What raw scores mean in the label's scale."""
    if objective.name == "quantile" and objective.n_targets == 1:
        return [sorted(row) for row in scores]  # so that several quantiles never cross
    loss = loss_of(objective)
    shifts = [normaliser(row) if objective.name == "softmax" else 0.0 for row in scores]
    return [[loss.link(score - shifts[i]) for score in row] for i, row in enumerate(scores)]


def shaped(values: list[list[float]]) -> list[float] | list[list[float]]:
    """A list for each row, or a number where there is one output."""
    return [row[0] for row in values] if values and len(values[0]) == 1 else values


def predict(
    forest: Forest, table: Table, offsets: list[float], raw: bool
) -> list[float] | list[list[float]]:
    """The predictions of the whole forest."""
    if not table.rows:
        return []
    scores = raw_scores(forest, table, offsets)
    return shaped(scores if raw else linked(forest.objective, scores))


def stages(
    forest: Forest, table: Table, offsets: list[float], raw: bool
) -> Iterator[list[float] | list[list[float]]]:
    """The predictions after each round: the sum of `raw_scores`, looked at on its way."""
    rows = as_trained(table, forest.columns)
    scores = starting_scores(forest, offsets)
    for tree in forest.trees:
        if rows:
            advance_all(scores, as_asked(tree, forest.columns, table), rows)
        if tree.outputs.stop == len(forest.base_scores):
            values = [list(row) for row in scores] if raw else linked(forest.objective, scores)
            yield shaped(values)


def leaves(forest: Forest, table: Table) -> list[list[int]]:
    """For each row and tree, the index of the row's leaf among the tree's nodes."""
    if not table.rows:
        return []
    trees = [as_asked(tree, forest.columns, table) for tree in forest.trees]
    return [[leaf_of(tree, row) for tree in trees] for row in as_trained(table, forest.columns)]
