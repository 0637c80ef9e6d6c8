"""The loop: metrics, early stopping, callbacks and `init_model`."""

from math import log, sqrt

import numpy as np
import pytest

from bonsai.reference import EvalSet

from .harness.by_hand import about, fit


def halving(backend, **settings):
    """At x = 1 this predicts 32 and then 48, 56, 60, 62, 63: each round halves the gap to 64."""
    return fit(backend, [0, 1], [0, 64], **{"n_iters": 5, "learning_rate": 0.5} | settings)


def rmse_history(*sets):
    return {f"valid_{index}": {"rmse": values} for index, values in enumerate(sets)}


@pytest.mark.parametrize(
    ("settings", "y", "held_out", "metric", "losses"),
    [
        ({"objective": "mse"}, [2, 2], [1, 5], "rmse", [1**2, 3**2]),
        ({"objective": "mae"}, [2, 2], [1, 5], "mae", [1, 3]),
        ({"objective": "huber", "huber_delta": 2}, [2, 2], [1, 5], "huber", [1 / 2, 2 * (3 - 1)]),
        ({"objective": "quantile", "quantile_alpha": 0.9}, [2, 2], [1, 5], "pinball", [0.1, 2.7]),
        ({"objective": "logloss"}, [0, 0.5], [0, 1], "logloss", [-log(3 / 4), -log(1 / 4)]),
        (
            {"objective": "poisson"},
            [2, 2],
            [0, 5],
            "poisson_deviance",
            [2 * (0 + 2 - 0), 2 * (5 * log(5 / 2) + 2 - 5)],
        ),
    ],
    ids=["mse", "mae", "huber", "quantile", "logloss", "poisson"],
)
def test_each_objective_has_its_weighted_metric(backend, settings, y, held_out, metric, losses):
    # Nothing can be split, so the model predicts the mean of y.
    X = [[0], [0]]
    sets = [(X, held_out), EvalSet(X, held_out, sample_weight=[3, 1])]
    history = fit(backend, X, y, eval_set=sets, **settings).model.eval_history
    means = [(losses[0] + losses[1]) / 2, (3 * losses[0] + losses[1]) / 4]
    plain, weighted = map(sqrt, means) if metric == "rmse" else means
    assert history == {"valid_0": {metric: about([plain])}, "valid_1": {metric: about([weighted])}}


def test_the_history_has_a_value_after_each_round(backend):
    assert halving(backend).model.eval_history == {}
    history = halving(backend, eval_set=([[1]], [64])).model.eval_history
    assert history == rmse_history([16, 8, 4, 2, 1])


def test_an_offset_enters_the_metric(backend):
    held_out = EvalSet([[1]], [64], offset=[1])
    history = halving(backend, offset=[0, 0], eval_set=held_out).model.eval_history
    assert history == rmse_history([15, 7, 3, 1, 0])


def test_an_evaluation_set_meets_the_thresholds_in_its_own_precision(backend):
    fitted = fit(backend, [0.1, 0.2], [0, 8], eval_set=(np.float32([[0.1]]), [0]))
    assert fitted.model.eval_history == rmse_history([0])


def test_early_stopping_waits_and_then_keeps_the_best_round(backend):
    fitted = halving(backend, eval_set=([[1]], [55]), early_stopping_rounds=2)
    assert fitted.model.eval_history == rmse_history([55 - 48, 56 - 55, 60 - 55, 62 - 55])
    assert (len(fitted.trees), fitted.predict([1])) == (2, [56])


def test_of_equal_rounds_the_first_is_best(backend):
    fitted = halving(backend, eval_set=([[1]], [52]), early_stopping_rounds=1)
    assert (len(fitted.trees), fitted.model.eval_history) == (1, rmse_history([4, 4]))


def test_the_last_set_decides_and_the_best_round_is_kept_even_without_a_stop(backend):
    fitted = halving(backend, eval_set=[([[1]], [0]), ([[1]], [60])], early_stopping_rounds=9)
    assert fitted.model.eval_history == rmse_history([48, 56, 60, 62, 63], [12, 4, 0, 2, 3])
    assert len(fitted.trees) == 3


def test_a_callback_sees_each_round(backend):
    seen = []

    def watch(progress):
        rmse = progress.eval_history["valid_0"]["rmse"][-1]
        seen.append((progress.n_iters, rmse, *progress.model.predict([[1]])))

    halving(backend, n_iters=3, eval_set=([[1]], [64]), callbacks=[watch])
    assert seen == [(1, 16, 48), (2, 8, 56), (3, 4, 60)]


def test_a_callback_stops_the_fit_after_the_others_have_run(backend):
    seen = []
    fitted = halving(backend, callbacks=[lambda progress: progress.n_iters == 2, seen.append])
    assert (len(fitted.trees), len(seen)) == (2, 2)


@pytest.mark.parametrize(
    ("result", "n_trees"), [(True, 1), (np.True_, 1), (np.False_, 5), (1, 5), ("stop", 5), ([0], 5)]
)
def test_only_true_itself_stops_the_fit(backend, result, n_trees):
    assert len(halving(backend, callbacks=[lambda progress: result]).trees) == n_trees


@pytest.mark.parametrize("is_saved", [False, True], ids=["model", "path"])
def test_init_model_keeps_its_base_and_trees_and_their_rates(backend, tmp_path, is_saved):
    first = halving(backend, n_iters=1)  # predicts 16 and 48
    first.model.save(tmp_path / "first.json")
    init = tmp_path / "first.json" if is_saved else first.model
    fitted = fit(backend, [0, 1], [20, 40], learning_rate=0.25, init_model=init)
    assert fitted.base == 32
    assert [tree.leaves for tree in fitted.trees] == [[-32, 32], [20 - 16, 40 - 48]]
    assert fitted.predict([0, 1]) == [16 + 0.25 * 4, 48 - 0.25 * 8]
    assert first.predict([0, 1]) == [16, 48]


def test_early_stopping_keeps_init_model_if_no_round_improves_on_it(backend):
    first = halving(backend, n_iters=1).model
    fitted = halving(backend, init_model=first, eval_set=([[1]], [48]), early_stopping_rounds=2)
    assert fitted.model.to_bytes() == first.to_bytes()
