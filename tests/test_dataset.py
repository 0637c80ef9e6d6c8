"""`bonsai.Dataset` gives the bytes of the plain call, and bins only once."""

import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest

import bonsai
from bonsai.fast.cpu import binning

from .support import FEW, table

X, y = table(600, 4)
X[:, 2], X[:, 3] = np.round(X[:, 2] + y / 2), y > 1
WEIGHTS = np.arange(600) % 3 * 0.5
VARIANTS = [
    {},
    {"bins.max_bin": 7},
    {"bins.cuts": {0: [0.0]}},
    {"bins.cuts": {0: [0.5]}},
    {"tree.max_depth": 2},
    {"data.categorical": [2]},
    {"data.categorical": [2], "tree.min_data_per_category": 40},
    {"tree.splitter": "exact"},
    {"objective.name": "mae"},
]


def content(params, *arguments, **options):
    return bonsai.train(FEW | params, *arguments, **options).to_bytes()


@pytest.mark.parametrize("features", [X, X.astype(np.float32), pd.DataFrame(X), X.tolist()])
def test_any_run_of_fits_has_the_bytes_of_the_plain_calls(features):
    dataset = bonsai.Dataset(features, y)
    for params in VARIANTS:
        for weights in (None, WEIGHTS, np.roll(WEIGHTS, 1), None):
            expected = content(params, features, y, sample_weight=weights)
            assert content(params, dataset, sample_weight=weights) == expected


@pytest.mark.parametrize("backend", ["cpu", "mypyc", "reference"])
def test_it_brings_labels_weights_and_offsets_to_every_backend(backend):
    extras = {"sample_weight": WEIGHTS, "offset": X[:, 1]}
    dataset = bonsai.Dataset(X, y, **extras)
    assert content({}, dataset, backend=backend) == content({}, X, y, **extras)
    assert content({}, dataset, -y, backend=backend) == content({}, X, -y, **extras)


def test_fits_that_agree_on_the_bins_share_them(monkeypatch):
    calls, table_cuts = [], binning.table_cuts
    monkeypatch.setattr(binning, "table_cuts", lambda *a: calls.append(a) or table_cuts(*a))
    dataset = bonsai.Dataset(X, y)
    for params in ({}, {"booster.learning_rate": 0.3}, {"tree.max_depth": 2}, {}):
        content(params, dataset)
    assert len(calls) == 1
    content({"bins.max_bin": 7}, dataset)
    assert len(calls) == 2


def test_it_serves_as_an_eval_set_and_in_predict():
    dataset, bare = bonsai.Dataset(X, y), bonsai.Dataset(X)
    plain = bonsai.train(FEW, X, y, eval_set=(X, y))
    for one in (dataset, [dataset], (bare, y), bonsai.EvalSet(bare, y)):
        assert bonsai.train(FEW, dataset, eval_set=one).eval_history == plain.eval_history
    for two in ([dataset, dataset], [dataset, (X, y)], [(bare, y), dataset]):
        history = bonsai.train(FEW, dataset, eval_set=two).eval_history
        assert list(history.values()) == [plain.eval_history["valid_0"]] * 2
    assert np.array_equal(plain.predict(bare), plain.predict(X))


@pytest.mark.parametrize("wrap", [np.asarray, lambda array: pd.DataFrame(array, copy=False)])
def test_later_changes_to_the_source_do_not_reach_it(wrap):
    sources = X.copy(), y.copy(), WEIGHTS.copy()
    dataset = bonsai.Dataset(wrap(sources[0]), sources[1], sample_weight=sources[2])
    for source in sources:
        source[:300] = 1
    assert content({}, dataset) == content({}, wrap(X), y, sample_weight=WEIGHTS)


def test_it_borrows_when_told_to():
    assert np.shares_memory(bonsai.Dataset(X, copy=False).table.stored(0), X)


def test_threads_may_share_one():
    dataset = bonsai.Dataset(X, y)
    with ThreadPoolExecutor(4) as pool:
        found = list(pool.map(lambda params: content(params, dataset), VARIANTS * 3))
    assert found == [content(params, X, y) for params in VARIANTS] * 3


def test_subsets_and_pickles_keep_text_labels():
    labels, params = np.where(y > 0, "up", "down"), {"objective.name": "logloss"}
    dataset = bonsai.Dataset(X, labels)
    content(params, dataset)
    part = pickle.loads(pickle.dumps(dataset)).subset(WEIGHTS > 0).subset(range(99, 0, -1))
    rows = np.flatnonzero(WEIGHTS)[99:0:-1]
    assert part.shape == (99, 4)
    assert content(params, part) == content(params, X[rows], labels[rows])


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: bonsai.train({}, X), "training needs labels"),
        (lambda: bonsai.train({}, X, y, eval_set=bonsai.Dataset(X)), "eval_set 0 needs labels"),
        (lambda: bonsai.Dataset(X, y[1:]), "X has 600 rows but y has 599"),
        (lambda: bonsai.Dataset(X, y[None]), "transpose it"),
        (lambda: bonsai.Dataset(X, y, sample_weight=-WEIGHTS), "negative number, in row 1"),
        (lambda: bonsai.Dataset(X).subset([600]), "from 0 to 599"),
    ],
)
def test_mistakes_are_named(call, message):
    with pytest.raises(ValueError, match=message):
        call()
