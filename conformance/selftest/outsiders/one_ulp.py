"""Wrong: the last leaf of a third tree is one ulp too large."""

import math

from bonsai import reference
from bonsai.reference.forest import Tree


def train(params, X, y, **arguments):
    model = reference.train(params, X, y, **arguments)
    trees = list(model.forest.trees)
    if len(trees) >= 3:
        *nodes, leaf = trees[2].nodes
        nudged = leaf._replace(value=math.nextafter(leaf.value, math.inf))
        trees[2] = Tree.of([*nodes, nudged], trees[2].rate, trees[2].output, trees[2].sets)
        model.forest = model.forest.with_trees(trees)
    return model
