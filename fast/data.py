"""Twin of `reference/data.py`: the user's data as NumPy arrays, copied only a block at a time.

NumPy finds that something is wrong; the reference, which words every error, then says what.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Final

import numpy as np
from numpy.typing import NDArray

from bonsai.reference import data, limits
from bonsai.reference.data import EvalSet, Range
from bonsai.reference.forest import Column, Precision

Floats = NDArray[np.float64]
Features = NDArray[np.floating[Any]]

BLOCK_CELLS: Final = 1 << 17
LEAST_BLOCK_ROWS: Final = 256
LEAST_COLUMN_ROWS: Final = 1024  # a block of a few columns needs more rows to repay a call to NumPy
REAL_KINDS: Final = "fiub"
GPU_MEMORY: Final = (2, 13)  # DLPack's kDLCUDA and kDLCUDAManaged


class Table:
    """The user's array, in any layout and numeric type, seen as float32 or float64 features."""

    def __init__(
        self,
        array: NDArray[Any],
        precision: Precision,
        kept: NDArray[np.intp] | None = None,
        narrowed: list[int] | None = None,
    ) -> None:
        self.array = array
        self.precision = precision
        self.kept = kept  # the rows that count, if not all do
        self.narrowed = narrowed or []  # the columns to round to float32
        self.n_rows: int = len(array if kept is None else kept)
        self.n_columns: int = array.shape[1]
        self.dtype = np.dtype("float32" if len(self.narrowed) == self.n_columns else precision)

    @property
    def precisions(self) -> tuple[Precision, ...]:
        return (self.precision,) * self.n_columns

    @cached_property
    def on_host(self) -> NDArray[Any]:
        """A copy of an array that is on a GPU. The CUDA backend never asks for it."""
        array: Any = self.array
        return np.asarray(array.get())

    def as_trained(self, columns: tuple[Column, ...]) -> "Table":
        """`predict.as_trained`: the table with the columns that were trained as float32 rounded."""
        if self.precision == "float32":
            return self
        narrowed = [index for index, column in enumerate(columns) if column.precision == "float32"]
        return Table(self.array, self.precision, self.kept, narrowed) if narrowed else self

    def blocks(
        self, most_rows: int = limits.ROWS, least_rows: int = LEAST_BLOCK_ROWS
    ) -> list[slice]:
        """Runs of rows that are small enough to copy and to keep in the cache."""
        size = min(most_rows, max(least_rows, BLOCK_CELLS // self.n_columns))
        return [slice(first, first + size) for first in range(0, self.n_rows, size)]

    def rows(self, block: slice) -> Features:
        """Some rows, contiguous and aligned. They may be the user's own memory."""
        values = self.cells(block, range(self.n_columns))
        is_ready = values.flags.c_contiguous and values.flags.aligned
        return values if is_ready else values.copy()

    def columns(self, group: range) -> Features:
        """A copy of some columns, each as one row."""
        columns = np.empty((len(group), self.n_rows), self.dtype)
        for block in self.blocks(least_rows=LEAST_COLUMN_ROWS):
            columns[:, block] = self.cells(block, group).T
        return columns

    def cells(self, block: slice, group: range) -> Features:
        rows = block if self.kept is None else self.kept[block]
        array = self.array if isinstance(self.array, np.ndarray) else self.on_host
        values: Features = array[rows, group.start : group.stop]
        if values.dtype == self.dtype and not self.narrowed:
            return values
        with np.errstate(all="ignore"):  # what float32 cannot hold becomes infinite, by design
            values = values.astype(self.precision)
            if values.dtype == self.dtype:
                rounded = [index - group.start for index in self.narrowed if index in group]
                values[:, rounded] = values[:, rounded].astype(np.float32)
            return values.astype(self.dtype, copy=False)


@dataclass(frozen=True)
class Examples:
    """A table with a label for each row. Weights are 1 and offsets 0 where they are None."""

    table: Table
    labels: Floats
    weights: Floats | None
    offsets: Floats | None

    @property
    def precisions(self) -> tuple[Precision, ...]:
        return self.table.precisions

    @property
    def n_rows(self) -> int:
        return self.table.n_rows

    @property
    def is_constant(self) -> bool:
        return bool(self.labels.min() == self.labels.max())


def is_on_gpu(values: Any) -> bool:
    """Whether this is an array in a CUDA card's memory."""
    if isinstance(values, np.ndarray) or not hasattr(values, "__dlpack_device__"):
        return False
    try:
        return values.__dlpack_device__()[0] in GPU_MEMORY
    except (TypeError, ValueError, BufferError):  # Arrow refuses to say where nulls are kept
        return False


def as_real_array(values: Any) -> NDArray[Any] | None:
    """The values as an array of real numbers, or None if they are not plainly that."""
    if isinstance(values, np.ma.MaskedArray) and values.dtype.kind in REAL_KINDS:
        return np.asarray(np.ma.filled(values.astype(data.precision_of(values)), np.nan))
    if isinstance(values, list | tuple) and np.ma.MaskedArray in set(map(type, values)):
        return None  # NumPy would drop the masks
    try:
        array = np.asarray(values)
    except (ValueError, TypeError):
        return None
    return array if array.dtype.kind in REAL_KINDS else None


def read_table(X: Any) -> Table:
    """Features from an array or a list of rows."""
    data.check_container(X)
    if is_on_gpu(X):
        from bonsai.fast.cuda.dlpack import borrow_table

        return borrow_table(X)
    array = as_real_array(X)
    if array is None or array.ndim != 2:
        listed = data.read_table(X)
        array = np.array(listed.rows, np.float64).reshape(len(listed.rows), len(listed.precisions))
    data.check_shape(array.shape)
    return Table(array, data.precision_of(X))


def read_vector(values: Any, allowed: Range, n_rows: int) -> Floats:
    """One number a row, from a flat sequence or a single column."""
    if is_on_gpu(values):
        from bonsai.fast.cuda.dlpack import borrow

        values = borrow(values, allowed.name).get()
    array = as_real_array(values)
    if array is None or array.shape[1:] not in ((), (1,)) or array.ndim == 0:
        return np.array(data.read_vector(values, allowed, n_rows), np.float64)
    allowed.check_length(len(array), n_rows)
    with np.errstate(over="ignore"):
        numbers: Floats = np.require(array.reshape(-1), np.float64, ["C", "A"])
    if n_rows and not (allowed.low <= numbers.min() and numbers.max() <= allowed.high):
        row = int(np.argmin((allowed.low <= numbers) & (numbers <= allowed.high)))
        allowed.refuse(row, float(numbers[row]))
    return numbers


def read_offsets(offset: Any, n_rows: int) -> Floats | None:
    """The offsets, if any were given."""
    return None if offset is None else read_vector(offset, data.OFFSETS, n_rows)


def read_examples(mean: Callable[[Floats], float], given: EvalSet, objective: str) -> Examples:
    """Checked rows, less those of weight zero, which count as deleted."""
    table = read_table(given.X)
    labels = read_vector(given.y, data.label_range(objective), table.n_rows)
    offsets = read_offsets(given.offset, table.n_rows)
    if given.sample_weight is None:
        data.check_rows_remain(table.n_rows, table.n_rows)
        return Examples(table, labels, None, offsets)

    weights = read_vector(given.sample_weight, data.WEIGHTS, table.n_rows)
    data.check_rows_remain(table.n_rows, int(np.count_nonzero(weights)))
    if not weights.all():
        kept = np.flatnonzero(weights)
        table = Table(table.array, table.precision, kept)
        labels, weights = labels[kept], weights[kept]
        offsets = None if offsets is None else offsets[kept]
    divisor = data.weight_divisor(mean(weights), float(weights.max()), table.n_rows)
    if divisor != 1.0 or weights.min() < limits.LEAST_WEIGHT:
        weights = np.maximum(weights / divisor, limits.LEAST_WEIGHT)
    return Examples(table, labels, None if (weights == 1.0).all() else weights, offsets)


def starting_scores(
    base: float, offsets: Floats | None, n_rows: int, out: Floats | None = None
) -> Floats:
    """The raw scores before any tree."""
    scores = np.empty(n_rows) if out is None else out
    scores.fill(base)
    if offsets is not None:
        scores += offsets
    return scores
