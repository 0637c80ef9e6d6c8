"""Single values and sequences of them, as users bring them. Arrays are read without NumPy."""

import math
import reprlib
from collections.abc import Mapping, Set
from typing import Any, Final

from bonsai.reference.arithmetic import to_float32, without_negative_zero
from bonsai.reference.forest import Category, Precision

UNREAL_KINDS: Final = ("m", "M", "c")  # NumPy's durations, dates and complex numbers


def kind_of(values: Any) -> str:
    """NumPy's letter for the type of an array or a scalar, and nothing for all else."""
    return getattr(getattr(values, "dtype", None), "kind", "")


def precision_of(X: Any) -> Precision:
    """Arrays of float32, or of anything narrower, stay float32. All else is float64."""
    return "float32" if kind_of(X) == "f" and X.dtype.itemsize <= 4 else "float64"


def is_sequence(values: Any) -> bool:
    """Whether this is an ordered collection: a list, a tuple, an array or their like."""
    is_sized = hasattr(values, "__len__") and getattr(values, "ndim", 1) > 0
    return is_sized and not isinstance(values, str | bytes | Mapping | Set)


def as_list(values: Any, name: str) -> list[Any]:
    """The items of a sequence. Those of an array become Python's own numbers."""
    if not is_sequence(values):
        raise ValueError(f"{name} must be an array or a list, not {reprlib.repr(values)}")
    if kind_of(values) in UNREAL_KINDS:
        raise ValueError(f"{name} holds {values.dtype} values; convert them to real numbers")
    if not hasattr(values, "tolist") and hasattr(values, "__array__"):
        values = values.__array__()
    return list(values.tolist() if hasattr(values, "tolist") else values)


def to_float(cell: Any, name: str, row: int, column: int | None = None) -> float:
    """One number. None is missing, and text is never taken for a number."""
    if cell is None:
        return math.nan
    if type(cell) is float:
        return without_negative_zero(cell)
    try:
        if not isinstance(cell, str | bytes) and kind_of(cell) not in UNREAL_KINDS:
            return without_negative_zero(float(cell))
    except (TypeError, ValueError, OverflowError):
        pass
    place = f"row {row}" if column is None else f"row {row}, column {column}"
    found = f"text ({cell!r:.60})" if isinstance(cell, str) else reprlib.repr(cell)
    raise ValueError(f"{name} holds {found} in {place}; it must be a number")


def as_category(value: Any, precision: Precision = "float64") -> Category:
    """The one spelling of a value that is present: 1.0 and True are 1, and a float32 0.1 is 0.1."""
    if isinstance(value, str):
        return str(value)
    if math.isfinite(value) and value == int(value):
        return int(value)
    if precision == "float64":
        return float(value)
    spellings = (float(f"{value:.{digits}g}") for digits in range(1, 18))
    return next(short for short in spellings if to_float32(short) == value)


def in_order(values: Set[Category]) -> tuple[Category, ...]:
    """Numbers ascending, and then text by code point, whatever the locale."""
    return tuple(sorted(values, key=lambda value: (isinstance(value, str), value)))
