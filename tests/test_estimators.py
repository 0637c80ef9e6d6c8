"""The estimators, by scikit-learn's own checks and in its tools."""

import inspect
import pickle
from dataclasses import fields

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import sklearn
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.metrics import log_loss
from sklearn.model_selection import GridSearchCV, KFold, cross_validate
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

import bonsai
from bonsai import BonsaiClassifier, BonsaiRegressor, auto
from bonsai.auto.members import RECIPES
from bonsai.estimators.arguments import checked_features, threads_of
from bonsai.reference.params import FIELDS, Params

from .support import run_python

X = np.random.default_rng(0).normal(size=(300, 3))
LINE = 2 * X[:, 0] + X[:, 1]
HALVES = (X[:, 0] > 0).astype(int)
THIRDS = np.digitize(X[:, 0], [-0.5, 1.0])
QUICK = {"n_iters": 10, "learning_rate": 0.5}
QUICK_PARAMS = {"booster.n_iters": 10, "booster.learning_rate": 0.5}

REPEATED_ROWS = {
    f"check_sample_weight_equivalence_on_{kind}_data": "cuts and row minimums count rows"
    for kind in ("dense", "sparse")
}


@parametrize_with_checks(
    [BonsaiRegressor(), BonsaiClassifier()], expected_failed_checks=lambda _: REPEATED_ROWS
)
def test_scikit_learn_accepts_it(estimator, check):
    check(estimator)


@pytest.mark.parametrize(
    ("kind", "own"),
    [
        (BonsaiRegressor, {"intervals": False}),
        (BonsaiClassifier, {"objective": "auto", "class_weight": None}),
    ],
)
def test_the_signature_has_every_parameter_with_its_default(kind, own):
    expected = {spec.name: spec.default for spec in fields(Params) if spec.metadata}
    expected["random_state"] = expected.pop("random_seed")
    (expected["quantile_alpha"],) = expected["quantile_alpha"]
    expected |= {FIELDS[key].name: None for recipe in RECIPES.values() for key in recipe}
    expected |= {"n_iters": "auto", "n_jobs": None, "backend": "auto", **own}
    assert {p.name: p.default for p in inspect.signature(kind).parameters.values()} == expected


@pytest.mark.parametrize("params", [{"learning_rate": 0.05}, {"objective": "huber"}])
def test_the_worked_examples_fit_and_score(params):
    random = np.random.default_rng(0)
    X = random.normal(size=(4000, 8)).astype(np.float32)
    y = 2 * X[:, 0] + X[:, 1] + random.normal(0, 0.1, 4000)
    assert BonsaiRegressor(n_iters=200, **params).fit(X, y).score(X, y) > 0.99


def test_given_a_number_of_rounds_it_is_plain_train():
    data = {"sample_weight": np.arange(300) % 3, "offset": X[:, 2]}
    data["eval_set"] = bonsai.EvalSet(X[:50], LINE[:50], offset=X[:50, 2])
    regressor = BonsaiRegressor(**QUICK, subsample=0.5, sampler="fisher_yates", random_state=7)
    params = {"sampler.subsample": 0.5, "sampler.name": "fisher_yates", "booster.random_seed": 7}
    plain = bonsai.train(QUICK_PARAMS | params, X, LINE, **data)
    assert regressor.fit(X, LINE, **data).model_.to_bytes() == plain.to_bytes()
    assert regressor.model_.eval_history == plain.eval_history
    assert np.array_equal(regressor.predict(X, offset=X[:, 2]), plain.predict(X, offset=X[:, 2]))


@pytest.mark.parametrize(
    ("y", "objective"),
    [
        (HALVES, "logloss"),
        (HALVES == 1, "logloss"),
        (THIRDS, "softmax"),
        (np.array(["b", "a"])[HALVES], "logloss"),
        (np.array(["b", "c", "a"])[THIRDS], "softmax"),
    ],
)
def test_a_classifier_is_plain_train_too(y, objective):
    plain = bonsai.train(QUICK_PARAMS | {"objective.name": objective}, X, y)
    assert BonsaiClassifier(**QUICK).fit(X, y).model_.to_bytes() == plain.to_bytes()


@pytest.mark.parametrize("n_rows", [30, 300])
def test_left_alone_it_is_the_automatic_fit(n_rows):
    fitted = BonsaiRegressor(max_depth=2).fit(X[:n_rows], LINE[:n_rows])
    model = auto.train({"tree.max_depth": 2}, X[:n_rows], LINE[:n_rows])
    assert (fitted.model_.to_bytes(), fitted.n_iter_) == (model.to_bytes(), model.n_iters)


DATES = np.array(["2020-01-01", "2019-05-05", "2021-01-01"], "datetime64[ns]")


@pytest.mark.parametrize("n_iters", [10, "auto"])
@pytest.mark.parametrize(
    ("labels", "stored"),
    [
        (np.array(["yes", "no"]), ["no", "yes"]),
        (np.array(["ü", "=1", "007"], object), ["007", "=1", "ü"]),
        (np.array([True, False]), [0, 1]),
        (np.array([1, -1]), [-1, 1]),
        (np.array([1, 2]), [1, 2]),
        (np.array([30.0, -10.0, 1e6], np.float32), [-10, 30, 10**6]),
        (np.array([2**60 + 1, 2**60, 5]), [5, 2**60, 2**60 + 1]),
        (np.array([7, 3, 0], object), [0, 3, 7]),
        (DATES, [0, 1, 2]),
    ],
    ids=str,
)
def test_labels_come_back_as_they_were_given(labels, stored, n_iters, tmp_path):
    y = labels[HALVES if len(labels) == 2 else THIRDS]
    classifier = BonsaiClassifier(n_iters=n_iters, learning_rate=0.5, min_data_in_leaf=1)
    predicted = classifier.fit(X[:200], y[:200], eval_set=(X[200:], y[200:])).predict(X[:200])
    assert predicted.tolist() == y[:200].tolist()
    assert predicted.dtype == y.dtype or y.dtype == object
    assert classifier.classes_.tolist() == sorted(labels.tolist())
    classifier.model_.save(tmp_path / "model.json")
    assert bonsai.load(tmp_path / "model.json").classes == stored


@pytest.mark.parametrize(
    "series",
    [pd.Series, pd.Categorical, pl.Series, pa.array, list, lambda y: pd.array(y, "string")],
)
def test_labels_may_be_any_library_s_column(series):
    y = np.array(["b", "c", "a"])[THIRDS]
    fitted = BonsaiClassifier(**QUICK).fit(X, series(y.tolist()))
    assert fitted.model_.to_bytes() == BonsaiClassifier(**QUICK).fit(X, y).model_.to_bytes()


@pytest.mark.parametrize(
    ("y", "objective"), [(HALVES, "auto"), (HALVES, "softmax"), (THIRDS, "auto")]
)
def test_probabilities_follow_from_the_decisions_at_every_stage(y, objective):
    classifier = BonsaiClassifier(**QUICK, objective=objective).fit(X, y)
    scores = classifier.decision_function(X)
    odds = np.exp(np.column_stack([np.zeros(300), scores]) if y is HALVES else scores)
    assert classifier.predict_proba(X) == pytest.approx(odds / odds.sum(axis=1, keepdims=True))
    shorter = clone(classifier).set_params(n_iters=4).fit(X, y)
    for method in ("predict", "predict_proba", "decision_function"):
        stages = list(getattr(classifier, f"staged_{method}")(X))
        assert len(stages) == 10
        assert np.array_equal(stages[3], getattr(shorter, method)(X))


def test_a_regressor_s_last_stage_is_its_prediction():
    regressor = BonsaiRegressor(**QUICK, objective="poisson").fit(X, THIRDS, offset=X[:, 2])
    *_, last = regressor.staged_predict(X, offset=X[:, 2])
    assert np.array_equal(last, regressor.predict(X, offset=X[:, 2]))


def test_declared_classes_need_not_all_occur():
    classifier = BonsaiClassifier(**QUICK, classes=[0, 1, 2]).fit(X, 2 * HALVES)
    assert classifier.predict_proba(X).mean(axis=0) == pytest.approx([0.5, 0, 0.5], abs=0.06)


def test_class_weights_multiply_those_of_the_rows_in_every_set():
    y, weights = np.array(["a", "b", "c"])[THIRDS], 1.0 + np.arange(300) % 2
    product = weights * np.where(y == "b", 4.0, 1.0)
    weighted = BonsaiClassifier(**QUICK, class_weight={"b": 4})
    weighted.fit(X, y, weights, eval_set=(X, y, weights))
    plain = BonsaiClassifier(**QUICK).fit(X, y, product, eval_set=(X, y, product))
    assert weighted.model_.to_bytes() == plain.model_.to_bytes()
    assert weighted.model_.eval_history == plain.model_.eval_history


def test_balanced_classes_start_out_equally_likely():
    weights = np.where(THIRDS == 2, 0.0, 1.0 + np.arange(300) % 5)
    classifier = BonsaiClassifier(**QUICK, class_weight="balanced").fit(X, THIRDS, weights)
    assert classifier.model_.predict(X[:1], n_iters=0)[0] == pytest.approx([0.5, 0.5, 0], abs=1e-9)


def test_importances_are_shares_of_the_gain():
    regressor = BonsaiRegressor(**QUICK).fit(X, LINE)
    assert regressor.feature_importances_ == pytest.approx([4 / 5, 1 / 5, 0], abs=0.06)
    assert regressor.fit(X, np.ones(300)).feature_importances_.tolist() == [0, 0, 0]
    assert not hasattr(BonsaiRegressor(), "feature_importances_")


def shop():
    """Columns of text, dates and numbers, with gaps, and a label that needs the first two."""
    towns = np.array(["Oslo", "Lima", None], object)[THIRDS]
    days = np.datetime64("2024-01-01", "us") + np.arange(300) * np.timedelta64(1, "D")
    sizes = np.where(X[:, 1] > 1, np.nan, np.where(X[:, 1] < -1, -np.inf, X[:, 1]))
    return {"town": towns.tolist(), "day": days, "size": sizes}, THIRDS + (np.arange(300) >= 150)


@pytest.mark.parametrize("library", [pd.DataFrame, pl.DataFrame, pa.table])
@pytest.mark.parametrize("kind", [BonsaiRegressor, BonsaiClassifier])
def test_a_frame_is_used_as_it_is_and_matched_by_name(kind, library):
    columns, y = shop()
    fitted = kind(learning_rate=0.5, min_data_in_leaf=5).fit(library(columns), y)
    assert fitted.score(library(columns), y) > 0.97
    assert (fitted.feature_names_in_.tolist(), fitted.n_features_in_) == (list(columns), 3)
    shuffled = library({"note": ["?"] * 300, **dict(reversed(columns.items()))})
    assert np.array_equal(fitted.predict(shuffled), fitted.predict(library(columns)))
    with pytest.raises(ValueError, match="lacks the column 'day'"):
        fitted.predict(library({"town": columns["town"], "size": columns["size"]}))
    assert not hasattr(fitted.fit(X, y), "feature_names_in_")


@pytest.mark.parametrize("table", [X, np.asfortranarray(X, np.float32), pd.DataFrame(X)])
def test_features_are_not_copied(table):
    assert checked_features(table, BonsaiRegressor()) is table


def test_masks_and_lists_with_text_reach_the_model():
    rows = [["ab"[half], value] for half, value in zip(HALVES, X[:, 1], strict=True)]
    for table, categorical in [(np.ma.masked_greater(X, 0.5), None), (rows, [0])]:
        plain = bonsai.train(QUICK_PARAMS | {"data.categorical": categorical}, table, LINE)
        fitted = BonsaiRegressor(**QUICK, categorical=categorical).fit(table, LINE)
        assert fitted.model_.to_bytes() == plain.to_bytes()


def test_a_grid_search_over_a_pipeline_runs_in_several_jobs():
    y = np.array(["a", "b", "c"])[THIRDS]
    pipeline = make_pipeline(StandardScaler(), BonsaiClassifier(n_iters=10))
    grid = {"bonsaiclassifier__learning_rate": [0.001, 0.5]}
    search = GridSearchCV(pipeline, grid, scoring="neg_log_loss", cv=2, n_jobs=2).fit(X, y)
    assert search.best_params_ == {"bonsaiclassifier__learning_rate": 0.5}
    restored = pickle.loads(pickle.dumps(search))
    assert np.array_equal(restored.predict_proba(X), search.predict_proba(X))
    assert log_loss(y, restored.predict_proba(X)) < 0.1


def test_weights_and_offsets_are_routed():
    weights, offset = 1.0 + np.arange(300) % 3, 10 * X[:, 2]
    y, (learnt, held) = LINE + offset, next(KFold(2).split(X))
    with sklearn.config_context(enable_metadata_routing=True):
        regressor = BonsaiRegressor(**QUICK).set_fit_request(sample_weight=True, offset=True)
        regressor.set_score_request(sample_weight=False, offset=True)
        params = {"sample_weight": weights, "offset": offset}
        routed = cross_validate(regressor, X, y, cv=KFold(2), params=params)
        pipeline = make_pipeline(regressor).fit(X, y, **params)
    assert pipeline[-1].score(X, y, offset=offset) > 0.99
    direct = BonsaiRegressor(**QUICK)
    direct.fit(X[learnt], y[learnt], weights[learnt], offset=offset[learnt])
    assert routed["test_score"][0] == direct.score(X[held], y[held], offset=offset[held]) > 0.99


@pytest.mark.parametrize(
    ("n_jobs", "n_threads"), [(None, None), (-1, None), (3, 3), (-2, 7), (-9, 1)]
)
def test_jobs_count_as_in_scikit_learn(n_jobs, n_threads, monkeypatch):
    monkeypatch.setattr("bonsai.fast.cpu.threads.allowed_threads", lambda: 8)
    assert threads_of(n_jobs) == n_threads


def test_a_random_state_object_gives_the_seed():
    def fit(random_state):
        regressor = BonsaiRegressor(**QUICK, subsample=0.5, random_state=random_state)
        return regressor.fit(X, LINE).model_.to_bytes()

    shared = np.random.RandomState(1)
    assert fit(np.random.RandomState(1)) == fit(shared) != fit(shared)


def with_gap(gap):
    return np.array(["a", "b", gap] * 100, object)


@pytest.mark.parametrize(
    ("estimator", "arguments", "message"),
    [
        (BonsaiRegressor(max_depth=0), {}, "tree.max_depth is 0"),
        (BonsaiRegressor(huber_delta=2), {}, "huber_delta has no effect"),
        (BonsaiRegressor(n_jobs=0), {}, "n_jobs is 0"),
        (BonsaiRegressor(backend="gpu"), {}, "did you mean 'cuda'"),
        (BonsaiRegressor(objective="softmax"), {}, "use BonsaiClassifier"),
        (BonsaiClassifier(objective="mse"), {}, "must be auto, logloss or softmax"),
        (BonsaiClassifier(objective="logloss"), {}, "there are 3; use softmax"),
        (BonsaiClassifier(classes=[2, 1, 0]), {}, "ascending order"),
        (BonsaiClassifier(class_weight="even"), {}, "class_weight is 'even'"),
        (BonsaiClassifier(class_weight={0: -1}), {}, "class_weight is {0: -1}"),
        (BonsaiClassifier(class_weight={"0": 2}), {}, "not in class_weight"),
        (BonsaiClassifier(), {"y": LINE}, "continuous.*use BonsaiRegressor"),
        (BonsaiClassifier(), {"y": ["a"] * 300}, "only one class, 'a'"),
        (BonsaiClassifier(), {"y": with_gap(None)}, "None in row 2"),
        (BonsaiClassifier(), {"y": with_gap(np.nan)}, "nan in row 2"),
        (BonsaiClassifier(), {"y": with_gap(pd.NA)}, "<NA> in row 2"),
        (BonsaiClassifier(), {"y": with_gap(1)}, "int and str"),
        (BonsaiClassifier(), {"eval_set": (X, THIRDS + 1)}, "eval_set 0: y holds 3"),
    ],
)
def test_a_mistake_is_named_and_leaves_it_unfitted(estimator, arguments, message):
    with pytest.raises(ValueError, match=message):
        estimator.fit(**{"X": X, "y": THIRDS} | arguments)
    with pytest.raises(NotFittedError):
        estimator.predict(X)


def test_without_scikit_learn_all_else_works_and_an_estimator_says_what_to_install():
    script = """
        import inspect, sys, bonsai
        bonsai.train({"tree.min_data_in_leaf": 1}, [[0], [1]], [0, 1])
        assert "sklearn" not in sys.modules and "BonsaiRegressor" in dir(bonsai)
        sys.modules["sklearn"] = None
        from bonsai import *
        inspect.getmembers(bonsai)
        try:
            bonsai.BonsaiRegressor()
        except ImportError as error:
            print(error)
    """
    assert "pip install 'bonsai-boost[sklearn]'" in run_python(script)
