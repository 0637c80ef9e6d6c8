"""A table of features, from an array or a list of rows."""

import math
import os
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from bonsai.reference import limits
from bonsai.reference.cells import as_category, as_list, is_sequence, precision_of, to_float
from bonsai.reference.forest import Category, Column
from bonsai.reference.schema import NEAR_ZERO, Field, code_of_others, codes_of, precision_read


@dataclass(frozen=True)
class Table:
    """A list of numbers for each row. NaN is missing. Where a field has levels, a number is a place
    in those."""

    rows: list[list[float]]
    fields: tuple[Field, ...]

    def value(self, cell: float, position: int) -> Category:
        field = self.fields[position]
        return field.levels[int(cell)] if field.levels else as_category(cell, field.precision)

    def tally(self, position: int) -> dict[Category, int]:
        cells = (row[position] for row in self.rows)
        return Counter(self.value(cell, position) for cell in cells if not math.isnan(cell))

    def select(self, positions: list[int], columns: tuple[Column, ...]) -> "Table":
        rows = [[row[position] for position in positions] for row in self.rows]
        for index, column in enumerate(columns):
            if column.kind == "category":
                codes, other = codes_of(column), code_of_others(column)
                for row in rows:
                    if not math.isnan(row[index]):
                        row[index] = codes.get(self.value(row[index], positions[index]), other)
            elif column.reading == "zero_missing":
                for row in rows:
                    if abs(row[index]) <= NEAR_ZERO:
                        row[index] = math.nan
        pairs = zip(positions, columns, strict=True)
        return Table(rows, tuple(Field(None, precision_read(self.fields[i], c)) for i, c in pairs))


def check_container(X: Any) -> None:
    """Refuse the tables that would be misread as a plain grid of numbers."""
    if hasattr(X, "columns"):
        raise ValueError(
            "X is a data frame, but the reference takes arrays and lists of rows; "
            "bonsai.train(..., backend='reference') runs it on a frame"
        )
    if isinstance(X, str | os.PathLike):
        raise ValueError(
            f"X is a {type(X).__name__}; pass a data frame, an array or a list of rows, "
            "or open a file with bonsai.Dataset.from_files"
        )
    if isinstance(X, Mapping) and not hasattr(X, "toarray"):
        raise ValueError(
            f"X is a {type(X).__name__}; pass a data frame, an array or a list of rows"
        )


def check_shape(shape: tuple[int, ...]) -> None:
    """Refuse a table past the limits, before any of it is read."""
    if len(shape) != 2:
        raise ValueError(
            f"X must have two dimensions, rows and columns, but its shape is {shape}; "
            "write one row as [[a, b]] and one column as [[a], [b]]"
        )
    if shape[0] > limits.ROWS:
        raise ValueError(f"X has {shape[0]:,} rows; the limit is {limits.ROWS:,}")
    if shape[1] > limits.COLUMNS:
        raise ValueError(f"X has {shape[1]:,} columns; the limit is {limits.COLUMNS:,}")


def read_table(X: Any) -> Table:
    """Features from an array, a list of rows, or a sparse matrix as its dense twin.

    Whether text is welcome is decided later.
    """
    check_container(X)
    if hasattr(X, "shape"):
        check_shape(tuple(X.shape))
    given = as_list(X.toarray() if hasattr(X, "toarray") else X, "X")
    if given and not is_sequence(given[0]):
        check_shape((len(given),))
    n_columns = len(given[0]) if given else getattr(X, "shape", (0, 0))[1]
    check_shape((len(given), n_columns))
    rows: list[list[Any]] = []
    first_text: dict[int, tuple[int, str]] = {}
    for row, items in enumerate(given):
        rows.append(cells := as_list(items, f"row {row} of X"))
        if len(cells) != n_columns:
            raise ValueError(f"row {row} of X has {len(cells)} columns, but row 0 has {n_columns}")
        for column, cell in enumerate(cells):
            if isinstance(cell, str):
                first_text.setdefault(column, (row, str(cell)))
            else:
                cells[column] = to_float(cell, "X", row, column)
    fields = [Field(None, precision_of(X))] * n_columns
    for column, where in first_text.items():
        fields[column] = Field(None, "float64", "category", number_levels(rows, column), where)
    return Table(rows, tuple(fields))


def number_levels(rows: list[list[Any]], column: int) -> tuple[Category, ...]:
    """Replace a column's values by their places among its distinct values, and return those."""
    places: dict[Category, float] = {}
    for row in rows:
        if isinstance(row[column], str) or not math.isnan(row[column]):
            row[column] = places.setdefault(as_category(row[column]), float(len(places)))
    return tuple(places)
