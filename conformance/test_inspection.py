"""What a model tells besides `predict`. A backend that lacks one of these calls is not asked."""

from math import sqrt

from .harness.by_hand import about, call, fit, table

# The mean is 7. Column 0 parts {0, 4} from {8, 16}, and column 1 then parts each side.
SQUARE = [[0, 0, 5], [0, 1, 5], [1, 0, 5], [1, 1, 5]]
CORNERS = [0, 4, 8, 16]


def listed(rows):
    return [list(row) for row in rows]


def test_a_stage_is_the_one_before_plus_a_round(backend):
    fitted = fit(backend, [0, 1], [0, 8], n_iters=2, learning_rate=0.25)
    stages = call(fitted, "staged_predict", table([0, 1]), offset=[0, 10])
    assert listed(stages) == [
        [4 - 0.25 * 4, 14 + 0.25 * 4],
        [4 - 0.25 * 4 - 0.25 * 3, 14 + 0.25 * 4 + 0.25 * 3],
    ]


def test_a_leaf_is_numbered_among_all_nodes_in_preorder(backend):
    fitted = fit(backend, SQUARE, CORNERS, max_depth=2)
    # The root is 0, its left child 1 has the leaves 2 and 3, and its right child 4 has 5 and 6.
    assert listed(call(fitted, "predict_leaf", SQUARE)) == [[2], [3], [5], [6]]


def test_a_category_goes_to_the_leaf_of_its_set_and_an_unseen_one_right(backend):
    fitted = fit(backend, [0, 1, 2] * 4, [9, 0, 9] * 4, categorical=[0])
    (column,), (tree,) = fitted.document["columns"], fitted.document["trees"]
    left = {column["categories"][code] for code in tree["sets"][0]}
    assert left in ({1}, {0, 2})
    expected = [[1 if value in left else 2] for value in (0, 1, 2, 7)]
    assert listed(call(fitted, "predict_leaf", table([0, 1, 2, 7]))) == expected


def test_importance_adds_up_the_splits_of_each_column(backend):
    fitted = fit(backend, SQUARE, CORNERS, max_depth=2)
    root = 10**2 / 2 + (-10) ** 2 / 2
    left, right = 7**2 + 3**2 - 10**2 / 2, (-1) ** 2 + (-9) ** 2 - (-10) ** 2 / 2
    assert list(call(fitted, "feature_importance")) == about([root, left + right, 0])
    assert list(call(fitted, "feature_importance", "splits")) == [1, 2, 0]
    assert list(call(fitted, "feature_importance", "cover")) == [4, 2 + 2, 0]


def test_evaluate_weighs_the_errors_after_the_offset(backend):
    fitted = fit(backend, [0, 1], [0, 8])
    options = {"metrics": ["mae", "rmse"], "sample_weight": [3, 1], "offset": [1, 0]}
    assert call(fitted, "evaluate", table([0, 1]), [3, 2], **options) == {
        "mae": (3 * abs(0 + 1 - 3) + 1 * abs(8 - 2)) / 4,
        "rmse": sqrt((3 * 2**2 + 1 * 6**2) / 4),
    }
