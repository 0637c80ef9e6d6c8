"""What a frame's column holds: numbers, times, durations or categories, and in which spelling."""

import datetime as dt
import reprlib
from collections.abc import Collection
from decimal import Decimal
from numbers import Integral, Real
from typing import Any, Final

import numpy as np
from numpy.typing import NDArray

from bonsai.fast.table import decoded
from bonsai.reference.cells import as_category, precision_of
from bonsai.reference.forest import Category, Kind
from bonsai.reference.notices import is_word
from bonsai.reference.schema import Field

Read = tuple[NDArray[Any], Field]

EXACT_INTEGERS: Final = 2**53
TICKS_A_SECOND: Final = {"ms": 10**3, "us": 10**6, "ns": 10**9}
EPOCH: Final = dt.datetime(1970, 1, 1, tzinfo=dt.UTC)
NOUNS: Final = {"number": "numbers", "time": "dates", "duration": "durations", "category": "text"}


def from_numpy(array: NDArray[Any]) -> Read:
    """A column of numbers as it is, or one of dates or durations as seconds."""
    if array.dtype.kind not in "mM":
        return array, Field(None, precision_of(array))
    return seconds(array), Field(None, "float64", "time" if array.dtype.kind == "M" else "duration")


def seconds(array: NDArray[Any]) -> NDArray[np.float64]:
    """Whole seconds plus a fraction. Neither depends on the unit, so the float does not."""
    unit = np.datetime_data(array.dtype)[0]
    if unit in TICKS_A_SECOND:
        whole, ticks = np.divmod(array.view(np.int64), TICKS_A_SECOND[unit])
        result = whole + ticks / TICKS_A_SECOND[unit]
    else:
        result = array.astype(f"{array.dtype.kind}8[s]").view(np.int64).astype(np.float64)
    return np.where(np.isnat(array), np.nan, result)


def from_levels(places: NDArray[Any], values: list[Any], is_categorical: bool) -> Read:
    """A column that is given as each row's place among `values`, or −1.

    Unless it `is_categorical`, the values decide what it holds.
    """
    if set(map(type, values)) <= {str}:
        return places, Field(None, "float64", "category", values, first_text(places, values))
    kinds = list(map(kind_of_value, values))
    present = [place for place, kind in enumerate(kinds) if kind]
    if len(present) < len(values):
        renumbered = np.full(len(values) + 1, -1)
        renumbered[present] = range(len(present))
        return from_levels(renumbered[places], [values[i] for i in present], is_categorical)
    kind = "category" if is_categorical else common_kind(kinds)
    if kind in ("time", "duration"):
        numbers = [whole + rest / 10**9 for whole, rest in map(split_seconds, values)]
        return decoded(places, numbers, np.float64), Field(None, "float64", kind)
    if kind == "number" and "category" not in kinds and not any(map(is_huge_integer, values)):
        return decoded(places, values, np.float64), Field(None, "float64")
    levels = list(map(spelling, values, kinds))
    return places, Field(None, "float64", kind, levels, first_text(places, levels))


def kind_of_value(value: Any) -> Kind | None:
    """What one object is, or None if it is missing."""
    if isinstance(value, str):
        return "category"
    if isinstance(value, Collection | complex):
        raise ValueError(
            f"holds {reprlib.repr(value)}; a feature is a number, a date or a category"
        )
    if value is None or type(value).__name__ == "NAType" or value != value:
        return None
    if isinstance(value, dt.date | np.datetime64) or hasattr(value, "start_time"):
        return "time"
    if isinstance(value, dt.timedelta | dt.time | np.timedelta64):
        return "duration"
    if isinstance(value, Real | Decimal | np.bool_):
        return "number"
    if not any("__str__" in vars(base) for base in type(value).__mro__[:-1]):  # but an address
        raise ValueError(f"holds {type(value).__name__} objects; convert them to text or numbers")
    return "category"


def common_kind(kinds: list[Kind | None]) -> Kind:
    """Text among numbers leaves a column one of numbers, for `schema.check_kind` to judge."""
    found = sorted({kind for kind in kinds if kind})
    if len(found) > 1 and found != ["category", "number"]:
        raise ValueError(f"mixes {' and '.join(NOUNS[kind] for kind in found)}")
    return found[-1]


def is_huge_integer(value: Any) -> bool:
    """Whether this would lose its identity as a float."""
    return isinstance(value, int | np.integer) and abs(int(value)) > EXACT_INTEGERS


def split_seconds(value: Any) -> tuple[int, int]:
    """Whole seconds and nanoseconds since 1970 in UTC, since midnight, or of a duration."""
    value = getattr(value, "start_time", value)  # of a pandas period
    if isinstance(value, np.datetime64 | np.timedelta64):
        whole = value.astype(f"{value.dtype.kind}8[s]")
        return int(whole.astype(np.int64)), int((value - whole) // np.timedelta64(1, "ns"))
    if isinstance(value, dt.time):
        return value.hour * 3600 + value.minute * 60 + value.second, value.microsecond * 1000
    if isinstance(value, dt.datetime):
        value = (value if value.tzinfo else value.replace(tzinfo=dt.UTC)) - EPOCH
    elif isinstance(value, dt.date):
        value = value - EPOCH.date()
    rest = value.microseconds * 1000 + getattr(value, "nanoseconds", 0)
    return value.days * 86400 + value.seconds, rest


def spelling(value: Any, kind: Kind | None) -> Category:
    """The category that an object stands for, the same from every library and in every unit."""
    if kind == "number":
        return int(value) if isinstance(value, Integral) else as_category(float(value))
    if kind not in ("time", "duration"):
        return str.__str__(value) if isinstance(value, str) else str(value)
    whole, rest = split_seconds(value)
    fraction = f".{rest:09}".rstrip("0") if rest else ""
    if kind == "duration":
        return f"{dt.timedelta(seconds=whole)}{fraction}"
    return f"{np.datetime64(whole, 's')}{fraction}".removesuffix("T00:00:00")


def first_text(places: NDArray[Any], levels: list[Category]) -> tuple[int, str] | None:
    """The first row whose text is no number, or else the first that has text at all."""
    if len(places) and places[0] >= 0 and is_word(levels[places[0]]):
        return 0, str(levels[places[0]])
    for is_wanted in (is_word, lambda level: isinstance(level, str)):
        is_found = np.array([*map(is_wanted, levels), False])[places]
        if is_found.any():
            row = int(is_found.argmax())
            return row, str(levels[places[row]])
    return None
