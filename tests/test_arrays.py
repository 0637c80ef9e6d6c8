"""However the numbers are stored, they give the same model, and are never written to."""

import os
from decimal import Decimal

import numpy as np
import pytest

import bonsai
from bonsai.reference.params import OBJECTIVES

from .support import FEW, fitted_bytes, labels_for, table


def read_only(array):
    array = array.copy()
    array.flags.writeable = False
    return array


def unaligned(array):
    return np.frombuffer(b"\0" + array.tobytes(), array.dtype, offset=1).reshape(array.shape)


LAYOUTS = {
    "strided rows": lambda array: np.repeat(array, 2, axis=0)[::2],
    "strided cells": lambda array: np.repeat(array, 3, axis=-1)[..., ::3],
    "negative strides": lambda array: np.flip(np.flip(array).copy()),
    "fortran": np.asfortranarray,
    "read-only": read_only,
    "big-endian": lambda array: array.astype(array.dtype.newbyteorder(">")),
    "unaligned": unaligned,
    "masked nowhere": np.ma.asarray,
}


def outcome(params, X, y, weights, offsets=None):
    """All that a fit and a prediction make of their arrays."""
    held_out = bonsai.EvalSet(X, y, weights, offsets)
    model = bonsai.train(params, X, y, sample_weight=weights, offset=offsets, eval_set=held_out)
    return model.to_bytes(), model.eval_history, model.predict(X, offset=offsets).tolist()


def arrays(dtype):
    X, y = table()
    return [array.astype(dtype) for array in (X, y, np.arange(60) % 4, X[:, 2])]


@pytest.mark.parametrize("splitter", ["histogram", "exact"])
@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("layout", LAYOUTS)
def test_the_layout_changes_nothing(layout, dtype, splitter):
    params, plain = FEW | {"tree.splitter": splitter}, arrays(dtype)
    X, y, *others = map(LAYOUTS[layout], plain)
    assert outcome(params, X, y, *others) == outcome(params, *plain)
    assert fitted_bytes(params, X, y) == fitted_bytes(params, *plain[:2])


def test_memory_mapped_arrays_change_nothing(tmp_path):
    plain = arrays("float32")
    for index, array in enumerate(plain):
        np.save(tmp_path / f"{index}.npy", array)
    mapped = [np.load(tmp_path / f"{index}.npy", mmap_mode="r") for index in range(len(plain))]
    assert outcome(FEW, *mapped) == outcome(FEW, *plain)


def test_a_single_column_serves_as_a_vector():
    X, *vectors = arrays("float64")
    columns = [vector[:, None] for vector in vectors]
    assert outcome(FEW, X, *columns) == outcome(FEW, X, *vectors)
    assert fitted_bytes(FEW, X, columns[0].tolist()) == fitted_bytes(FEW, X, vectors[0])


@pytest.mark.parametrize(
    ("dtype", "read_as"),
    [("float16", "float32")]
    + [(name, "float64") for name in ("bool", "int8", "uint8", "int64", ">u4", "longdouble", "O")],
)
def test_any_real_type_is_read_as_one_of_two_precisions(dtype, read_as):
    X, y = table()
    X = np.round(np.abs(X) * 3).astype(dtype)
    assert fitted_bytes(FEW, X, y) == fitted_bytes(FEW, X.astype(read_as), y)


@pytest.mark.parametrize(
    "listed",
    [np.ndarray.tolist, list, lambda X: tuple(tuple(map(Decimal, row)) for row in X)],
    ids=["lists", "list of arrays", "tuples of decimals"],
)
def test_lists_are_float64(listed):
    X, y = table()
    assert fitted_bytes(FEW, listed(X), y.tolist()) == fitted_bytes(FEW, X, y)


def test_none_and_masked_cells_are_missing():
    X, y = table()
    masked = np.ma.masked_greater(X, 0.5)
    expected = fitted_bytes(FEW, masked.filled(np.nan), y)
    for spelling in (masked, list(masked), masked.tolist()):
        assert fitted_bytes(FEW, spelling, y) == expected


@pytest.mark.parametrize("splitter", ["histogram", "exact"])
@pytest.mark.parametrize("objective", OBJECTIVES)
@pytest.mark.parametrize("n_columns", [1, 3])
def test_inputs_are_never_written_to(objective, splitter, n_columns):
    X, y = table()
    X = X[:, :n_columns].copy()
    X[:3, 0] = -0.0, np.nan, np.inf
    given = [X, labels_for(objective, y), np.linspace(0.01, 0.5, 60)]
    given += [] if objective == "softmax" else [y / 10]
    before = [array.tobytes() for array in given]
    outcome(FEW | {"objective.name": objective, "tree.splitter": splitter}, *given)
    assert [array.tobytes() for array in given] == before


def test_cells_beyond_2_to_the_31_are_read():
    X = np.zeros((2**21 + 100, 2**10), np.uint8)  # pages that are never written take no memory
    X[-50:, -1] = 1
    model = bonsai.train({"booster.n_iters": 1}, X, X[:, -1])
    assert model.dump().splitlines()[1].startswith("  f1023 <= 0.000000")
    predicted = model.predict(X)
    assert predicted[-50:].min() > 1000 * predicted[:-50].max()


@pytest.mark.skipif("BONSAI_TEST_HUGE" not in os.environ, reason="takes 5 GB; set BONSAI_TEST_HUGE")
def test_more_than_2_to_the_31_cells_are_binned():
    series = np.random.default_rng(0).integers(0, 200, 2**21 + 2**16, np.uint8)
    X = np.lib.stride_tricks.sliding_window_view(series, 2**10)
    y = X[:, -1] > 99
    params = {"booster.n_iters": 1, "booster.learning_rate": 1, "tree.lambda_l2": 0}
    model = bonsai.train(params | {"tree.max_depth": 1}, X, y)
    root, left, _ = model.forest.trees[0].nodes
    assert (root.feature, root.threshold, left.cover) == (1023, 99, np.sum(~y))
    assert model.predict(X[-1000:]) == pytest.approx(y[-1000:].astype(float), abs=1e-8)
