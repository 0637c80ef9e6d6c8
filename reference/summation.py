"""Sums, means and quantiles that do not depend on the order of the rows.

Adding floats rounds, so its result depends on the order. Adding integers does not. Each value is
therefore rounded once to a whole number of small units, and only those numbers are added. Threads,
workers and GPUs may then divide the rows as they like.
"""

import math
from typing import Final

from .arithmetic import clamp, without_negative_zero

BITS: Final = 30
LOWEST_EXPONENT: Final = -900  # keeps a unit and its inverse normal numbers
LIMB: Final = 1073741824.0  # 2^BITS


def unit_below(largest: float) -> float:
    """The power of two in which numbers up to `largest` are at most 2^30 units."""
    _, exponent = math.frexp(largest)
    return math.ldexp(1.0, max(exponent, LOWEST_EXPONENT) - BITS)


def unit_of(values: list[float]) -> float:
    """The unit that suits all of `values`. Dividing by it is exact."""
    largest = 0.0
    for value in values:
        largest = max(largest, abs(value))
    return unit_below(largest)


def nearest_units(value: float, unit: float) -> int:
    """A value in whole units, halves going to the even number."""
    return round(value / unit)


def units_above(value: float, unit: float) -> int:
    """A hessian or weight in whole units, rounded up so that a small one never vanishes."""
    return math.ceil(value / unit)


def total(values: list[float]) -> float:
    """The sum to 60 bits: one integer for the whole units, and one for 30 bits of what is left."""
    unit = unit_of(values)
    high = low = 0
    for value in values:
        whole = nearest_units(value, unit)
        high += whole
        low += round((value / unit - float(whole)) * LIMB)
    return (float(high) + float(low) / LIMB) * unit


def mean(values: list[float], weights: list[float]) -> float:
    """The weighted mean, kept within the values so that the mean of a constant is that constant."""
    weighted = [value * weight for value, weight in zip(values, weights, strict=True)]
    return without_negative_zero(clamp(total(weighted) / total(weights), min(values), max(values)))


def quantile(values: list[float], weights: list[float], alpha: float) -> float:
    """The value with a share `alpha` of the weight at or below it.

    Where the share is met exactly between two values, it is their midpoint. With equal weights this
    is NumPy's `averaged_inverted_cdf`.
    """
    unit = unit_of(weights)
    whole_weights = [units_above(weight, unit) for weight in weights]
    ranked = sorted(zip(values, whole_weights, strict=True))
    share = alpha * float(sum(whole_weights))
    low = first_to_reach(ranked, math.ceil(share))
    high = first_to_reach(ranked, math.floor(share) + 1)
    return without_negative_zero((low + high) / 2.0)


def first_to_reach(ranked: list[tuple[float, int]], needed: int) -> float:
    """The first value at which the running weight reaches `needed`, or else the last."""
    running = 0
    for value, weight in ranked:
        running += weight
        if running >= needed:
            return value
    return ranked[-1][0]
