"""Staged predictions, leaves, importances and `evaluate`, on every backend that trains."""

import json

import numpy as np
import pandas as pd
import pytest

import bonsai
from bonsai.fast.backends import cpu_variants
from bonsai.fast.cpu import predict as cpu_predict

from .support import FEW, labels_for, table

BACKENDS = ["reference", "mypyc", *cpu_variants()]
OBJECTIVES = ["mse", "quantile", "poisson", "logloss", "softmax"]


def mixed(objective, n_rows=83, n_iters=5, **options):
    """A model of numbers with gaps and a column of categories, and its rows and labels."""
    X, y = table(n_rows)
    X[:, 2] = np.arange(n_rows) % 5
    y += 2 * (X[:, 2] % 2)
    X[::7, 0] = np.nan
    y = np.digitize(y, [0, 2]) if objective == "softmax" else labels_for(objective, y)
    params = FEW | {"objective.name": objective, "booster.n_iters": n_iters}
    return bonsai.train(params | {"data.categorical": [2]}, X, y, **options), X, y


def bits(values):
    return np.shape(values), np.asarray(values, np.float64).tobytes()


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize("objective", OBJECTIVES)
def test_each_stage_has_the_bits_of_predict(objective, backend):
    model, X, _ = mixed(objective, backend=backend)
    offset = None if objective == "softmax" else X[:, 1] / 3
    for rows, options in [(X, {}), (X.astype(np.float32), {"raw": True, "offset": offset})]:
        expected = [bits(model.predict(rows, n_iters=k, **options)) for k in range(1, 6)]
        assert list(map(bits, list(model.staged_predict(rows, **options)))) == expected


@pytest.mark.parametrize("objective", ["logloss", "softmax"])
@pytest.mark.parametrize("waiting", [1, cpu_predict.STAGED_SCORES])
def test_stages_hold_across_threads_and_readings_of_the_table(objective, waiting, monkeypatch):
    monkeypatch.setattr(cpu_predict, "STAGED_SCORES", waiting)
    model, X, _ = mixed(objective, n_iters=cpu_predict.STAGED_ROUNDS + 3)
    rows = np.asfortranarray(np.tile(X, (100, 1)))
    stages = list(model.staged_predict(rows, n_threads=3))
    assert len(stages) == model.n_iters
    for k, stage in enumerate(stages, 1):
        assert bits(stage) == bits(np.concatenate([model.predict(X, n_iters=k)] * 100))


@pytest.mark.parametrize("objective", ["mse", "softmax"])
@pytest.mark.parametrize("n_rows", [1, 20])
def test_writing_to_a_stage_changes_no_other(objective, n_rows):
    model, X, _ = mixed(objective)
    listed = bonsai.reference.train(FEW, X, X[:, 1]).staged_predict(X, raw=True)
    next(listed).clear()
    assert len(next(listed)) == len(X)
    for k, stage in enumerate(model.staged_predict(X[:n_rows], raw=True), 1):
        assert stage.flags.owndata
        assert bits(stage) == bits(model.predict(X[:n_rows], raw=True, n_iters=k))
        stage[:] = np.nan


def test_bad_rows_are_refused_before_the_first_stage_is_asked_for():
    model, X, _ = mixed("softmax")
    for call in (model.staged_predict, model.predict_leaf):
        with pytest.raises(ValueError, match="X has 2 columns, but training had 3"):
            call(X[:, :2])
    with pytest.raises(ValueError, match="offset has no effect on softmax"):
        model.staged_predict(X, offset=X[:, 1])


def test_no_rows_give_empty_stages_and_leaves():
    model, X, y = mixed("softmax")
    assert [stage.shape for stage in model.staged_predict(X[:0])] == [(0, 3)] * 5
    assert model.predict_leaf(X[:0]).shape == (0, 15)
    listed = bonsai.reference.train(FEW, X, y)
    assert (list(listed.staged_predict([])), listed.predict_leaf([])) == ([[]] * 3, [])


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize("objective", ["mse", "softmax"])
def test_leaves_index_the_nodes_of_the_model_file(objective, backend):
    model, X, _ = mixed(objective, backend=backend)
    document, leaves = json.loads(model.to_bytes()), model.predict_leaf(X)
    assert any(tree["sets"] for tree in document["trees"])
    assert (leaves.dtype, leaves.shape) == (np.int32, (len(X), len(document["trees"])))
    scores = np.tile(document["base_scores"], (len(X), 1))
    for tree, found in zip(document["trees"], leaves.T, strict=True):
        assert (np.take(tree["feature"], found) == -1).all()
        scores[:, tree["outputs"][0]] += tree["rate"] * np.take(tree["value"][0], found)
    assert bits(scores.squeeze()) == bits(model.predict(X, raw=True))


def test_leaves_hold_across_threads_and_blocks():
    model, X, _ = mixed("softmax")
    rows = np.tile(X, (700, 1)).astype(np.float32)
    expected = bonsai.Model(model.forest, {}, "reference").predict_leaf(rows[: len(X)])
    assert np.array_equal(model.predict_leaf(rows, n_threads=3), np.tile(expected, (700, 1)))


def test_importances_are_a_float64_for_each_column():
    X, y = table(200)
    model, listed = bonsai.train({}, X, y), bonsai.reference.train(FEW, X, y)
    for kind in ("gain", "splits", "cover"):
        assert model.feature_importance(kind).dtype == np.float64
        assert bits(listed.feature_importance(kind)) == bits(
            bonsai.train(FEW, X, y).feature_importance(kind)
        )
    assert list(np.argsort(model.feature_importance())) == [2, 1, 0]
    with pytest.raises(ValueError, match=r"kind is 'split', but .* did you mean 'splits'"):
        model.feature_importance("split")


def worst_error(y, predictions, weights):
    return np.abs(np.subtract(y, predictions)).max()


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize(
    ("objective", "metrics"),
    [
        ("mse", ["rmse", "mae", "huber", "pinball", worst_error]),
        ("poisson", ["poisson_deviance", "rmse"]),
        ("logloss", ["logloss", "auc", "accuracy"]),
        ("softmax", ["logloss", "accuracy"]),
    ],
)
def test_evaluate_gives_the_bits_of_the_history(objective, metrics, backend):
    _, X, y = mixed(objective)
    if objective in ("logloss", "softmax"):
        y = np.array(["low", "high", "top"])[y.astype(int)]
    rows, weights = X[::-1].astype(np.float32), np.arange(len(X)) % 4 / 10
    offset = None if objective == "softmax" else X[:, 1] / 5
    params = FEW | {"objective.name": objective, "booster.metrics": metrics}
    valid = bonsai.EvalSet(rows, y, weights, offset)
    model = bonsai.train(params | {"data.categorical": [2]}, X, y, eval_set=valid, backend=backend)
    last = {name: curve[-1] for name, curve in model.eval_history["valid_0"].items()}
    assert model.evaluate(rows, y, metrics=metrics, sample_weight=weights, offset=offset) == last
    by_default = model.evaluate(rows, y, sample_weight=weights, offset=offset)
    assert by_default == {metrics[0]: last[metrics[0]]}


def test_evaluate_is_the_same_on_any_number_of_threads():
    model, X, y = mixed("logloss")
    rows, labels = np.tile(X, (400, 1)), np.tile(y, 400)
    results = [model.evaluate(rows, labels, metrics="logloss, auc", n_threads=n) for n in (1, 3)]
    assert results[0] == results[1]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"metrics": "auc"}, "^metrics has auc, which cannot judge the objective mse"),
        ({"metrics": "rsme"}, "^metrics must be one of .* did you mean 'rmse'"),
        ({"metrics": []}, "^metrics must list at least one"),
        ({"sample_weight": [1, 2]}, "X has 83 rows but sample_weight has 2"),
    ],
)
def test_evaluate_names_what_is_wrong(options, message):
    model, X, y = mixed("mse")
    for either in (model, bonsai.reference.train(FEW, X, y)):
        with pytest.raises(ValueError, match=message):
            either.evaluate(X, y, **options)


def test_frames_are_matched_by_name_and_a_dataset_brings_its_labels():
    X, y = table(120)
    frame = pd.DataFrame({"size": X[:, 0], "town": np.where(X[:, 1] > 0, "Ayr", "Ely")})
    labels = pd.Series(np.where(y > 0, "dear", "cheap"))
    model = bonsai.train(
        FEW | {"objective.name": "logloss"}, frame, labels, eval_set=(frame, labels)
    )
    other = frame.assign(extra=0)[["extra", "town", "size"]]
    expected = {"logloss": model.eval_history["valid_0"]["logloss"][-1]}
    assert (
        model.evaluate(other, labels) == model.evaluate(bonsai.Dataset(other, labels)) == expected
    )
    assert bits(list(model.staged_predict(other))[-1]) == bits(model.predict(frame))
    assert np.array_equal(model.predict_leaf(other), model.predict_leaf(frame))
    with pytest.raises(ValueError, match="evaluate needs labels"):
        model.evaluate(other)
