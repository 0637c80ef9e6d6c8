"""Several classes, and labels of any kind."""

import numpy as np
import pytest

import bonsai

from .support import FEW, fitted_bytes, labels_for, refusal, table

X, Y = table()
NUMBERS = labels_for("softmax", Y)
WORDS = np.array(["high", "low", "mid"])[NUMBERS]
SOFTMAX, LOGLOSS = (FEW | {"objective.name": name} for name in ("softmax", "logloss"))


def test_26_classes_are_learnt():
    random = np.random.default_rng(0)
    y = random.integers(0, 26, 6_000)
    points = np.column_stack([y % 6, y // 6]) + random.normal(scale=0.15, size=(len(y), 2))
    params = {"objective.name": "softmax", "booster.n_iters": 30, "booster.learning_rate": 0.2}
    model = bonsai.train(params, points[:4_000], y[:4_000])
    assert np.mean(model.predict(points[4_000:]).argmax(axis=1) == y[4_000:]) > 0.98


@pytest.mark.parametrize("rows", [X[:0], X[:1], X], ids=len)
def test_a_prediction_has_a_column_for_each_class(rows):
    model = bonsai.train(SOFTMAX, X, WORDS)
    assert (model.classes, model.n_iters) == (["high", "low", "mid"], 3)
    assert model.predict(rows).shape == (len(rows), 3)
    assert model.predict(rows).flags.c_contiguous


@pytest.mark.parametrize("y", [WORDS.tolist(), WORDS.astype(object), WORDS[:, None], tuple(WORDS)])
def test_text_labels_come_in_any_container(y):
    assert fitted_bytes(SOFTMAX, X, y) == fitted_bytes(SOFTMAX, X, WORDS)


def test_text_labels_give_the_trees_of_their_numbers():
    by_word, by_number = (bonsai.train(SOFTMAX, X, y) for y in (WORDS, NUMBERS))
    assert by_word.predict(X).tolist() == by_number.predict(X).tolist()


@pytest.mark.parametrize(
    ("params", "changes", "expected"),
    [
        (SOFTMAX, {"y": NUMBERS + 0.5}, "must be a whole number from 0 to 9999 for a softmax"),
        (SOFTMAX, {"y": NUMBERS - 1}, "or one of objective.classes"),
        (SOFTMAX, {"y": [2] * 60}, "y holds only one class"),
        (SOFTMAX, {"y": ["a"] * 60}, "y holds only one class, 'a'"),
        (SOFTMAX, {"y": [*WORDS[:59], None]}, "y holds a missing value in row 59"),
        (SOFTMAX, {"offset": Y}, "offset has no effect on softmax"),
        (SOFTMAX, {"eval_set": (X, WORDS, None, Y)}, "eval_set 0: offset has no effect"),
        (SOFTMAX, {"eval_set": (X, ["new"] * 60)}, "'new' in row 0, which is none of the classes"),
        (SOFTMAX, {"y": NUMBERS, "eval_set": (X, [3] * 60)}, "eval_set 0: y holds 3.0 in row 0"),
        (LOGLOSS, {}, "logloss takes two classes, but there are 3; use softmax"),
        (LOGLOSS, {"y": Y > 0, "eval_set": (X, ["a", "b"] * 30)}, "were numbers in training"),
        (SOFTMAX | {"objective.classes": ["low", "mid"]}, {}, "y holds 'high' in row"),
        (SOFTMAX | {"objective.classes": range(10_001)}, {}, "10,001 classes; the limit is 10,000"),
        (SOFTMAX | {"booster.n_iters": 400_000}, {}, "3 trees of each round and booster.n_iters"),
        (SOFTMAX | {"tree.monotone_constraints": {0: 1}}, {}, "objective.name is not softmax"),
    ],
)
def test_a_mistake_is_named(params, changes, expected):
    assert expected in refusal(params, **{"X": X, "y": WORDS} | changes)


def test_a_model_continues_only_on_its_own_classes():
    words, flags = bonsai.train(SOFTMAX, X, WORDS), bonsai.train(LOGLOSS, X, Y > 0)
    reordered = SOFTMAX | {"objective.classes": ["low", "mid", "high"]}
    assert "init_model has objective.classes" in refusal(reordered, X, WORDS, init_model=words)
    assert "none of the classes" in refusal(SOFTMAX, X, NUMBERS, init_model=words)
    assert "were numbers in init_model" in refusal(LOGLOSS, X, ["a", "b"] * 30, init_model=flags)


def test_a_prediction_of_several_classes_takes_no_offset():
    with pytest.raises(ValueError, match="offset has no effect on softmax"):
        bonsai.train(SOFTMAX, X, WORDS).predict(X, offset=Y)
