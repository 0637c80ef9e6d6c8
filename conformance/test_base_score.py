"""The base score of each objective: plain, weighted, and given an offset."""

from math import log

import numpy as np
import pytest

from .harness.by_hand import fit


def base(backend, objective, y, **settings):
    return fit(backend, [0] * len(y), y, objective=objective, **settings).base


def closely(expected):
    """A base score comes from 60-bit sums, and Newton's method stops at a step of 2^−40."""
    return pytest.approx(expected, abs=1e-11)


def test_mse_starts_from_the_mean(backend):
    y, weights, offsets = [1, 2, 6], [1, 1, 2], [1, 0, 2]
    assert base(backend, "mse", y) == (1 + 2 + 6) / 3
    assert base(backend, "mse", y, sample_weight=weights) == (1 + 2 + 2 * 6) / 4
    assert base(backend, "mse", y, offset=offsets) == (0 + 2 + 4) / 3
    assert base(backend, "mse", y, sample_weight=weights, offset=offsets) == (0 + 2 + 2 * 4) / 4


@pytest.mark.parametrize("objective", ["mae", "huber", "quantile"])
def test_a_robust_objective_starts_from_the_median(backend, objective):
    y = [1, 2, 6, 100]
    assert base(backend, objective, y[:3]) == 2
    assert base(backend, objective, y) == (2 + 6) / 2
    assert base(backend, objective, y, sample_weight=[1, 1, 1, 4]) == 100
    assert base(backend, objective, y, sample_weight=[1, 1, 1, 3]) == (6 + 100) / 2
    assert base(backend, objective, y, offset=[0, 0, 0, 99]) == (1 + 2) / 2  # of 1, 1, 2, 6


@pytest.mark.parametrize(
    ("alpha", "expected"), [(0.1, 10), (0.25, (10 + 20) / 2), (0.3, 20), (0.75, 35), (0.99, 40)]
)
def test_quantile_starts_from_the_averaged_inverted_cdf(backend, alpha, expected):
    y = [30, 10, 40, 20]
    assert expected == np.quantile(y, alpha, method="averaged_inverted_cdf")
    assert base(backend, "quantile", y, quantile_alpha=alpha) == expected


def test_logloss_starts_from_the_log_odds(backend):
    y = [0, 0, 0, 1]
    assert base(backend, "logloss", y) == closely(log(1 / 3))
    assert base(backend, "logloss", y, sample_weight=[1, 1, 1, 6]) == closely(log(6 / 3))


def test_logloss_with_an_offset_starts_where_the_probabilities_sum_to_the_labels(backend):
    # At a base of −5 the odds are 3, 3 and 1, and 3/4 + 3/4 + 1/2 = 1 + 1 + 0.
    high, even = 5 + log(3), 5
    assert base(backend, "logloss", [1, 1, 0], offset=[high, high, even]) == closely(-5)
    assert base(backend, "logloss", [1, 0], offset=[high, even], sample_weight=[2, 1]) == closely(
        -5
    )


def test_poisson_starts_from_the_log_of_counts_over_exposure(backend):
    y, weights, offsets = [0, 2, 7], [1, 1, 2], [log(1), log(2), log(3)]
    assert base(backend, "poisson", y) == closely(log(9 / 3))
    assert base(backend, "poisson", y, sample_weight=weights) == closely(log((2 + 2 * 7) / 4))
    assert base(backend, "poisson", y, offset=offsets) == closely(log(9 / (1 + 2 + 3)))
    both = base(backend, "poisson", y, sample_weight=weights, offset=offsets)
    assert both == closely(log((2 + 2 * 7) / (1 + 2 + 2 * 3)))


def test_under_a_link_the_base_score_stays_within_30(backend):
    assert base(backend, "poisson", [0, 0]) == -30
    assert base(backend, "poisson", [1, 1], offset=[-50, -50]) == 30
    assert base(backend, "logloss", [0, 1], sample_weight=[1, 1e20]) == 30
    assert base(backend, "logloss", [0, 1], offset=[50, 50]) == -30


@pytest.mark.parametrize("objective", ["gamma", "tweedie"])
def test_gamma_and_tweedie_start_from_the_logarithm_of_the_mean(backend, objective):
    assert base(backend, objective, [1, 2, 6]) == closely(log(3))
    assert base(backend, objective, [1, 2, 6], sample_weight=[1, 1, 2]) == closely(log(15 / 4))


def test_given_exposures_each_starts_where_its_own_gradients_cancel(backend):
    y, offsets = [6, 8], np.log([1, 4])
    assert base(backend, "gamma", y, offset=offsets) == closely(log((6 / 1 + 8 / 4) / 2))
    # With p = 1.5, the rate is Σ y / √exposure over Σ √exposure.
    assert base(backend, "tweedie", y, offset=offsets) == closely(log((6 / 1 + 8 / 2) / (1 + 2)))
