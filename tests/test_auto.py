"""How settings are chosen when the user gives no number of rounds."""

import pickle
import threading

import numpy as np
import pandas as pd
import pytest
from scipy.sparse import csr_array
from sklearn.model_selection import TimeSeriesSplit

import bonsai
from bonsai import auto
from bonsai.auto.blend import blended
from bonsai.auto.members import Member
from bonsai.auto.pace import hurried, unhurried
from bonsai.auto.weights import elected

from .support import run_python

pytestmark = pytest.mark.filterwarnings("error")

QUICK = {"booster.learning_rate": 0.5, "booster.early_stopping_rounds": 3}
ROUNDS, RATE = "booster.n_iters", "booster.learning_rate"


def noisy_line(n_rows, seed=0):
    random = np.random.default_rng(seed)
    X = random.normal(size=(n_rows, 3))
    return X, X[:, 0] + random.normal(0, 0.3, n_rows)


@pytest.fixture
def fits(monkeypatch):
    """The parameters and the arguments of every fit that the policy makes."""
    calls, train = [], bonsai.train

    def noting(params, **arguments):
        calls.append({"params": params, "thread": threading.current_thread(), **arguments})
        return train(params, **arguments)

    monkeypatch.setattr("bonsai.fast.train", noting)
    return calls


def rows_of(fit):
    """The rows that a trial learnt from, and those that judged it."""
    weights = fit["sample_weight"], fit["eval_set"][0].sample_weight
    return tuple(np.flatnonzero(one).tolist() for one in weights)


def test_the_model_is_the_weighted_mean_of_the_fits_that_it_reports():
    X, y = noisy_line(400)
    y += np.sign(X[:, 1])
    model = auto.train({}, X, y)
    members = model.chosen["members"].values()
    parts = [one["weight"] * bonsai.train(one["params"], X, y).predict(X) for one in members]
    assert len(parts) > 1
    assert model.predict(X) == pytest.approx(sum(parts), abs=1e-12)
    assert model.n_iters == sum(one["params"][ROUNDS] for one in members)
    assert model.chosen["metrics"]["rmse"] == pytest.approx(0.36, abs=0.06)
    assert auto.repeat(model, {}, bonsai.Dataset(X, y)).to_bytes() == model.to_bytes()
    assert pickle.loads(pickle.dumps(model)).chosen == model.chosen


def test_it_beats_the_best_round_of_a_plain_fit():
    random = np.random.default_rng(0)
    X = random.uniform(size=(3000, 5))
    y = 10 * np.sin(3 * X[:, 0] * X[:, 1]) + 20 * (X[:, 2] - 0.5) ** 2 + 10 * X[:, 3]
    learnt, new = (X[:500], y[:500] + random.normal(size=500)), (X[500:], y[500:])
    curve = bonsai.train({ROUNDS: 400}, *learnt, eval_set=new).eval_history["valid_0"]["rmse"]
    assert auto.train({}, *learnt).evaluate(*new)["rmse"] < 0.9 * min(curve)


def test_votes_go_to_the_mix_that_cancels_the_errors():
    # Errors of +1 and −3 cancel at 3 : 1. The third member only ever adds to the loss.
    assert elected(lambda w: abs(w[0] - 3 * w[1]) + 9 * w[2], 3) == [0.75, 0.25, 0.0]
    assert elected(lambda w: 0.0, 4) == [0.25] * 4


def test_rounds_are_dealt_in_evenly_at_their_weights():
    X, y = noisy_line(100)
    long, short = (bonsai.train({ROUNDS: n, RATE: 1}, X, y).forest for n in (4, 2))
    rates = [tree.rate for tree in blended([long, short], [0.75, 0.25], 0).trees]
    assert rates == [0.75, 0.25, 0.75, 0.75, 0.25, 0.75]


def test_the_final_fit_goes_as_far_as_the_trial_in_smaller_steps():
    member = Member("", {}, {RATE: 0.5, ROUNDS: 2000})
    assert hurried(member, 1).chosen[RATE] == 0.75
    # A weight of a quarter buys 300 rounds, but no more than four for each of the trial's.
    assert unhurried(member, 150, 0.25, 1).chosen == {RATE: 0.75 / 2, ROUNDS: 300}
    assert unhurried(member, 10, 0.25, 1).chosen == {RATE: 0.75 / 4, ROUNDS: 40}
    assert unhurried(member, 400, 0.25, 1).chosen == {RATE: 0.75, ROUNDS: 400}
    fixed = Member("", {RATE: 0.5}, {ROUNDS: 2000})
    assert (hurried(fixed, 1), unhurried(fixed, 10, 0.25, 1).chosen) == (fixed, {ROUNDS: 10})


def test_an_eval_set_takes_the_place_of_the_folds(fits):
    (X, y), valid = noisy_line(400), noisy_line(200, seed=1)
    model = auto.train(QUICK | {"booster.metrics": "mae,rmse"}, X, y, eval_set=[(X, y), valid])
    assert [fit["sample_weight"] for fit in fits] == [None] * 5
    curves = model.eval_history["valid_1"]
    assert curves["mae"][2] == pytest.approx(
        np.abs(model.predict(valid[0], n_iters=3) - valid[1]).mean()
    )
    assert len(curves["rmse"]) == model.n_iters
    assert curves["rmse"][-1] == model.evaluate(*valid)["rmse"]


@pytest.mark.parametrize("objective", ["mse", "softmax"])
def test_backends_and_threads_change_no_byte_but_the_seed_does(objective):
    X, line = noisy_line(100)
    y, params = np.digitize(line, [-1, 1]), QUICK | {"objective.name": objective, ROUNDS: 4}
    first = auto.train(params, X, y, n_threads=1)
    for other in (auto.train(params, X, y, n_threads=3), auto.train(params, X, y, backend="mypyc")):
        assert (other.to_bytes(), other.chosen) == (first.to_bytes(), first.chosen)
    assert auto.train(params | {"booster.random_seed": 1}, X, y).to_bytes() != first.to_bytes()


def test_fits_run_side_by_side_unless_a_function_of_the_user_would_notice(fits):
    auto.train(QUICK, *noisy_line(200), n_threads=2)
    assert threading.current_thread() not in {fit["thread"] for fit in fits}
    fits.clear()
    auto.train(QUICK, *noisy_line(200), n_threads=2, callbacks=[lambda progress: None])
    assert {fit["thread"] for fit in fits} == {threading.current_thread()}


@pytest.mark.parametrize(
    "given",
    [
        {"tree.max_depth": 20},
        {"tree.max_leaves": 5},
        {"tree.grower": "oblivious", "tree.splitter": "histogram"},
        {"tree.splitter": "exact"},
        {"bins.cuts": {0: list(range(100))}},
        {"tree.min_data_in_leaf": 20, "tree.lambda_l2": 1, "tree.node_feature_fraction": 1},
        {"booster.dart_drop_rate": 0.1},
        {"sampler.name": "goss"},
    ],
    ids=lambda given: next(iter(given)),
)
def test_given_settings_reach_every_fit(given, fits):
    auto.train(QUICK | given, *noisy_line(200))
    assert all(fit["params"].items() >= (given | {RATE: 0.5}).items() for fit in fits)


def test_an_estimator_keeps_a_setting_that_equals_the_default_of_train(fits):
    bonsai.BonsaiRegressor(learning_rate=0.05, grower="depthwise").fit(*noisy_line(50))
    settings = {(fit["params"][RATE], fit["params"]["tree.grower"]) for fit in fits}
    assert settings == {(0.05, "depthwise")}


def test_the_blend_keeps_a_monotone_constraint():
    X, y = noisy_line(300)
    model = auto.train(QUICK | {"tree.monotone_constraints": {0: 1}}, X, y + np.sin(5 * X[:, 0]))
    sweep = np.column_stack([np.linspace(-3, 3, 500), np.zeros((500, 2))])
    assert len(model.chosen["members"]) > 1
    assert (np.diff(model.predict(sweep)) >= 0).all()


def test_members_agree_on_the_codes_of_rare_categories():
    random = np.random.default_rng(0)
    codes = random.geometric(0.1, 400)
    X, y = pd.DataFrame({"kind": codes.astype(str)}), codes % 2 + random.normal(0, 0.1, 400)
    model = auto.train(QUICK, X, y)
    members = model.chosen["members"].values()
    parts = [
        x["weight"] * bonsai.train({RATE: 0.5} | x["params"], X, y).predict(X) for x in members
    ]
    assert model.predict(X) == pytest.approx(sum(parts), abs=1e-12)


@pytest.mark.parametrize(
    ("params", "labels"),
    [
        *(({"objective.name": x}, np.exp) for x in ("mae", "huber", "poisson", "gamma", "tweedie")),
        ({"objective.name": "quantile", "objective.quantile_alpha": [0.2, 0.8]}, np.exp),
        ({"objective.name": "mse"}, lambda line: pd.DataFrame({"a": line, "b": -line})),
        ({"objective.name": "logloss"}, lambda line: np.where(line > 0, "yes", "no")),
        ({"objective.name": "softmax"}, lambda line: np.digitize(line, [-1, 0, 1])),
    ],
)
def test_every_objective_is_weighed_by_its_own_metric(params, labels):
    (X, line), (new, new_line) = noisy_line(200), noisy_line(200, seed=1)
    model = auto.train(QUICK | params, X, labels(line), eval_set=(new, labels(new_line)))
    assert model.chosen["metrics"] == pytest.approx(model.evaluate(new, labels(new_line)))
    ((name, loss),) = auto.train(QUICK | params, X, labels(line)).evaluate(X, labels(line)).items()
    constant = bonsai.train(params | {ROUNDS: 1, RATE: 1e-9}, X, labels(line))
    assert loss < 0.6 * constant.evaluate(X, labels(line))[name]


def test_a_splitter_gives_the_folds(fits):
    X, y = noisy_line(90)
    bonsai.BonsaiRegressor(learning_rate=0.5, n_jobs=1).fit(X, y, folds=TimeSeriesSplit(2))
    trials = [rows_of(fit) for fit in fits if fit["eval_set"]]
    first, second = ([*range(30)], [*range(30, 60)]), ([*range(60)], [*range(60, 90)])
    assert trials == [first] * 5 + [second] * 5


def test_a_number_of_folds_holds_out_every_row_once(fits):
    assert auto.train(QUICK | {"tree.max_depth": 2}, *noisy_line(60), folds=4).chosen["folds"] == 4
    held = {tuple(rows_of(fit)[1]) for fit in fits if fit["eval_set"]}
    assert sorted(row for rows in held for row in rows) == [*range(60)]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"folds": 1}, "must be 2 or more"),
        ({"folds": "time"}, "must be a number, a splitter, or"),
        ({"folds": [([0, 1], [1, 2])]}, "fold 0: row 1 is both"),
        ({"folds": [([0, 1], [])]}, "fold 0 has no rows"),
        ({"folds": 3, "eval_set": noisy_line(9)}, "no effect with an eval_set"),
        ({"checkpoint": 3}, "must be a path"),
    ],
)
def test_bad_arguments_are_refused(arguments, message):
    with pytest.raises(ValueError, match=message):
        auto.train(QUICK, *noisy_line(100), **arguments, n_threads=2)


def test_a_huge_table_gets_one_fit(fits, monkeypatch):
    for name in ("members.LARGE_ROWS", "training.MOST_REFITTED_ROWS"):
        monkeypatch.setattr(f"bonsai.auto.{name}", 1000)
    monkeypatch.setattr("bonsai.auto.holdouts.MOST_HELD", 100)
    model = auto.train(QUICK, *noisy_line(4000))
    assert [tuple(map(len, rows_of(fit))) for fit in fits] == [(3900, 100)]
    assert model.n_iters == np.argmin(model.eval_history["valid_0"]["rmse"]) + 1


@pytest.mark.parametrize("n_rows", [2, 3, 30, 99, 100])
def test_a_tiny_table_is_learnt(n_rows):
    X = np.arange(n_rows)[:, None]
    y = X[:, 0] >= n_rows / 2
    assert np.abs(auto.train({}, X, y).predict(X) - y).mean() < 0.05
    assert ((auto.train({"objective.name": "logloss"}, X, y).predict(X) > 0.5) == y).all()


def test_a_given_row_minimum_is_kept_and_warned_of_once():
    with pytest.warns(UserWarning, match="asks for 20 on each side") as caught:
        auto.train({"tree.min_data_in_leaf": 20}, *noisy_line(30))
    assert [warning.filename for warning in caught] == [__file__]


@pytest.mark.parametrize("seed", range(4))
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
    }
    history = auto.train(params, *noisy_line(n_rows)).eval_history
    assert list(history.get("valid_0", [])) == (["pinball", "huber"] if n_rows == 300 else [])


@pytest.mark.parametrize("n_rows", [40, 140, 300])
def test_rows_of_weight_zero_are_as_if_deleted(n_rows):
    X, y = noisy_line(n_rows)
    weights, offset = np.arange(n_rows) % 3, X[:, 1]
    kept = weights > 0
    weighted = auto.train(QUICK, X, np.where(kept, y, 1e6), sample_weight=weights, offset=offset)
    deleted = auto.train(QUICK, X[kept], y[kept], sample_weight=weights[kept], offset=offset[kept])
    assert (weighted.to_bytes(), weighted.chosen) == (deleted.to_bytes(), deleted.chosen)


def test_a_callback_can_end_each_trial():
    model = auto.train({}, *noisy_line(300), callbacks=[lambda progress: progress.n_iters == 4])
    assert len(model.eval_history["valid_0"]["rmse"]) == 4


def test_a_model_is_continued_with_its_trees_as_they_were():
    X, y = noisy_line(300)
    start = bonsai.train({ROUNDS: 2}, X, y)
    model = auto.train(QUICK, X, y, init_model=start)
    assert model.forest.first_rounds(2) == start.forest
    assert model.evaluate(X, y)["rmse"] < 0.35


def test_a_dataset_gives_the_model_of_its_data():
    (X, y), weights = noisy_line(300), np.arange(300) % 3
    from_dataset = auto.train(QUICK, bonsai.Dataset(X, y, sample_weight=weights))
    assert from_dataset.to_bytes() == auto.train(QUICK, X, y, sample_weight=weights).to_bytes()


def test_batches_give_the_model_of_their_rows_and_are_read_on_the_callers_thread():
    (X, y), threads = noisy_line(200), set()

    def batches():
        threads.add(threading.current_thread())
        return [(X[:70], y[:70]), (X[70:], y[70:])]

    model = auto.train(QUICK, bonsai.Dataset.from_batches(batches), n_threads=2)
    assert model.to_bytes() == auto.train(QUICK, X, y).to_bytes()
    assert threads == {threading.current_thread()}


def test_a_saved_dataset_lends_its_bins_to_every_member(tmp_path):
    (X, y), valid = noisy_line(200), noisy_line(100, seed=1)
    bonsai.Dataset(X, y).save(tmp_path / "rows")
    saved = bonsai.Dataset.load(tmp_path / "rows")
    expected = auto.train(QUICK | {"bins.max_bin": 255}, X, y, eval_set=valid)
    assert auto.train(QUICK, saved, eval_set=valid).to_bytes() == expected.to_bytes()
    with pytest.raises(ValueError, match="needs an eval_set or a number of rounds"):
        auto.train(QUICK, saved)


def test_a_sparse_matrix_gives_the_model_of_its_array():
    X, y = noisy_line(200)
    X[X < 0.5] = 0.0
    assert auto.train(QUICK, csr_array(X), y).to_bytes() == auto.train(QUICK, X, y).to_bytes()


@pytest.mark.parametrize("left", ["fit.random-1", "fit.random"])
def test_a_fit_resumes_whichever_part_was_interrupted(left, tmp_path, monkeypatch):
    (X, y), train = noisy_line(200), bonsai.train

    def interruptible(params, checkpoint, **arguments):
        def interrupt(progress):
            if checkpoint.endswith(left) and progress.n_iters == 3:
                raise KeyboardInterrupt

        return train(params, checkpoint=checkpoint, **arguments | {"callbacks": [interrupt]})

    with monkeypatch.context() as patch:
        patch.setattr("bonsai.fast.train", interruptible)
        with pytest.raises(KeyboardInterrupt):
            auto.train(QUICK, X, y, checkpoint=tmp_path / "fit", n_threads=2)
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
