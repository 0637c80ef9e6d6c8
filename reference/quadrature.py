"""Gauss–Legendre quadrature: the exact integral of a polynomial, from its value at a few points."""

from functools import cache
from itertools import pairwise


@cache
def gauss_points(n: int) -> tuple[tuple[float, float], ...]:
    """Places in (0, 1) and their weights, which integrate any polynomial of degree below 2n."""
    points = []
    for x in roots(n):
        value, previous = legendre(n, x)
        scaled_slope = n * (previous - x * value)  # the derivative, times 1 − x²
        points.append(((1.0 + x) / 2.0, (1.0 - x) * (1.0 + x) / (scaled_slope * scaled_slope)))
    return tuple(points)


def legendre(n: int, x: float) -> tuple[float, float]:
    """The Legendre polynomials of degree n and n − 1."""
    value, previous = 1.0, 0.0
    for k in range(n):
        value, previous = ((2 * k + 1) * x * value - k * previous) / (k + 1), value
    return value, previous


@cache
def roots(n: int) -> tuple[float, ...]:
    """Those of degree n, ascending. Those of degree n − 1 part them."""
    if n == 0:
        return ()
    return tuple(root_between(n, *ends) for ends in pairwise((-1.0, *roots(n - 1), 1.0)))


def root_between(n: int, low: float, high: float) -> float:
    """By bisection, until the polynomial is 0 or no float is left between the ends."""
    is_rising = legendre(n, low)[0] < 0.0
    while low < (middle := (low + high) / 2.0) < high and (value := legendre(n, middle)[0]):
        low, high = (middle, high) if (value < 0.0) == is_rising else (low, middle)
    return middle
