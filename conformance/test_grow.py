"""The shape of a depthwise tree, and the order of its nodes."""

import pytest

from .harness.by_hand import fit


@pytest.mark.parametrize(
    ("depth", "leaves"),
    [(1, [-2, 2]), (2, [-3, -1, 1, 3]), (3, [-3.5, -2.5, -1.5, -0.5, 0.5, 1.5, 2.5, 3.5])],
)
def test_each_level_halves_a_line(backend, depth, leaves):
    line = list(range(8))
    assert fit(backend, line, line, max_depth=depth).root.leaves == leaves


def test_nodes_are_stored_in_preorder(backend):
    # The root parts 0, 4 from 12, 12, and only its left child has anything left to gain.
    (tree,) = fit(backend, [1, 2, 3, 4], [0, 4, 12, 12], max_depth=5).document["trees"]
    assert tree == {
        "rate": 1.0,
        "outputs": [0],
        "sets": [],
        "category_set": [-1] * 5,
        "feature": [0, 0, -1, -1, -1],
        "threshold": [2, 1, 0, 0, 0],
        "missing_left": [True, True, False, False, False],
        "left": [1, 2, -1, -1, -1],
        "right": [4, 3, -1, -1, -1],
        "gain": [10**2 / 2 + 10**2 / 2, 7**2 + 3**2 - 10**2 / 2, 0, 0, 0],
        "value": [[0, 0, 0 - 7, 4 - 7, 12 - 7]],
        "hessian": [4, 2, 1, 1, 2],
        "cover": [4, 2, 1, 1, 2],
    }


def test_a_tree_can_be_a_chain_64_splits_deep(backend):
    # Each column flags one row of label 1. Ties peel them off in order, beside 70 rows of −1.
    X = [[float(row == column) for column in range(70)] for row in range(140)]
    root = fit(backend, X, [1] * 70 + [-1] * 70, max_depth=64).root
    assert [node.feature for node in root.splits] == list(range(63, -1, -1))
