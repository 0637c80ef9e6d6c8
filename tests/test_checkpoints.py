"""A fit that is stopped and started again ends as one that was not."""

import hashlib
import signal
import struct

import numpy as np
import pandas as pd
import pytest

import bonsai
from bonsai.reference import checkpoint as checkpoints

from .support import FEW, only_on_linux, run_python, table

PARAMS = FEW | {"booster.n_iters": 12, "tree.max_depth": 3, "booster.learning_rate": 0.5}


def call_of(case):
    """The arguments of a fit that is still going after five rounds."""
    X, y = table(80)
    X[:, 2] = np.arange(80) % 4
    X[::9, 1], X[1, 0] = -np.nan, -0.0
    valid = table(40, seed=1)
    call = {"params": PARAMS, "X": X, "y": y + X[:, 2] % 2, "eval_set": valid}
    if case == "sampling":
        more = {"sampler.subsample": 0.6, "tree.feature_fraction": 0.7}
        return call | {"params": PARAMS | more, "sample_weight": np.arange(80) % 3 / 4}
    if case == "early stopping":  # the predictions' spread soon grows past 1
        scripted = bonsai.Metric("distance", lambda y, p, w: abs(np.std(p) - 1))
        more = {"booster.early_stopping_rounds": 6, "booster.metrics": [scripted, "mae"]}
        return call | {"params": PARAMS | more}
    if case == "softmax":
        labels = np.array(["a", "b", "c"])[np.digitize(call["y"], [-1, 1])]
        more = {"objective.name": "softmax", "data.categorical": [2]}
        narrow = X.astype(np.float32)
        return call | {"params": PARAMS | more, "y": labels, "eval_set": (narrow, labels)}
    if case == "continued":
        call |= {"offset": X[:, 0] / 2, "eval_set": bonsai.EvalSet(*valid, offset=valid[1] / 9)}
        first = bonsai.train(**call)
        more = {"booster.early_stopping_rounds": 8, "sampler.subsample": 0.5}
        return call | {"params": PARAMS | more, "init_model": first}
    return call


def after(n_rounds, action):
    """A callback that acts at the end of a round of this run."""
    seen = []

    def callback(progress):
        seen.append(progress.n_iters)
        if len(seen) == n_rounds:
            action()

    return callback


def interrupt(path, n_rounds=5, train=bonsai.train, **call):
    """Press Ctrl-C before round `n_rounds` is whole."""
    ctrl_c = after(n_rounds, lambda: signal.raise_signal(signal.SIGINT))
    with pytest.raises(KeyboardInterrupt):
        train(**call, checkpoint=path, callbacks=[ctrl_c])


def check_resumes(path, n_kept, train=bonsai.train, **call):
    """The fit runs only the rounds that the file lacks, ends as it should, and leaves nothing."""
    all_rounds, rounds = [], []
    whole = bonsai.train(**call, callbacks=[lambda p: all_rounds.append(p.n_iters)])
    resumed = train(**call, checkpoint=path, callbacks=[lambda p: rounds.append(p.n_iters)])
    assert (resumed.to_bytes(), resumed.eval_history) == (whole.to_bytes(), whole.eval_history)
    assert rounds == all_rounds[n_kept:]
    assert list(path.parent.iterdir()) == []


@pytest.fixture
def path(tmp_path):
    return tmp_path / "fit.checkpoint"


@pytest.fixture
def every_round(monkeypatch):
    monkeypatch.setattr(checkpoints, "LEAST_SECONDS", 0.0)
    monkeypatch.setattr(checkpoints, "WORK_A_WRITE", 0.0)


CASES = ["sampling", "early stopping", "softmax", "continued"]


@only_on_linux
@pytest.mark.parametrize("case", CASES)
def test_a_killed_fit_resumes(case, path):
    script = """
        import signal, sys, bonsai
        from tests.test_checkpoints import after, call_of, checkpoints
        checkpoints.LEAST_SECONDS = checkpoints.WORK_A_WRITE = 0.0
        kill = after(6, lambda: signal.raise_signal(signal.SIGKILL))
        bonsai.train(**call_of(sys.argv[1]), checkpoint=sys.argv[2], callbacks=[kill])
    """
    run_python(script, case, path, status=-signal.SIGKILL)
    check_resumes(path, 5, **call_of(case))


@only_on_linux
def test_a_kill_in_the_middle_of_a_write_leaves_the_checkpoint_before(path):
    script = """
        import os, signal, sys, bonsai
        from tests.test_checkpoints import after, call_of, checkpoints
        checkpoints.LEAST_SECONDS = checkpoints.WORK_A_WRITE = 0.0
        arm = lambda: setattr(os, "fsync", lambda file: signal.raise_signal(signal.SIGKILL))
        bonsai.train(**call_of("plain"), checkpoint=sys.argv[1], callbacks=[after(4, arm)])
    """
    run_python(script, path, status=-signal.SIGKILL)
    (scratch,) = path.parent.glob(".bonsai-*.tmp")
    scratch.unlink()
    check_resumes(path, 3, **call_of("plain"))


@pytest.mark.parametrize("case", CASES)
def test_ctrl_c_keeps_the_last_whole_round_for_any_backend(case, path):
    call = call_of(case)
    interrupt(path, 3, bonsai.reference.train, **call)
    interrupt(path, 2, **call, backend="cpu")
    interrupt(path, 3, **call, backend="mypyc")
    check_resumes(path, 2 + 1 + 2, bonsai.reference.train, **call)


def test_a_frame_and_its_dataset_are_the_same_fit_but_other_categories_are_not(path):
    X, y = table(80)
    frame = pd.DataFrame({"size": X[:, 0], "town": np.where(X[:, 1] > 0, "Ayr", "Ely")})
    interrupt(path, params=PARAMS, X=frame, y=y)
    with pytest.raises(ValueError, match="with a different X"):
        bonsai.train(PARAMS, frame.replace("Ely", "Rye"), y, checkpoint=path)
    check_resumes(path, 4, params=PARAMS, X=bonsai.Dataset(frame, y), y=None)


def test_the_best_round_may_lie_before_the_checkpoint():
    model = bonsai.train(**call_of("early stopping"))
    assert model.n_iters < 5 < len(model.eval_history["valid_0"]["mae"]) < 12


def test_a_round_that_lacks_its_metrics_is_dropped(path):
    stop = after(4, lambda: signal.raise_signal(signal.SIGINT))

    def metric(y, predictions, weights):
        stop(bonsai.Progress(0, {}, None))
        return predictions[0, 0]

    call = call_of("softmax")
    call["params"] |= {"booster.metrics": metric}
    with pytest.raises(KeyboardInterrupt):
        bonsai.train(**call, checkpoint=path)
    check_resumes(path, 3, **call)


def test_a_fit_that_fails_before_any_round_leaves_no_file(path):
    interrupt(path, 1, **call_of("plain"))
    assert not path.exists()


def test_writes_are_spaced_by_time_and_by_their_own_cost(path, monkeypatch):
    clock, writes = [0.0], []

    def write(path, content):
        writes.append(clock[0])
        clock[0] += 0.125 if len(writes) == 2 else 0.0

    def one_second(progress):
        clock[0] += 1.0

    monkeypatch.setattr(checkpoints, "write_atomically", write)
    monkeypatch.setattr(checkpoints.time, "monotonic", lambda: clock[0])
    bonsai.train(**call_of("plain"), checkpoint=path, callbacks=[one_second])
    assert writes == [0, 2, 2.125 + 7, 2.125 + 9]  # 50 · 0.125 s pass within the seventh round


def changed(name):
    values = call_of("plain")[name].copy()
    values.flat[-1] += 1e-9
    return {name: values}


@pytest.mark.parametrize(
    ("change", "part"),
    [
        ({"params": PARAMS | {"booster.random_seed": 1}}, "booster.random_seed"),
        ({"params": PARAMS | {"booster.n_iters": 13}}, "booster.n_iters"),
        ({"params": PARAMS | {"booster.metrics": "mae"}}, "booster.metrics"),
        (changed("X"), "X, y"),
        (changed("y"), "X, y"),
        ({"sample_weight": np.arange(80.0) + 1}, "X, y, sample_weight"),
        ({"eval_set": table(40, seed=2)}, "eval_set"),
        ({"eval_set": None}, "eval_set"),
        ({"init_model": bonsai.train(FEW, *table())}, "init_model"),
    ],
)
def test_the_checkpoint_of_another_fit_is_refused_and_kept(change, part, path):
    interrupt(path, **call_of("plain"))
    content = path.read_bytes()
    for train in (bonsai.train, bonsai.reference.train):
        with pytest.raises(ValueError, match=f"fit.checkpoint.* with a different {part}"):
            train(**call_of("plain") | change, checkpoint=path)
    assert path.read_bytes() == content


def resealed(body):
    return body + hashlib.sha256(body).digest()


@pytest.mark.parametrize(
    ("spoil", "reason"),
    [
        (lambda good: good[:-100], "cut off"),
        (lambda good: good[:-99] + bytes([good[-99] ^ 1]) + good[-98:], "damaged"),
        (lambda good: b"", "not a checkpoint"),
        (lambda good: b"price,rooms\n1,2\n", "not a checkpoint"),
        (lambda good: bonsai.train(FEW, *table()).to_bytes(), "not a checkpoint"),
        (lambda good: resealed(good[:-40]), "malformed"),
        (lambda good: resealed(good[:-32].replace(b'"rmse"', b'"mae"')), "history"),
        (lambda good: resealed(good[:-56] + struct.pack("=i", 9) + good[-52:-32]), "bad value"),
    ],
)
def test_a_damaged_or_foreign_file_is_refused_and_kept(spoil, reason, path):
    interrupt(path, **call_of("plain"))
    path.write_bytes(content := spoil(path.read_bytes()))
    with pytest.raises(ValueError, match=f"cannot resume from .*{reason}.*remove it"):
        bonsai.train(**call_of("plain"), checkpoint=path)
    assert path.read_bytes() == content


def test_a_bad_path_fails_before_the_first_round(path):
    call = call_of("plain") | {"callbacks": [lambda progress: pytest.fail("a round ran")]}
    with pytest.raises(FileNotFoundError, match="nowhere"):
        bonsai.train(**call, checkpoint=path.parent / "nowhere" / "fit")
    with pytest.raises(ValueError, match="not a checkpoint"):
        bonsai.train(**call, checkpoint=path.parent)
    with pytest.raises(ValueError, match="checkpoint must be a path, not bool"):
        bonsai.train(**call, checkpoint=True)


@pytest.mark.usefixtures("every_round")
def test_a_file_that_appears_during_the_fit_is_left_alone_and_the_fit_goes_on(path):
    intrude = after(3, lambda: path.write_text("notes"))
    with pytest.warns(UserWarning, match="not written: another file has taken the place"):
        model = bonsai.train(**call_of("plain"), checkpoint=path, callbacks=[intrude])
    assert (model.n_iters, path.read_text()) == (12, "notes")


@only_on_linux
def test_a_write_that_fails_warns_and_keeps_the_checkpoint_before(path):
    script = """
        import os, resource, signal, sys, warnings, bonsai
        from tests.test_checkpoints import after, call_of, checkpoints
        checkpoints.LEAST_SECONDS = checkpoints.WORK_A_WRITE = 0.0
        fill = after(3, lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100)))
        kill = after(9, lambda: signal.raise_signal(signal.SIGKILL))
        warnings.showwarning = lambda message, *rest: print(message, flush=True)
        bonsai.train(**call_of("plain"), checkpoint=sys.argv[1], callbacks=[fill, kill])
    """
    assert "the checkpoint was not written" in run_python(script, path, status=-signal.SIGKILL)
    check_resumes(path, 2, **call_of("plain"))
