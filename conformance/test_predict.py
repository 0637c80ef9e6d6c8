"""Prediction: the order of the sum, offsets, `n_iters`, and inputs of the other precision."""

from math import inf, nextafter

import numpy as np
import pytest

from .harness.by_hand import fit


def step_between(backend, low, high, dtype):
    """A model that predicts 0 up to `low` and 1 above it."""
    return fit(backend, dtype([low, high]), [0, 1])


def test_a_value_equal_to_the_threshold_goes_left(backend):
    fitted = step_between(backend, 1.4, 2.0, np.float64)
    assert fitted.predict([-inf, 1.4, nextafter(1.4, inf), inf]) == [0, 0, 1, 1]


def test_leaves_are_stored_whole_and_shrunk_at_prediction(backend):
    fitted = fit(backend, [0, 1], [0, 8], n_iters=2, learning_rate=0.25)
    assert [tree.leaves for tree in fitted.trees] == [[-4, 4], [-3, 3]]
    assert fitted.predict([1], n_iters=0) == [4]
    assert fitted.predict([1], n_iters=1) == [4 + 0.25 * 4]
    assert fitted.predict([1]) == [4 + 0.25 * 4 + 0.25 * 3]


def test_a_score_is_the_base_plus_the_offset_and_then_each_tree_in_turn(backend):
    fitted = fit(backend, [0, 1], [0.1, 0.8], n_iters=20, learning_rate=0.3)
    offsets = np.linspace(-1, 1, 33)
    scores = fitted.base + offsets
    for tree in fitted.trees:
        scores = scores + 0.3 * tree.right.value
    assert fitted.predict([1] * 33, offset=offsets) == scores.tolist()


def test_the_link_comes_after_the_offset(backend):
    fitted = fit(backend, [0, 0], [0, 1], objective="logloss")  # a score of 0
    assert fitted.predict([0, 0], offset=[0, 800]) == [0.5, 1]
    assert fitted.predict([0, 0], offset=[0, 800], raw=True) == [0, 800]


@pytest.mark.parametrize("value", [1.4, 0.1], ids=["rounds down", "rounds up"])
@pytest.mark.parametrize(("trained", "asked"), [(np.float32, np.float64), (np.float64, np.float32)])
def test_a_value_lands_where_it_did_in_the_other_precision(backend, value, trained, asked):
    fitted = step_between(backend, value, 2.0, trained)
    assert fitted.predict(asked([value, value + 1e-6])) == [0, 1]


def test_float64_input_beyond_float32_is_infinite_to_a_float32_column(backend):
    assert step_between(backend, -inf, 0.0, np.float32).predict([-1e300, -1e38]) == [0, 1]


def test_a_finite_threshold_stays_finite_for_float32_input(backend):
    edges = np.float32([-inf, -3e38, 3e38, inf])
    assert step_between(backend, 1e300, inf, np.float64).predict(edges) == [0, 0, 0, 1]
    assert step_between(backend, -1e300, 0.0, np.float64).predict(edges) == [0, 1, 1, 1]


def test_a_table_of_another_width_is_refused(backend):
    with pytest.raises(ValueError, match="2 columns"):
        fit(backend, [0, 1], [0, 1]).predict([[0, 1]])
