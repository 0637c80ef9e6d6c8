"""An objective that the user wrote."""

import numpy as np
import pytest

from .harness.by_hand import about, fit


def cubic(y, scores):
    """The derivatives of (F − y)⁴ / 4."""
    error = np.subtract(scores, y)
    return error * error * error, 3 * error * error


def test_each_round_steps_by_the_function_from_a_base_of_zero(backend):
    fitted = fit(backend, [0, 1], [3, -6], objective=cubic, n_iters=2)
    assert fitted.base == 0.0
    assert fitted.trees[0].leaves == about([27 / 27, -216 / 108])
    assert fitted.trees[1].leaves == about([8 / 12, -64 / 48])  # the errors are now −2 and 4
    assert fitted.predict([0, 1]) == about([1 + 2 / 3, -2 - 4 / 3])
    assert fitted.document["objective"]["name"] == "custom"


def test_offsets_are_in_the_scores_and_weights_multiply_the_result(backend):
    settings = {"offset": [1, 1, 0, 0], "sample_weight": [2, 1, 1, 0]}
    fitted = fit(backend, [0, 0, 1, 1], [2, 3, -3, 99], objective=cubic, **settings)
    assert fitted.root.leaves == about([(2 * 1 + 8) / (2 * 3 + 12), -27 / 27])


def test_several_targets_get_a_tree_each_from_one_call(backend):
    calls = []

    def coupled(y, scores):
        calls.append(np.shape(scores))
        return np.subtract(scores, y)[:, ::-1], np.ones(np.shape(y))

    fitted = fit(backend, [0, 1], [[1, 2], [3, 4]], objective=coupled)
    assert [tree.leaves for tree in fitted.trees] == [[2, 4], [1, 3]]
    assert calls == [(2, 2)]


def test_writing_to_the_arguments_changes_nothing(backend):
    def vandal(y, scores):
        result = cubic(y, scores)
        y[0] = scores[0] = 1e9
        return result

    fits = [fit(backend, [0, 1], [3, -6], objective=one, n_iters=2) for one in (cubic, vandal)]
    assert fits[0].document == fits[1].document


@pytest.mark.parametrize(
    ("result", "words"),
    [
        (([0, 0, np.nan], [1, 1, 1]), "gradient holds NaN in row 2"),
        (([0, 0, 0], [1, np.inf, 1]), "hessian holds inf in row 1"),
        (([0, 0, 0], [1, -1, 1]), "hessian holds -1.0.* in row 1"),
        ((np.zeros(2), np.ones(3)), "row 2 is the first that gradient lacks"),
        ((np.zeros((3, 2)), np.ones(3)), r"gradient .* shape is \(3, 2\)"),
        ((np.zeros(3), 1.0), "hessian must be an array"),
        (np.zeros(3), "no pair"),
        (None, "no pair"),
    ],
)
def test_a_bad_result_is_an_error_that_names_the_round_and_the_row(backend, result, words):
    results = iter([([1, 0, -1], [1, 1, 1]), result])
    with pytest.raises(ValueError, match=f"round 2: .*{words}"):
        fit(backend, [0, 1, 2], [0, 1, 2], objective=lambda y, scores: next(results), n_iters=2)
