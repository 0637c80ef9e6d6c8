"""DART and a function as the objective, through checkpoints, `cv` and the estimators."""

import pickle

import numpy as np
import pytest

import bonsai
from bonsai.fast.cpu import dart

RANDOM = np.random.default_rng(0)
X = RANDOM.normal(size=(400, 3))
Y = X[:, 0] + RANDOM.normal(size=len(X))
DART = {"booster.dart_drop_rate": 0.3, "booster.learning_rate": 0.3, "booster.n_iters": 30}


def fitted(n_iters=30, **arguments):
    return bonsai.train(DART | {"booster.n_iters": n_iters}, X, Y, **arguments)


def scores_seen(**arguments):
    """The training scores of a fit's last round, which show a rounding that a model may hide."""
    seen = []

    def noting(y, scores):
        seen.append(scores)
        return scores - y, np.ones(len(y))

    n_iters = arguments.pop("n_iters", 30)
    params = DART | {"objective.name": noting, "booster.n_iters": n_iters}
    return bonsai.train(params, X, Y, **arguments), seen[-1].tobytes()


def interrupt(progress):
    if progress.n_iters == 20:
        raise KeyboardInterrupt


def test_a_saved_model_resumes_with_the_bits_of_every_score(tmp_path):
    scores_seen(n_iters=20)[0].save(tmp_path / "m.json")
    assert scores_seen(n_iters=10, init_model=tmp_path / "m.json")[1] == scores_seen()[1]


@pytest.mark.parametrize("first_rate", [None, 0.0, 0.3])
def test_so_does_a_checkpoint_whatever_model_it_began_with(first_rate, tmp_path):
    first = DART | {"objective.name": lambda y, F: (F - y, np.ones(len(y))), "booster.n_iters": 7}
    first["booster.dart_drop_rate"] = first_rate
    call = {"init_model": None if first_rate is None else bonsai.train(first, X, Y)}
    call["eval_set"] = X[:50], Y[:50]
    with pytest.raises(KeyboardInterrupt):
        scores_seen(checkpoint=tmp_path / "fit", callbacks=interrupt, **call)
    resumed, scores = scores_seen(checkpoint=tmp_path / "fit", **call)
    unbroken, expected = scores_seen(**call)
    assert (scores, resumed.eval_history) == (expected, unbroken.eval_history)
    assert resumed.to_bytes() == unbroken.to_bytes()


def test_a_callback_gets_the_model_of_its_round_however_late_it_asks():
    shown = []
    fitted(callbacks=shown.append)
    assert shown[11].model.to_bytes() == fitted(12).to_bytes()


def test_cv_stops_at_the_rates_of_the_best_round():
    result = bonsai.cv(DART | {"booster.early_stopping_rounds": 5}, X, Y, 2)
    rows, best = result.folds[0][0], {"booster.n_iters": result.n_iters}
    assert len(result.mean["rmse"]) == result.n_iters + 5
    assert result.models[0].to_bytes() == bonsai.train(DART | best, X[rows], Y[rows]).to_bytes()


@pytest.mark.parametrize("n_trees", [0, 5])
def test_trees_past_the_memory_bound_give_the_same_scores(n_trees, monkeypatch):
    expected = scores_seen()[1]
    monkeypatch.setattr(dart, "KEPT_BYTES", n_trees * len(X))
    assert scores_seen()[1] == expected


def test_a_function_for_squared_error_is_mse_from_zero():
    y = np.concatenate([Y[:200], -Y[:200]])  # its mean is 0
    own = {"objective.name": lambda y, scores: (scores - y, np.ones(len(y)))}
    assert bonsai.train(own, X, y).forest.trees == bonsai.train({}, X, y).forest.trees


def test_the_regressor_takes_both_and_its_model_needs_no_function():
    regressor = bonsai.BonsaiRegressor(dart_drop_rate=0.1, learning_rate=0.3)
    regressor.set_params(objective=lambda y, scores: (scores - y, np.ones(len(y))))
    with pytest.warns(UserWarning, match="rmse of the raw scores"):
        regressor.fit(X, Y)
    assert regressor.score(X, Y) > 0.4
    assert (pickle.loads(pickle.dumps(regressor.model_)).predict(X) == regressor.predict(X)).all()
