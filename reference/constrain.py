"""Bounds for renewed leaves.

A tree is grown on gradients, but renewal gives its leaves values in the label's scale, which know
nothing of the bounds met on the way. So the bounds are derived again, from the new values.
"""

from bonsai.reference.arithmetic import without_negative_zero
from bonsai.reference.forest import Node, Tree
from bonsai.reference.gain import Bounds


def constrain(tree: Tree, directions: list[int], max_step: float) -> Tree:
    """The tree with its leaves within ±`max_step` and in the order of the monotone constraints."""
    nodes = list(tree.nodes)
    values = subtree_means(nodes)
    bounds = {0: Bounds(-max_step, max_step)}
    for index, node in enumerate(tree.nodes):  # parents come before their children
        own = bounds[index]
        if node.is_leaf:
            nodes[index] = node._replace(value=without_negative_zero(own.clamp(node.value)))
        else:
            middle = own.clamp((values[node.left] + values[node.right]) / 2.0)
            bounds[node.left], bounds[node.right] = own.divide(middle, directions[node.feature])
    return Tree.of(nodes, tree.rate, tree.output, tree.sets)


def subtree_means(nodes: list[Node]) -> list[float]:
    """Each node's value: a leaf's own, or the hessian-weighted mean of its children's."""
    values = [node.value for node in nodes]
    for index in reversed(range(len(nodes))):
        node = nodes[index]
        if not node.is_leaf:
            left, right = nodes[node.left].hessian, nodes[node.right].hessian
            values[index] = (left * values[node.left] + right * values[node.right]) / (left + right)
    return values
