"""Models that LightGBM trained and saved predict here as they do there."""

import lightgbm
import numpy as np
import pandas as pd
import pytest

import bonsai

from ..support import labels_for
from .support import (
    assert_float64_close,
    by_lightgbm,
    coded,
    forestry,
    gappy,
    imported,
    on_the_edges,
)

BAGGING = {"bagging_fraction": 0.6, "bagging_freq": 1}
CASES = {
    "squared": ({}, "mse"),
    "zero as missing": ({"zero_as_missing": True}, "mse"),
    "missing as zero": ({"use_missing": False}, "mse"),
    "dart": ({"boosting": "dart", "drop_rate": 0.5, "skip_drop": 0}, "mse"),
    "random forest": ({"boosting": "rf", "objective": "binary"} | BAGGING, "logloss"),
    "lone leaves": ({"min_gain_to_split": 1e9}, "poisson"),
    "own objective": ({"objective": lambda s, d: (s - d.get_label(), np.ones_like(s))}, "mse"),
    "absolute": ({"objective": "l1"}, "mse"),
    "huber": ({"objective": "huber"}, "mse"),
    "fair": ({"objective": "fair"}, "mse"),
    "mape": ({"objective": "mape"}, "mse"),
    "quantile": ({"objective": "quantile", "alpha": 0.2}, "mse"),
    "binary": ({"objective": "binary"}, "logloss"),
    "steep sigmoid": ({"objective": "binary", "sigmoid": 2.5}, "logloss"),
    "cross-entropy": ({"objective": "cross_entropy"}, "logloss"),
    "poisson": ({"objective": "poisson"}, "poisson"),
    "gamma": ({"objective": "gamma"}, "gamma"),
    "tweedie": ({"objective": "tweedie", "tweedie_variance_power": 1.2}, "poisson"),
    "tweedie of power 1": ({"objective": "tweedie", "tweedie_variance_power": 1}, "poisson"),
    "classes": ({"objective": "multiclass", "num_class": 3}, "softmax"),
}


@pytest.mark.parametrize(("params", "labels"), CASES.values(), ids=CASES)
def test_predictions_are_lightgbms(params, labels, tmp_path):
    X, y = gappy()
    theirs = by_lightgbm(params, X, labels_for(labels, y))
    ours = imported(theirs, tmp_path)
    for dtype in (np.float32, np.float64):
        rows = on_the_edges(ours, X, dtype)
        assert_float64_close(ours.predict(rows), theirs.predict(rows, num_threads=1))
        by_reference = bonsai.reference.load(tmp_path / "ours.json")
        assert by_reference.predict(rows[::50]) == ours.predict(rows[::50]).tolist()


@pytest.mark.parametrize("case", ["squared", "zero as missing", "classes", "dart"])
def test_contributions_are_lightgbms(case, tmp_path):
    (X, y), (params, labels) = gappy(), CASES[case]
    theirs = by_lightgbm(params, X, labels_for(labels, y))
    ours = imported(theirs, tmp_path).pred_contribs(X)
    assert_float64_close(ours.reshape(len(X), -1), theirs.predict(X, pred_contrib=True))


def test_the_objective_keeps_its_setting(tmp_path):
    ours = imported(by_lightgbm(CASES["quantile"][0], *gappy()), tmp_path)
    assert ours.forest.objective.quantile_alpha == (0.2,)


def with_ordered(frame):
    return frame.assign(plot=frame["plot"].cat.as_ordered()), {}


def with_declared_integers(frame):
    return frame.assign(plot=frame["plot"].cat.codes), {"categorical_feature": ["kind", "plot"]}


def with_constants(frame):
    first = pd.DataFrame({"one": 1.0, "only": pd.Categorical(["x"] * len(frame))})
    return pd.concat([first, frame.assign(flag=pd.Categorical(frame["height"] > 0))], axis=1), {}


@pytest.mark.parametrize(
    "change", [lambda frame: (frame, {}), with_ordered, with_declared_integers, with_constants]
)
def test_categories_keep_their_pandas_values(change, tmp_path):
    frame, y = forestry(kinds=["oak", "é", "a b", "松", 'q"\n'])
    frame, options = change(frame)
    theirs = by_lightgbm({}, frame, y, **options)
    ours = imported(theirs, tmp_path)
    frame["kind"] = frame["kind"].cat.rename_categories({"oak": "unseen"})
    plain = frame.astype({"kind": object, "plot": float}).iloc[:, ::-1]
    assert_float64_close(ours.predict(plain), theirs.predict(frame))
    assert_float64_close(ours.pred_contribs(plain), theirs.predict(frame, pred_contrib=True))


def test_a_frame_is_matched_though_lightgbm_saved_its_spaces_as_underscores(tmp_path):
    frame, y = forestry()
    frame.columns = ["height in m", "kind of_tree", "plot"]
    theirs = by_lightgbm({}, frame, y)
    assert_float64_close(imported(theirs, tmp_path).predict(frame), theirs.predict(frame))


def test_a_ranker(tmp_path):
    X, y = gappy()
    theirs = by_lightgbm({"objective": "lambdarank"}, X, labels_for("softmax", y), group=[20] * 20)
    assert_float64_close(imported(theirs, tmp_path).predict(X), theirs.predict(X))


def test_the_codes_of_an_array_are_its_categories(tmp_path):
    X, y = coded()
    theirs = by_lightgbm({}, X, y, categorical_feature=[1, 2])
    rows = np.concatenate([X, *(X * [1, 0, 0] + [0, code, code] for code in (-1, 40, 1000))])
    assert_float64_close(imported(theirs, tmp_path).predict(rows), theirs.predict(rows))


def test_pandas_values_that_fit_two_columns_are_refused(tmp_path):
    frame, y = forestry()
    frame, _ = with_ordered(frame)
    theirs = by_lightgbm({}, frame.assign(twin=frame["plot"].cat.codes.clip(0)), y)
    with pytest.raises(ValueError, match="to which columns its pandas_categorical belongs"):
        imported(theirs, tmp_path)


def test_a_column_whose_zeros_are_missing_in_only_some_trees_is_refused(tmp_path):
    X, y = gappy()
    first = by_lightgbm({}, X, y)
    params = {"zero_as_missing": True, "verbose": -1, "num_threads": 1}
    both = lightgbm.train(params, lightgbm.Dataset(X, y), 3, init_model=first)
    with pytest.raises(ValueError, match="zero counts as missing in only some"):
        imported(both, tmp_path)


@pytest.mark.parametrize(
    ("params", "named"),
    [
        ({"linear_tree": True}, "linear_tree"),
        ({"reg_sqrt": True}, "regression sqrt"),
        ({"objective": "multiclassova", "num_class": 2}, "multiclassova"),
        ({"objective": "cross_entropy_lambda"}, "cross_entropy_lambda"),
    ],
)
def test_what_cannot_be_read_is_refused_by_name(params, named, tmp_path):
    X, y = gappy()
    with pytest.raises(ValueError, match=named):
        imported(by_lightgbm(params, X, y > 0), tmp_path)
