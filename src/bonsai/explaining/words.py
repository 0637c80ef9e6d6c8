"""Values and names as a picture shows them."""

import math
from datetime import UTC, datetime, timedelta
from typing import Final

from bonsai.reference.arithmetic import to_float32
from bonsai.reference.dump import plain
from bonsai.reference.forest import Category, Column

MISSING: Final = "missing"
EPOCH: Final = datetime(1970, 1, 1, tzinfo=UTC)
CALENDAR: Final = (-6e10, 2.5e11)  # seconds, within the years that `datetime` knows
UNITS: Final = (("days", 86_400), ("hours", 3_600), ("minutes", 60), ("seconds", 1))


def shortened(text: str, most: int = 28) -> str:
    """One printable line. Long names tend to differ at their ends, so the middle goes."""
    text = plain(text)
    if len(text) <= most:
        return text
    return f"{text[: most // 2]}…{text[len(text) - (most - 1) // 2 :]}"


def number(value: float, digits: int = 3, sign: str = "") -> str:
    """Rounded to some significant digits, but with all of them before the point."""
    is_plain = 10 ** (digits - 1) <= abs(value) < 1e12
    return format(value + 0.0, f"{sign},.0f" if is_plain else f"{sign}.{digits}g").replace("-", "−")


def unit_of(seconds: float) -> tuple[str, int]:
    """The largest unit of time of which these are at least two."""
    return next((unit for unit in UNITS if abs(seconds) >= 2 * unit[1]), UNITS[-1])


def cell_text(column: Column, value: float) -> str:
    """A cell as the trees see it, in the terms in which the user gave it."""
    if math.isnan(value):
        return MISSING
    if column.kind == "category":
        return category_text(column.categories[int(value)])
    if column.kind == "time" and CALENDAR[0] < value < CALENDAR[1]:
        moment = (EPOCH + timedelta(seconds=value)).replace(tzinfo=None)
        return moment.isoformat(" ", "seconds").removesuffix(" 00:00:00")
    if column.kind == "duration":
        name, size = unit_of(value)
        return f"{number(value / size, 5)} {name}"
    return number(value, 5)


def upper_bound(column: Column, threshold: float) -> str:
    """A split's question, rounded so that no value of a few digits seems to change sides."""
    if column.kind != "number" or not math.isfinite(threshold):
        return f"≤ {cell_text(column, threshold)}"
    rounded = float(round(threshold)) if abs(threshold) >= 1e5 else float(f"{threshold:.6g}")
    is_above = rounded > threshold and to_float32(rounded) != threshold
    is_round = rounded.is_integer() or rounded == float(f"{rounded:.4g}")
    return f"{'<' if is_above and is_round else '≤'} {number(rounded, 6)}"


def category_text(value: Category | None) -> str:
    return MISSING if value is None else str(value)
