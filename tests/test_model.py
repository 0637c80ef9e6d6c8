"""A model as an object: its predictions' form, its dump, and its copies."""

import copy
import pickle

import numpy as np
import pytest

import bonsai

from .support import FEW, ROOT, table

X, Y = table()


def test_a_model_describes_itself():
    model = bonsai.train(FEW, X, Y)
    assert (model.n_iters, model.feature_names, model.eval_history) == (3, ["f0", "f1", "f2"], {})
    assert repr(model) == "<bonsai model: mse, 3 trees on 3 features>"


@pytest.mark.parametrize("rows", [[], X[:0], X[:1], X.astype(np.float32)], ids=len)
def test_predictions_are_one_float64_a_row(rows):
    predicted = bonsai.train(FEW, X, Y).predict(rows)
    assert (predicted.dtype, predicted.shape) == (np.float64, (len(rows),))


def test_the_dump_shows_each_node_under_its_parent():
    assert bonsai.load(ROOT / "tests/data/version-1.json").dump().splitlines() == [
        "tree 0:",
        "  f0 <= 1.500000 [nan->right] gain=48.000000 cover=4",
        "    leaf=-6.000000 cover=1",
        "    leaf=2.000000 cover=3",
        "tree 1:",
        "  f1 <= inf [nan->right] gain=16.000000 cover=4",
        "    f0 <= 2.500000 [nan->left] gain=8.000000 cover=3",
        "      leaf=-2.000000 cover=2",
        "      leaf=2.000000 cover=1",
        "    leaf=4.000000 cover=1",
    ]


@pytest.mark.parametrize(("value", "shown"), [(1e-40, "1.000000e-40"), (1e30, "1.000000e+30")])
def test_the_dump_hides_no_magnitude(value, shown):
    model = bonsai.train(FEW, [[value]] * 2 + [[2 * value]] * 2, [0, 0, 1, 1])
    assert f"f0 <= {shown} " in model.dump()


@pytest.mark.parametrize("clone", [copy.deepcopy, lambda model: pickle.loads(pickle.dumps(model))])
@pytest.mark.parametrize("backend", ["cpu", "mypyc", "reference"])
def test_a_copy_of_a_used_model_is_the_same_model(backend, clone):
    model = bonsai.train(FEW, X, Y, eval_set=(X, Y), backend=backend)
    predicted = model.predict(X).tolist()
    twin = clone(model)
    assert (twin.to_bytes(), twin.eval_history) == (model.to_bytes(), model.eval_history)
    assert twin.predict(X).tolist() == predicted
