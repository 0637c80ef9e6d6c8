"""Models that XGBoost trained and saved predict here as they do there."""

import json

import numpy as np
import pytest
import xgboost

import bonsai

from ..support import labels_for
from .support import (
    assert_float32_close,
    by_xgboost,
    coded,
    forestry,
    gappy,
    imported,
    on_the_edges,
)

IS_MENDED = tuple(map(int, xgboost.__version__.split(".")[:2])) >= (3, 4)
CLASSES = {"objective": "multi:softprob", "num_class": 3}
CASES = {
    "squared": ({"base_score": 1.7}, "mse"),
    "exact and pruned": ({"tree_method": "exact", "gamma": 8}, "mse"),
    "leafwise": ({"grow_policy": "lossguide", "max_depth": 0, "max_leaves": 20}, "mse"),
    "dart": ({"booster": "dart", "rate_drop": 0.5}, "mse"),
    "lone leaves": ({"gamma": 1e9}, "mse"),
    "absolute": ({"objective": "reg:absoluteerror"}, "mse"),
    "pseudo-huber": ({"objective": "reg:pseudohubererror"}, "mse"),
    "squared log": ({"objective": "reg:squaredlogerror"}, "poisson"),
    "quantile": ({"objective": "reg:quantileerror", "quantile_alpha": 0.8}, "mse"),
    "quantiles": ({"objective": "reg:quantileerror", "quantile_alpha": [0.48, 0.5]}, "mse"),
    "gamma": ({"objective": "reg:gamma"}, "gamma"),
    "tweedie": ({"objective": "reg:tweedie", "tweedie_variance_power": 1.2}, "poisson"),
    "logistic": ({"objective": "binary:logistic", "base_score": 0.2}, "logloss"),
    "logit": ({"objective": "binary:logitraw", "base_score": 0.2}, "logloss"),
    "poisson": ({"objective": "count:poisson"}, "poisson"),
    "classes": (CLASSES, "softmax"),
    "forests of classes": (CLASSES | {"num_parallel_tree": 2, "subsample": 0.6}, "softmax"),
    "vector leaves": (CLASSES | {"multi_strategy": "multi_output_tree"}, "softmax"),
}


@pytest.mark.parametrize(("params", "labels"), CASES.values(), ids=CASES)
def test_predictions_are_xgboosts(params, labels, tmp_path):
    X, y = gappy()
    theirs = by_xgboost(params, X, labels_for(labels, y))
    ours = imported(theirs, tmp_path)
    for dtype in (np.float32, np.float64):
        rows = on_the_edges(ours, X, dtype)
        assert_float32_close(ours.predict(rows), theirs.inplace_predict(rows))
    assert_float32_close(
        ours.predict(rows, raw=True), theirs.inplace_predict(rows, predict_type="margin")
    )


@pytest.mark.parametrize("strategy", ["one_output_per_tree", "multi_output_tree"])
def test_several_targets(strategy, tmp_path):
    X, y = gappy()
    theirs = by_xgboost({"multi_strategy": strategy}, X, np.column_stack([y, 5 - y**2]))
    assert_float32_close(imported(theirs, tmp_path).predict(X), theirs.inplace_predict(X))


def test_a_ranker(tmp_path):
    X, y = gappy()
    theirs = by_xgboost({"objective": "rank:ndcg"}, X, labels_for("softmax", y), group=[20] * 20)
    assert_float32_close(imported(theirs, tmp_path).predict(X), theirs.inplace_predict(X))


@pytest.mark.parametrize("case", ["logistic", "classes", "dart"])
def test_contributions_are_xgboosts_though_it_counts_no_rows(case, tmp_path):
    (X, y), (params, labels) = gappy(), CASES[case]
    theirs = by_xgboost(params, X, labels_for(labels, y))
    ours = imported(theirs, tmp_path)
    expected = theirs.predict(xgboost.DMatrix(X), pred_contribs=True)
    assert_float32_close(ours.pred_contribs(X), expected)
    by_reference = bonsai.reference.load(tmp_path / "ours.json")
    assert by_reference.pred_contribs(X[:5]) == ours.pred_contribs(X[:5]).tolist()


def test_importances_and_the_dump_show_xgboosts_covers(tmp_path):
    X, y = gappy()
    theirs = by_xgboost({"objective": "binary:logistic", "base_score": 0.5}, X, y > 0)
    ours = imported(theirs, tmp_path)
    for kind in ("gain", "cover"):
        expected = theirs.get_score(importance_type=f"total_{kind}")
        assert_float32_close(ours.feature_importance(kind), list(expected.values()))
    assert ours.dump().splitlines()[1].endswith(f"cover={len(X) // 4}")  # each row weighs ½ · ½


@pytest.mark.parametrize("one_hot", [1, 100])
def test_categories_keep_their_pandas_values(one_hot, tmp_path):
    frame, y = forestry()
    theirs = by_xgboost({"max_cat_to_onehot": one_hot}, frame, y)
    ours = imported(theirs, tmp_path)
    plain = frame.astype({"kind": object, "plot": float})[["plot", "kind", "height"]]
    assert_float32_close(ours.predict(plain), theirs.inplace_predict(frame))
    matrix = xgboost.DMatrix(frame, enable_categorical=True)
    assert_float32_close(ours.pred_contribs(plain), theirs.predict(matrix, pred_contribs=True))


def test_text_that_is_not_ascii_is_read_unless_xgboost_garbled_it(tmp_path):
    frame, y = forestry(kinds=["éa", "b", "c", "松"])
    theirs = by_xgboost({}, frame.rename(columns={"height": "höhe"}), y)
    if IS_MENDED:
        ours = imported(theirs, tmp_path)
        assert ours.feature_names[0] == "höhe"
        assert ours.forest.columns[1].categories == ("éa", "b", "c", "松")
    document = json.loads(theirs.save_raw("json")) | {"version": [3, 3, 0]}
    (tmp_path / "old.json").write_text(json.dumps(document))
    with pytest.raises(ValueError, match="garbles categories that are not ASCII"):
        bonsai.load(tmp_path / "old.json")


def test_an_unseen_code_goes_where_xgboost_sends_it_and_not_with_the_missing(tmp_path):
    X, y = coded()
    theirs = by_xgboost({}, X, y, feature_types=["q", "c", "c"])
    ours = imported(theirs, tmp_path)
    rows = np.concatenate([X, *(X * [1, 0, 0] + [0, code, code] for code in (-1, 40, 41, 1000))])
    assert_float32_close(ours.predict(rows), theirs.inplace_predict(rows))
    by_reference = bonsai.reference.load(tmp_path / "ours.json")
    assert by_reference.predict(rows[::20]) == ours.predict(rows[::20]).tolist()


def test_an_estimator_that_stopped_early_predicts_with_its_best_round(tmp_path):
    X, y = gappy()
    theirs = xgboost.XGBRegressor(early_stopping_rounds=3, learning_rate=0.9, n_jobs=1)
    theirs.fit(X[:200], y[:200], eval_set=[(X[200:], y[200:])], verbose=False)
    ours = imported(theirs, tmp_path)
    assert ours.n_iters == theirs.get_booster().num_boosted_rounds() - 3
    assert_float32_close(ours.predict(X), theirs.predict(X))


def test_an_imported_model_can_be_trained_further(tmp_path):
    frame, y = forestry()
    ours = imported(by_xgboost({}, frame, y), tmp_path)
    longer = bonsai.train({"booster.n_iters": 5}, frame, y, init_model=ours)
    assert (longer.predict(frame, n_iters=6) == ours.predict(frame)).all()
    assert longer.evaluate(frame, y)["rmse"] < ours.evaluate(frame, y)["rmse"]


@pytest.mark.parametrize(
    ("params", "width", "named"),
    [
        ({"booster": "gblinear"}, 1, "gblinear"),
        ({"objective": "binary:hinge"}, 1, "binary:hinge"),
        ({"objective": "survival:cox"}, 1, "survival:cox"),
        ({"objective": "binary:logistic"}, 2, "several targets under binary:logistic"),
    ],
)
def test_what_cannot_be_read_is_refused_by_name(params, width, named, tmp_path):
    X, y = gappy()
    theirs = by_xgboost(params, X, np.column_stack([y > 0] * width))
    with pytest.raises(ValueError, match=named):
        imported(theirs, tmp_path)
