"""`lambdarank`, NDCG and MAP."""

from math import exp, log2

import pytest

from bonsai.reference import EvalSet

from .harness.by_hand import about, fit

SECOND, THIRD = 1 / log2(3), 1 / log2(4)  # the discounts after the first, which is 1


def rank(backend, x, y, group, **settings):
    return fit(backend, x, y, objective="lambdarank", group=group, **settings)


def damping(*pulls):
    force = 2 * sum(pulls)
    return log2(1 + force) / force


def test_a_tied_pair_pulls_by_half_of_its_change_in_ndcg(backend):
    fitted = rank(backend, [0, 1], [0, 1], ["q", "q"], lambda_l2=1.0)
    change = 1 - SECOND  # the gains are 0 and 1, so the ideal DCG is 1
    gradient, hessian = change / 2 * damping(change / 2), change / 4 * damping(change / 2)
    assert fitted.base == 0.0
    assert fitted.root.leaves == about([-gradient / (hessian + 1), gradient / (hessian + 1)])


@pytest.mark.parametrize("lead", [0.5, -0.5])
def test_a_pair_weighs_less_the_further_apart_its_scores_are(backend, lead):
    fitted = rank(backend, [0, 1], [0, 1], [7, 7], offset=[0, lead], lambda_l2=1.0)
    weight, upset = (1 - SECOND) / (0.01 + 0.5), 1 / (1 + exp(lead))
    gradient = weight * upset * damping(weight * upset)
    assert fitted.root.right.value == about(gradient / (gradient * (1 - upset) + 1))


def test_ties_rank_the_worst_first_and_gains_double_with_each_grade(backend):
    fitted = rank(backend, [2, 0, 1], [2, 0, 1], [0, 0, 0], max_depth=2)
    ideal = 3 + 1 * SECOND
    low, wide, high = (
        1 * (1 - SECOND) / ideal,
        3 * (1 - THIRD) / ideal,
        2 * (SECOND - THIRD) / ideal,
    )
    # Each pair gives ±change/2 and change/4, and the damping cancels in −G/H.
    assert fitted.root.leaves == about([-2, 2 * (low - high) / (low + high), 2])
    changes = low + wide + high
    assert fitted.root.hessian == about(2 * changes / 4 * damping(changes / 2))


def test_only_pairs_with_a_row_in_the_top_ranks_count(backend):
    fitted = rank(backend, [2, 0, 1], [2, 0, 1], [0, 0, 0], top_ranks=1)
    changes = (1 * (1 - SECOND) + 3 * (1 - THIRD)) / 3  # the ideal DCG ends at the same rank
    assert fitted.root.hessian == about(2 * changes / 4 * damping(changes / 2))


def test_rows_pair_up_by_id_and_queries_with_nothing_to_order_add_nothing(backend):
    x, y = [0, 0, 1, 0, 1, 1, 0], [0, 3, 2, 2, 1, 0, 0]
    group = ["pair", "alone", "equal", "equal", "pair", "none", "none"]
    change = 1 - SECOND
    root = rank(backend, x, y, group).root
    assert root.hessian == about(2 * change / 4 * damping(change / 2))
    assert root.leaves == about([-2, 2])


def test_a_weight_multiplies_its_own_row(backend):
    root = rank(backend, [0, 1], [0, 1], [0, 0], sample_weight=[1, 3]).root
    assert root.right.hessian == about(3 * root.left.hessian)
    assert root.leaves == about([-2, 2])


def test_a_leaf_is_at_most_four(backend):
    fitted = rank(backend, [0, 1], [0, 1], [0, 0], offset=[3, 0])
    assert fitted.root.leaves == [-4.0, 4.0]  # Newton's step is 1 + e³


def measured(backend, metric, scores, y, group, weights=None):
    """The offsets are the scores, since all these rows reach the same leaf."""
    rows = EvalSet([[0]] * len(y), y, weights, scores, group)
    fitted = rank(backend, [0, 1], [0, 1], [0, 0], eval_set=rows, metrics=metric)
    (value,) = fitted.model.eval_history["valid_0"][metric]
    return value


@pytest.mark.parametrize(
    ("metric", "expected"),
    [
        ("ndcg", (1 + 0 + 7 * THIRD + 3 / log2(5)) / (7 + 3 * SECOND + 1 * THIRD)),
        ("ndcg@2", (1 + 0) / (7 + 3 * SECOND)),
        ("map", (1 / 1 + 2 / 3 + 3 / 4) / 3),
        ("map@2", (1 / 1) / 2),
        ("map@99", (1 / 1 + 2 / 3 + 3 / 4) / 3),
    ],
)
def test_a_query_whose_grades_come_out_as_1_0_3_2(backend, metric, expected):
    assert measured(backend, metric, [1, 4, 2, 3], [2, 1, 3, 0], [0] * 4) == about(expected)


@pytest.mark.parametrize(("metric", "tied"), [("ndcg", SECOND), ("map", 1 / 2)])
def test_a_tie_is_lost_and_a_query_with_nothing_relevant_is_perfect(backend, metric, tied):
    value = measured(backend, metric, [0] * 4, [1, 0, 0, 0], list("abab"), [3, 1, 2, 1])
    assert value == about((3 * tied + 1 * 1) / (3 + 1))


@pytest.mark.parametrize(
    ("y", "group", "words"),
    [
        ([0, 1, 2], None, "needs group"),
        ([0, 1, 2], [3], "query id for each row"),
        ([0, 1, 2], [0, None, 0], "row 1"),
        ([0, 1, 2], [0.0, 0.0, float("nan")], "row 2"),
        ([0, 0.5, 2], [0, 0, 0], "row 1"),
        ([0, 1, 32], [0, 0, 0], "row 2"),
    ],
)
def test_bad_queries_and_grades_are_refused(backend, y, group, words):
    with pytest.raises(ValueError, match=words):
        rank(backend, [0, 1, 2], y, group)
