"""Metrics agree with scikit-learn's, and a wrong one is named."""

from functools import partial

import numpy as np
import pytest
from sklearn import metrics

import bonsai

from .support import FEW, labels_for, refusal, table

X, Y = table(3_000)


def accuracy(y, probabilities, sample_weight):
    likeliest = probabilities > 0.5 if probabilities.ndim == 1 else probabilities.argmax(axis=1)
    return metrics.accuracy_score(y, likeliest, sample_weight=sample_weight)


@pytest.mark.parametrize("is_weighted", [False, True])
@pytest.mark.parametrize(
    ("objective", "name", "theirs"),
    [
        ("mse", "rmse", metrics.root_mean_squared_error),
        ("mse", "mae", metrics.mean_absolute_error),
        ("quantile", "pinball", partial(metrics.mean_pinball_loss, alpha=0.8)),
        ("poisson", "poisson_deviance", metrics.mean_poisson_deviance),
        ("poisson", "rmse", metrics.root_mean_squared_error),
        ("logloss", "logloss", metrics.log_loss),
        ("logloss", "auc", metrics.roc_auc_score),
        ("logloss", "accuracy", accuracy),
        ("softmax", "logloss", metrics.log_loss),
        ("softmax", "accuracy", accuracy),
    ],
)
def test_every_round_agrees_with_scikit_learn(objective, name, theirs, is_weighted):
    y = labels_for(objective, Y + X[:, 2] * np.roll(Y, 1))
    weights = np.random.default_rng(1).lognormal(size=2_000) if is_weighted else None
    params = FEW | {"objective.name": objective, "booster.metrics": name}
    params |= {"booster.learning_rate": 0.5, "tree.max_depth": 3}  # so that many scores tie
    params |= {"objective.quantile_alpha": 0.8} if name == "pinball" else {}
    model = bonsai.train(params, X[:1_000], y[:1_000], eval_set=(X[1_000:], y[1_000:], weights))
    rounds = [model.predict(X[1_000:], n_iters=n) for n in (1, 2, 3)]
    expected = [theirs(y[1_000:], predicted, sample_weight=weights) for predicted in rounds]
    assert model.eval_history == {"valid_0": {name: pytest.approx(expected, rel=1e-8)}}


def test_a_function_gets_arrays_and_its_own_name():
    def worst(y, predictions, weights):
        return np.max(weights * np.abs(y - predictions))

    sets = [(X, Y), (X[:9], Y[:9])]
    model = bonsai.train(FEW | {"booster.metrics": ["mae", worst]}, X, Y, eval_set=sets)
    assert [list(curves) for curves in model.eval_history.values()] == [["mae", "worst"]] * 2
    assert model.eval_history["valid_1"]["worst"][-1] == np.abs(Y - model.predict(X))[:9].max()


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        ("rsme", "did you mean 'rmse'?"),
        ([], "must list at least one metric"),
        ("mae, mae", "each under a name of its own"),
        ("auc", "auc, which cannot judge the objective mse; those that can are rmse, mae, "),
        (bonsai.Metric("mae", "not a function"), "must give a Metric a name and a function"),
        (bonsai.Metric(len, len), "must give a Metric a name and a function"),
        (lambda *_: None, "'<lambda>' returned None for eval_set 0, but must return a number"),
        (lambda *_: float("nan"), "returned nan"),
        (lambda *_: ("mine", 0.5, True), "returned ('mine', 0.5, True)"),
    ],
)
def test_a_wrong_metric_is_named(given, expected):
    data = table()
    assert expected in refusal(FEW | {"booster.metrics": given}, *data, eval_set=data)


def test_a_set_of_one_class_has_no_auc():
    params = {"objective.name": "logloss", "booster.metrics": "auc"}
    message = refusal(params, X, Y > 0, eval_set=(X, Y > 0, Y > 0))
    assert message == "eval_set 0: y holds only one class, so it has no auc"


def test_an_error_in_a_function_reaches_the_caller():
    with pytest.raises(ZeroDivisionError):
        bonsai.train({"booster.metrics": lambda *_: 1 / 0}, X, Y, eval_set=(X, Y), n_threads=2)
