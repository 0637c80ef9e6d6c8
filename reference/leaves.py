"""A grown tree as the forest keeps it: its nodes in preorder, and a value for each leaf."""

from bonsai.reference.forest import Node, Tree
from bonsai.reference.plan import Plan

from .arithmetic import without_negative_zero
from .bud import Bud, Part
from .grow import Fork
from .objectives import Loss, RenewedLoss, loss_of


def finished_tree(plan: Plan, outputs: range, root: Bud, forks: dict[Bud, Fork]) -> Tree:
    """The tree of these forks, which adds to these outputs."""
    buds = preorder(root, forks)
    places = {bud: place for place, bud in enumerate(buds)}
    nodes: list[Node] = []
    sets: list[list[int]] = []
    for bud in buds:
        node = Node(cover=len(bud.rows), hessian=bud.hessian)
        if fork := forks.get(bud):
            node = node._replace(
                feature=fork.split.feature,
                threshold=without_negative_zero(fork.split.threshold),
                missing_left=fork.split.missing_left,
                gain=fork.gain,
                left=places[fork.left],
                right=places[fork.right],
                category_set=len(sets) if fork.split.categories else -1,
            )
            sets += [fork.split.categories] if fork.split.categories else []
        nodes.append(node)
    values = []
    for place, output in enumerate(outputs):
        loss = loss_of(plan.objective, output)
        values.append(
            [0.0 if b in forks else leaf_value(b, b.parts[place], loss, output) for b in buds]
        )
    return Tree.of(nodes, plan.params.learning_rate, outputs.start, sets).with_values(values)


def preorder(bud: Bud, forks: dict[Bud, Fork]) -> list[Bud]:
    """A node, its left subtree, its right subtree."""
    fork = forks.get(bud)
    return [bud, *preorder(fork.left, forks), *preorder(fork.right, forks)] if fork else [bud]


def leaf_value(bud: Bud, part: Part, loss: Loss, output: int) -> float:
    """The Newton step, or the value that the objective renews it with.

    An oblivious tree can split off less than the minimums of a leaf. Such a leaf stays at 0, or as
    near as its bounds allow. Renewed leaves are in another scale, and `constrain` bounds those.
    """
    if bud.path and not bud.is_large_enough(len(bud.rows), bud.hessian):
        is_renewed = isinstance(loss, RenewedLoss)
        return 0.0 if is_renewed else without_negative_zero(part.bounds.clamp(0.0))
    if isinstance(loss, RenewedLoss) and bud.rows:
        residuals = [row.label(output) - row.scores[output] for row in bud.rows]
        return loss.renew(residuals, [row.weight * row.emphasis for row in bud.rows])
    return without_negative_zero(part.value(part.sums))
