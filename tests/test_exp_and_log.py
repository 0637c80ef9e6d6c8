"""The project's own `exp` and `log` are within 2 ulp of the true values."""

import math
from decimal import Context, Decimal

import numpy as np
import pytest

from bonsai.reference.arithmetic import exp, log

EXACT = Context(prec=40)
RANDOM = np.random.default_rng(0)


def worst_ulps(ours, true, points):
    pairs = [(Decimal(ours(x)), true(Decimal(x))) for x in map(float, points)]
    return max(abs(got - exact) / Decimal(math.ulp(float(exact))) for got, exact in pairs)


@pytest.mark.parametrize(
    "points",
    [
        RANDOM.uniform(-708, 708, 2000),
        RANDOM.uniform(-1, 1, 2000),
        (np.arange(-1020, 1020) + 0.5) * math.log(2),  # where the reduced argument is largest
        [0.0, 5e-324, -1e-17, 708.0, -708.0],
    ],
    ids=["whole range", "near zero", "between powers of two", "edges"],
)
def test_exp(points):
    assert worst_ulps(exp, EXACT.exp, points) <= 2


@pytest.mark.parametrize(
    "points",
    [
        2.0 ** RANDOM.uniform(-1074, 1023, 2000),
        RANDOM.uniform(0.5, 2, 2000),
        1 + np.arange(-500, 500) * 2.0**-52,
        [5e-324, math.sqrt(0.5), math.sqrt(2), 1.7976931348623157e308],
    ],
    ids=["whole range", "near one", "next to one", "edges"],
)
def test_log(points):
    assert worst_ulps(log, EXACT.ln, points) <= 2
