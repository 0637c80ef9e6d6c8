"""Dates and durations as people spell them. Text comes trimmed, and null where it is missing."""

import re
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from typing import Final

import pyarrow as pa
import pyarrow.compute as pc

from bonsai.files.source import BadCellError

MONTHS: Final = (
    *("january", "february", "march", "april", "may", "june", "july"),
    *("august", "september", "october", "november", "december"),
)
MONTH: Final = rf"(?:{'|'.join(f'{name}|{name[:3]}' for name in MONTHS)}|sept)"
DAYS: Final = (
    r"\d{4}[-/.]\d\d?[-/.]\d\d?",
    r"\d\d?[-/.]\d\d?[-/.]\d{4}|\d\d?/\d\d?/\d\d|\d\d\.\d\d\.\d\d",
    rf"\d\d?\.?[- ]{MONTH}\.?,?[- ](?:\d\d){{1,2}}",
    rf"{MONTH}\.? \d\d?,? \d{{4}}",
)
CLOCK: Final = r"(\d\d?):(\d\d(?::\d\d(?:[.,]\d+)?)?)(?: ?([ap])m)? ?(z|utc|[-+]\d\d(?::?\d\d)?)?"
DATE: Final = rf"(?i)^({'|'.join(DAYS)})(?:(?:t|,? +){CLOCK})?$"
DURATION: Final = (
    r"^(?:(-?\d{1,6}) days?,? ?\+?)?(?:(\d{1,6}):([0-5]\d)(?::([0-5]\d(?:\.\d+)?))?)?$"
)
ORDERS: Final = ("dmy", "mdy")


def moment(text: str, order: str) -> datetime | None:
    """One date, or None if there is no such date. Without a zone it is in UTC."""
    if not (found := re.match(DATE, text.lower())):
        return None
    date, hour, minutes, half, zone = found.groups()
    first, second, third = re.findall(r"\w+", date)
    if first.isdigit() and len(first) == 4:
        year, month, day = first, second, third
    elif first.isalpha() or (second.isdigit() and order == "mdy"):
        month, day, year = first, second, third
    else:
        day, month, year = first, second, third
    if month.isalpha():
        month = str(1 + [name[:3] for name in MONTHS].index(month[:3]))
    if len(year) == 2:
        year = ("19" if year >= "69" else "20") + year  # as POSIX has it
    hours = int(hour) % 12 + 12 * (half == "p") if half else int(hour or 0)
    offset = "Z" if zone in (None, "z", "utc") else zone
    try:
        spelt = f"{year}-{month:0>2}-{day:0>2}T{hours:02}:{minutes or '00'}{offset}"
        return datetime.fromisoformat(spelt).astimezone(UTC)
    except (ValueError, OverflowError):
        return None


def read(texts: pa.Array, order: str | None) -> tuple[pa.Array, str | None]:
    """The dates, with null for all else, and the order of day and month if it is now known."""
    for kind in (pa.timestamp("us"), pa.timestamp("us", "UTC")):
        with suppress(pa.ArrowInvalid):  # ISO 8601 throughout
            texts[:100].cast(kind)
            return texts.cast(kind), order

    distinct = pc.unique(texts).drop_null()
    words, places = distinct.to_pylist(), pc.index_in(texts, distinct)
    readings = {one: [moment(x, one) for x in words] for one in ([order] if order else ORDERS)}
    best = min(readings, key=lambda one: readings[one].count(None))
    if order is None and readings["dmy"].count(None) != readings["mdy"].count(None):
        order = best
    elif order is None and readings["dmy"] != readings["mdy"]:
        word = next(x for x, a, b in zip(words, *readings.values(), strict=True) if a != b)
        raise BadCellError(
            pc.index(texts, word).as_py(),
            word,
            "which may have the day or the month first; pass --date-order dmy or --date-order mdy",
        )
    return pa.array(readings[best], pa.timestamp("us", "UTC")).take(places), order


def span(text: str) -> timedelta | None:
    """One duration, as `1:30`, `1:30:00` or `2 days 01:30:00`."""
    if not (found := re.match(DURATION, text)):
        return None
    days, hours, minutes, seconds = (float(part or 0) for part in found.groups())
    return timedelta(days=days, hours=hours, minutes=minutes, seconds=seconds)


def read_durations(texts: pa.Array) -> pa.Array:
    """The durations, and null for all else."""
    distinct = pc.unique(texts).drop_null()
    spans = pa.array(map(span, distinct.to_pylist()), pa.duration("us"))
    return spans.take(pc.index_in(texts, distinct))
