"""How many threads a fit starts, and how it shares the process with other threads."""

import math
import os
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import bonsai
from bonsai.fast.cpu import threads

from .support import FEW, only_on_linux, run_python, table


def threads_of_a_fit(preparation="", n_threads=None, **environment):
    """The threads that work in a fit, as the operating system counts them."""
    script = f"""
        import os, threadpoolctl, bonsai.fast.cpu.threads
        from tests.support import table
        count = lambda: len(os.listdir("/proc/self/task"))
        {preparation}
        others = count() - 1
        report = lambda progress: print(count() - others) or True
        bonsai.train({{}}, *table(20_000), callbacks=[report], n_threads={n_threads})
    """
    return int(run_python(script, **environment))


@only_on_linux
def test_by_default_a_fit_uses_what_it_is_allowed():
    allowed = math.ceil(min(len(os.sched_getaffinity(0)), threads.quota()))
    assert min(allowed, 2) <= threads_of_a_fit() <= allowed


@only_on_linux
@pytest.mark.parametrize(
    ("preparation", "environment"),
    [
        ("os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])", {}),
        ("bonsai.fast.cpu.threads.quota = lambda: 0.5", {}),
        ("threadpoolctl.threadpool_limits(1)", {}),
        ("", {"OMP_NUM_THREADS": "1"}),
    ],
    ids=["affinity", "quota", "threadpoolctl", "OMP_NUM_THREADS"],
)
def test_the_thread_count_follows_a_limit(preparation, environment):
    assert threads_of_a_fit(preparation, **environment) == 1


@only_on_linux
def test_threadpoolctl_limits_the_first_fit_after_a_plain_import():
    script = """
        import os, threadpoolctl
        import bonsai
        from tests.support import table
        before = len(os.listdir("/proc/self/task"))
        with threadpoolctl.threadpool_limits(1):
            bonsai.train({}, *table(20_000), callbacks=[lambda progress: True])
        print(len(os.listdir("/proc/self/task")) - before)
    """
    assert run_python(script) == "0"


@only_on_linux
def test_n_threads_overrides_the_limits():
    assert threads_of_a_fit(n_threads=3, OMP_NUM_THREADS="1") == 3


@only_on_linux
def test_a_fit_ends_when_openmp_grants_fewer_threads_than_asked():
    assert threads_of_a_fit(n_threads=3, OMP_THREAD_LIMIT="1") == 1


@pytest.mark.parametrize(
    ("membership", "files", "cores"),
    [
        ("", {}, math.inf),
        ("0::/", {"cpu.max": "max 100000"}, math.inf),
        ("0::/", {"cpu.max": "150000 100000"}, 1.5),
        ("0::/a/b", {"a/cpu.max": "200000 100000", "a/b/cpu.max": "400000 100000"}, 2),
        ("0::/seen/only/by/the/host", {"cpu.max": "300000 100000"}, 3),
        ("1:cpu:/", {"cpu/cpu.cfs_quota_us": "-1", "cpu/cpu.cfs_period_us": "100"}, math.inf),
        (
            "2:memory:/a\n1:cpu,cpuacct:/a",
            {"cpu,cpuacct/a/cpu.cfs_quota_us": "50", "cpu,cpuacct/a/cpu.cfs_period_us": "100"},
            0.5,
        ),
    ],
)
def test_the_quota_is_the_tightest_of_the_control_groups(membership, files, cores, tmp_path):
    contents = {f"sys/fs/cgroup/{name}": text for name, text in files.items()}
    for name, text in (contents | {"proc/self/cgroup": membership}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text and f"{text}\n")
    assert threads.quota(tmp_path) == cores


def test_many_threads_predict_from_one_new_model():
    X, y = table(5000)
    tables = [X, X.astype("float32"), X[:1]] * 8
    model, twin = (bonsai.train({}, X, y) for _ in range(2))
    with ThreadPoolExecutor(8) as pool:
        predicted = list(pool.map(lambda rows: model.predict(rows).tobytes(), tables))
    assert predicted == [twin.predict(rows).tobytes() for rows in tables]


def test_many_threads_train_at_once():
    X, y = table(10_000)
    with ThreadPoolExecutor(4) as pool:
        files = set(pool.map(lambda _: bonsai.train(FEW, X, y).to_bytes(), range(8)))
    assert files == {bonsai.train(FEW, X, y).to_bytes()}


def test_the_kernels_release_the_gil():
    """With switching turned off, a watcher can only catch this thread where it lets go."""
    X, y = table(50_000)
    caught_in, done, watched = set(), threading.Event(), threading.get_ident()

    def watch():
        while not done.wait(0.0005):
            caught_in.add(Path(sys._current_frames()[watched].f_code.co_filename).parts[-2:])

    interval, watcher = sys.getswitchinterval(), threading.Thread(target=watch)
    sys.setswitchinterval(1000)
    watcher.start()
    try:
        model = bonsai.train({}, X, y, n_threads=1)
        for _ in range(10):
            model.predict(X, n_threads=1)
    finally:
        done.set()
        watcher.join()
        sys.setswitchinterval(interval)
    assert caught_in >= {("cpu", "engine.py"), ("cpu", "layouts.py")}
