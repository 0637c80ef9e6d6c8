"""Splits of a category column. Under `mse` a row's gradient is the mean less its label."""

from math import nan

import numpy as np
import pytest

from .harness.by_hand import about, fit

# The gradients are 4, −4, 2, −2, so the ranking is b, d, c, a, and the noise is 40 / 4.
LETTERS, LABELS = ["a", "b", "c", "d"], [0, 8, 2, 6]
GAIN = 6**2 / 2 + 6**2 / 2  # of b, d against c, a; either letter alone gains 4² + 4² / 3


def fit_sets(backend, x, y, **settings):
    """A bare stump on categories in the first column, with no toll."""
    return fit(backend, x, y, **{"categorical": [0], "category_penalty": 0} | settings)


@pytest.mark.parametrize("splitter", ["histogram", "exact"])
def test_a_set_is_one_end_of_the_ranking(backend, splitter):
    fitted = fit_sets(backend, LETTERS, LABELS, splitter=splitter)
    assert (fitted.root.categories, fitted.root.gain) == ({"a", "c"}, GAIN)
    assert fitted.predict(LETTERS) == [1, 7, 1, 7]


def test_max_bin_does_not_merge_categories(backend):
    assert fit_sets(backend, LETTERS, LABELS, max_bin=2).root.categories == {"a", "c"}


def test_lambda_l2_enters_the_ratio(backend):
    # G and H are −6 and 1 for a, −12 and 4 for b, 18 and 3 for c. Only b leaves four rows a side,
    # and it comes first in the ranking once −12 / (4 + λ) is below −6 / (1 + λ).
    x, y = list("abbbbccc"), [12, 9, 9, 9, 9, 0, 0, 0]
    settings = {"min_data_in_leaf": 4, "min_data_per_category": 1}
    assert fit_sets(backend, x, y, lambda_l2=1, **settings).root.is_leaf
    root = fit_sets(backend, x, y, lambda_l2=4, **settings).root
    assert (root.categories, root.gain) == ({"a", "c"}, 2 * 12**2 / (4 + 4))


@pytest.mark.parametrize(("first", "second"), [(2, 10), ("10", "2"), (10, "1"), ("Z", "a")])
def test_equal_ratios_rank_numbers_ascending_and_then_text_by_code_point(backend, first, second):
    # The only split with two rows a side passes between the two categories of gradient 0.
    x, settings = ["high", second, first, "low"], {"min_data_per_category": 1}
    root = fit_sets(backend, x, [8, 4, 4, 0], min_data_in_leaf=2, **settings).root
    assert root.categories == {second, "low"}


def test_of_equal_gains_the_earliest_in_the_ranking_wins(backend):
    # The ranking is c, b, a. Both splits gain 4² + 4² / 2.
    assert fit_sets(backend, ["a", "b", "c"], [0, 4, 8]).root.categories == {"c"}


@pytest.mark.parametrize(
    ("x", "y", "members", "stranger"),
    [("abb", [0, 6, 6], {"a"}, 6), ("abb", [6, 0, 0], {"a"}, 0), ("ab", [6, 0], {"b"}, 6)],
    ids=["high", "low", "equal"],
)
def test_unseen_and_missing_join_the_larger_side_or_else_that_of_the_lower_ratios(
    backend, x, y, members, stranger
):
    fitted = fit_sets(backend, list(x), y)
    assert (fitted.root.categories, fitted.root.missing_left) == (members, False)
    assert fitted.predict(["new", None, nan]) == [stranger] * 3


@pytest.mark.parametrize("odd", [None, "rare"])
@pytest.mark.parametrize(
    ("y", "members", "stranger"),
    [
        ([0, 0, 5, 5, 5], {"a"}, 5),
        ([0, 0, 5, 5, 0], {"b"}, 0),
        ([0, 0, 0, 0, 5], {"a", "b"}, 5),
        ([0, 0, 6, 6, 3], {"a"}, 5),  # a gradient of 0 gains as much on either side
    ],
    ids=["with b", "with a", "alone", "tie"],
)
def test_missing_and_rare_rows_choose_a_side_which_becomes_the_right(
    backend, odd, y, members, stranger
):
    fitted = fit_sets(backend, [*"aabb", odd], y, min_data_per_category=2)
    assert (fitted.root.categories, fitted.root.missing_left) == (members, False)
    assert fitted.predict(["rare", "new", None]) == [stranger] * 3


@pytest.mark.parametrize(
    ("settings", "kept"),
    [
        ({"min_data_in_leaf": 1}, "abcd"),
        ({"min_data_in_leaf": 2}, "bcd"),
        ({"min_data_in_leaf": 5}, "cd"),
        ({"min_data_per_category": 4}, "d"),
        ({"min_data_per_category": 2, "sample_weight": [9, 1, 0, 1, 1, 1, 1, 1, 1, 1]}, "cd"),
    ],
    ids=str,
)
def test_a_category_needs_three_rows_or_as_few_as_a_leaf(backend, settings, kept):
    (column,) = fit_sets(backend, list("abbcccdddd"), range(10), **settings).columns
    assert (column["kind"], column["categories"]) == ("category", list(kept))


@pytest.mark.parametrize(("least", "members"), [(1, {"c"}), (2, {"a"})])
def test_a_category_with_too_few_rows_in_a_node_is_missing_there(backend, least, members):
    # The root splits on the number. That leaves c and d one row each in its left child.
    X = [["a", 0], ["a", 0], ["c", 0], ["d", 0], ["c", 1], ["d", 1]]
    fitted = fit_sets(backend, X, [0, 0, 6, 0, 99, 99], max_depth=2, min_data_per_category=least)
    assert fitted.columns[0]["categories"] == ["a", "c", "d"]
    assert fitted.root.left.categories == members


def test_a_column_of_rare_values_alone_cannot_split(backend):
    assert fit_sets(backend, LETTERS, LABELS, min_data_per_category=2).root.is_leaf


def test_each_group_beyond_two_pays_three_quarters_of_the_noise(backend):
    assert fit(backend, LETTERS, LABELS, categorical=[0]).root.gain == GAIN - 2 * 0.75 * 40 / 4
    assert fit_sets(backend, LETTERS, LABELS, category_penalty=1).root.gain == GAIN - 2 * 40 / 4
    assert fit_sets(backend, LETTERS, LABELS, category_penalty=2).root.is_leaf


def test_two_groups_pay_nothing_and_missing_rows_are_a_group(backend):
    # The gradients are 4, −2, −2.
    two = fit_sets(backend, ["a", "b", "b"], [0, 6, 6], category_penalty=1).root
    three = fit_sets(backend, ["a", "b", None], [0, 6, 6], category_penalty=1).root
    assert (two.gain, three.gain) == (4**2 + 4**2 / 2, 4**2 + 4**2 / 2 - 24 / 3)


def test_the_noise_is_of_weighted_gradients_and_hessians(backend):
    root = fit_sets(backend, LETTERS, LABELS, category_penalty=1, sample_weight=[2] * 4).root
    assert root.gain == 2 * GAIN - 2 * (2**2 * 40) / (2 * 4)


def test_under_logloss_the_noise_is_divided_by_the_hessians(backend):
    # Each gradient is ±1/2 and each hessian 1/4, so the noise is 1.
    settings = {"objective": "logloss", "category_penalty": 0.5}
    root = fit_sets(backend, LETTERS, [0, 1, 0, 1], **settings).root
    assert root.gain == about(2 * 1**2 / (2 / 4) - 2 * 0.5 * 1)


def test_the_noise_is_that_of_all_rows_in_every_node(backend):
    # The gradients are 8, 2, 2 in the left child and −4, −4, −4 in the right.
    X = [["a", 0], ["b", 0], ["c", 0], ["a", 1], ["a", 1], ["a", 1]]
    root = fit_sets(backend, X, [0, 6, 6, 12, 12, 12], max_depth=2, category_penalty=1).root
    assert root.left.gain == (8**2 + 4**2 / 2 - 12**2 / 3) - (64 + 2 * 4 + 3 * 16) / 6


def test_the_gain_competes_after_its_toll(backend):
    # The flag gains 4² + 4² / 3 = 21.3, and the set 36 less 2 · 10 times the penalty.
    X = [["a", 1], ["b", 0], ["c", 0], ["d", 0]]
    assert fit_sets(backend, X, LABELS, category_penalty=0.7).root.feature == 0
    assert fit_sets(backend, X, LABELS, category_penalty=0.75).root.feature == 1
    assert fit_sets(backend, LETTERS, LABELS, category_penalty=1, min_gain_to_split=16).root.is_leaf


@pytest.mark.parametrize("declared", [[0], [1], [0, 1]], ids=str)
def test_between_a_set_and_a_threshold_of_equal_gain_the_lowest_feature_wins(backend, declared):
    assert fit_sets(backend, [[0, 0], [1, 1]], [0, 8], categorical=declared).root.feature == 0


def test_the_order_in_which_values_appear_changes_no_byte(backend):
    forward, backward = (fit_sets(backend, LETTERS[::s], LABELS[::s]) for s in (1, -1))
    assert forward.model.to_bytes() == backward.model.to_bytes()
    assert forward.predict(["d", "a"]) == [7, 1]


@pytest.mark.parametrize("x", [[40, -3, 7, 2**52], [0.5, 0.25, 1e-300, -1.5], ["", "é", 1, "1"]])
def test_other_names_for_the_categories_give_the_same_predictions(backend, x):
    fitted = fit_sets(backend, x, LABELS)
    assert (fitted.root.categories, fitted.predict(x)) == ({x[0], x[2]}, [1, 7, 1, 7])


def test_one_is_one_category_however_it_is_typed(backend):
    fitted = fit_sets(backend, [[1], [1.0], [True], [-0.0], [0]], [0, 0, 0, 5, 5])
    assert repr(fitted.columns[0]["categories"]) == "[0, 1]"
    for dtype in (np.float64, np.float32, np.int8, np.bool_):
        assert fitted.predict(np.array([1, 0], dtype)) == [0, 5]


@pytest.mark.parametrize("asked", [np.float32, np.float64])
@pytest.mark.parametrize("trained", [np.float32, np.float64])
def test_a_tenth_is_one_category_in_both_precisions(backend, trained, asked):
    fitted = fit_sets(backend, trained([0.1, 0.2, 0.2]), [0, 6, 6])
    assert fitted.columns[0]["categories"] == [0.1, 0.2]
    assert fitted.predict(asked([0.1, 0.1001, 0.2])) == [0, 6, 6]


def test_a_code_is_never_taken_for_a_value(backend):
    assert fit_sets(backend, [5, 9, 9], [0, 6, 6]).predict([5, 0, 1, 5.5]) == [0, 6, 6, 6]


def test_an_evaluation_set_is_read_by_value(backend):
    fitted = fit_sets(backend, LETTERS, LABELS, eval_set=([["new"], ["c"]], [7 + 3, 1 - 3]))
    assert fitted.model.eval_history == {"valid_0": {"rmse": [3]}}


def test_the_dump_prints_the_values(backend):
    assert fit_sets(backend, ['a"\n', "b", 2.5, "d"], LABELS).model.dump() == (
        "tree 0:\n"
        '  f0 in {2.5, "a\\"\\n"} [nan->right] gain=36.000000 cover=4\n'
        "    leaf=-3.000000 cover=2\n"
        "    leaf=3.000000 cover=2\n"
    )


def test_sets_are_stored_as_ascending_codes_in_preorder(backend):
    # The root takes a and c. Each child then takes the one of its two that has the lower label.
    (tree,) = fit_sets(backend, LETTERS, LABELS, max_depth=2).document["trees"]
    assert tree["sets"] == [[0, 2], [0], [3]]
    assert tree["category_set"] == [0, 1, -1, -1, 2, -1, -1]
    assert tree["threshold"] == [0] * 7


def test_a_continued_model_adds_new_categories_after_its_own(backend):
    # The first tree has the set {m}, so it predicts 8 for a: the only gradient is then 8 − 2.
    first = fit_sets(backend, ["m", "n"], [0, 8])
    fitted = fit(backend, ["a", "m", "n"], [2, 0, 8], init_model=first.model, category_penalty=0)
    assert fitted.columns[0]["categories"] == ["m", "n", "a"]
    assert [tree.categories for tree in fitted.trees] == [{"m"}, {"a"}]
    assert fitted.predict(["a", "m", "n", "new"]) == [2, 0, 8, 8]
    assert first.predict(["a"]) == [8]
