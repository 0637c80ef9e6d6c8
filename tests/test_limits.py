"""What is within the stated limits works, and what is past them is refused before any work."""

import os

import numpy as np
import pytest

import bonsai
from bonsai.reference import limits

from .support import FEW, REGRESSIONS, refusal, table


@pytest.mark.parametrize("dtype", ["uint8", "float64", "object"])
@pytest.mark.parametrize(
    ("shape", "expected"),
    [
        ((2**31, 1000), "X has 2,147,483,648 rows; the limit is 2,147,483,647"),
        ((10**6, 10**6 + 1), "X has 1,000,001 columns; the limit is 1,000,000"),
    ],
)
def test_a_table_too_large_is_refused_unread(shape, expected, dtype):
    X = np.broadcast_to(np.zeros((), dtype), shape)  # terabytes, if anything copied it
    assert refusal({}, X, X[:, 0]) == expected
    with pytest.raises(ValueError, match=expected):
        bonsai.train(FEW, *table()).predict(X)


def test_too_many_trees_are_refused():
    first = bonsai.train(FEW, *table())
    assert "from 1 to 1,000,000" in refusal({"booster.n_iters": limits.TREES + 1}, *table())
    assert "limit of 1,000,000 trees" in refusal(
        {"booster.n_iters": limits.TREES - 2}, *table(), init_model=first
    )


@pytest.mark.parametrize("splitter", ["histogram", "exact"])
def test_the_deepest_tree_trains_saves_and_predicts(splitter, tmp_path):
    X, y = np.eye(100), np.arange(100.0) ** 2  # a split can only take one row from the rest
    params = {"booster.n_iters": 1, "tree.min_data_in_leaf": 1, "tree.lambda_l2": 0}
    params |= {"tree.max_depth": limits.DEPTH, "tree.splitter": splitter}
    bonsai.train(params, X, y).save(tmp_path / "deep.json")
    predicted = bonsai.load(tmp_path / "deep.json").predict(X).tolist()
    assert len(set(predicted)) == limits.DEPTH + 1
    assert predicted == bonsai.reference.train(params, X, y).predict(X)


@pytest.mark.parametrize("objective", REGRESSIONS)
def test_the_largest_labels_weights_and_rate_stay_finite(objective):
    X, y = table()
    y, weights = limits.LABEL * np.sign(y), np.where(X[:, 2] > 0, limits.WEIGHT, 5e-324)
    params = {"objective.name": objective, "booster.learning_rate": limits.RATE}
    held_out = bonsai.EvalSet(X, y, weights, -y)
    model = bonsai.train(params, X, y, sample_weight=weights, offset=-y, eval_set=held_out)
    assert np.isfinite([*model.eval_history["valid_0"].values()]).all()
    assert np.isfinite(model.predict(X)).all()


def test_a_file_too_large_is_refused_unread(tmp_path):
    path = tmp_path / "huge.json"
    path.touch()
    os.truncate(path, limits.FILE_BYTES + 1)
    with pytest.raises(ValueError, match="too large; the limit is 1,073,741,824"):
        bonsai.load(path)


def test_a_model_too_large_to_load_is_not_saved(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "FILE_BYTES", 100)
    with pytest.raises(ValueError, match="too large"):
        bonsai.train(FEW, *table()).save(tmp_path / "model.json")
    assert not list(tmp_path.iterdir())
