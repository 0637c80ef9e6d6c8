"""SHAP values: what each column adds to a row's raw score, averaged over all orders of learning.

Someone who *knows* only some of a row's columns follows the row at the splits on those. At any
other split they go both ways, in the shares in which the training rows did. A column's Shapley
value in that game is path-dependent TreeSHAP.

Let every column be known by itself with chance t. A column's Shapley value is then the derivative
of the expected leaf by that column's own chance, integrated over t from 0 to 1. The derivative is
a polynomial in t, of lower degree than a path has columns, so `quadrature` integrates it exactly
from a few values of t. Each of those takes one pass down the tree and one pass up.
"""

from typing import NamedTuple

from bonsai.reference.forest import Forest, Node, Tree
from bonsai.reference.quadrature import gauss_points
from bonsai.reference.table import Table

from .predict import as_asked, as_trained, turns_left


class Fork(NamedTuple):
    """A split, as one who does not know its column finds it."""

    place: int  # among the tree's nodes
    node: Node
    share: float  # their chance of going left
    luck: float  # their chance of having come this way at the earlier splits on the same column
    earlier: int  # the child that leads here from the last of those splits, or else the root
    n_columns: int  # that are asked about from the root to here


def left_share(left: float, right: float) -> float:
    """Of two siblings' weights. Where nothing came to either, they count alike."""
    return left / (left + right) if left + right > 0.0 else 0.5


def forks_of(tree: Tree) -> list[Fork]:
    """The tree's splits, each before its children."""
    forks = []
    paths: dict[int, dict[int, tuple[float, int]]] = {0: {}}  # each column's `luck` and `earlier`
    for place, node in enumerate(tree.nodes):
        path = paths.pop(place)
        if not node.is_leaf:
            share = left_share(tree.nodes[node.left].weight, tree.nodes[node.right].weight)
            luck, earlier = path.get(node.feature, (1.0, 0))
            paths[node.left] = path | {node.feature: (luck * share, node.left)}
            paths[node.right] = path | {node.feature: (luck * (1.0 - share), node.right)}
            forks.append(Fork(place, node, share, luck, earlier, len(paths[node.left])))
    return forks


def surprises_of(tree: Tree, forks: list[Fork], features: list[float]) -> list[float]:
    """For each split, how much knowing its column changes the chance of going left.

    That is 0 where one who knows the column cannot be, as the row took another turn on it above.
    """
    surprises = [0.0] * len(tree.nodes)
    is_open = [True] * len(tree.nodes)  # to one who knows the column of the node's parent
    for fork in forks:
        is_left, can_come = turns_left(tree, fork.node, features), is_open[fork.earlier]
        is_open[fork.node.left] = can_come and is_left
        is_open[fork.node.right] = can_come and not is_left
        if can_come:
            surprises[fork.place] = (1.0 if is_left else 0.0) - fork.share
    return surprises


def knowledge(t: float, luck: float) -> tuple[float, float]:
    """Bayes' chance that one who came to a split knows its column, and its derivative by t."""
    inverse = 1.0 / (t + (1.0 - t) * luck)
    return t * inverse, luck * inverse * inverse


def expected_values(forks: list[Fork], chances: list[float], leaves: list[float]) -> list[float]:
    """For each node, the mean of the leaves below it, given each split's chance of going left."""
    means = list(leaves)
    for fork in reversed(forks):
        left, right = means[fork.node.left], means[fork.node.right]
        means[fork.place] = right + chances[fork.place] * (left - right)
    return means


def stakes_of(forks: list[Fork], surprises: list[float], leaves: list[float]) -> list[float]:
    """For each split, the integral of reach · d(knowledge)/dt · (left mean − right mean)."""
    stakes, chances, slopes, reach = [[0.0] * len(leaves) for _ in range(4)]
    n_points = (max([fork.n_columns for fork in forks], default=0) + 1) // 2
    for t, width in gauss_points(n_points):
        reach[0] = width  # each node's is the chance of coming there, times this
        for fork in forks:
            place = fork.place
            known, slopes[place] = knowledge(t, fork.luck)
            chances[place] = fork.share + known * surprises[place]
            reach[fork.node.left] = reach[place] * chances[place]
            reach[fork.node.right] = reach[place] - reach[fork.node.left]
        means = expected_values(forks, chances, leaves)
        for fork in forks:
            gap = means[fork.node.left] - means[fork.node.right]
            stakes[fork.place] += reach[fork.place] * slopes[fork.place] * gap
    return stakes


def blind_means(forks: list[Fork], leaves: list[float]) -> list[float]:
    """For each node, what one expects of the leaves below it who knows no column."""
    shares = [0.0] * len(leaves)
    for fork in forks:
        shares[fork.place] = fork.share
    return expected_values(forks, shares, leaves)


def contributions(forest: Forest, table: Table) -> list[list[list[float]]]:
    """For each row and output: every column's Shapley value, and then the expected raw score."""
    if not table.rows:
        return []
    rows = as_trained(table, forest.columns)
    totals = [[[0.0] * len(row) + [base] for base in forest.base_scores] for row in rows]
    for stored in forest.trees:
        tree = as_asked(stored, forest.columns, table)
        forks = forks_of(tree)
        for output, values in zip(tree.outputs, tree.values, strict=True):
            leaves = [tree.rate * value for value in values]
            mean = blind_means(forks, leaves)[0]
            for features, total in zip(rows, totals, strict=True):
                surprises = surprises_of(tree, forks, features)
                stakes = stakes_of(forks, surprises, leaves)
                for fork in reversed(forks):
                    total[output][fork.node.feature] += surprises[fork.place] * stakes[fork.place]
                total[output][-1] += mean
    return totals
