"""Bad data is a `ValueError` that names the place, in the same words from every backend."""

import re

import numpy as np
import pytest

import bonsai

from .support import FEW, refusal, table

X, Y = table()


def spoilt(values, place, cell):
    """A copy with one cell replaced."""
    copy = values.astype(object)
    copy[place] = cell
    return copy.tolist()


def refusal_of(params=FEW, **changes):
    return refusal(params, **({"X": X, "y": Y} | changes))


@pytest.mark.parametrize("form", [list, np.array], ids=["list", "array"])
@pytest.mark.parametrize("cell", [np.nan, np.inf, -np.inf, 1e200, None])
@pytest.mark.parametrize("name", ["y", "sample_weight", "offset"])
def test_a_number_that_is_not_finite_names_its_first_row(name, cell, form):
    message = refusal_of(**{name: form(spoilt(np.ones(60), [17, 40], cell))})
    assert re.match(f"{name} holds .* in row 17; it must be a finite number", message)


@pytest.mark.parametrize(
    ("objective", "name", "cell"),
    [
        ("mse", "sample_weight", -1),
        ("poisson", "y", -1),
        ("logloss", "y", -1),
        ("logloss", "y", 2),
    ],
)
def test_a_number_out_of_range_names_its_first_row(objective, name, cell):
    changes = {name: spoilt(np.ones(60), [17, 40], cell)}
    message = refusal_of({"objective.name": objective}, **changes)
    assert re.match(f"{name} holds {cell}.0.* in row 17", message)


@pytest.mark.parametrize(("length", "row"), [(0, 0), (59, 59), (61, 60)])
@pytest.mark.parametrize("name", ["y", "sample_weight", "offset"])
def test_unequal_lengths_name_the_first_odd_row(name, length, row):
    message = refusal_of(**{name: np.ones(length)})
    assert message.startswith(f"X has 60 rows but {name} has {length}: row {row} ")


@pytest.mark.parametrize(
    "cell", ["n/a", "1.5", b"1", 1j, np.complex64(1j), np.timedelta64(1, "ns"), [1, 2], 10**400]
)
def test_a_cell_that_is_no_number_names_its_row_and_column(cell):
    assert "in row 4, column 2; it must be a number" in refusal_of(X=spoilt(X, (4, 2), cell))


MISTAKES = [
    ({"X": [], "y": []}, "it has no rows"),
    ({"X": X[:0], "y": Y[:0]}, "it has no rows"),
    ({"X": X[:, :0]}, "X has no columns"),
    ({"X": Y}, "its shape is (60,)"),
    ({"X": Y.tolist()}, "its shape is (60,)"),
    ({"X": X[None]}, "its shape is (1, 60, 3)"),
    ({"X": X[:, :, None].tolist()}, "in row 0, column 0; it must be a number"),
    ({"X": [[1, 2], [3]]}, "row 1 of X has 1 columns, but row 0 has 2"),
    ({"X": 5}, "X must be an array or a list, not 5"),
    ({"X": "train.csv"}, "X is a str; pass a data frame"),
    ({"X": {"age": Y}}, "X is a dict; pass a data frame"),
    ({"X": iter(X)}, "X must be an array or a list"),
    ({"X": X.astype(complex)}, "X holds complex128 values"),
    ({"y": 5}, "y must be an array or a list, not 5"),
    ({"y": X[:, :, None]}, "y must hold one number a row, but its shape is (60, 3, 1)"),
    ({"y": Y[None]}, "each of the 60 rows of X, but its shape is (1, 60); transpose it"),
    ({"y": X.T.tolist()}, "each of the 60 rows of X, but its shape is (3, 60); transpose it"),
    ({"y": X[1:]}, "X has 60 rows but y has 59"),
    ({"y": [[1, 2]] * 59 + [[1]]}, "row 59 of y must have 2 numbers"),
    ({"y": np.where(X[7, 2] == X, np.nan, X)}, "column 2 of y holds NaN in row 7"),
    ({"y": np.zeros((1, 10_001))}, "10,001 columns in y, each a target; the limit is 10,000"),
    ({"y": X, "eval_set": (X, Y)}, "eval_set 0: the model has 3 targets, but y has 1"),
    ({"y": ["yes"] * 60}, "y holds text ('yes') in row 0"),
    ({"y": np.array(["yes"] * 60)}, "For classes, set objective.name to logloss or softmax"),
    ({"sample_weight": 2.0}, "sample_weight must be an array or a list"),
    ({"sample_weight": np.zeros(60)}, "every sample_weight is zero"),
    ({"group": [0] * 60}, "group is for ranking"),
    ({"eval_set": X}, "eval_set must be an (X, y) pair"),
    ({"eval_set": [(X, Y), (X[:, :2], Y)]}, "eval_set 1: X has 2 columns, but training had 3"),
    ({"eval_set": (X, spoilt(Y, 9, np.nan))}, "eval_set 0: y holds NaN in row 9"),
    ({"eval_set": (X, Y), "offset": Y}, "eval_set 0: training has an offset"),
    ({"callbacks": [3]}, "callbacks must be a list of functions"),
    ({"init_model": 3}, "init_model must be a model or a path"),
]


@pytest.mark.parametrize(("changes", "expected"), MISTAKES, ids=[text for _, text in MISTAKES])
def test_a_mistake_is_named(changes, expected):
    assert expected in refusal_of(**changes)


@pytest.mark.parametrize(
    "changes", [{"y": [0] * 60}, {"y": [1] * 60}, {"y": Y > 0, "sample_weight": Y > 0}]
)
def test_one_class_is_refused(changes):
    assert "only one class" in refusal_of({"objective.name": "logloss"}, **changes)


def test_a_model_continues_only_on_its_own_objective_and_columns():
    first = bonsai.train(FEW, X, Y)
    assert "has objective.name 'mse'" in refusal_of({"objective.name": "mae"}, init_model=first)
    assert "does not suit init_model: X has 2 columns" in refusal_of(X=X[:, :2], init_model=first)


@pytest.mark.parametrize("train", [bonsai.train, bonsai.reference.train], ids=["fast", "reference"])
@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ({"X": X[0]}, "write one row as [[a, b]]"),
        ({"X": X[:, :2]}, "X has 2 columns, but training had 3"),
        ({"X": [[1, "a", 3]]}, "X holds text ('a') in row 0, column 1"),
        ({"X": X, "offset": [1]}, "X has 60 rows but offset has 1"),
        ({"X": X, "n_iters": 4}, "n_iters is 4, but must be a whole number from 0 to 3"),
        ({"X": X, "n_iters": -1}, "n_iters is -1"),
    ],
)
def test_a_mistake_in_a_prediction_is_named(train, arguments, expected):
    with pytest.raises(ValueError, match=re.escape(expected)):
        train(FEW, X, Y).predict(**arguments)


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"backend": "mypy"}, "did you mean 'mypyc'?"),
        ({"backend": "gpu"}, "did you mean 'cuda'?"),
        ({"backend": None}, "backend is None, but must be one of auto, "),
        ({"backend": "cpu-z80"}, "this processor runs cpu-baseline"),
        *(({"n_threads": n}, f"n_threads is {n}, but must") for n in (0, -1, 1.5, 1025)),
    ],
)
def test_a_bad_backend_or_thread_count_is_named(options, expected):
    with pytest.raises(ValueError, match=re.escape(expected)):
        bonsai.train(FEW, X, Y, **options)
