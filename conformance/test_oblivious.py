"""Oblivious trees: all nodes of a level take the one split whose gains add up to the most.

Under `mse`, parting m rows from n gains mn / (m + n) times the squared distance of their means.
In every case the root splits on the first column.
"""

from itertools import product
from math import nan

import pytest

from .harness.by_hand import about, fit

FLAGS = list(product([0, 1], repeat=3))
HALVES = [[0, 0], [0, 0], [0, 1], [0, 1], [1, 0], [1, 0], [1, 0], [1, 1]]


def oblivious(backend, X, y, **settings):
    return fit(backend, X, y, **{"grower": "oblivious", "max_depth": 2} | settings).root


def effects(left, right):
    """Labels for `FLAGS`, given what the last two add on each side of the first."""
    return [100 * a + b * (left, right)[a][0] + c * (left, right)[a][1] for a, b, c in FLAGS]


def second_level(root):
    return [(node.feature, node.gain) for node in (root.left, root.right)]


@pytest.mark.parametrize("splitter", ["histogram", "exact"])
def test_a_level_takes_the_greatest_sum_of_gains(backend, splitter):
    y = effects((6, 4), (0, 5))  # 6² + 0² is less than 4² + 5²
    assert second_level(oblivious(backend, FLAGS, y, splitter=splitter)) == [(2, 4**2), (2, 5**2)]
    assert second_level(oblivious(backend, FLAGS, y, grower="depthwise")) == [(1, 6**2), (2, 5**2)]


def test_of_equal_sums_the_lowest_feature_wins_and_splits_a_node_that_gains_nothing(backend):
    root = oblivious(backend, FLAGS, effects((5, 3), (0, 4)))  # 5² + 0² = 3² + 4²
    assert second_level(root) == [(1, 5**2), (1, 0)]
    assert root.leaves == [1.5 - 53, 6.5 - 53, 102 - 53, 102 - 53]


def test_of_equal_sums_on_one_feature_the_lowest_threshold_wins(backend):
    # On the left the first threshold gains 24 and the second 6; on the right the reverse.
    root = oblivious(backend, list(product([0, 1], [1, 2, 3])), [0, 6, 6, 100, 100, 106])
    assert [(node.threshold, node.gain) for node in (root.left, root.right)] == [(1, 24), (1, 6)]


def test_min_gain_to_split_is_asked_of_the_sum(backend):
    y = effects((6, 4), (0, 5))
    assert len(oblivious(backend, FLAGS, y, min_gain_to_split=40).leaves) == 4
    assert len(oblivious(backend, FLAGS, y, min_gain_to_split=4**2 + 5**2).leaves) == 2


@pytest.mark.parametrize("minimum", [{"min_data_in_leaf": 2}, {"min_child_hess": 2}], ids=str)
def test_a_leaf_below_the_minimums_stays_at_zero_and_its_node_gains_nothing(backend, minimum):
    root = oblivious(backend, HALVES, [0, 0, 8, 8, 20, 20, 20, 28], **minimum)
    assert second_level(root) == [(1, 8**2), (1, 0)]
    assert root.leaves == [0 - 13, 8 - 13, 20 - 13, 0]


def test_so_does_a_leaf_that_no_row_reaches(backend):
    root = oblivious(backend, [[0, 0], [0, 1], [1, 0], [1, 0]], [0, 8, 40, 40])
    assert (root.right.left.cover, root.right.right.cover) == (2, 0)
    assert root.leaves == [0 - 22, 8 - 22, 40 - 22, 0]


def test_a_node_without_the_rows_for_two_leaves_takes_no_part(backend):
    root = oblivious(backend, HALVES[:4] + HALVES[5:], [0, 0, 8, 8, 30, 30, 36], min_data_in_leaf=2)
    assert root.right.is_leaf
    assert root.leaves == [0 - 16, 8 - 16, 32 - 16]


def test_missing_values_go_one_way_in_the_whole_level(backend):
    # Sent left they gain 2/3 · 6² + 2/3 · 6² = 48, and sent right 2/3 · 3² + 2/3 · 12² = 102.
    root = oblivious(backend, list(product([0, 1], [0, 1, nan])), [0, 6, 0, 100, 112, 112])
    assert [(n.missing_left, n.gain) for n in (root.left, root.right)] == [(False, 6), (False, 96)]


def test_where_there_were_none_they_go_to_the_larger_side_of_the_level(backend):
    X = [[0, 0], [0, 1], [0, 1], [1, 0], [1, 0], [1, 0], [1, 1]]  # 1 + 3 rows against 2 + 1
    root = oblivious(backend, X, [0, 6, 6, 100, 100, 100, 108])
    assert root.left.missing_left
    assert root.right.missing_left


def test_the_rows_of_a_level_rank_the_categories_together(backend):
    # The labels of p, q and r add up to 100, 110 and 114, so q, the left's best, is never alone.
    X, y = [[side, letter] for side in (0, 1) for letter in "pqr"], [0, 9, 3, 100, 101, 111]
    root = oblivious(backend, X, y, categorical=[1], category_penalty=0)
    assert root.left.categories == root.right.categories == {"r"}
    assert [root.left.gain, root.right.gain] == about([2 / 3 * 1.5**2, 2 / 3 * 10.5**2])


@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize("loss", [{}, {"objective": "huber", "huber_delta": 64}], ids=str)
def test_children_in_the_wrong_order_both_keep_their_nodes_value(backend, sign, loss):
    # The mean and the median are 12. On the right 23 comes before 17, whose mean is 20.
    X, y = list(product([0, 1], repeat=2)), [sign * label for label in (1, 7, 23, 17)]
    root = oblivious(backend, X, y, monotone_constraints=[0, sign], **loss)
    assert second_level(root) == [(1, 6**2 / 2), (1, 0)]
    assert root.leaves == [sign * (label - 12) for label in (1, 7, 20, 20)]


@pytest.mark.parametrize("scale", [1, 2**-30])
def test_a_small_leaf_among_renewed_ones_is_bounded_in_the_scale_of_the_labels(backend, scale):
    # The median is 0, so the halves' gradients have the means ½ and −¾, and they grow with a bound
    # of ⅛ between them. Renewed, the leaves are −8, 0 and 4, and the label 8, alone, stays at 0.
    # The halves' means are then −4 and 3, which puts the bound at −½.
    y = [scale * label for label in (-8, -8, 0, 0, 0, 4, 4, 8)]
    settings = {"objective": "mae", "min_data_in_leaf": 2, "monotone_constraints": [1, 0]}
    root = oblivious(backend, HALVES, y, **settings)
    assert root.leaves == [scale * value for value in (-8, -0.5, 4, 0)]
