"""Sparse tables stay sparse on the card."""

import numpy as np
import pytest
from scipy.sparse import csr_array, random_array

import bonsai
from bonsai.fast.cuda import predict

from .support import assert_same_as_cpu, awkward_table

SMALL_LEAVES = {"tree.min_data_in_leaf": 2}


def thin_table(dtype, n_rows=600):
    """A tenth of the cells are stored: all of one row and column, and none of another."""
    X, _ = awkward_table(n_rows, 40, dtype)
    X[:, 5] = np.round(np.abs(X[:, 5]))
    is_stored = np.random.default_rng(0).random(X.shape) < 0.08
    is_stored[7], is_stored[:, 2], is_stored[8], is_stored[:, 4] = True, True, False, False
    X[~is_stored] = 0
    return X, np.isnan(X[:, 0]) * 9 + np.nan_to_num(X[:, :6]) @ [3, 2, 1, 3, 0, 9]


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize(
    "params",
    [
        {"tree.max_depth": 6, "bins.max_bin": 1000},
        {"tree.grower": "oblivious", "sampler.name": "goss", "bins.max_bin": 5},
        {"tree.grower": "leafwise", "data.categorical": [5], "bins.cuts": {0: [-1, 0.5]}},
    ],
    ids=str,
)
def test_the_model_is_that_of_the_dense_twin(cupy, monkeypatch, params, dtype):
    monkeypatch.setattr(predict, "RUN_BYTES", 10_000)
    X, y = thin_table(dtype)
    params, weights = SMALL_LEAVES | params, np.arange(len(y)) % 5
    sets = [(X, y), (csr_array(X.astype(np.float32)), y)]
    model = assert_same_as_cpu(params, csr_array(X), y, sample_weight=weights, eval_set=sets)
    twin = assert_same_as_cpu(params, X, y, sample_weight=weights, eval_set=sets)
    assert model.to_bytes() == twin.to_bytes()
    assert np.array_equal(model.predict_leaf(csr_array(X)), twin.predict_leaf(X))


def test_a_table_without_entries(cupy):
    with pytest.warns(UserWarning, match="no tree found a split"):
        model = bonsai.train({"booster.n_iters": 1}, csr_array((50, 3)), range(50), backend="cuda")
    assert model.predict(csr_array((2, 3))).tolist() == [24.5, 24.5]


def test_memory_follows_the_entries(machine, monkeypatch):
    X = random_array((20_000, 1_000), density=0.0005, rng=0, format="csr")
    monkeypatch.setattr(machine, "memory_limit", machine.allocated[0] + np.prod(X.shape) // 8)
    assert_same_as_cpu(SMALL_LEAVES | {"tree.max_depth": 2}, X, X.sum(axis=1))
