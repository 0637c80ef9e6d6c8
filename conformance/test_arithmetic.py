"""The project's own `exp` and `log`, seen through the Poisson link and its base score."""

from decimal import Decimal
from math import ulp

import numpy as np

from .harness.by_hand import fit


def ulps_from(value, exact):
    """`Decimal` gives 28 correct digits, where a float has 16."""
    return abs(Decimal(value) - exact) / Decimal(ulp(float(exact)))


def test_exp_is_within_two_ulp(backend):
    fitted = fit(backend, [0], [1], objective="poisson")  # the base score is ln 1 = 0
    scores = np.linspace(-30, 30, 1001)
    means = fitted.predict(np.zeros(1001), offset=scores)
    assert max(ulps_from(m, Decimal(s).exp()) for m, s in zip(means, scores, strict=True)) <= 2


def test_log_is_within_two_ulp(backend):
    for count in [*np.geomspace(1e-12, 1e12, 20), 0.7071, 0.7072, 0.999, 1.001, 1.4142, 1.4143]:
        base = fit(backend, [0], [count], objective="poisson").base
        assert ulps_from(base, Decimal(count).ln()) <= 2
