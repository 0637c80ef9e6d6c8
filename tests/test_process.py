"""bonsai as a guest in a process: forks, Ctrl-C, locales and memory."""

import contextlib
import gc
import shutil
import subprocess
import tracemalloc

import pytest

import bonsai

from .support import FEW, only_on_linux, run_python, table


@pytest.mark.parametrize("forker", ["fork()", "ThreadPoolExecutor(1).submit(fork).result()"])
def test_a_child_forked_after_training_trains_and_predicts(forker):
    script = f"""
        import os, signal, bonsai
        from concurrent.futures import ThreadPoolExecutor
        from tests.support import table
        X, y = table(20_000)

        def work():
            model = bonsai.train({{"booster.n_iters": 20}}, X, y, n_threads=2)
            return model.to_bytes(), model.predict(X, n_threads=2).tobytes()

        def fork():
            if os.fork() == 0:
                signal.alarm(60)  # a child that hangs must not outlive the test
                os._exit(work() != expected)
            print(os.wait()[1])

        expected = work()
        {forker}
        print(work() == expected)
    """
    assert run_python(script).split() == ["0", "True"]


@pytest.mark.parametrize("n_threads", [1, 2])
@pytest.mark.parametrize(
    "endless",
    [
        "bonsai.train(forever, X, y, n_threads=n)",
        "bonsai.train(forever | deep, X, y, n_threads=n)",
        "bonsai.train(forever, np.broadcast_to(y[:, None], (len(y), 5000)), y, n_threads=n)",
        "bonsai.train(forever | deep, np.broadcast_to(y[:, None], (len(y), 200)), y, n_threads=n)",
        "model.predict(np.broadcast_to(X[0], (20_000_000, 10)), n_threads=n)",
    ],
    ids=["rounds", "one long tree", "binning", "sorting", "predict"],
)
def test_ctrl_c_stops_the_work_within_a_second(endless, n_threads):
    """The second is one of the main thread's own processor time, so a busy machine passes too."""
    script = f"""
        import os, signal, threading, time, numpy as np, bonsai
        from tests.support import table
        signal.signal(signal.SIGINT, signal.default_int_handler)
        (X, y), n = table(400_000, 10), {n_threads}
        forever = {{"booster.n_iters": 1_000_000}}
        deep = {{"tree.splitter": "exact", "tree.max_depth": 64, "tree.min_data_in_leaf": 1}}
        model = bonsai.train({{"booster.n_iters": 500}}, X[:500], y[:500])
        threading.Timer(0.4, os.kill, [os.getpid(), signal.SIGINT]).start()
        began = time.thread_time()
        try:
            {endless}
        except KeyboardInterrupt:
            print(time.thread_time() - began - 0.4)
        assert bonsai.train({{"booster.n_iters": 2}}, X[:9999], y[:9999], n_threads=n).n_iters == 2
    """
    assert float(run_python(script)) < 1


@only_on_linux
@pytest.mark.skipif(not shutil.which("localedef"), reason="builds its own locale with localedef")
def test_a_locale_with_decimal_commas_changes_nothing(tmp_path):
    characters = "".join(f"<U{code:04X}> \\x{code:02x}\n" for code in range(128))
    (tmp_path / "charmap").write_text(f"<code_set_name> ASCII\nCHARMAP\n{characters}END CHARMAP\n")
    (tmp_path / "source").write_text(
        'LC_NUMERIC\ndecimal_point ","\nthousands_sep "."\ngrouping 3\nEND LC_NUMERIC\n'
    )
    command = ["localedef", "--force", "-f", "./charmap", "-i", "./source", "./commas"]
    subprocess.run(command, cwd=tmp_path, capture_output=True)  # it warns of the other categories
    script = """
        import locale, sys, bonsai
        from tests.support import table
        locale.setlocale(locale.LC_NUMERIC, sys.argv[1])
        print(locale.str(0.5))
        X, y = table()
        bonsai.train({"booster.learning_rate": "0.25"}, X, y).save(sys.argv[2])
        model = bonsai.load(sys.argv[2])
        print(model.to_bytes(), model.dump(), model.predict(X).tolist())
    """
    plain, commas = (
        run_python(script, name, tmp_path / "model.json", LOCPATH=str(tmp_path)).split("\n", 1)
        for name in ("C", "commas")
    )
    assert (plain[0], commas[0]) == ("0.5", "0,5")
    assert commas[1] == plain[1]


def fail(progress):
    raise ZeroDivisionError


@pytest.mark.parametrize("n_threads", [1, 2])
@pytest.mark.parametrize("splitter", ["histogram", "exact"])
@pytest.mark.parametrize("callbacks", [[], [fail]], ids=["finished", "failed"])
def test_a_fit_returns_its_memory_without_the_garbage_collector(callbacks, splitter, n_threads):
    X, y = table(50_000)
    params = FEW | {"tree.splitter": splitter, "objective.name": "mae", "sampler.subsample": 0.5}
    bonsai.train(params, X[:100], y[:100])  # imports hold memory of their own
    gc.disable()
    tracemalloc.start()
    try:
        with pytest.raises(ZeroDivisionError) if callbacks else contextlib.nullcontext():
            bonsai.train(params, X, y, eval_set=(X, y), callbacks=callbacks, n_threads=n_threads)
        held, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
        gc.enable()
    assert held < len(y) < peak / 16
