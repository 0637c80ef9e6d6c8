"""Exported models predict in ONNX Runtime, XGBoost and LightGBM as they do here."""

import json
from dataclasses import replace

import lightgbm
import numpy as np
import onnx
import onnxruntime
import pandas as pd
import pytest
import xgboost

import bonsai
from bonsai.cli import run

from ..support import labels_for
from .support import (
    assert_float32_close,
    assert_float64_close,
    by_lightgbm,
    by_xgboost,
    coded,
    forestry,
    gappy,
    imported,
    on_the_edges,
)

FORMATS = ["onnx", "xgboost", "lightgbm"]
ONNX_TYPES = {"tensor(float)": np.float32, "tensor(double)": float, "tensor(int64)": np.int64}


def squared_error(y, score):
    return score - y, np.ones_like(score)


CASES = {
    **{name: {"objective.name": name} for name in ("mse", "mae", "huber", "quantile", "logloss")},
    **{name: {"objective.name": name} for name in ("softmax", "poisson", "gamma", "tweedie")},
    "exact": {"tree.splitter": "exact"},
    "dart": {"booster.dart_drop_rate": 0.5},
    "own objective": {"objective.name": squared_error},
    "deep": {"tree.grower": "leafwise", "tree.max_leaves": 60, "booster.n_iters": 2},
    "oblivious": {"tree.grower": "oblivious", "booster.n_iters": 2},
    "vector leaves": {"objective.name": "softmax", "tree.vector_leaves": True},
    "lone leaves": {"tree.min_gain_to_split": 1e9},
}
pytestmark = pytest.mark.filterwarnings("ignore:no tree found a split")
every_format = pytest.mark.parametrize("format", FORMATS)


def fit(params, X, y, **data):
    usual = {"booster.n_iters": 5, "booster.learning_rate": 0.3, "tree.min_data_in_leaf": 4}
    return bonsai.Model(bonsai.train(usual | params, X, y, backend="mypyc", **data).forest, {})


def session_of(path):
    onnx.checker.check_model(path, full_check=True)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    return onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])


def in_onnx(path, X, raw):
    session, feed = session_of(path), {}
    for index, one in enumerate(session.get_inputs()):
        values = X if len(one.shape) == 2 else pd.DataFrame(X).iloc[:, index]
        if one.type == "tensor(string)":
            feed[one.name] = values.astype(object).fillna("").to_numpy()
        else:
            with np.errstate(over="ignore"):
                feed[one.name] = np.asarray(values, ONNX_TYPES[one.type])
    return session.run(None, feed)[raw]


def in_xgboost(path, X, raw):
    booster = xgboost.Booster({"nthread": 1}, model_file=path)
    return booster.inplace_predict(X, predict_type="margin" if raw else "value")


def in_lightgbm(path, X, raw):
    return lightgbm.Booster(model_file=path).predict(X, raw_score=raw, num_threads=1)


def assert_travels(model, format, X, folder):
    """The other library predicts as the model does, and so does its file when we load it."""
    path = folder / "exported.json"
    bonsai.export(model, path, format)
    predict = {"onnx": in_onnx, "xgboost": in_xgboost, "lightgbm": in_lightgbm}[format]
    assert_close = assert_float32_close if format == "xgboost" else assert_float64_close
    for raw in (False, True):
        theirs, ours = predict(path, X, raw), model.predict(X, raw=raw)
        assert theirs.shape == ours.shape
        assert_close(ours, theirs)
    if format != "onnx":
        back = bonsai.load(path)
        assert (back.feature_names, back.classes) == (model.feature_names, model.classes)
        assert_close(model.predict(X), back.predict(X))


def edges_for(format, model, X):
    """XGBoost reads a float64 as a float32, and LightGBM one below 1e-35 as zero."""
    rows = on_the_edges(model, X, np.float32 if format == "xgboost" else np.float64)
    return np.where(abs(rows) < 2e-35, 0, rows) if format == "lightgbm" else rows


@every_format
@pytest.mark.parametrize("params", CASES.values(), ids=CASES)
def test_each_kind_of_model(params, format, tmp_path):
    X, y = gappy()
    model = fit(params, X, labels_for(params.get("objective.name"), y))
    assert_travels(model, format, edges_for(format, model, X), tmp_path)


@every_format
def test_a_float32_column_rounds_float64_input_there_too(format, tmp_path):
    X, y = gappy()
    frame = pd.DataFrame(X).astype({0: np.float32, 1: np.float32, 3: np.float32})
    model = fit({}, frame.drop(columns=2) if format == "xgboost" else frame, y)
    rows = edges_for("lightgbm", model, X[:, [0, 1, 3]] if format == "xgboost" else X)
    assert_travels(model, format, pd.DataFrame(rows, columns=model.feature_names), tmp_path)


@every_format
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_splits_that_part_the_infinities_and_the_missing(format, dtype, tmp_path):
    X = np.array([[-np.inf], [-3e38], [0], [3e38], [np.inf], [np.nan]], dtype)
    params = {"tree.min_data_in_leaf": 1, "tree.splitter": "exact", "tree.lambda_l2": 0}
    model = fit(params, X, [1, 2, 4, 8, 16, 99])
    assert len(set(model.predict(X))) == len(X)
    assert_travels(model, format, X, tmp_path)


@every_format
@pytest.mark.parametrize("name", ["mse", "huber", "quantile"])
def test_several_targets(name, format, tmp_path):
    X, y = gappy()
    model = fit({"objective.name": name}, X, np.column_stack([y, 5 - y**2]))
    assert_travels(model, format, X, tmp_path)


@every_format
def test_a_ranker(format, tmp_path):
    X, y = gappy()
    queries = np.arange(len(X)) // 20
    model = fit({"objective.name": "lambdarank"}, X, labels_for("softmax", y), group=queries)
    assert_travels(model, format, X, tmp_path)


@pytest.mark.parametrize("format", ["onnx", "xgboost"])
def test_several_targets_under_a_link(format, tmp_path):
    assert_travels(two_counts(), format, gappy()[0], tmp_path)


def two_counts(_=None):
    X, y = gappy()
    return fit(CASES["poisson"], X, labels_for("poisson", np.column_stack([y, -y])))


@every_format
def test_a_model_without_trees(format, tmp_path):
    X, y = gappy()
    forest = fit(CASES["softmax"], X, labels_for("softmax", y)).forest
    assert_travels(bonsai.Model(replace(forest, trees=()), {}), format, X, tmp_path)


def test_onnx_sorts_quantiles_that_cross(tmp_path):
    X, y = gappy()
    model = fit({"objective.name": "quantile", "objective.quantile_alpha": [0.4, 0.45, 0.5]}, X, y)
    assert (np.diff(model.predict(X, raw=True)) < 0).any()
    assert_travels(model, "onnx", X, tmp_path)


@every_format
def test_categories_and_text_labels(format, tmp_path):
    frame, y = forestry()
    frame = frame.astype({"height": np.float32})
    labels = np.array(["low", "mid, é", "high"])[labels_for("softmax", y)]
    model = fit(CASES["softmax"] | {"tree.category_penalty": 0}, frame, labels)
    assert min(model.feature_importance("splits")) > 0
    assert_travels(model, format, frame, tmp_path)
    if format != "xgboost":  # which raises an error for a value that it does not know
        frame["kind"] = frame["kind"].cat.rename_categories({"oak": "松"})
        frame["plot"] = frame["plot"].cat.rename_categories({100: 5})
        assert_travels(model, format, frame, tmp_path)


@every_format
def test_an_arrays_categories_stay_the_numbers_that_they_were(format, tmp_path):
    X, y = coded()
    X = (X * [1, 3, 1000]).astype(np.float32)
    model = fit({"data.categorical": [1, 2]}, X, y)
    assert_travels(model, format, np.concatenate([X, X + 1]), tmp_path)


@pytest.mark.parametrize("format", ["onnx", "lightgbm"])
@pytest.mark.parametrize("kinds", [["é", "松", "🌲", "\0"], [0.5, -1, 1e9], [2**62, 2**62 + 1, 3]])
def test_odd_categories(kinds, format, tmp_path):
    frame, y = forestry(kinds=kinds)
    frame["kind"] = frame["kind"].fillna(kinds[0])
    frame["id"] = pd.Categorical([f"row {row}" for row in range(len(frame))])
    assert_travels(fit({}, frame, y), format, frame, tmp_path)


@every_format
def test_names_stay_text(format, tmp_path):
    names = ['a "b", [c]=<d>\\', "x\nend of trees\nTree=0\r\t", "松 é🌲", "prediction", "raw"]
    X, y = gappy()
    frame = pd.DataFrame(X.astype(np.float32), columns=names[:4])
    frame[names[4]] = pd.Categorical(np.where(y > 0, '"],\n', "pandas_categorical:"))
    assert_travels(fit({}, frame, y), format, frame, tmp_path)
    path = tmp_path / "exported.json"
    if format == "onnx":
        assert [one.name for one in session_of(path).get_inputs()] == names
        assert json.loads(onnx.load(path, "protobuf").metadata_props[0].value)["classes"] == []
    elif format == "xgboost":
        assert xgboost.Booster(model_file=path).feature_names == names
    else:
        blankless = ["_".join(name.replace("\r\t", "__").split()) for name in names]
        assert lightgbm.Booster(model_file=path).feature_name() == blankless


def test_the_peers_explain_an_exported_model_as_we_do(tmp_path):
    X, y = gappy()
    X = X.astype(np.float32)
    model = fit(CASES["logloss"], X, y > 0)
    bonsai.export(model, tmp_path / "m.json", "xgboost")
    bonsai.export(model, tmp_path / "m.txt", "lightgbm")
    there = xgboost.Booster(model_file=tmp_path / "m.json")
    assert_float32_close(
        model.pred_contribs(X), there.predict(xgboost.DMatrix(X), pred_contribs=True)
    )
    there = lightgbm.Booster(model_file=tmp_path / "m.txt")
    assert_float64_close(model.pred_contribs(X), there.predict(X, pred_contrib=True))


@pytest.mark.parametrize(
    ("params", "formats"), [({}, FORMATS), ({"zero_as_missing": True}, ["onnx", "lightgbm"])]
)
def test_a_model_of_lightgbm_travels_on(params, formats, tmp_path):
    X, y = gappy()
    model = imported(by_lightgbm(params, X, y), tmp_path)
    for format in formats:
        assert_travels(model, format, edges_for(format, model, X), tmp_path)


@pytest.mark.parametrize("format", ["onnx", "xgboost"])
def test_a_model_of_xgboost_travels_on(format, tmp_path):
    X, y = coded()
    model = imported(by_xgboost({}, X, y, feature_types=["q", "c", "c"]), tmp_path)
    assert_travels(model, format, np.concatenate([X, X * 3]), tmp_path)


def on_column(values, name="x", **params):
    frame = pd.DataFrame({name: values * 4})
    return fit({"tree.min_data_in_leaf": 1} | params, frame, list(range(len(values))) * 4)


QUANTILES = {"objective.name": "quantile", "objective.quantile_alpha": [0.1, 0.9]}
REFUSALS = [
    ("lightgbm", "poisson of several targets", two_counts),
    ("xgboost", "several quantiles", lambda _: fit(QUANTILES, *gappy())),
    ("lightgbm", "several quantiles", lambda _: fit(QUANTILES, *gappy())),
    (
        "xgboost",
        "'x' is split at 1700000001.0",
        lambda _: on_column([1.7e9 + k for k in (1, 2, 3)]),
    ),
    ("lightgbm", "'x' is split at 1e-40", lambda _: on_column([1e-40, 3e-40])),
    ("xgboost", "exceeds float32", lambda _: fit({}, gappy()[0], gappy()[1] * 1e50)),
    ("xgboost", "control character", lambda _: on_column([1, 2], "bell\a")),
    ("xgboost", "neither all text", lambda _: on_column([0.5, 1.0], **{"data.categorical": ["x"]})),
    ("onnx", "both text and numbers", lambda _: on_column(["a", 1], **{"data.categorical": ["x"]})),
    (
        "lightgbm",
        "2 columns would be named 'a_b'",
        lambda _: fit({}, pd.DataFrame({"a b": [1, 2], "a_b": [3, 4]}), [0, 1]),
    ),
    (
        "lightgbm",
        "'f1' has the category -6",
        lambda _: fit({"data.categorical": [1]}, -coded()[0], coded()[1]),
    ),
    (
        "xgboost",
        "zero counts as missing",
        lambda folder: imported(by_lightgbm({"zero_as_missing": True}, *gappy()), folder),
    ),
    (
        "lightgbm",
        "tells an unseen category",
        lambda folder: imported(by_xgboost({}, *coded(), feature_types=list("qcc")), folder),
    ),
    ("onx", "did you mean 'onnx'", lambda _: on_column([1, 2])),
    ("onnx", "a model or a fitted estimator", lambda _: bonsai.BonsaiRegressor()),
]


@pytest.mark.parametrize(("format", "reason", "make"), REFUSALS, ids=[x[1] for x in REFUSALS])
def test_what_a_format_cannot_express_is_refused_by_name(format, reason, make, tmp_path):
    model = make(tmp_path)
    (tmp_path / "old").write_text("kept")
    with pytest.raises(ValueError, match=reason):
        bonsai.export(model, tmp_path / "old", format)
    assert (tmp_path / "old").read_text() == "kept"


def test_an_estimator_is_exported_as_its_model(tmp_path):
    X, y = gappy()
    estimator = bonsai.BonsaiRegressor(n_jobs=1).fit(X, y)
    bonsai.export(estimator, tmp_path / "m.txt", "lightgbm")
    assert_float64_close(estimator.predict(X), in_lightgbm(tmp_path / "m.txt", X, False))


def test_the_commands_read_and_write_other_formats(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    frame, y = forestry(kinds=["oak", "elm", "ash"])
    theirs = by_lightgbm({}, frame, y)
    theirs.save_model("m.txt")
    frame.assign(y=y).to_csv("rows.csv", index=False)
    assert run(["predict", "--model", "m.txt", "--data", "rows.csv", "--out", "p.csv"]) == 0
    assert_float64_close(pd.read_csv("p.csv")["prediction"], theirs.predict(frame))
    assert run(["export", "--model", "m.txt", "--format", "onnx", "--out", "m.onnx"]) == 0
    assert_float64_close(in_onnx("m.onnx", frame, False), theirs.predict(frame))
    for command in (["dump"], ["info"], ["importance"], ["eval", "--data=rows.csv", "--target=y"]):
        assert run([*command, "--model", "m.txt"]) == 0
    assert run(["export", "--model", "m.txt", "--format", "lightgbm", "--out", "m.txt"]) == 2
    assert "would overwrite m.txt" in capsys.readouterr().err
