"""Shapley values from their definition: every set of known columns, in exact fractions."""

from fractions import Fraction
from functools import cache
from itertools import combinations
from math import comb

import numpy as np

from bonsai.reference.predict import turns_left


def expectation(tree, values, features, known, index=0):
    """Follow the row on the known columns, and elsewhere take the mean by the covers."""
    node = tree.nodes[index]
    if node.is_leaf:
        return Fraction(tree.rate) * Fraction(values[index])
    if node.feature in known:
        child = node.left if turns_left(tree, node, features) else node.right
        return expectation(tree, values, features, known, child)
    covers = {child: Fraction(tree.nodes[child].weight) for child in (node.left, node.right)}
    covers = covers if any(covers.values()) else dict.fromkeys(covers, 1)
    means = (n * expectation(tree, values, features, known, child) for child, n in covers.items())
    return sum(means) / sum(covers.values())


def shapley_values(forest, features):
    """For each output: each column's mean gain from joining the others, then the score of none."""

    @cache
    def scores(known):
        totals = np.array([Fraction(base) for base in forest.base_scores])
        for tree in forest.trees:
            for output, values in zip(tree.outputs, tree.values, strict=True):
                totals[output] += expectation(tree, values, features, known)
        return totals

    def value_of(column):
        n, others = len(features), set(range(len(features))) - {column}
        return sum(
            (scores(frozenset({*some, column})) - scores(frozenset(some))) / (n * comb(n - 1, size))
            for size in range(n)
            for some in combinations(others, size)
        )

    return np.array([*map(value_of, range(len(features))), scores(frozenset())], float).T


def rounding_of(forest):
    """How far floats may stray from the fractions: about 500 ulps of the most a score can be."""
    leaves = sum(tree.rate * np.abs(tree.values).max() for tree in forest.trees)
    return 1e-13 * (leaves + np.abs(forest.base_scores).max()) + 1e-320
