"""Numbers as people spell them. Every function takes text that is trimmed, and null if missing."""

import re
from typing import Final

import pyarrow as pa
import pyarrow.compute as pc

from bonsai.files.source import BadCellError

SPACES: Final = " \u00a0\u202f'’"  # these group digits under either decimal mark
MARKS: Final = {"point": (".", ","), "comma": (",", ".")}  # the decimal mark, and the grouping one
CODE: Final = r"^0\d+$"
AMBIGUOUS: Final = r"^[-+−]?[1-9]\d{0,2}[.,]\d{3}$"
DIGITS: Final = rf"\p{{Nd}}+(?:[.,]\p{{Nd}}+|[{SPACES}]\p{{Nd}}{{3}})*"
# What was meant as a number, even if we do not read it: $5, (5), 5-, 5%, 5 kg.
DECORATED: Final = (
    rf"^[-+−(]?\p{{Sc}} ?-?{DIGITS}\)?$|^\({DIGITS}\)$"
    rf"|^[-+−]?{DIGITS}(?:-| ?[%\p{{Sc}}]| [\pL°]{{1,3}})$|^\p{{Nd}}+(?:[.,]\p{{Nd}}+)?$"
)


def pattern(decimal: str) -> str:
    """The numbers that can be written with this decimal mark."""
    mark, group = map(re.escape, MARKS[decimal])
    whole = rf"(?:\d+|[1-9]\d{{0,2}}(?:[{group}{SPACES}]\d{{3}})+)"
    return rf"(?i)^[-+−]?(?:(?:{whole}(?:{mark}\d*)?|{mark}\d+)(?:e[-+]?\d+)?|inf|infinity)$"


def matches(texts: pa.Array, regex: str) -> pa.Array:
    return pc.fill_null(pc.match_substring_regex(texts, regex), False)


def count(flags: pa.Array) -> int:
    return int(pc.sum(flags, min_count=0).as_py())


def is_numeric(texts: pa.Array) -> pa.Array:
    """Which values look like numbers, under either decimal mark or with a unit."""
    return matches(texts, "|".join(f"(?:{x})" for x in (*map(pattern, MARKS), DECORATED)))


def marks_shown(texts: pa.Array) -> set[str]:
    """The decimal marks of the values that can have only one."""
    point, comma = (matches(texts, pattern(decimal)) for decimal in MARKS)
    only = {"point": pc.and_not(point, comma), "comma": pc.and_not(comma, point)}
    return {decimal for decimal, flags in only.items() if count(flags)}


def plain(texts: pa.Array) -> pa.Array | None:
    """The numbers, if all are spelt as programs spell them."""
    try:
        texts[:100].cast(pa.float64())  # a cast that fails is slow, so try a few first
        return texts.cast(pa.float64())
    except pa.ArrowInvalid:
        return None


def read(texts: pa.Array, decimal: str | None) -> pa.Array:
    """The numbers, and null for all else. Without `decimal`, the column must settle it."""
    if decimal is None:
        fits = {decimal: count(matches(texts, pattern(decimal))) for decimal in MARKS}
        row = pc.index(matches(texts, AMBIGUOUS), True).as_py()
        if fits["point"] == fits["comma"] and row >= 0:
            raise BadCellError(
                row,
                texts[row].as_py(),
                "whose mark may begin decimals or group thousands; "
                "pass --decimal point or --decimal comma",
            )
        decimal = max(fits, key=fits.__getitem__)
    mark, group = MARKS[decimal]
    texts = pc.if_else(matches(texts, pattern(decimal)), texts, None)
    texts = pc.replace_substring_regex(texts, f"[{group}{SPACES}]", "")
    return pc.replace_substring(pc.replace_substring(texts, mark, "."), "−", "-").cast(pa.float64())
