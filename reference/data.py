"""Labelled rows, checked and turned into lists of floats."""

import math
from dataclasses import dataclass, replace
from typing import Any, Final, NamedTuple, NoReturn

from bonsai.reference import limits
from bonsai.reference.cells import as_list, is_sequence, to_float
from bonsai.reference.forest import Column, Objective
from bonsai.reference.queries import read_queries
from bonsai.reference.schema import conform
from bonsai.reference.summation import mean
from bonsai.reference.table import Table, read_table


class EvalSet(NamedTuple):
    """Rows with their labels, as `train` takes them. A plain `(X, y)` pair will do for one."""

    X: Any
    y: Any
    sample_weight: Any = None
    offset: Any = None
    group: Any = None


@dataclass(frozen=True)
class Examples:
    """A table with a label, a positive weight and an offset for each row."""

    table: Table
    labels: list[list[float]]  # each row has one for each target
    weights: list[float]
    offsets: list[float]
    queries: list[int]  # each row's, if they are to be ranked

    @property
    def n_rows(self) -> int:
        return len(self.labels)

    @property
    def is_constant(self) -> bool:
        return min(self.labels) == max(self.labels)

    @property
    def greatest_label(self) -> float:
        return max(self.labels)[0]

    def conformed(self, columns: tuple[Column, ...]) -> "Examples":
        return replace(self, table=conform(self.table, columns))


class Range(NamedTuple):
    """An argument that has one number a row, and the numbers that it may hold."""

    name: str
    low: float
    high: float
    reason: str = ""
    is_whole: bool = False

    def of_column(self, column: int) -> "Range":
        return self._replace(name=f"column {column} of {self.name}")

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

    def check_targets(self, shape: tuple[int, int], n_rows: int, width: int) -> None:
        """Several targets are columns, never rows."""
        if shape[1] == n_rows != shape[0]:
            raise ValueError(
                f"{self.name} must have a row for each of the {n_rows} rows of X, "
                f"but its shape is {shape}; transpose it"
            )
        if shape[1] != width:
            raise ValueError(f"the model has {width} targets, but {self.name} has {shape[1]}")
        self.check_length(shape[0], n_rows)

    def refuse(self, row: int, value: float) -> NoReturn:
        shown = "NaN" if math.isnan(value) else repr(value)
        negative = ", a negative number," if value < 0.0 == self.low else ""
        raise ValueError(
            f"{self.name} holds {shown}{negative} in row {row}; "
            f"it must be a {'whole' if self.is_whole else 'finite'} number "
            f"from {self.low:g} to {self.high:g}{self.reason}"
        )


WEIGHTS: Final = Range("sample_weight", 0.0, limits.WEIGHT)
OFFSETS: Final = Range("offset", -limits.LABEL, limits.LABEL)


def label_range(objective: Objective) -> Range:
    """The labels that an objective can fit. Under a log link a mean is at most e^30."""
    if objective.name == "logloss":
        return Range("y", 0.0, 1.0, " for a logloss label, or one of objective.classes")
    if objective.name == "softmax":
        last = (len(objective.classes) or limits.CLASSES) - 1
        return Range("y", 0.0, last, " for a softmax class, or one of objective.classes", True)
    if objective.name == "lambdarank":
        return Range("y", 0.0, 31.0, " for a lambdarank grade", True)
    if objective.name == "poisson":
        return Range("y", 0.0, 1e13, " for a poisson count")
    if objective.name == "tweedie":
        return Range("y", 0.0, 1e13, " for a tweedie label")
    if objective.name == "gamma":
        return Range("y", 1e-300, 1e13, " for a gamma label; tweedie takes zeros")
    return Range("y", -limits.LABEL, limits.LABEL)


def read_vector(values: Any, allowed: Range, n_rows: int) -> list[float]:
    """One number a row, from a flat sequence or a single column."""
    allowed.check_shape(tuple(getattr(values, "shape", ())))
    cells = as_list(values, allowed.name)
    allowed.check_length(len(cells), n_rows)
    numbers = []
    for row, cell in enumerate(cells):
        is_wrapped = is_sequence(cell) and len(cell) == 1
        number = to_float(cell[0] if is_wrapped else cell, allowed.name, row)
        if not allowed.low <= number <= allowed.high or (allowed.is_whole and number % 1.0):
            allowed.refuse(row, number)
        numbers.append(number)
    return numbers


def count_targets(y: Any) -> int:
    """The columns of `y`."""
    if hasattr(y, "shape"):
        return max(1, y.shape[1]) if len(y.shape) == 2 else 1
    first: Any = next(iter(y), None) if is_sequence(y) else None
    return max(1, len(first)) if is_sequence(first) else 1


def target_names(y: Any) -> tuple[str, ...]:
    """The names of those columns, which only a reader of frames gives them."""
    return tuple(getattr(y, "target_names", ()))


def read_matrix(values: Any, allowed: Range, n_rows: int, width: int) -> list[list[float]]:
    """For each row, one number for each of `width` targets."""
    if width == 1:
        return [[number] for number in read_vector(values, allowed, n_rows)]
    rows = as_list(values, allowed.name)
    allowed.check_targets((len(rows), count_targets(values)), n_rows, width)
    for row, cells in enumerate(rows):
        if not is_sequence(cells) or len(cells) != width:
            raise ValueError(f"row {row} of {allowed.name} must have {width} numbers, one a target")
    columns = [
        read_vector([cells[column] for cells in rows], allowed.of_column(column), n_rows)
        for column in range(width)
    ]
    return list(map(list, zip(*columns, strict=True)))


def read_offsets(offset: Any, n_rows: int) -> list[float]:
    """The offsets, which are 0 unless given."""
    return [0.0] * n_rows if offset is None else read_vector(offset, OFFSETS, n_rows)


def read_examples(given: EvalSet, objective: Objective, columns: tuple[Column, ...]) -> Examples:
    """Checked rows, less those of weight zero, which count as deleted.

    `columns` are the model's, if it has any yet. A reader of frames skips all others.
    """
    table = read_table(given.X)
    n_rows = len(table.rows)
    labels = read_matrix(given.y, label_range(objective), n_rows, objective.n_targets)
    offsets = read_offsets(given.offset, n_rows)
    queries = [] if given.group is None else read_queries(given.group, n_rows)
    weights = [1.0] * n_rows
    if given.sample_weight is not None:
        weights = read_vector(given.sample_weight, WEIGHTS, n_rows)
    kept = [row for row in range(n_rows) if weights[row] > 0.0]
    check_rows_remain(n_rows, len(kept))
    weights = [weights[row] for row in kept]
    divisor = weight_divisor(mean(weights, [1.0] * len(kept)), max(weights), len(kept))
    return Examples(
        Table([table.rows[row] for row in kept], table.fields),
        [labels[row] for row in kept],
        [max(weight / divisor, limits.LEAST_WEIGHT) for weight in weights],
        [offsets[row] for row in kept],
        [queries[row] for row in kept] if queries else [],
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
