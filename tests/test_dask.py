"""`bonsai.dask` on a real cluster of processes, on the loopback address."""

import os
import signal
import time
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster, futures_of, wait

import bonsai
import bonsai.dask
from bonsai import EvalSet

from .support import labels_for, table

N = 1200
ENDS = [0, 0, 1, 500, 500, 530, N]  # empty, tiny and uneven partitions
PARAMS = {"booster.n_iters": 4, "tree.min_data_in_leaf": 5, "tree.max_depth": 4}
SETTINGS = {
    "distributed.worker.profile.enabled": False,
    "distributed.deploy.lost-worker-timeout": "1 hour",  # or a slow restart loses the worker
}
X, Y = table(N, 4)


@pytest.fixture(scope="module")
def cluster():
    options = {"host": "127.0.0.1", "dashboard_address": None, "silence_logs": 50}
    with (
        dask.config.set(SETTINGS),
        LocalCluster(n_workers=3, threads_per_worker=1, **options) as cluster,
        Client(cluster) as client,
    ):
        yield client


@pytest.fixture
def client(cluster):
    yield cluster
    eventually(
        lambda: not any(cluster.run(lambda dask_worker: len(dask_worker.active_keys)).values())
    )


def eventually(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def spread(client, values, n_workers=3, ends=ENDS, scatter=False):
    """The rows as a collection whose partitions go to the workers in turn."""
    workers, parts = sorted(client.nthreads())[:n_workers], [values[a:b] for a, b in pairwise(ends)]
    futures = [
        client.scatter(part, workers[number % len(workers)], hash=False)
        if scatter
        else client.submit(
            lambda part=part: part,
            workers=workers[number % len(workers)],
            allow_other_workers=True,
            pure=False,
        )
        for number, part in enumerate(parts)
    ]
    wait(futures)
    if isinstance(values, np.ndarray):
        pairs = zip(futures, parts, strict=True)
        return da.concatenate([da.from_delayed(f, part.shape, part.dtype) for f, part in pairs])
    return dd.from_delayed(futures, meta=values[:0], verify_meta=False)


def assert_same(model, expected):
    assert (model.to_bytes(), model.eval_history) == (expected.to_bytes(), expected.eval_history)


@pytest.mark.parametrize(
    ("objective", "params", "n_workers"),
    [
        ("mse", {"sampler.subsample": 0.6}, 1),
        ("logloss", {"booster.metrics": ["auc", "accuracy"], "tree.grower": "oblivious"}, 2),
        ("mae", {"sampler.name": "fisher_yates", "sampler.subsample": 0.5}, 3),
        ("huber", {"sampler.name": "goss", "tree.grower": "leafwise"}, 3),
        ("quantile", {"objective.quantile_alpha": [0.1, 0.9], "tree.vector_leaves": True}, 3),
        ("poisson", {"tree.splitter": "random", "bins.max_bin": 600}, 3),
        ("mse", {"booster.metrics": lambda y, p, w: float(np.arange(len(y)) @ (w * p - y))}, 3),
    ],
)
def test_arrays_give_the_bytes_of_a_fit_in_memory(client, objective, params, n_workers):
    params = PARAMS | params | {"objective.name": objective, "booster.early_stopping_rounds": 2}
    order = X[:, 0].argsort()
    weights = np.random.default_rng(1).choice([0, 0.1, 0.7], N)
    rows = EvalSet(X[order], labels_for(objective, Y[order]), weights, X[order, 3] / 9)
    held = EvalSet(*(values[::-1] for values in rows[:4]))
    lazy = EvalSet(*(spread(client, values, n_workers) for values in rows[:4]))
    lazy_held = EvalSet(
        *(spread(client, values, min(2, n_workers), [0, 9, N]) for values in held[:4])
    )
    assert_same(
        bonsai.dask.train(client, params, **lazy._asdict(), eval_set=lazy_held),
        bonsai.train(params, **rows._asdict(), eval_set=held),
    )


def test_frames_with_a_category_and_a_class_that_only_one_worker_sees(client):
    frame = pd.DataFrame({"size": X[:, 0], "street": [f"s{i % 300}" for i in range(N)]})
    frame["shop"] = np.where(np.arange(N) // 30 == 17, "kiosk", np.where(Y > 0, "north", "south"))
    frame.loc[:499, "shop"] = None
    labels = pd.Series(np.where(frame.shop == "kiosk", "rare", np.where(Y > 1, "high", "low")))
    params = PARAMS | {"objective.name": "softmax"}
    first = bonsai.train(params, frame[505:], labels[505:])
    lazy = spread(client, frame), spread(client, labels)
    for init_model in (None, first):
        model = bonsai.dask.train(client, params, *lazy, init_model=init_model)
        assert_same(model, bonsai.train(params, frame, labels, init_model=init_model))
    predicted = bonsai.dask.predict(client, model, lazy[0]).compute()
    assert list(predicted.columns) == ["high", "low", "rare"]
    assert predicted.index.equals(frame.index)
    assert np.array_equal(predicted, model.predict(frame))


def test_queries_must_each_lie_in_one_partition(client):
    params = PARAMS | {"objective.name": "lambdarank"}
    rows = EvalSet(X, np.digitize(Y, [-1, 1]), group=np.arange(N) // 10)

    def fit(ends):
        lazy = EvalSet(*(x if x is None else spread(client, x, ends=ends) for x in rows))
        return bonsai.dask.train(client, params, **lazy._asdict(), eval_set=lazy)

    assert_same(fit([0, 10, 10, 700, N]), bonsai.train(params, **rows._asdict(), eval_set=rows))
    with pytest.raises(ValueError, match="group divides the query 70 between the partitions"):
        fit([0, 705, N])


def test_collections_as_dask_makes_them_and_their_predictions(client):
    frame = pd.DataFrame(X, columns=list("abcd")).assign(y=Y)
    lazy = dd.from_pandas(frame, npartitions=4)
    lazy, frame = lazy[lazy.a > -1], frame[frame.a > -1]
    model = bonsai.dask.train(client, PARAMS, lazy[list("abc")], lazy.y, offset=lazy.d)
    assert_same(model, bonsai.train(PARAMS, frame[list("abc")], frame.y, offset=frame.d))
    expected = model.predict(frame, offset=frame.d, n_iters=2)
    for features in (lazy, lazy[list("abc")].to_dask_array()):
        predicted = bonsai.dask.predict(client, model, features, offset=lazy.d, n_iters=2)
        assert np.array_equal(predicted.compute(), expected)

    targets, array = np.c_[Y, -Y], da.from_array(X, (500, 3))
    model = bonsai.dask.train(client, PARAMS, array, da.from_array(targets, (70, 1)))
    assert_same(model, bonsai.train(PARAMS, X, targets))
    assert np.array_equal(bonsai.dask.predict(client, model, array).compute(), model.predict(X))


def test_targets_keep_their_names(client):
    targets = pd.DataFrame({"up": Y, "down": -Y})
    model = bonsai.dask.train(
        client, PARAMS, spread(client, pd.DataFrame(X)), spread(client, targets)
    )
    assert_same(model, bonsai.train(PARAMS, pd.DataFrame(X), targets))


def test_callbacks_run_on_the_client_and_can_stop_the_fit(client):
    seen = []

    def watch(progress):
        seen.append(progress.model.to_bytes())
        return progress.n_iters == 2

    model = bonsai.dask.train(
        client, PARAMS, spread(client, X), spread(client, Y), callbacks=[watch]
    )
    expected = [bonsai.train(PARAMS | {"booster.n_iters": n}, X, Y).to_bytes() for n in (1, 2)]
    assert (seen, model.to_bytes()) == (expected, expected[1])


def test_the_bytes_sent_for_a_tree_do_not_grow_with_the_rows(client):
    def sent(n_rows, n_iters):
        rows = [spread(client, x, 2, [0, n_rows // 2, n_rows]) for x in table(n_rows, 4)]
        n_earlier = len(client.get_events("bonsai"))
        bonsai.dask.train(client, PARAMS | {"booster.n_iters": n_iters}, *rows)
        eventually(lambda: len(client.get_events("bonsai")) == n_earlier + 2)
        return sum(event["bytes_sent"] for _, event in client.get_events("bonsai")[-2:])

    few, many = (sent(n_rows, 3) - sent(n_rows, 1) for n_rows in (10_000, 60_000))
    assert 0 < few <= many < 1.05 * few  # a few more nodes are large enough to split


def test_rows_stay_on_their_workers(client):
    lazy = client.persist([spread(client, X), spread(client, Y)])
    wait(lazy)
    before, during = client.who_has(futures_of(lazy[0])), []

    def look(progress):
        during.append(client.who_has(futures_of(lazy[0])))

    bonsai.dask.train(client, PARAMS, *lazy, callbacks=[look])
    assert during == [before] * 4


def test_two_fits_at_once_share_the_workers(client):
    lazy = spread(client, X), spread(client, Y)
    with ThreadPoolExecutor() as pool:
        fits = [pool.submit(bonsai.dask.train, client, PARAMS, *lazy) for _ in range(2)]
    for fit in fits:
        assert_same(fit.result(), bonsai.train(PARAMS, X, Y))


def test_mistakes_are_named_though_only_one_worker_meets_them(client):
    features, labels = spread(client, X), spread(client, Y)
    gap = np.where(np.arange(N) == 507, np.nan, Y)
    mixed = features.map_blocks(lambda part: part.astype(np.float32) if len(part) == 30 else part)
    for params, given, message in [
        ({}, (features, spread(client, gap)), r"y holds NaN in row 7 of partition \d"),
        ({}, (mixed, labels), r"partition \d: column 'f0' holds float.. numbers, but in"),
        ({}, (features[:0], labels[:0]), "no rows"),
        ({}, (features, labels[1:]), "1200 rows but y has 1199"),
        ({}, (X, labels), "Dask array or data frame"),
        ({}, (features, None), "y must be a Dask array"),
        ({"tree.splitter": "exact"}, (features, labels), "tree.splitter is 'exact'"),
        ({"objective.name": lambda y, s: (s, s)}, (features, labels), "objective.name"),
        ({"objective.name": "logloss"}, (features, labels * 0), "only one class"),
    ]:
        with pytest.raises(ValueError, match=message):
            bonsai.dask.train(client, params, *given)


def test_an_interrupted_fit_frees_the_workers(client):
    """The fixture checks that they are idle."""

    def interrupt(progress):
        raise KeyboardInterrupt

    lazy = spread(client, X), spread(client, Y)
    with pytest.raises(KeyboardInterrupt):
        bonsai.dask.train(client, {"booster.n_iters": 10**6}, *lazy, callbacks=[interrupt])


def killer(client, rank, after):
    """A callback that kills one of the cluster's own workers."""
    pid = sorted(client.run(os.getpid).items())[rank][1]
    seen = []

    def kill(progress):
        seen.append(progress.n_iters)
        if progress.n_iters == after:
            os.kill(pid, signal.SIGKILL)

    return kill, seen


def test_a_killed_worker_changes_no_byte(client):
    params = PARAMS | {"booster.n_iters": 40, "booster.early_stopping_rounds": 6}
    params |= {
        "booster.learning_rate": 0.9,
        "sampler.subsample": 0.5,
        "booster.dart_drop_rate": 0.2,
    }
    held = X[:200], Y[:200] / 2
    expected = bonsai.train(params, X, Y, eval_set=held)
    kill, seen = killer(client, 0, after=expected.n_iters + 2)
    lazy_held = tuple(spread(client, values, 2, [0, 50, 200]) for values in held)
    lazy = spread(client, X), spread(client, Y)
    model = bonsai.dask.train(client, params, *lazy, eval_set=lazy_held, callbacks=[kill])
    assert_same(model, expected)
    assert seen == list(range(1, expected.n_iters + 7))


def test_rows_that_cannot_be_computed_again_leave_the_finished_trees(client):
    kill, _ = killer(client, 1, after=2)
    lazy = [spread(client, values, ends=[0, 400, 800, N], scatter=True) for values in (X, Y)]
    with pytest.raises(bonsai.dask.InterruptedFitError, match="2 finished rounds") as caught:
        bonsai.dask.train(client, PARAMS, *lazy, callbacks=[kill])
    assert_same(caught.value.model, bonsai.train(PARAMS | {"booster.n_iters": 2}, X, Y))
