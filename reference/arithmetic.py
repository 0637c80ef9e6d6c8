"""Scalar mathematics from operations that IEEE 754 defines to the bit.

The C library's `exp` and `log` differ between machines, so bonsai has its own, within 2 ulp. Every
backend performs these operations in this order, and never fuses a multiplication with an addition.
"""

import math
from array import array
from typing import Final

# ln 2 in two parts. The first has 32 significant bits, so its product with an exponent is exact.
LN2_HIGH: Final = 0.6931471803691238
LN2_LOW: Final = 1.9082149292705877e-10
LOG2_E: Final = 1.4426950408889634
SQRT_HALF: Final = 0.7071067811865476
LARGEST_FLOAT32: Final = 3.4028234663852886e38

EXP_SERIES: Final = [1.0 / float(math.factorial(k)) for k in range(13, -1, -1)]
ATANH_SERIES: Final = [2.0 / float(k) for k in range(23, 1, -2)]


def clamp(value: float, low: float, high: float) -> float:
    """The nearest number in [low, high]."""
    if value < low:
        return low
    if value > high:
        return high
    return value


def without_negative_zero(value: float) -> float:
    """The same number, but 0.0 for −0.0, so that equal numbers have equal bits."""
    return value + 0.0


def to_float32(value: float) -> float:
    """The nearest float32, infinite beyond its range."""
    return array("f", [value])[0]


def polynomial(coefficients: list[float], x: float) -> float:
    """Horner's rule, from the highest power down."""
    result = 0.0
    for coefficient in coefficients:
        result = result * x + coefficient
    return result


def exp(x: float) -> float:
    """e^x = 2^k · e^r, where r = x − k·ln 2 is small. x is clamped to ±708 to keep it normal."""
    x = clamp(x, -708.0, 708.0)
    k = round(x * LOG2_E)
    r = (x - float(k) * LN2_HIGH) - float(k) * LN2_LOW
    return math.ldexp(polynomial(EXP_SERIES, r), k)


def log(x: float) -> float:
    """ln x = k·ln 2 + 2·atanh(s) for a positive x = 2^k · (1 + f), where s = f / (2 + f)."""
    fraction, k = math.frexp(x)
    if fraction < SQRT_HALF:
        fraction, k = 2.0 * fraction, k - 1
    f = fraction - 1.0
    s = f / (2.0 + f)
    tail = (s * s) * polynomial(ATANH_SERIES, s * s)
    return float(k) * LN2_HIGH + ((f - s * (f - tail)) + float(k) * LN2_LOW)


def sigmoid(x: float) -> float:
    """The probability whose log-odds are x."""
    return 1.0 / (1.0 + exp(-x))
