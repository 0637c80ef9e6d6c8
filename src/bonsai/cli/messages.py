"""What the commands print. Text from a file can neither break a line nor steer a terminal."""

import json
import math
import sys
from collections.abc import Iterable, Mapping
from typing import Any


def printable(text: str) -> str:
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in text)


def say(message: str) -> None:
    """One line on standard error."""
    print(f"bonsai: {printable(message)}", file=sys.stderr)


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


def listed(values: Iterable[object], most: int = 8) -> str:
    words = [f"{value!r:.40}" for value in values]
    return ", ".join(words[:most]) + (f" and {len(words) - most} more" if len(words) > most else "")


def show(facts: Mapping[str, Any], as_json: bool) -> None:
    """A result on standard output: a line for each fact, or one JSON object."""
    if as_json:
        is_odd = {k for k, x in facts.items() if isinstance(x, float) and not math.isfinite(x)}
        print(json.dumps({key: str(x) if key in is_odd else x for key, x in facts.items()}))
        return
    width = max((len(printable(key)) for key in facts), default=0)
    for key, value in facts.items():
        print(f"{printable(key):<{width}}  {printable(spelt(value))}")


def spelt(value: Any) -> str:
    if isinstance(value, dict):
        return ", ".join(f"{key} ({spelt(item)})" for key, item in value.items())
    if isinstance(value, list | tuple):
        return ", ".join(map(spelt, value))
    return f"{value:.6g}" if isinstance(value, float) else str(value)
