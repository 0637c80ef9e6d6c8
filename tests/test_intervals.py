"""Prediction intervals: their rule by hand, their coverage, and their way through a file."""

import json
import pickle
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone

import bonsai
from bonsai import BonsaiRegressor, calibration
from bonsai.reference import model_file
from bonsai.reference.forest import Intervals

QUICK = {"n_iters": 30, "learning_rate": 0.3, "max_depth": 3, "n_jobs": 1}
STUMP = {"booster.n_iters": 1, "booster.learning_rate": 1, "tree.min_data_in_leaf": 1}
STUMP |= {"tree.lambda_l2": 0}


def uneven(n_rows, seed=0):
    """The noise is skewed, and eight times as large where the second column is positive."""
    random = np.random.default_rng(seed)
    X = random.normal(size=(n_rows, 2))
    return X, 2 * X[:, 0] + np.where(X[:, 1] > 0, 4, 0.5) * (random.gamma(4, 0.5, n_rows) - 2)


def covered(intervals, y):
    return (intervals[:, 0] <= y) & (y <= intervals[:, 1])


X, Y = uneven(3000)
NEW_X, NEW_Y = uneven(20_000, seed=1)


@pytest.fixture(scope="module")
def regressor():
    return BonsaiRegressor(intervals=True, **QUICK).fit(X, Y)


@pytest.fixture(params=[bonsai.load, bonsai.reference.load], ids=["fast", "reference"])
def by_hand(request, tmp_path):
    """It predicts 10. The arms are 1 and 2 at x = 0, and at x = 1 the least one, ½, and 4."""

    def model_with(stretches, objective="mse"):
        params = STUMP | {"objective.name": "quantile", "objective.quantile_alpha": [0.1, 0.9]}
        quantiles = bonsai.train(params, [[0], [0], [1], [1]], [-1, 2, 3, 4]).forest
        forest = bonsai.train({"objective.name": objective}, [[0], [1]], [10, 10]).forest
        forest = replace(forest, intervals=Intervals(quantiles, 0.5, tuple(map(float, stretches))))
        (tmp_path / "m.json").write_bytes(model_file.encode(forest))
        return request.param(tmp_path / "m.json")

    return model_with


@pytest.mark.parametrize(("coverage", "rank"), [(0.07, 7), (0.5, 50), (0.501, 51), (0.99, 99)])
def test_both_arms_are_stretched_by_the_stretch_of_the_coverages_rank(by_hand, coverage, rank):
    intervals = by_hand(range(1, 100)).predict_interval([[0], [1]], coverage, offset=[0, 5])
    expected = [[10 - rank, 10 + 2 * rank], [15 - rank / 2, 15 + 4 * rank]]
    assert np.asarray(intervals).tolist() == expected


def test_an_interval_holds_only_possible_labels(by_hand):
    ((low, high),) = by_hand([20], "poisson").predict_interval([[0]], 0.5)
    assert (low, high) == (0, pytest.approx(10 + 2 * 20))


@pytest.mark.parametrize(
    ("coverage", "expected"),
    [
        (0.95, "coverage 0.95 needs 19 calibration rows, but this model has 9, which reach 9/10"),
        *((bad, "must be above 0 and below 1") for bad in (0, 1, 90, np.nan, None, [0.5])),
    ],
)
def test_a_coverage_out_of_reach_is_refused(by_hand, coverage, expected):
    with pytest.raises(ValueError, match=expected):
        by_hand(range(9)).predict_interval([[0]], coverage)


@pytest.mark.parametrize("coverage", [0.5, 0.9, 0.99])
def test_new_rows_are_covered_as_often_as_asked(regressor, coverage):
    is_covered = covered(regressor.predict_interval(NEW_X, coverage), NEW_Y)
    assert is_covered.mean() == pytest.approx(coverage, abs=(1 - coverage) / 20 + 0.01)


def test_the_width_follows_the_row_and_beats_a_constant(regressor):
    intervals, is_noisy = regressor.predict_interval(NEW_X, 0.9), NEW_X[:, 1] > 0
    widths, is_covered = intervals[:, 1] - intervals[:, 0], covered(intervals, NEW_Y)
    assert widths[is_noisy].mean() > 4 * widths[~is_noisy].mean()
    assert min(is_covered[is_noisy].mean(), is_covered[~is_noisy].mean()) > 0.86
    assert widths.mean() < 0.85 * 2 * np.quantile(np.abs(NEW_Y - regressor.predict(NEW_X)), 0.9)


def test_a_model_that_overfits_is_not_believed():
    settings = QUICK | {"max_depth": 12, "min_data_in_leaf": 1, "n_iters": 10, "learning_rate": 1}
    regressor = BonsaiRegressor(intervals=True, **settings).fit(X[:1000], Y[:1000])
    assert covered(regressor.predict_interval(NEW_X), NEW_Y).mean() == pytest.approx(0.9, abs=0.03)


def test_intervals_nest_around_a_prediction_that_they_leave_as_it_was(regressor):
    predicted = BonsaiRegressor(**QUICK).fit(X, Y).predict(NEW_X)
    assert np.array_equal(regressor.predict(NEW_X), predicted)
    inner, outer = (regressor.predict_interval(NEW_X, coverage) for coverage in (0.1, 0.2))
    ends = np.column_stack([outer[:, 0], inner[:, 0], predicted, inner[:, 1], outer[:, 1]])
    assert (np.diff(ends) > 0).all()


def test_the_calibration_is_in_the_file_and_the_same_on_any_threads(regressor, tmp_path):
    expected = regressor.predict_interval(NEW_X[:50], 0.8)
    clone(regressor).set_params(n_jobs=2).fit(X, Y).model_.save(path := tmp_path / "m.json")
    assert path.read_bytes() == regressor.model_.to_bytes()
    for model in (
        bonsai.load(path),
        bonsai.reference.load(path),
        pickle.loads(pickle.dumps(regressor)),
    ):
        assert np.array_equal(model.predict_interval(NEW_X[:50], 0.8), expected)
    assert regressor.model_.predict_interval(NEW_X[:0]).shape == (0, 2)


def test_a_model_with_other_trees_has_lost_its_calibration(regressor):
    continued = bonsai.train({"booster.n_iters": 1}, X, Y, init_model=regressor.model_)
    with pytest.raises(ValueError, match="has no intervals; fit it by BonsaiRegressor"):
        continued.predict_interval(X)


def test_frames_weights_offsets_and_chosen_rounds():
    frame, new = (
        pd.DataFrame({"x": rows[:, 0], "kind": np.where(rows[:, 1] > 0, "wild", "calm")})
        for rows in (X, NEW_X)
    )
    regressor = BonsaiRegressor(intervals=True, learning_rate=0.5, n_jobs=1)
    shifts, weights = np.arange(3000.0), np.arange(3000) % 3
    y, kept = np.where(weights, Y + shifts, 1e6), weights > 0
    regressor.fit(frame[kept], y[kept], weights[kept], offset=shifts[kept])
    content = regressor.model_.to_bytes()
    assert regressor.fit(frame, y, weights, offset=shifts).model_.to_bytes() == content
    intervals = regressor.predict_interval(new[["kind", "x"]], offset=np.full(len(new), 99))
    share = covered(intervals, NEW_Y + 99).mean()
    assert share == pytest.approx(0.9, abs=0.02)  # three times the standard error of 2,000 rows


@pytest.mark.parametrize("scale", [0.0, 2.0**-40, 2.0**70])
def test_intervals_scale_with_the_target(scale):
    regressor = BonsaiRegressor(intervals=True, **QUICK)
    expected = scale * regressor.fit(X[:300], Y[:300]).predict_interval(X)
    assert np.array_equal(regressor.fit(X[:300], scale * Y[:300]).predict_interval(X), expected)


def test_of_many_rows_some_folds_and_some_stretches_suffice(monkeypatch):
    monkeypatch.setattr(calibration, "ENOUGH_ERRORS", 1000)
    model = BonsaiRegressor(intervals=True, **QUICK).fit(X, Y).model_
    assert len(model.forest.intervals.stretches) == 4 * 3000 // 10
    monkeypatch.setattr(calibration, "MOST_STRETCHES", 3)
    assert calibration.thinned(np.arange(1.0, 11)).tolist() == [3, 6, 9]  # ⌈11/4⌉, ⌈22/4⌉, ⌈33/4⌉


@pytest.mark.parametrize(
    ("settings", "changes", "expected"),
    [
        ({}, {"sample_weight": np.arange(3000) < 9}, "at least 10 rows, but there are 9"),
        ({}, {"y": X}, "intervals need one output"),
        ({"objective": "quantile", "quantile_alpha": [0.1, 0.9]}, {}, "intervals need one output"),
        ({"objective": "logloss"}, {"y": Y > 0}, "are for a regression, not for logloss"),
        ({}, {"init_model": "m.json"}, "cannot go with init_model"),
        ({"intervals": 0.9}, {}, "intervals is 0.9, but must be true or false"),
    ],
)
def test_a_mistake_is_named(settings, changes, expected):
    with pytest.raises(ValueError, match=expected):
        BonsaiRegressor(**{"intervals": True} | settings).fit(**{"X": X, "y": Y} | changes)


@pytest.mark.parametrize(
    "damage",
    [
        lambda part: part.update(stretches=[]),
        lambda part: part.update(stretches=[2.0, 1.0]),
        lambda part: part.update(stretches=[-1.0]),
        lambda part: part.update(least_arm=0.0),
        lambda part: part.update(more=1),
        lambda part: part["quantiles"].update(intervals=None),
        lambda part: part["quantiles"]["columns"][0].update(name="other"),
        lambda part: part["quantiles"]["objective"].update(quantile_alpha=[0.5], n_targets=2),
    ],
)
def test_a_file_with_a_bad_calibration_is_refused(regressor, damage):
    document = json.loads(regressor.model_.to_bytes())
    del document["sha256"]
    damage(document["intervals"])
    body = json.dumps(document).encode()[:-1]
    with pytest.raises(ValueError, match=r"its intervals are bad|missing or unknown"):
        model_file.decode(body + model_file.seal(body))
