"""How the number of rounds is chosen when the user gives none."""

import numpy as np
import pytest

import bonsai
from bonsai import auto

from .support import run_python

pytestmark = pytest.mark.filterwarnings("error")

QUICK = {"booster.learning_rate": 0.3, "tree.max_depth": 3}


def noisy_line(n_rows, seed=0):
    random = np.random.default_rng(seed)
    X = random.normal(size=(n_rows, 3))
    return X, X[:, 0] + random.normal(0, 0.3, n_rows)


def test_the_model_is_a_plain_fit_on_all_rows_for_the_best_number_of_rounds():
    X, y = noisy_line(600)
    model = auto.train(QUICK, X, y)
    curve = model.eval_history["valid_0"]["rmse"]
    assert model.n_iters == np.argmin(curve) + 1 == len(curve) - auto.PATIENCE
    plain = bonsai.train(QUICK | {"booster.n_iters": model.n_iters}, X, y)
    assert model.to_bytes() == plain.to_bytes()


def test_an_eval_set_takes_the_place_of_the_inner_split():
    (X, y), valid = noisy_line(600), noisy_line(200, seed=1)
    params = QUICK | {"booster.early_stopping_rounds": 7}
    model = auto.train(params, X, y, eval_set=valid)
    plain = bonsai.train(params | {"booster.n_iters": 2000}, X, y, eval_set=valid)
    assert (model.to_bytes(), model.eval_history) == (plain.to_bytes(), plain.eval_history)


def test_the_seed_alone_decides_the_split():
    X, y = noisy_line(200)
    first = auto.train(QUICK, X, y, n_threads=1).eval_history
    assert auto.train(QUICK, X, y, backend="mypyc").eval_history == first
    assert auto.train(QUICK | {"booster.random_seed": 1}, X, y).eval_history != first


@pytest.mark.parametrize("n_rows", [2, 3, 30, 99, 100, 150])
def test_a_tiny_table_is_learnt(n_rows):
    X = np.arange(n_rows)[:, None]
    y = X[:, 0] >= n_rows / 2
    assert np.abs(auto.train({}, X, y).predict(X) - y).max() < 0.1
    assert ((auto.train({"objective.name": "logloss"}, X, y).predict(X) > 0.5) == y).all()


def test_a_given_row_minimum_is_kept():
    with pytest.warns(UserWarning, match="asks for 20 on each side"):
        auto.train({"tree.min_data_in_leaf": 20}, *noisy_line(30))


@pytest.mark.parametrize("seed", range(8))
def test_a_class_of_one_member_is_kept(seed):
    X, line = noisy_line(200)
    y = (line > 0).astype(int)
    y[17] = 2
    params = QUICK | {"booster.random_seed": seed}
    assert auto.train(params | {"objective.name": "softmax"}, X, y).classes == [0, 1, 2]
    params |= {"objective.name": "logloss", "booster.metrics": "auc"}
    assert auto.train(params, X, y == 2).predict(X).argmax() == 17


@pytest.mark.parametrize("n_rows", [30, 300])
def test_settings_for_the_evaluation_are_never_refused_as_idle(n_rows):
    params = QUICK | {
        "booster.metrics": "pinball,huber",
        "objective.quantile_alpha": 0.9,
        "objective.huber_delta": 2,
        "booster.early_stopping_rounds": 3,
    }
    history = auto.train(params, *noisy_line(n_rows)).eval_history
    assert list(history.get("valid_0", [])) == (["pinball", "huber"] if n_rows == 300 else [])


@pytest.mark.parametrize("n_rows", [40, 140, 600])
def test_rows_of_weight_zero_are_as_if_deleted(n_rows):
    X, y = noisy_line(n_rows)
    weights, offset = np.arange(n_rows) % 3, X[:, 1]
    kept = weights > 0
    weighted = auto.train(QUICK, X, np.where(kept, y, 1e6), sample_weight=weights, offset=offset)
    deleted = auto.train(QUICK, X[kept], y[kept], sample_weight=weights[kept], offset=offset[kept])
    assert (weighted.to_bytes(), weighted.eval_history) == (
        deleted.to_bytes(),
        deleted.eval_history,
    )


def test_a_callback_can_end_the_search():
    model = auto.train({}, *noisy_line(300), callbacks=[lambda progress: progress.n_iters == 4])
    assert model.n_iters == 4


def test_a_model_is_continued_for_the_rounds_that_help():
    X, y = noisy_line(600)
    start = bonsai.train(QUICK | {"booster.n_iters": 2}, X, y)
    model = auto.train(QUICK, X, y, init_model=start)
    assert model.n_iters == 2 + np.argmin(model.eval_history["valid_0"]["rmse"]) + 1


def test_a_dataset_gives_the_model_of_its_data():
    (X, y), weights = noisy_line(300), np.arange(300) % 3
    from_dataset = auto.train(QUICK, bonsai.Dataset(X, y, sample_weight=weights))
    assert from_dataset.to_bytes() == auto.train(QUICK, X, y, sample_weight=weights).to_bytes()


@pytest.mark.parametrize(("broken_fit", "left"), [(1, "fit.trial"), (2, "fit")])
def test_a_fit_resumes_whichever_part_was_interrupted(broken_fit, left, tmp_path, monkeypatch):
    X, y = noisy_line(300)
    fits, train = [], bonsai.train

    def interrupt(progress):
        if len(fits) == broken_fit and progress.n_iters == 3:
            raise KeyboardInterrupt

    def interruptible(params, **arguments):
        fits.append(params)
        return train(params, **arguments | {"callbacks": [interrupt]})

    with monkeypatch.context() as patch:
        patch.setattr("bonsai.fast.train", interruptible)
        with pytest.raises(KeyboardInterrupt):
            auto.train(QUICK, X, y, checkpoint=tmp_path / "fit")
    assert [path.name for path in tmp_path.iterdir()] == [left]
    resumed = auto.train(QUICK, X, y, checkpoint=tmp_path / "fit")
    assert resumed.to_bytes() == auto.train(QUICK, X, y).to_bytes()
    assert list(tmp_path.iterdir()) == []


def test_a_constant_target_is_predicted():
    X, _ = noisy_line(300)
    assert set(auto.train({}, X, np.full(300, 2.5)).predict(X)) == {2.5}


def test_an_error_names_the_row_of_the_whole_table():
    X, y = noisy_line(300)
    y[250] = np.nan
    with pytest.raises(ValueError, match=r"^y holds NaN in row 250"):
        auto.train({}, X, y)


def test_it_needs_no_scikit_learn():
    assert run_python("import sys, bonsai.auto; print('sklearn' in sys.modules)").strip() == "False"
