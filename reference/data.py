"""The user's data, checked and turned into lists of floats. Arrays are read without NumPy."""

import math
import reprlib
from collections.abc import Mapping, Set
from dataclasses import dataclass
from typing import Any, Final, NamedTuple, NoReturn

from bonsai.reference import limits
from bonsai.reference.arithmetic import without_negative_zero
from bonsai.reference.forest import Precision
from bonsai.reference.summation import mean

UNREAL_KINDS: Final = ("m", "M", "c")  # NumPy's durations, dates and complex numbers


class EvalSet(NamedTuple):
    """Rows with their labels, as `train` takes them. A plain `(X, y)` pair will do for one."""

    X: Any
    y: Any
    sample_weight: Any = None
    offset: Any = None


@dataclass(frozen=True)
class Table:
    """Features, a list for each row. NaN is missing."""

    rows: list[list[float]]
    precisions: tuple[Precision, ...]


@dataclass(frozen=True)
class Examples:
    """A table with a label, a positive weight and an offset for each row."""

    table: Table
    labels: list[float]
    weights: list[float]
    offsets: list[float]

    @property
    def precisions(self) -> tuple[Precision, ...]:
        return self.table.precisions

    @property
    def n_rows(self) -> int:
        return len(self.labels)

    @property
    def is_constant(self) -> bool:
        return min(self.labels) == max(self.labels)


class Range(NamedTuple):
    """An argument that has one number a row, and the numbers that it may hold."""

    name: str
    low: float
    high: float
    reason: str = ""

    def check_shape(self, shape: tuple[int, ...]) -> None:
        if shape[1:] not in ((), (1,)):
            raise ValueError(f"{self.name} must hold one number a row, but its shape is {shape}")

    def check_length(self, length: int, n_rows: int) -> None:
        if length != n_rows:
            lacking = self.name if length < n_rows else "X"
            raise ValueError(
                f"X has {n_rows} rows but {self.name} has {length}: "
                f"row {min(length, n_rows)} is the first that {lacking} lacks"
            )

    def refuse(self, row: int, value: float) -> NoReturn:
        shown = "NaN" if math.isnan(value) else repr(value)
        negative = ", a negative number," if value < 0.0 == self.low else ""
        raise ValueError(
            f"{self.name} holds {shown}{negative} in row {row}; "
            f"it must be a finite number from {self.low:g} to {self.high:g}{self.reason}"
        )


WEIGHTS: Final = Range("sample_weight", 0.0, limits.WEIGHT)
OFFSETS: Final = Range("offset", -limits.LABEL, limits.LABEL)


def label_range(objective: str) -> Range:
    """The labels that an objective can fit. A Poisson mean is at most e^30."""
    if objective == "logloss":
        return Range("y", 0.0, 1.0, " for a logloss label")
    if objective == "poisson":
        return Range("y", 0.0, 1e13, " for a poisson count")
    return Range("y", -limits.LABEL, limits.LABEL)


def check_container(X: Any) -> None:
    """Refuse the tables that would be misread as a plain grid of numbers."""
    if hasattr(X, "columns"):
        raise ValueError(
            "X is a data frame, but bonsai takes arrays and lists, and matches columns by "
            "position; pass its numeric columns, as in X.to_numpy()"
        )
    if hasattr(X, "toarray"):
        raise ValueError("X is a sparse matrix, but bonsai takes dense data; pass X.toarray()")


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


def read_table(X: Any) -> Table:
    """Features from an array or a list of rows."""
    check_container(X)
    if hasattr(X, "shape"):
        check_shape(tuple(X.shape))
    given = as_list(X, "X")
    if given and not is_sequence(given[0]):
        check_shape((len(given),))
    n_columns = len(given[0]) if given else getattr(X, "shape", (0, 0))[1]
    check_shape((len(given), n_columns))
    rows = []
    for row, items in enumerate(given):
        cells = as_list(items, f"row {row} of X")
        if len(cells) != n_columns:
            raise ValueError(f"row {row} of X has {len(cells)} columns, but row 0 has {n_columns}")
        rows.append([to_float(cell, "X", row, column) for column, cell in enumerate(cells)])
    return Table(rows, (precision_of(X),) * n_columns)


def read_vector(values: Any, allowed: Range, n_rows: int) -> list[float]:
    """One number a row, from a flat sequence or a single column."""
    allowed.check_shape(tuple(getattr(values, "shape", ())))
    cells = as_list(values, allowed.name)
    allowed.check_length(len(cells), n_rows)
    numbers = []
    for row, cell in enumerate(cells):
        is_wrapped = is_sequence(cell) and len(cell) == 1
        number = to_float(cell[0] if is_wrapped else cell, allowed.name, row)
        if not allowed.low <= number <= allowed.high:
            allowed.refuse(row, number)
        numbers.append(number)
    return numbers


def read_offsets(offset: Any, n_rows: int) -> list[float]:
    """The offsets, which are 0 unless given."""
    return [0.0] * n_rows if offset is None else read_vector(offset, OFFSETS, n_rows)


def read_examples(given: EvalSet, objective: str) -> Examples:
    """Checked rows, less those of weight zero, which count as deleted."""
    table = read_table(given.X)
    n_rows = len(table.rows)
    labels = read_vector(given.y, label_range(objective), n_rows)
    offsets = read_offsets(given.offset, n_rows)
    weights = [1.0] * n_rows
    if given.sample_weight is not None:
        weights = read_vector(given.sample_weight, WEIGHTS, n_rows)
    kept = [row for row in range(n_rows) if weights[row] > 0.0]
    check_rows_remain(n_rows, len(kept))
    weights = [weights[row] for row in kept]
    divisor = weight_divisor(mean(weights, [1.0] * len(kept)), max(weights), len(kept))
    return Examples(
        Table([table.rows[row] for row in kept], table.precisions),
        [labels[row] for row in kept],
        [max(weight / divisor, limits.LEAST_WEIGHT) for weight in weights],
        [offsets[row] for row in kept],
    )


def check_rows_remain(n_rows: int, n_kept: int) -> None:
    """There must be something to learn from."""
    if n_rows == 0:
        raise ValueError("X is empty: it has no rows")
    if n_kept == 0:
        raise ValueError("every sample_weight is zero, which leaves no rows")


def weight_divisor(mean_weight: float, largest: float, n_rows: int) -> float:
    """Weights whose mean is below 1 are divided by it, so that `lambda_l2` does not drown them.

    The mean is at least largest / n_rows, even of weights too small for `mean` to resolve.
    """
    return min(1.0, max(mean_weight, largest / float(n_rows)))
