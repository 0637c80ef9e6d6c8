"""What `train` promises beyond the trees: constraints, stopping, offsets, resuming, callbacks."""

import numpy as np
import pytest

import bonsai
from bonsai.reference.params import OBJECTIVES

from .support import FEW, REGRESSIONS, labels_for, table


@pytest.mark.parametrize("splitter", ["histogram", "exact"])
@pytest.mark.parametrize("direction", [1, -1])
@pytest.mark.parametrize("objective", [*REGRESSIONS, "logloss", "poisson"])
def test_a_monotone_constraint_holds_with_missing_values(objective, direction, splitter):
    X, y = table(600)
    X[np.random.default_rng(1).random(X.shape) < 0.15] = np.nan
    params = {"objective.name": objective, "tree.splitter": splitter, "booster.n_iters": 40}
    params["tree.monotone_constraints"] = {"f1": direction}
    model = bonsai.train(params, X, labels_for(objective, y))
    sweeps = np.repeat(X[:50], 80, axis=0)
    sweeps[:, 1] = np.tile(np.linspace(-3, 3, 80), 50)
    steps = direction * np.diff(model.predict(sweeps, raw=True).reshape(50, 80))
    assert steps.min() >= 0
    assert steps.max() > 0


@pytest.mark.parametrize("objective", OBJECTIVES)
def test_early_stopping_saves_the_best_round(objective, tmp_path):
    X, y = table(400)
    y = labels_for(objective, y + np.random.default_rng(1).normal(size=400))
    params = FEW | {"objective.name": objective, "booster.learning_rate": 0.3}
    stopping = params | {"booster.n_iters": 500, "booster.early_stopping_rounds": 5}
    model = bonsai.train(stopping, X[:200], y[:200], eval_set=(X[200:], y[200:]))
    (history,) = model.eval_history["valid_0"].values()
    assert model.n_iters == np.argmin(history) + 1 == len(history) - 5
    model.save(tmp_path / "model.json")
    best = bonsai.train(params | {"booster.n_iters": model.n_iters}, X[:200], y[:200])
    assert (tmp_path / "model.json").read_bytes() == best.to_bytes()


def test_an_offset_enters_the_base_score_the_metric_and_predict():
    X, y = table(200)
    counts, exposure = labels_for("poisson", y) + 1, np.linspace(0.5, 9, 200)
    offset, params = np.log(exposure), FEW | {"objective.name": "poisson"}
    held_out = bonsai.EvalSet(X, counts, offset=offset)
    model = bonsai.train(params, X, counts, offset=offset, eval_set=held_out)
    means = model.predict(X, offset=offset)
    deviance = 2 * np.mean(counts * np.log(counts / means) - counts + means)
    assert model.predict(X, n_iters=0) == pytest.approx(counts.sum() / exposure.sum())
    assert means == pytest.approx(model.predict(X) * exposure)
    assert model.eval_history["valid_0"]["poisson_deviance"][-1] == pytest.approx(deviance)


@pytest.mark.parametrize("objective", REGRESSIONS)
def test_under_the_identity_link_an_offset_is_taken_from_the_target(objective):
    X, y = table(200)
    params, offset = FEW | {"objective.name": objective}, 100 * X[:, 2]
    model = bonsai.train(params, X, y + offset, offset=offset)
    assert model.predict(X, n_iters=0) == pytest.approx(
        y.mean() if objective == "mse" else np.median(y)
    )
    assert model.predict(X, offset=offset) == pytest.approx(model.predict(X) + offset)


def test_a_logloss_base_score_is_fitted_given_the_offset():
    X, y = table(200)
    offset = 3 + X[:, 2]
    model = bonsai.train(FEW | {"objective.name": "logloss"}, X, y > 0, offset=offset)
    assert model.predict(X, offset=offset, n_iters=0).mean() == pytest.approx(np.mean(y > 0))


@pytest.mark.parametrize("sampler", ["bernoulli", "fisher_yates"])
@pytest.mark.parametrize("objective", OBJECTIVES)
def test_50_rounds_saved_and_50_more_are_100_rounds(objective, sampler, tmp_path):
    X, y = table(300)
    data = X.astype(np.float32), labels_for(objective, y)
    params = {"objective.name": objective, "sampler.name": sampler, "sampler.subsample": 0.7}
    params["tree.feature_fraction"] = 0.7
    half = params | {"booster.n_iters": 50}
    bonsai.train(half, *data).save(tmp_path / "half.json")
    resumed = bonsai.train(half, *data, init_model=tmp_path / "half.json")
    assert resumed.to_bytes() == bonsai.train(params, *data).to_bytes()


def test_a_callback_sees_every_round_and_can_stop_the_fit():
    X, y = table()
    seen = []

    def watch(progress):
        seen.append(progress.model.predict(X).tolist())
        return progress.n_iters == 4

    model = bonsai.train({}, X, y, callbacks=[watch])
    assert seen == [model.predict(X, n_iters=n).tolist() for n in (1, 2, 3, 4)]
    assert model.n_iters == 4


def test_a_callback_may_itself_train_on_threads():
    X, y = table(10_000)
    inner = []

    def train_another(_):
        inner.append(bonsai.train(FEW, X, y, n_threads=2).to_bytes())

    outer = bonsai.train(FEW, X, y, callbacks=[train_another], n_threads=2)
    assert inner == [outer.to_bytes()] * 3
