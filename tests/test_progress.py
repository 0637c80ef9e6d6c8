"""The progress bar: when it shows, where, and that it goes away."""

import io
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import pytest

import bonsai
from bonsai.fast import progress

from .support import FEW, only_on_linux, run_python, table


class Terminal(io.StringIO):
    def isatty(self):
        return True


@pytest.fixture
def always_long(monkeypatch):
    monkeypatch.setattr(progress, "DELAY_SECONDS", 0.0)


def fit(**options):
    return bonsai.train(FEW, *table(), eval_set=table(seed=1), **options)


def is_wiped(text):
    return text.endswith("\r") and text.split("\r")[-2].isspace()


def test_a_forced_bar_shows_rounds_and_the_metric_on_stderr(capsys):
    threads = threading.active_count()
    model = fit(progress=True, callbacks=[lambda p: time.sleep(0.11 * (p.n_iters == 3))])
    out, err = capsys.readouterr()
    first, _, last = model.eval_history["valid_0"]["rmse"]
    assert f"1/3 rounds, ? left, valid_0 rmse {first:.5g}" in err
    assert f"3/3 rounds, 00:00 left, valid_0 rmse {last:.5g}" in err
    assert (out, is_wiped(err), threading.active_count()) == ("", True, threads)
    assert model.to_bytes() == fit().to_bytes()


def test_a_continued_fit_counts_its_own_rounds(capsys):
    bonsai.train(FEW, *table(), init_model=fit(), progress=True)
    assert "1/3 rounds" in capsys.readouterr().err


@pytest.mark.usefixtures("always_long")
def test_a_long_fit_is_silent_in_a_pipe(capsys):
    fit()
    assert capsys.readouterr() == ("", "")


@pytest.mark.usefixtures("always_long")
def test_a_long_fit_shows_in_a_terminal_unless_told_not_to_or_on_a_worker(monkeypatch):
    monkeypatch.setattr(sys, "stderr", terminal := Terminal())
    fit(progress=False)
    with ThreadPoolExecutor(1) as pool:
        pool.submit(fit).result()
    assert terminal.getvalue() == ""
    fit()
    assert "1/3 rounds" in terminal.getvalue()


@pytest.mark.usefixtures("always_long")
def test_a_notebook_gets_the_bar_on_stdout(monkeypatch, capsys):
    ipython = SimpleNamespace(get_ipython=lambda: SimpleNamespace(kernel=object()))
    monkeypatch.setitem(sys.modules, "IPython", ipython)
    fit()
    out, err = capsys.readouterr()
    assert ("1/3 rounds" in out, err) == (True, "")


@pytest.mark.parametrize("error", [KeyboardInterrupt, ZeroDivisionError])
def test_an_error_wipes_the_bar(error, capsys):
    def fail(seen):
        if seen.n_iters == 2:
            raise error

    with pytest.raises(error):
        fit(progress=True, callbacks=[fail])
    assert is_wiped(capsys.readouterr().err)


@only_on_linux
def test_on_a_real_terminal_only_a_long_fit_imports_tqdm_and_draws():
    script = """
        import os, sys, termios, bonsai
        from bonsai.fast import progress
        from tests.support import FEW, table
        screen, terminal = os.openpty()
        termios.tcsetwinsize(terminal, (24, 80))
        sys.stderr = open(terminal, "w")
        for progress.DELAY_SECONDS in (60.0, 0.0):
            bonsai.train(FEW, *table())
            print("tqdm" in sys.modules)
        print(b"1/3 rounds" in os.read(screen, 4096))
    """
    assert run_python(script).split() == ["False", "True", "True"]


def test_progress_is_true_false_or_none():
    with pytest.raises(ValueError, match="progress is 'no', but must be True, False or None"):
        fit(progress="no")
