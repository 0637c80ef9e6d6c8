"""Warnings about a fit that goes on, but probably not as it was meant to."""

import math
import sys
import warnings
from collections.abc import Sequence
from typing import Final

from bonsai.reference.parsing import to_number
from bonsai.reference.schema import Field

SAMPLE_LEVELS: Final = 30


def warn(message: str) -> None:
    """A warning that points at the user's own line."""
    frame, depth = sys._getframe(), 1
    while frame.f_back and frame.f_globals.get("__name__", "").startswith("bonsai."):
        frame, depth = frame.f_back, depth + 1
    warnings.warn(message, UserWarning, stacklevel=depth)


def warn_of_stray_words(fields: Sequence[Field]) -> None:
    """One word in a column of numbers makes a frame's library read all of it as text."""
    for field in fields:
        if field.kind == "category" and field.first_text and len(field.levels) >= SAMPLE_LEVELS:
            row, text = field.first_text
            n_words = sum(is_word(level) for level in field.levels[:SAMPLE_LEVELS])
            if is_word(text) and n_words <= SAMPLE_LEVELS // 10:
                warn(
                    f"column {field.name!r} holds numbers as text, and {text!r:.60} in row {row}, "
                    "so it is split as categories; convert it, or list it in data.categorical"
                )


def is_word(level: object) -> bool:
    """Whether this is text that spells no number."""
    return isinstance(level, str) and math.isnan(to_number(level))
