"""Sums over rows are sums of integers."""

import pytest

from .harness.by_hand import fit


@pytest.mark.parametrize(("units", "rounded"), [(2.25, 2), (2.75, 3), (2.5, 2), (3.5, 4)])
def test_a_gradient_is_rounded_to_whole_units_and_a_half_to_even(backend, units, rounded):
    unit = 2.0 ** (1 - 30)  # the largest gradient is 1 = 0.5 · 2^1
    root = fit(backend, [1, 2, 3, 4], [-1, -units * unit, units * unit, 1], max_depth=3).root
    assert root.leaves == [-1, -rounded * unit, rounded * unit, 1]


def test_a_hessian_is_rounded_up_so_that_it_never_vanishes(backend):
    unit = 2.0 ** (41 - 30)  # the largest hessian is 2^40 = 0.5 · 2^41
    root = fit(backend, [0, 0], [0, 1], sample_weight=[2.0**40, 1]).root
    assert root.hessian == 2.0**40 + unit


def test_a_mean_keeps_what_floats_would_drop(backend):
    # In floats, 2^55 + 1 is 2^55.
    assert fit(backend, [0] * 4, [2.0**55, 1, -(2.0**55), 3]).base == (1 + 3) / 4


@pytest.mark.parametrize("objective", ["mse", "mae", "huber", "quantile"])
@pytest.mark.parametrize("weights", [None, [0.3, 1.7, 2.9]])
def test_a_constant_target_is_predicted_exactly(backend, objective, weights):
    fitted = fit(backend, [1, 2, 3], [0.1] * 3, objective=objective, sample_weight=weights)
    assert fitted.predict([1, 2, 3]) == [0.1] * 3
