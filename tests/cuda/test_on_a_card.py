"""What only a real card can show. `make test-gpu` runs this, and the gate."""

import os

import numpy as np
import pytest

import bonsai

from ..support import labels_for
from .support import assert_same_as_cpu, awkward_table

pytestmark = pytest.mark.usefixtures("card")

SETTINGS = [
    {"tree.max_depth": 8},
    {"objective.name": "logloss", "sampler.subsample": 0.7, "tree.feature_fraction": 0.8},
    {"objective.name": "poisson", "tree.monotone_constraints": {0: 1}, "tree.max_depth": 14},
    {"objective.name": "huber", "sampler.name": "fisher_yates", "sampler.subsample": 0.5},
    {"objective.name": "quantile", "objective.quantile_alpha": 0.9},
    {
        "tree.grower": "leafwise",
        "tree.max_leaves": 255,
        "tree.max_depth": 64,
        "sampler.name": "goss",
    },
    {"tree.grower": "oblivious", "tree.splitter": "random", "bins.max_bin": 10_000},
    {"objective.name": "softmax", "tree.vector_leaves": True, "data.categorical": [1, 5]},
    {"booster.dart_drop_rate": 0.3, "tree.node_feature_fraction": 0.5},
]


@pytest.mark.parametrize("params", SETTINGS, ids=str)
@pytest.mark.parametrize(
    "shape", [(5_000_000, 40, np.float32), (2_000_000, 9, np.float64)], ids=str
)
def test_millions_of_rows(shape, params):
    X, y = awkward_table(*shape)
    y = labels_for(params.get("objective.name"), y)
    weights = None if X.dtype == np.float32 else np.arange(len(y)) % 7 / 3
    params = {"booster.n_iters": 10, "tree.max_depth": 6} | params
    assert_same_as_cpu(params, X, y, sample_weight=weights, eval_set=(X[::9], y[::9]))


def test_more_than_2_to_the_32_cells(card):
    if card.cuda.Device().mem_info[0] < 8 << 30:
        pytest.skip("needs 8 GiB of free memory on the card")
    values = np.random.default_rng(0).standard_normal(17_000_255, np.float32)
    X = np.lib.stride_tricks.sliding_window_view(values, 256)
    assert_same_as_cpu({}, X, X[:, 0] + X[:, -1] ** 2)


@pytest.mark.parametrize("params", SETTINGS, ids=str)
def test_twenty_repeats_give_equal_bytes(params):
    X, y = awkward_table(1_000_000, 40)
    y, params = labels_for(params.get("objective.name"), y), params | {"booster.n_iters": 10}
    assert len({bonsai.train(params, X, y, backend="cuda").to_bytes() for _ in range(20)}) == 1


@pytest.mark.skipif("PYTEST_XDIST_WORKER" in os.environ, reason="needs the card to itself")
def test_memory_is_returned_after_an_interruption(card):
    def interrupt(progress):
        raise KeyboardInterrupt

    X, y = awkward_table(2_000_000, 40)
    bonsai.train({"booster.n_iters": 1}, X, y, backend="cuda")  # loads the kernels
    free = card.cuda.Device().mem_info[0]
    with pytest.raises(KeyboardInterrupt) as caught:
        bonsai.train({}, X, y, backend="cuda", callbacks=[interrupt])
    assert caught.tb
    assert card.cuda.Device().mem_info[0] >= free
