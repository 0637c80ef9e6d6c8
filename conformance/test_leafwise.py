"""Which nodes get the leaves that `tree.max_leaves` allows.

Under `mse`, parting m rows from n gains mn / (m + n) times the squared distance of their means.
"""

import pytest

from .harness.by_hand import fit

SIX = [1, 2, 3, 4, 5, 6]

# The root parts 1, 5 from the rest. Its left child can gain 4² / 2 = 8, and its right one
# 50² = 2500, beneath which 100 against 120 gains 20² / 2 = 200.
UNEVEN = [1, 5, 100, 120, 160, 160]


def fitted_values(backend, y, **settings):
    return fit(backend, SIX, y, **{"max_depth": None} | settings).predict(SIX)


@pytest.mark.parametrize(
    ("max_leaves", "expected"),
    [
        (2, [3, 3, 135, 135, 135, 135]),
        (3, [3, 3, 110, 110, 160, 160]),
        (4, [3, 3, 100, 120, 160, 160]),
        (5, UNEVEN),
        (6, UNEVEN),
    ],
)
def test_the_greatest_gain_at_any_depth_goes_next(backend, max_leaves, expected):
    assert fitted_values(backend, UNEVEN, grower="leafwise", max_leaves=max_leaves) == expected


@pytest.mark.parametrize(
    ("max_leaves", "expected"), [(3, [3, 3, 110, 110, 160, 160]), (4, [1, 5, 110, 110, 160, 160])]
)
def test_depthwise_finishes_a_level_first_and_there_goes_by_gain(backend, max_leaves, expected):
    assert fitted_values(backend, UNEVEN, max_leaves=max_leaves) == expected


def test_max_depth_holds_a_leafwise_tree_too(backend):
    values = fitted_values(backend, UNEVEN, grower="leafwise", max_leaves=4, max_depth=2)
    assert values == [1, 5, 110, 110, 160, 160]


@pytest.mark.parametrize("grower", ["leafwise", "depthwise"])
def test_of_equal_gains_the_leftmost_goes_first(backend, grower):
    y = [0, 0, 6, 100, 100, 106]  # both children gain 2/3 · 6²
    assert fitted_values(backend, y, grower=grower, max_leaves=3) == [0, 0, 6, 102, 102, 102]


@pytest.mark.parametrize(
    ("y", "expected"),
    [
        ([0, 4, 40, 40, 202, 206], [0, 4, 40, 40, 204, 204]),
        ([206, 202, 40, 40, 4, 0], [206, 202, 40, 40, 2, 2]),
    ],
)
def test_it_does_whether_it_is_the_deeper_or_the_older(backend, y, expected):
    # 0 against 4 gains 8 at depth 2, and so does 202 against 206 at depth 1.
    assert fitted_values(backend, y, grower="leafwise", max_leaves=4) == expected


def test_nodes_are_stored_in_preorder_whatever_their_turn(backend):
    (tree,) = fit(backend, SIX, UNEVEN, grower="leafwise", max_depth=None).document["trees"]
    assert tree["gain"] == [2 * 4 * 132**2 / 6, 8, 0, 0, 2500, 200, 0, 0, 0]
    assert tree["cover"] == [6, 2, 1, 1, 4, 2, 1, 1, 2]


def test_by_default_a_leafwise_tree_has_31_leaves_at_any_depth(backend):
    # Each column flags one row of label 1, and ties peel those off in order.
    X = [[float(row == column) for column in range(40)] for row in range(80)]
    root = fit(backend, X, [1] * 40 + [-1] * 40, grower="leafwise", max_depth=None).root
    assert [node.feature for node in root.splits] == list(range(29, -1, -1))
