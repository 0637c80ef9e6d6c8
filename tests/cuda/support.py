"""Comparing the CUDA backend with the CPU's, which the gate holds to the reference."""

import os

import numpy as np

import bonsai

from ..support import ROOT

# A PYTHONPATH on which a new process finds the emulation as `cupy`.
EMULATED_PATH = os.pathsep.join([str(ROOT / "tests/cuda/emulation"), os.getenv("PYTHONPATH", "")])


def awkward_table(n_rows, n_columns, dtype=np.float32):
    """Columns with gaps, ties and subnormals, and a label made of the first and the last."""
    random = np.random.default_rng([n_rows, n_columns])
    X = random.standard_normal((n_rows, n_columns), np.float32).astype(dtype, copy=False)
    y = 2 * X[:, 0] + 3 * np.sin(2 * X[:, -1]) + random.normal(scale=0.3, size=n_rows)
    X[random.random(n_rows) < 0.1, ::3] = np.nan
    X[:, 1::4] = np.round(3 * X[:, 1::4])
    X[:, -1] *= dtype(1e-41)
    return X, y


def assert_same_as_cpu(params, X, y, **arguments):
    """Equal bytes, metrics and predictions. Returns the model."""
    params = {"booster.n_iters": 2, "booster.learning_rate": 0.5, "tree.max_depth": 3} | params
    expected = bonsai.train(params, X, y, backend="cpu", **arguments)
    model = bonsai.train(params, X, y, backend="cuda", **arguments)
    assert model.to_bytes() == expected.to_bytes()
    assert model.eval_history == expected.eval_history
    assert model.predict(X).tobytes() == expected.predict(X).tobytes()
    assert model.forest.trees[-1].n_nodes > 1, "this case is too tame to test anything"
    return model
