"""Bounds for renewed leaves.

A tree is grown on gradients, but renewal gives its leaves values in the label's scale, which know
nothing of the bounds met on the way. So the bounds are derived again, from the new values.
"""

from collections.abc import Sequence

from bonsai.reference.arithmetic import without_negative_zero
from bonsai.reference.forest import Node, Tree
from bonsai.reference.gain import Bounds


def constrain(tree: Tree, directions: list[int], max_step: float) -> Tree:
    """The tree with its leaves within ±`max_step` and in the order of the monotone constraints."""
    return tree.with_values([bounded(tree.nodes, one, directions, max_step) for one in tree.values])


def bounded(
    nodes: Sequence[Node], values: Sequence[float], directions: list[int], max_step: float
) -> list[float]:
    """One output's values, each clamped to bounds that are divided as in `Part.divide`."""
    means = subtree_means(nodes, values)
    bounds = {0: Bounds(-max_step, max_step)}
    clamped = [0.0] * len(nodes)
    for index, node in enumerate(nodes):  # parents come before their children
        own = bounds[index]
        if node.is_leaf:
            clamped[index] = without_negative_zero(own.clamp(values[index]))
        else:
            middle = (means[node.left] + means[node.right]) / 2.0 if node.gain else means[index]
            direction = directions[node.feature]
            bounds[node.left], bounds[node.right] = own.divide(own.clamp(middle), direction)
    return clamped


def subtree_means(nodes: Sequence[Node], values: Sequence[float]) -> list[float]:
    """Each node's value: a leaf's own, or the hessian-weighted mean of its children's."""
    means = list(values)
    for index in reversed(range(len(nodes))):
        node = nodes[index]
        if not node.is_leaf:
            left, right = nodes[node.left].hessian, nodes[node.right].hessian
            means[index] = (left * means[node.left] + right * means[node.right]) / (left + right)
    return means
