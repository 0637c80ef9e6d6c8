"""Categories as a user meets them: what they learn, what they must not learn, and mistakes."""

import numpy as np
import pytest

import bonsai

from .support import FEW, refusal, table

N = 20_000  # rows to train on, and as many to test on
SETS = FEW | {"data.categorical": [0]}
WORDS, CODES, LABELS = [["a"], ["b"]] * 4, [[1], [2]] * 4, [0, 1] * 4


def held_out_loss(params, X, y):
    half = len(y) // 2
    model = bonsai.train(params, X[:half], y[:half], eval_set=(X[half:], y[half:]))
    (losses,) = model.eval_history["valid_0"].values()
    return losses[-1]


def with_noise_column(objective, n_values):
    """Three useful columns, and then one whose categories mean nothing."""
    X, y = table(2 * N)
    random = np.random.default_rng(1)
    y = y + random.normal(size=2 * N)
    codes = random.permutation(2 * N) % n_values
    return np.column_stack([X, codes]), y > 0 if objective == "logloss" else y


@pytest.mark.parametrize("objective", ["mse", "logloss"])
@pytest.mark.parametrize("n_values", [50, 1_000, 5_000, 2 * N], ids=["50", "1000", "5000", "ID"])
def test_categories_of_pure_noise_do_not_hurt(objective, n_values):
    X, y = with_noise_column(objective, n_values)
    params = {"objective.name": objective}
    without = held_out_loss(params, X[:, :3], y)
    assert held_out_loss(params | {"data.categorical": [3]}, X, y) < 1.01 * without


def test_they_would_hurt_without_the_toll():
    X, y = with_noise_column("mse", 5_000)
    params = {"data.categorical": [3], "tree.category_penalty": 0}
    assert held_out_loss(params, X, y) > 1.05 * held_out_loss({}, X[:, :3], y)


def test_20_000_categories_with_real_effects_are_learnt():
    # With ten rows of each, the category's own mean would leave an error of 0.5 · √1.1 = 0.52.
    random = np.random.default_rng(0)
    codes = random.integers(0, 20_000, 400_000)
    y = random.normal(size=20_000)[codes] + random.normal(scale=0.5, size=len(codes))
    params = {"data.categorical": [0], "booster.n_iters": 30, "booster.learning_rate": 0.2}
    assert held_out_loss(params, codes[:, None], y) < 0.56


@pytest.mark.parametrize(
    "spelling", ["f0", "0", "[0]", '["f0"]', ["f0"], {0}, np.array([0]), [0, 0]]
)
def test_a_column_is_declared_by_name_or_position(spelling):
    declared = bonsai.train(FEW | {"data.categorical": spelling}, CODES, LABELS)
    assert declared.to_bytes() == bonsai.train(SETS, CODES, LABELS).to_bytes()
    assert "f0 in {1}" in declared.dump()


@pytest.mark.parametrize("dtype", [str, object])
def test_an_array_of_text_is_its_lists(dtype):
    model = bonsai.train(SETS, np.array(WORDS, dtype), LABELS)
    assert model.to_bytes() == bonsai.train(SETS, WORDS, LABELS).to_bytes()
    assert model.predict(np.array(WORDS, dtype)).tolist() == model.predict(WORDS).tolist()


def test_a_value_cannot_break_a_line_of_the_dump_or_the_file(tmp_path):
    X = [["\x1b[2J\u2028\ud800é"], ["z"], ["z"]] * 2
    bonsai.train(SETS, X, [0, 1, 1] * 2).save(tmp_path / "model.json")
    model = bonsai.load(tmp_path / "model.json")
    assert model.dump().splitlines()[1].startswith('  f0 in {"\\u001b[2J\\u2028\\ud800é"} ')
    assert model.predict(X)[0] < model.predict(X)[1]


@pytest.mark.parametrize(
    ("params", "X", "expected"),
    [
        ({}, WORDS, "it must be a number, unless data.categorical lists that column"),
        ({"data.categorical": ["F0"]}, CODES, "did you mean 'f0'?"),
        ({"data.categorical": [1]}, CODES, "data.categorical names the column 1"),
        ({"data.categorical": [0, "f0"]}, CODES, "names the column 'f0' twice"),
        ({"data.categorical": [True]}, CODES, "must list columns by name or position"),
        (SETS | {"bins.cuts": {0: [1]}}, CODES, "bins.cuts needs an order, but column 'f0' holds"),
        (SETS | {"tree.monotone_constraints": [1]}, CODES, "monotone_constraints needs an order"),
        (SETS, [[2**53], [1]] * 4, "has the category 9007199254740992; give values so large as"),
        (SETS, [[np.inf], [1]] * 4, "has the category inf"),
    ],
)
def test_a_mistake_is_named(params, X, expected):
    assert expected in refusal(params, X, LABELS)


@pytest.mark.parametrize(
    ("trained", "given", "expected"),
    [
        (WORDS, CODES, "column 'f0' holds numbers; it held text in training"),
        (CODES, WORDS, "column 'f0' holds text ('a', row 0); it held numbers in training"),
    ],
)
def test_text_is_never_taken_for_numbers_nor_the_reverse(trained, given, expected):
    model = bonsai.train(SETS, trained, LABELS)
    assert expected in refusal(SETS, trained, LABELS, eval_set=(given, LABELS))
    assert expected in refusal(SETS, given, LABELS, init_model=model)
    with pytest.raises(ValueError, match="in training"):
        model.predict(given)
    assert model.predict([[None]]) == model.predict(trained[1:2])


def test_a_continued_model_cannot_make_a_number_a_category():
    message = refusal(SETS, CODES, LABELS, init_model=bonsai.train(FEW, CODES, LABELS))
    assert message == "data.categorical has 'f0', but init_model splits it in order"
