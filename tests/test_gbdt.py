"""The edges of the flat interface. The gate holds its worked examples."""

import math

import numpy as np
import pytest

from bonsai.gbdt import GBDTModel, gbdt_fit, gbdt_n_nodes, gbdt_predict, gbdt_predict_batch

from .support import table

DELIVERIES = {"X": [1, 2, 3, 4], "y": [2, 8, 10, 12], "n_cols": 1}
STUMP = {"n_trees": 1, "max_depth": 1, "learning_rate": 1.0}


def fit(**changes):
    return gbdt_fit(**(DELIVERIES | STUMP | changes))


@pytest.mark.parametrize(
    "changes", [{"n_cols": 0}, {"n_cols": -1}, {"n_trees": 0}, {"n_trees": -1}, {"X": [1, 2, 3]}]
)
def test_with_nothing_to_fit_the_model_is_the_mean(changes):
    model = fit(**changes)
    assert model == GBDTModel(base_score=8.0)
    assert (gbdt_predict(model, []), gbdt_n_nodes(model)) == (8.0, 0)


def test_without_labels_the_model_is_zero():
    assert fit(y=[]) == GBDTModel(base_score=0.0)


def test_indices_are_absolute_and_the_rate_is_in_the_leaves():
    model = fit(n_trees=2, learning_rate=0.5)
    assert model.tree_root == [0, 3]
    assert model.split_feature == [0, -1, -1, 0, -1, -1]
    assert model.left_child == [1, -1, -1, 4, -1, -1]
    assert model.right_child == [2, -1, -1, 5, -1, -1]
    assert [model.leaf_value[i] for i in (1, 2, 4, 5)] == [-6 / 2, 2 / 2, -2 / 2, 2 / 2]


def test_predictions_follow_the_lists_as_they_now_are():
    model = fit()
    model.split_value[0] = 3.5
    assert gbdt_predict_batch(model, [3, 4], 1) == [2, 10]


def test_a_batch_is_its_rows_one_by_one():
    X, y = table()
    X[::7, 0] = np.nan
    model = gbdt_fit(X.ravel(), y, 3, 10, 3, 0.3, subsample=0.7, seed=1)
    assert gbdt_predict_batch(model, X.ravel(), 3) == [gbdt_predict(model, row) for row in X]
    assert gbdt_predict_batch(model, [], 3) == []


def test_missing_values_are_learnt():
    model = fit(X=[math.nan, 2, 3, 4])
    assert (gbdt_predict(model, [math.nan]), gbdt_predict(model, [-5])) == (2, 10)


def test_the_least_sample_is_one_row():
    with pytest.warns(UserWarning, match="no tree found a split"):
        assert gbdt_predict(fit(subsample=1e-9), [0]) in DELIVERIES["y"]


@pytest.mark.parametrize(
    ("call", "expected"),
    [
        (lambda: fit(X=[1, 2, 3, 4, 5]), "X has 5 numbers"),
        (lambda: fit(y=[1, math.nan, 3, 4]), "y holds NaN in row 1"),
        (lambda: fit(X=[[1, 2], [3, 4]] * 2, n_cols=2), "X must be flat"),
        (lambda: fit(X=[1, 2, "3", 4]), r"text \('3'\) in row 2, column 0"),
        (lambda: fit(n_cols=1.5), "n_cols is 1.5, but must be a whole number"),
        (lambda: gbdt_predict_batch(fit(), [[1], [2]], 1), "X must be flat"),
        (lambda: fit(max_depth=0), "max_depth is 0"),
        (lambda: fit(subsample=0), "subsample is 0"),
        (lambda: gbdt_predict(fit(), []), "needs column 0"),
        (lambda: gbdt_predict(fit(), ["a"]), "holds text"),
        (lambda: gbdt_predict_batch(fit(), [1, 2, 3], 2), "do not make rows of n_cols = 2"),
    ],
)
def test_a_mistake_is_named(call, expected):
    with pytest.raises(ValueError, match=expected):
        call()
