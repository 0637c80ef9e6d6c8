"""What `shortcut.pxi` needs to know about a model's columns."""

from collections.abc import Sequence
from typing import Any, Final

import numpy as np
from numpy.typing import NDArray

from bonsai.reference.forest import Column
from bonsai.reference.schema import NEAR_ZERO, code_of_others

FLAGS: Final = ("is_narrow", "is_category", "is_temporal", "knows_text", "knows_numbers")
RULE: Final = np.dtype(
    [("near_zero", "f8"), ("other_code", "f8"), *((flag, "?") for flag in FLAGS)], align=True
)


def cell_rules(columns: Sequence[Column]) -> NDArray[Any]:
    """For each column, what `schema.conform` and `predict.as_trained` do to one value."""
    return np.array(list(map(cell_rule, columns)), RULE)


def cell_rule(column: Column) -> tuple[float | bool, ...]:
    is_category = column.kind == "category"
    are_text = {isinstance(value, str) for value in column.categories} or {True, False}
    return (
        NEAR_ZERO if column.reading == "zero_missing" else -1.0,
        code_of_others(column),
        column.precision == "float32",
        is_category,
        column.kind in ("time", "duration"),
        is_category and True in are_text,
        is_category and False in are_text,
    )
