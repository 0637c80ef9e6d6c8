"""Metrics by name and as functions, and early stopping on them."""

from math import exp, log, sqrt

import numpy as np
import pytest

from bonsai.reference import EvalSet, Metric

from .harness.by_hand import about, fit
from .test_boosting import halving


def measured(backend, x, y, held_out, names, **settings):
    """The value of each metric after one round. `held_out` is a column, labels and weights."""
    rows = EvalSet([[value] for value in held_out[0]], *held_out[1:])
    history = fit(backend, x, y, eval_set=rows, metrics=names, **settings).model.eval_history
    assert list(history["valid_0"]) == names
    return [value for (value,) in history["valid_0"].values()]


def test_the_errors_are_weighted_means(backend):
    # The predictions are 0 and 8: 1 too low with weight 3, and 3 too high with weight 1.
    held_out, names = ([0, 1], [1, 5], [3, 1]), ["pinball", "rmse", "huber", "mae"]
    values = measured(backend, [0, 1], [0, 8], held_out, names, huber_delta=2, quantile_alpha=0.9)
    pinball, huber = 3 * 0.9 * 1 + 0.1 * 3, 3 * 1**2 / 2 + 2 * (3 - 2 / 2)
    assert values == about([pinball / 4, sqrt((3 * 1**2 + 3**2) / 4), huber / 4, (3 * 1 + 3) / 4])


def test_under_a_link_an_error_is_in_the_scale_of_the_label(backend):
    held_out, names = ([0, 0], [0, 5], [3, 1]), ["mae", "poisson_deviance"]
    values = measured(backend, [0, 0], [2, 2], held_out, names, objective="poisson")
    assert values == about([(3 * 2 + 3) / 4, 2 * (3 * 2 + 5 * log(5 / 2) + 2 - 5) / 4])


def test_the_deviances_of_gamma_and_tweedie(backend):
    # μ is 4. With p = 1.5 a row's deviance is 4 (√y − √μ)² / √μ.
    names = ["gamma_deviance", "tweedie_deviance"]
    values = measured(backend, [0, 0], [4, 4], ([0, 0], [1, 16], [3, 1]), names, objective="gamma")
    gamma = 3 * 2 * (log(4 / 1) + 1 / 4 - 1) + 2 * (log(4 / 16) + 16 / 4 - 1)
    assert values == about([gamma / 4, (3 * 2 * (1 - 2) ** 2 + 2 * (4 - 2) ** 2) / 4])


def test_the_tweedie_deviance_of_a_zero_follows_the_power(backend):
    settings = {"objective": "tweedie", "tweedie_power": 1.25}
    values = measured(backend, [0], [16], ([0], [0]), ["tweedie_deviance"], **settings)
    assert values == about([2 * 16 ** (3 / 4) / (3 / 4)])


def three_scores(backend, held_out, name):
    """The scores at x = 0, 1, 2 are −2, 0, 2: gradients of 1/2, 0, −1/2 over hessians of 1/4."""
    settings = {"objective": "logloss", "max_depth": 2}
    (value,) = measured(backend, [0, 1, 2], [0, 0.5, 1], held_out, [name], **settings)
    return value


TIED = ([0, 1, 2, 1, 2], [0, 0, 0, 1, 1], [1, 2, 1, 3, 1])


def test_auc_weighs_each_pair_and_counts_a_tie_half(backend):
    # The negatives weigh 1, 2, 1 at the three scores, and the positives 0, 3, 1.
    assert three_scores(backend, TIED, "auc") == (3 * (1 + 2 / 2) + 1 * (3 + 1 / 2)) / (4 * 4)


@pytest.mark.parametrize(("x", "area"), [([0, 2], 1), ([2, 0], 0), ([1, 1], 1 / 2)])
def test_auc_of_one_pair(backend, x, area):
    assert three_scores(backend, (x, [0, 1]), "auc") == area


def test_accuracy_is_weighted_and_even_odds_mean_the_first_class(backend):
    assert three_scores(backend, TIED, "accuracy") == (1 + 2 + 0 + 0 + 1) / 8


def test_a_label_of_one_half_is_a_negative(backend):
    assert three_scores(backend, ([0, 2], [0.5, 0.6]), "auc") == 1
    assert three_scores(backend, ([0, 2], [0.5, 0.6]), "accuracy") == 1


def test_logloss_is_weighted(backend):
    right, even, wrong = log(1 + exp(-2)), log(2), log(1 + exp(2))
    assert three_scores(backend, TIED, "logloss") == about((2 * right + 5 * even + wrong) / 8)


def test_under_softmax_the_first_of_the_likeliest_classes_counts(backend):
    # The probabilities are 1/5, 2/5, 2/5.
    held_out, names = ([0] * 3, [0, 1, 2], [1, 2, 5]), ["logloss", "accuracy"]
    values = measured(backend, [0] * 5, [0, 1, 1, 2, 2], held_out, names, objective="softmax")
    assert values == about([-(1 * log(1 / 5) + 7 * log(2 / 5)) / 8, 2 / 8])


@pytest.mark.parametrize("y", [[0, 1], ["no", "yes"]], ids=["numbers", "text"])
def test_early_stopping_follows_the_first_metric_upward_if_higher_is_better(backend, y):
    # At x = 1 the score starts from −ln 3 and gains 0.1 / p a round: −0.70, −0.40, −0.15, 0.07.
    settings = {"objective": "logloss", "n_iters": 20, "learning_rate": 0.1}
    settings |= {"metrics": ["accuracy", "logloss"], "early_stopping_rounds": 3}
    fitted = fit(backend, [0, 1], y, sample_weight=[3, 1], eval_set=([[0], [1]], y), **settings)
    assert fitted.model.eval_history["valid_0"]["accuracy"] == [0.5, 0.5, 0.5, 1, 1, 1, 1]
    assert len(fitted.trees) == 4


def test_under_softmax_early_stopping_keeps_whole_rounds(backend):
    # The set holds the wrong class alone, so every round is worse than the one before.
    settings = {"objective": "softmax", "n_iters": 9, "early_stopping_rounds": 2}
    fitted = fit(backend, [0, 1, 2], ["a", "b", "c"], eval_set=([[0]], ["c"]), **settings)
    assert (len(fitted.trees), len(fitted.model.eval_history["valid_0"]["logloss"])) == (3, 3)


def gap(y, predictions, weights):
    return abs(predictions[0] - y[0])


@pytest.mark.parametrize(
    ("metric", "values", "best"),
    [
        (gap, [55 - 48, 56 - 55, 60 - 55, 62 - 55], 2),
        (Metric("gap", gap, higher_is_better=True), [55 - 48, 56 - 55, 60 - 55], 1),
    ],
    ids=["lower", "higher"],
)
def test_early_stopping_on_a_function(backend, metric, values, best):
    fitted = halving(backend, eval_set=([[1]], [55]), metrics=[metric], early_stopping_rounds=2)
    assert (fitted.model.eval_history, len(fitted.trees)) == ({"valid_0": {"gap": values}}, best)


def test_a_function_gets_class_numbers_probabilities_and_weights_as_copies(backend):
    seen = []

    def spoil(*arguments):
        seen.append([np.array(argument).tolist() for argument in arguments])
        for argument in arguments:
            argument[0] = argument[1]
        return 0.0

    held_out = EvalSet([[0]] * 3, ["c", "b", "a"], sample_weight=[3, 0, 1])
    settings = {"objective": "softmax", "n_iters": 2, "metrics": spoil}
    fit(backend, [0] * 4, ["a", "b", "c", "c"], eval_set=held_out, **settings)
    assert seen == [[[2, 0], [about([1 / 4, 1 / 4, 2 / 4])] * 2, [3, 1]]] * 2
