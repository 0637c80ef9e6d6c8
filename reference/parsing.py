"""Readers of one setting each. They take typed values or text, and say what they expected."""

import json
import math
import operator
from collections.abc import Callable, Iterable, Mapping
from difflib import get_close_matches
from typing import Any

from bonsai.reference.cells import UNREAL_KINDS, as_category, kind_of
from bonsai.reference.forest import Category


def suggestion(word: object, known: Iterable[str]) -> str:
    """'; did you mean …?' with the nearest known word, or nothing if none is near."""
    nearest = get_close_matches(str(word).lower(), list(known), n=1)
    return f"; did you mean {nearest[0]!r}?" if nearest else ""


def to_number(value: Any) -> float:
    """A float, or NaN for anything that is no number. True and False are none."""
    is_no_number = isinstance(value, bool) or kind_of(value) in ("b", *UNREAL_KINDS)
    try:
        return math.nan if is_no_number else float(value)
    except (TypeError, ValueError, OverflowError):
        return math.nan


def to_integer(value: Any) -> int | None:
    """An int, also from '3', 3.0 or '1e3', or None for anything that is no whole number."""
    number = to_number(value)
    if not number.is_integer():
        return None
    try:
        return int(value) if isinstance(value, str) else operator.index(value)
    except (TypeError, ValueError):
        return int(number)


def integer(low: int, high: int) -> Callable[[Any], int]:
    """A whole number from `low` to `high`."""

    def read(value: Any) -> int:
        whole = to_integer(value)
        if whole is None or not low <= whole <= high:
            raise ValueError(f"must be a whole number from {low:,} to {high:,}")
        return whole

    return read


def number(accepts: Callable[[float], bool], description: str) -> Callable[[Any], float]:
    """A number that passes a test. NaN must fail it."""

    def read(value: Any) -> float:
        if not accepts(to_number(value)):
            raise ValueError(f"must be a number {description}")
        return to_number(value) + 0.0

    return read


def choice(*names: str, elsewhere: Mapping[str, str] | None = None) -> Callable[[Any], str]:
    """One of some names. `elsewhere` maps other libraries' names to ours, for the suggestion."""

    def read(value: Any) -> str:
        if isinstance(value, str) and value in names:
            return str(value)
        hint = suggestion((elsewhere or {}).get(str(value).lower(), value), names)
        raise ValueError(f"must be one of {', '.join(names)}{hint}")

    return read


def flag(value: Any) -> bool:
    """True or False, also as text or as 1 or 0."""
    spelt = str(value).lower()
    if spelt not in ("true", "false", "1", "0"):
        raise ValueError("must be true or false")
    return spelt in ("true", "1")


def from_json(text: str, expected: str) -> Any:
    """A list or a mapping that was given as text."""
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        raise ValueError(expected) from None


def is_collection(value: Any) -> bool:
    """Whether this has items of its own. Text, a mapping and an array of one number have none."""
    is_iterable = isinstance(value, Iterable) and getattr(value, "ndim", 1) > 0
    return is_iterable and not isinstance(value, str | bytes | Mapping)


def directions(value: Any) -> list[int] | dict[int | str, int]:
    """Monotone constraints: a direction for every column, or a mapping from some columns."""
    expected = "must give -1, 0 or 1 for every column, or map some columns to those"

    def direction(item: Any) -> int:
        whole = to_integer(item)
        if whole is None or abs(whole) > 1:
            raise ValueError(expected)
        return whole

    if isinstance(value, str):
        is_mapping = value.lstrip().startswith("{")
        value = from_json(value, expected) if is_mapping else value.strip("()[] ,").split(",")
    if isinstance(value, Mapping):
        return {column: direction(item) for column, item in value.items()}
    if not is_collection(value) or isinstance(value, set | frozenset):
        raise ValueError(expected)
    return [direction(item) for item in value]


def items_of(value: Any, expected: str) -> list[Any]:
    """A list, which as text is JSON or else separated by commas."""
    if isinstance(value, str):
        is_json = value.lstrip().startswith("[")
        value = from_json(value, expected) if is_json else [x.strip() for x in value.split(",")]
    if not is_collection(value):
        raise ValueError(expected)
    return list(value)


def column_list(value: Any) -> tuple[int | str, ...]:
    """Some columns, each by its name or position."""
    expected = "must list columns by name or position"
    items = items_of(value, expected)
    if not all(isinstance(item, str) or to_integer(item) is not None for item in items):
        raise ValueError(expected)
    return tuple(items)


def column_groups(value: Any) -> tuple[tuple[int | str, ...], ...]:
    """Some lists of columns."""
    expected = "must be a list of groups, each a list of columns by name or position"
    groups = items_of(value, expected)
    if not all(map(is_collection, groups)):
        raise ValueError(expected)
    is_set = [isinstance(group, set | frozenset) for group in groups]
    return tuple(column_list(sorted(g, key=str) if is_set[i] else g) for i, g in enumerate(groups))


def alpha_list(value: Any) -> tuple[float, ...]:
    """One quantile's α or those of several, which become ascending."""
    expected = "must be a number above 0 and below 1, or list distinct ones"
    value = value.strip("() ,") if isinstance(value, str) else value
    is_list = isinstance(value, str) or is_collection(value)
    alphas = [to_number(item) for item in (items_of(value, expected) if is_list else [value])]
    if not 0 < len(alphas) == len({alpha for alpha in alphas if 0.0 < alpha < 1.0}):
        raise ValueError(expected)
    return tuple(sorted(alphas))


def class_list(value: Any) -> tuple[Category, ...]:
    """The labels of the classes, in the order of a model's outputs."""
    expected = "must list at least two distinct labels, each text or a finite number"
    items = items_of(value, expected)
    if isinstance(value, set | frozenset) or not all(map(is_label, items)):
        raise ValueError(expected)
    classes = tuple(map(as_category, items))
    if not 2 <= len(set(classes)) == len(classes):
        raise ValueError(expected)
    return classes


def is_label(value: Any) -> bool:
    """Whether this can name a class or a category."""
    is_flag = isinstance(value, bool) or kind_of(value) == "b"
    is_number = not isinstance(value, bytes) and math.isfinite(to_number(value))
    return is_flag or is_number or isinstance(value, str)


def cut_lists(value: Any) -> dict[int | str, list[float]]:
    """Cuts: a mapping from columns to lists of numbers."""
    expected = "must map each column to a list of numbers, none of them NaN"

    def cuts(items: Any) -> list[float]:
        if not is_collection(items):
            raise ValueError(expected)
        numbers = [to_number(item) for item in items]
        if any(map(math.isnan, numbers)):
            raise ValueError(expected)
        return numbers

    if isinstance(value, str):
        value = from_json(value, expected)
    if not isinstance(value, Mapping):
        raise ValueError(expected)
    return {column: cuts(items) for column, items in value.items()}
