"""Awkward features, labels and weights give the right model under the default settings."""

import numpy as np
import pytest

import bonsai
from bonsai.reference.params import OBJECTIVES

from .support import FEW, REGRESSIONS, fitted_bytes, labels_for, r_squared, table


@pytest.mark.parametrize("splitter", ["histogram", "exact"])
@pytest.mark.parametrize(
    "values",
    [
        1_800_000_000 + np.arange(10),
        1_800_000_000.0 + np.arange(10),
        1e-40 * np.arange(10),
        (1e-40 * np.arange(10)).astype(np.float32),
        5e-324 * np.arange(10),
        1 + 2.0**-52 * np.arange(10),
        np.array([-np.inf, -1.7e308, -1, 0, 1, 2, 3, 1.7e308, np.inf, np.nan]),
        np.array([-np.inf, -3e38, -1, 0, 1, 2, 3, 3e38, np.inf, np.nan], np.float32),
    ],
    ids=lambda values: f"{values.dtype} {values[1]}",
)
def test_distinct_values_are_told_apart_even_after_saving(values, splitter, tmp_path):
    X, y = np.repeat(values, 30)[:, None], np.repeat(np.arange(10) % 2, 30)
    model = bonsai.train({"tree.splitter": splitter}, X, y)
    model.save(tmp_path / "model.json")
    assert np.abs(model.predict(X) - y).max() < 0.1
    assert bonsai.load(tmp_path / "model.json").predict(X).tolist() == model.predict(X).tolist()


@pytest.mark.parametrize("objective", ["mse", "mae", "quantile"])
@pytest.mark.parametrize(("scale", "shift"), [(1e-8, 0), (1e20, 0), (1, 1e9), (1e100, 0)])
def test_the_scale_of_the_target_leaves_r_squared_alone(objective, scale, shift):
    X, y = table(2000)
    params = {"objective.name": objective}
    plain = r_squared(y, bonsai.train(params, X, y).predict(X))
    moved = y * scale + shift
    assert plain > 0.98
    assert r_squared(moved, bonsai.train(params, X, moved).predict(X)) == pytest.approx(plain, 2e-3)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("objective", REGRESSIONS)
@pytest.mark.parametrize("constant", [0.0, 0.1, -7e-200, 1e100])
def test_a_constant_target_is_predicted_exactly(objective, constant):
    X, y = table()
    model = bonsai.train({"objective.name": objective}, X, [constant] * 60, sample_weight=y**2)
    assert set(model.predict(X)) == {constant}


@pytest.mark.parametrize("count", [0, 3, 10**9])
def test_a_constant_count_is_predicted(count):
    X, _ = table()
    model = bonsai.train({"objective.name": "poisson"}, X, [count] * 60)
    assert model.predict(X) == pytest.approx(count, rel=1e-12, abs=1e-12)


@pytest.mark.parametrize("alpha", [0.1, 0.5, 0.9])
def test_a_quantile_of_a_mostly_zero_target_is_learnt(alpha):
    X, _ = table(2000)
    y = np.where(X[:, 0] > 1.5, 10.0, 0.0)
    model = bonsai.train({"objective.name": "quantile", "objective.quantile_alpha": alpha}, X, y)
    assert np.mean(y == 0) > 0.9
    assert r_squared(y, model.predict(X)) > 0.9


@pytest.mark.parametrize("objective", OBJECTIVES)
def test_a_few_enormous_weights_do_not_diverge(objective):
    X, y = table(2000)
    y, weights = labels_for(objective, y), np.where(np.arange(2000) < 5, 1e10, 1.0)
    model = bonsai.train({"objective.name": objective}, X, y, sample_weight=weights)
    predicted = model.predict(X) @ [0, 1, 2] if objective == "softmax" else model.predict(X)
    assert y.min() - np.ptp(y) < predicted.min() < predicted.max() < y.max() + np.ptp(y)
    assert np.abs(predicted - y)[:5].max() < 0.2 * y.std()


@pytest.mark.parametrize("objective", ["mse", "logloss"])
def test_a_flag_in_50_of_a_million_rows_is_learnt(objective):
    X = np.zeros((1_000_000, 2), np.float32)
    X[:, 0] = np.random.default_rng(0).normal(size=len(X))
    X[123::20_000, 1] = 1
    model = bonsai.train({"objective.name": objective}, X, X[:, 1])
    plain, flagged = model.predict([[0, 0], [0, 1]])
    assert X[:, 1].sum() == 50
    assert plain < 0.001
    assert flagged > 0.9


def test_a_table_sorted_by_a_feature_gives_the_same_model():
    X, y = table(300_000)
    order = np.argsort(X[:, 0])
    assert bonsai.train(FEW, X[order], y[order]).to_bytes() == bonsai.train(FEW, X, y).to_bytes()


def test_huber_is_as_good_as_mae_on_house_prices():
    X, y = table(4000)
    prices = 400_000 + 50_000 * y

    def error(objective):
        model = bonsai.train({"objective.name": objective}, X[:3000], prices[:3000])
        return np.abs(model.predict(X[3000:]) - prices[3000:]).mean()

    assert error("huber") < 1.05 * error("mae") < 0.2 * prices.std()


@pytest.mark.parametrize("objective", OBJECTIVES)
def test_rows_of_weight_zero_are_as_if_deleted(objective):
    X, y = table()
    y, weights = labels_for(objective, y), np.arange(60) % 3
    params, kept = FEW | {"objective.name": objective, "sampler.subsample": 0.8}, weights > 0
    deleted = fitted_bytes(params, X[kept], y[kept], sample_weight=weights[kept])
    assert fitted_bytes(params, X, y, sample_weight=weights) == deleted


@pytest.mark.parametrize("objective", OBJECTIVES)
def test_weights_that_sum_to_one_are_as_good_as_weights_of_one(objective):
    X, y = table(1000)
    params, y = {"objective.name": objective}, labels_for(objective, y)
    weighted = bonsai.train(params, X, y, sample_weight=np.full(1000, 1 / 1000))
    assert weighted.predict(X) == pytest.approx(bonsai.train(params, X, y).predict(X))


def test_weighted_poisson_gives_each_group_its_weighted_mean():
    random = np.random.default_rng(0)
    group = np.arange(2000) % 2
    counts = random.poisson(2 + 5 * group)
    weights = 1.0 + counts**2
    params = {"objective.name": "poisson", "booster.n_iters": 300}
    model = bonsai.train(params, group[:, None], counts, sample_weight=weights)
    means = [np.average(counts[group == one], weights=weights[group == one]) for one in (0, 1)]
    assert model.predict([[0], [1]]) == pytest.approx(means, rel=1e-4)


@pytest.mark.parametrize("train", [bonsai.train, bonsai.reference.train], ids=["fast", "reference"])
@pytest.mark.parametrize(
    ("n_rows", "params", "setting"),
    [
        (2, {}, "tree.min_data_in_leaf"),
        (39, {}, "tree.min_data_in_leaf"),
        (60, {"sampler.subsample": 0.2}, "tree.min_data_in_leaf"),
        (60, {"tree.min_child_hess": 100}, "tree.min_child_hess"),
        (60, {"tree.min_gain_to_split": 1e9}, "tree.min_gain_to_split"),
        (60, {"tree.lambda_l1": 1e9}, "tree.lambda_l1"),
    ],
)
def test_a_fit_that_cannot_split_warns_and_names_the_setting(train, n_rows, params, setting):
    with pytest.warns(UserWarning, match=setting) as caught:
        train(params | {"booster.n_iters": 2}, *table(n_rows))
    assert [warning.filename for warning in caught] == [__file__]
