"""What a fit makes of weights, offsets, precisions and zeros, and the data that it refuses."""

from math import inf, nan

import numpy as np
import pytest

from .harness.by_hand import fit


def test_a_weight_multiplies_the_gradient_and_the_hessian(backend):
    root = fit(backend, [0, 1], [0, 8], sample_weight=[3, 1], lambda_l2=1).root
    # From the mean 2, G is 3 · 2 and 1 · −6.
    assert root.leaves == [-6 / (3 + 1), 6 / (1 + 1)]
    assert (root.hessian, root.cover) == (4, 2)


def test_weights_whose_mean_is_below_one_are_divided_by_it(backend):
    root = fit(backend, [0, 1], [0, 8], sample_weight=[0.375, 0.125]).root
    assert (root.left.hessian, root.right.hessian) == (0.375 / 0.25, 0.125 / 0.25)


def test_a_row_of_weight_zero_gives_no_cut_no_cover_and_no_share_of_the_mean_weight(backend):
    root = fit(backend, [1, 2, 3, nan], [0, 1e9, 8, 1e9], sample_weight=[1, 0, 1, 0]).root
    assert (root.threshold, root.missing_left, root.leaves) == (1, True, [-4, 4])
    assert (root.cover, root.hessian) == (2, 2)


def test_an_offset_is_part_of_the_score_that_a_tree_corrects(backend):
    fitted = fit(backend, [0, 1], [10, 10], offset=[0, 8])
    assert (fitted.base, fitted.root.leaves) == ((10 + 2) / 2, [10 - 6, 10 - (6 + 8)])


@pytest.mark.parametrize(
    ("X", "precision"),
    [
        (np.float32([[1], [2]]), "float32"),
        (np.float64([[1], [2]]), "float64"),
        (np.int32([[1], [2]]), "float64"),
        ([[1.0], [2.0]], "float64"),
    ],
    ids=["float32", "float64", "integers", "lists"],
)
def test_the_model_records_the_precision_of_each_column(backend, X, precision):
    assert fit(backend, X, [0, 1]).document["columns"] == [
        {"name": "f0", "precision": precision, "kind": "number", "categories": []}
    ]


def test_the_two_zeros_are_one_value_and_only_the_positive_one_is_stored(backend):
    assert fit(backend, [-0.0, 0.0], [0, 1]).root.is_leaf
    fitted = fit(backend, [-1, -0.0, 1], [-1, -0.0, 1], max_depth=2)
    assert [node.threshold for node in fitted.root.splits] == [-1, 0]
    assert fitted.root.leaves == [-1, 0, 1]
    assert b"-0.0" not in fitted.model.to_bytes()


def test_inputs_are_never_written_to(backend):
    inputs = np.array([[2.0, -0.0, nan], [-0.0, 5.0, 1.0], [0.25, 0.5, 0.0], [1.0, -0.0, 2.0]])
    before = inputs.tobytes()
    x, y, weights, offsets = inputs
    fit(backend, x, y, sample_weight=weights, offset=offsets).predict(x, offset=offsets)
    assert inputs.tobytes() == before


@pytest.mark.parametrize(
    ("y", "settings", "cause"),
    [
        ([0, nan, 1], {}, "row 1"),
        ([0, 1, inf], {}, "row 2"),
        ([0, 1], {}, "row 2"),
        ([0, -1, 1], {"objective": "poisson"}, "row 1"),
        ([0, 2, 1], {"objective": "logloss"}, "row 1"),
        ([1, 1, 1], {"objective": "logloss"}, "one class"),
        ([0, 1, 2], {"sample_weight": [1, -1, 1]}, "row 1"),
        ([0, 1, 2], {"sample_weight": [0, 0, 0]}, "sample_weight"),
        ([0, 1, 2], {"offset": [0, 0, nan]}, "row 2"),
        ([0, 1, 2], {"max_depth": 0}, "tree.max_depth"),
    ],
)
def test_what_the_reference_refuses_is_refused_with_its_cause(backend, y, settings, cause):
    with pytest.raises(ValueError, match=cause):
        fit(backend, [1, 2, 3], y, **settings)
