"""Twin of `reference/table.py`: features where the user left them, copied a block at a time."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any, Final

import numpy as np
from numpy.typing import NDArray

from bonsai.fast.peers import ALONE
from bonsai.fast.room import Room
from bonsai.reference import limits
from bonsai.reference.cells import as_category
from bonsai.reference.forest import Category, Column, Precision
from bonsai.reference.schema import NEAR_ZERO, Field, code_of_others, codes_of, precision_read

Features = NDArray[np.floating[Any]]
Rows = NDArray[np.intp]

BLOCK_CELLS: Final = 1 << 17
LEAST_BLOCK_ROWS: Final = 256
LEAST_COLUMN_ROWS: Final = 1024  # a block of a few columns needs more rows to repay a call to NumPy
GPU_MEMORY: Final = (2, 13)  # DLPack's kDLCUDA and kDLCUDAManaged


def is_on_gpu(values: Any) -> bool:
    """Whether this is an array in a CUDA card's memory."""
    if isinstance(values, np.ndarray) or not hasattr(values, "__dlpack_device__"):
        return False
    try:
        return values.__dlpack_device__()[0] in GPU_MEMORY
    except (TypeError, ValueError, BufferError):  # Arrow refuses to say where nulls are kept
        return False


class Table(ABC):
    """Features in any layout and numeric type, seen as blocks of one floating-point `dtype`."""

    dtype: np.dtype[Any]
    peers = ALONE  # who holds the other rows
    room = Room()  # where its bins go
    batch_rows: int = limits.ROWS  # the most that `batches` gives at once

    def __init__(self, fields: tuple[Field, ...], n_rows: int, kept: Rows | None) -> None:
        self.fields = fields
        self.kept = kept  # the rows that count, if not all do
        self.n_rows = n_rows if kept is None else len(kept)
        self.n_columns = len(fields)

    @abstractmethod
    def stored(self, position: int) -> NDArray[Any]:
        """One column as it was given, with the rows that do not count."""

    @abstractmethod
    def subset(self, rows: Rows) -> "Table":
        """Some of the rows that count, without a copy of them."""

    @abstractmethod
    def copy(self) -> "Table":
        """The table in memory of its own."""

    @abstractmethod
    def as_trained(self, columns: tuple[Column, ...]) -> "Table":
        """`predict.as_trained`: the table with the columns that were trained as float32 rounded."""

    @abstractmethod
    def cells(self, block: slice, group: range) -> Features:
        """Some rows of some columns, in any layout. They may be the user's own memory."""

    @property
    def precisions(self) -> tuple[Precision, ...]:
        return tuple(field.precision for field in self.fields)

    def among_stored(self, rows: slice | Rows) -> Any:
        return rows if self.kept is None else self.kept[rows]

    @property
    def n_all_rows(self) -> int:
        """The rows of all `peers`, who must all ask at once."""
        return self.peers.merge(self.n_rows, int.__add__)

    def pieces(self) -> Iterator[tuple[int, "Table"]]:
        """Runs of rows that are in memory, each with its first row's number."""
        yield 0, self

    def row_numbers(self) -> Rows | None:
        """Each row's number among those of all `peers`, unless that is its place here."""
        return None

    def gathered(self, values: NDArray[Any]) -> NDArray[Any]:
        """Values whose last axis has these rows, with those of all `peers`, in order."""
        return values

    def at_hand(self) -> "Table":
        """The table, ready for threads to ask for its `cells` again and again."""
        return self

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

    def batches(self, block: slice) -> Iterator[tuple[slice, Features]]:
        """`rows`, in runs that each come with their place in the block, and last until the next."""
        yield slice(0, None), self.rows(block)

    def columns(self, group: range) -> Features:
        """A copy of some columns, each as one row."""
        columns = np.empty((len(group), self.n_rows), self.dtype)
        for block in self.blocks(least_rows=LEAST_COLUMN_ROWS):
            columns[:, block] = self.cells(block, group).T
        return columns

    def tally(self, position: int) -> dict[Category, int]:
        """`schema.AnyTable.tally`."""
        field, values = self.fields[position], self.stored(position)[self.among_stored(slice(None))]
        if field.is_coded:
            counts = np.bincount(values.astype(np.intp) + 1, minlength=len(field.levels) + 1)[1:]
            levels = field.levels
        else:
            distinct, counts = np.unique(values[values == values], return_counts=True)
            levels = [as_category(value, field.precision) for value in distinct.tolist()]
        tally: Counter[Category] = Counter()
        for place in np.flatnonzero(counts).tolist():
            tally[levels[place]] += int(counts[place])
        return tally

    def select(self, positions: list[int], columns: tuple[Column, ...]) -> "Table":
        """`schema.AnyTable.select`."""
        arrays, fields = [], []
        for position, column in zip(positions, columns, strict=True):
            if column.kind == "category":
                arrays.append(self.codes(position, column))
                fields.append(Field(None, "float32"))
            else:
                values = self.numbers(position)
                arrays.append(without_zeros(values) if column.reading == "zero_missing" else values)
                fields.append(Field(None, precision_read(self.fields[position], column)))
        return Frame(arrays, tuple(fields), len(arrays[0]), self.kept)

    def numbers(self, position: int) -> NDArray[Any]:
        """A column as numbers. `schema.check_kind` has seen that no row that counts holds text."""
        field, values = self.fields[position], self.stored(position)
        if not field.is_coded:
            return values
        levels = [np.nan if isinstance(x, str) else x for x in field.levels]
        try:
            return decoded(values, levels, float)
        except OverflowError:
            raise ValueError(f"column {field.name!r} holds an integer beyond all floats") from None

    def codes(self, position: int, column: Column) -> NDArray[np.float32]:
        """A column as the codes that the model has for its values."""
        field, values = self.fields[position], self.stored(position)
        levels: Sequence[Category] = field.levels
        if not field.is_coded:
            distinct, values = np.unique(values, return_inverse=True)  # NaN is last, and once
            levels = [as_category(x, field.precision) for x in distinct.tolist() if x == x]
        known, other = codes_of(column), code_of_others(column)
        return decoded(values, [known.get(level, other) for level in levels], np.float32)


class Grid(Table):
    """One array of numbers."""

    def __init__(
        self,
        array: NDArray[Any],
        precision: Precision,
        kept: Rows | None = None,
        rounding: Precision | None = None,
    ) -> None:
        super().__init__((Field(None, precision),) * array.shape[1], len(array), kept)
        self.array = array
        self.precision: Precision = precision
        self.dtype = np.dtype(rounding or precision)

    @cached_property
    def on_host(self) -> NDArray[Any]:
        """The array, or a copy of one that is on a GPU. The CUDA backend never asks for that."""
        array: Any = self.array
        return np.asarray(array.get()) if is_on_gpu(array) else self.array

    def stored(self, position: int) -> NDArray[Any]:
        return self.on_host[:, position]

    def subset(self, rows: Rows) -> Table:
        return Grid(self.array, self.precision, self.among_stored(rows))

    def copy(self) -> Table:
        return Grid(self.array.copy("K"), self.precision, self.kept)

    def select(self, positions: list[int], columns: tuple[Column, ...]) -> Table:
        readings = {"coded" if c.kind == "category" else c.reading for c in columns}
        if readings == {"widened"}:
            return Grid(self.array, "float64", self.kept)
        return self if readings == {"plain"} else super().select(positions, columns)

    def as_trained(self, columns: tuple[Column, ...]) -> Table:
        if self.precision == "float32" or all(c.precision == "float64" for c in columns):
            return self
        if all(column.precision == "float32" for column in columns):
            return Grid(self.array, self.precision, self.kept, "float32")
        return super().select(list(range(self.n_columns)), columns).as_trained(columns)

    def cells(self, block: slice, group: range) -> Features:
        values: Features = self.on_host[self.among_stored(block), group.start : group.stop]
        return values if values.dtype == self.dtype else rounded(values, self.precision, self.dtype)


class Frame(Table):
    """An array for each column. That of a coded field holds places in its levels, or −1."""

    def __init__(
        self,
        arrays: Sequence[NDArray[Any]],
        fields: tuple[Field, ...],
        n_rows: int,
        kept: Rows | None = None,
        roundings: Sequence[Precision] = (),
    ) -> None:
        super().__init__(fields, n_rows, kept)
        self.arrays = arrays
        self.roundings = roundings or self.precisions
        self.dtype = np.dtype("float64" if "float64" in self.roundings else "float32")

    def stored(self, position: int) -> NDArray[Any]:
        return self.arrays[position]

    def subset(self, rows: Rows) -> Table:
        return Frame(self.arrays, self.fields, len(rows), self.among_stored(rows))

    def copy(self) -> Table:
        return Frame([array.copy() for array in self.arrays], self.fields, self.n_rows, self.kept)

    def as_trained(self, columns: tuple[Column, ...]) -> Table:
        pairs = zip(self.fields, columns, strict=True)
        roundings = [min(field.precision, column.precision) for field, column in pairs]
        return Frame(self.arrays, self.fields, self.n_rows, self.kept, roundings)

    def cells(self, block: slice, group: range) -> Features:
        rows = self.among_stored(block)
        cells = np.empty((len(group), len(range(self.n_rows)[block])), self.dtype)
        for place, position in enumerate(group):
            values, precision = self.arrays[position][rows], self.fields[position].precision
            if self.roundings[position] != precision:
                values = rounded(values, precision, np.dtype(np.float32))
            cells[place] = values
        return cells.T

    def columns(self, group: range) -> Features:
        return self.cells(slice(None), group).T


def decoded(places: NDArray[Any], levels: Sequence[Any], dtype: Any) -> NDArray[Any]:
    """The level at each place, and NaN for −1."""
    values: NDArray[Any] = np.array([*levels, np.nan], dtype).take(places)
    return values


def without_zeros(values: NDArray[Any]) -> NDArray[Any]:
    """A copy in which what `zero_missing` takes for zero is missing."""
    return np.where((values >= -NEAR_ZERO) & (values <= NEAR_ZERO), np.nan, values)


def rounded(values: NDArray[Any], precision: Precision, dtype: np.dtype[Any]) -> Features:
    """The values in their own precision first, as the reference reads them, and then as `dtype`."""
    with np.errstate(all="ignore"):  # what float32 cannot hold becomes infinite, by design
        return values.astype(precision, copy=False).astype(dtype, copy=False)
