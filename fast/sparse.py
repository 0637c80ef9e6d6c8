"""A SciPy sparse matrix as a table. An entry that it does not store is 0."""

import sys
from collections.abc import Iterator
from functools import cached_property
from typing import Any, Final

import numpy as np
from numpy.typing import NDArray

from bonsai.fast.table import Features, Grid, Rows, Table, rounded
from bonsai.reference.cells import precision_of
from bonsai.reference.forest import Column
from bonsai.reference.schema import Field, positions_of, precision_read
from bonsai.reference.table import check_shape

BATCH_CELLS: Final = 1 << 18  # of the buffer into which rows are scattered
BATCH_STEP: Final = 16  # rows, of which it holds a multiple


def is_sparse(X: Any) -> bool:
    """Whoever has such a matrix has imported SciPy."""
    return "scipy.sparse" in sys.modules and sys.modules["scipy.sparse"].issparse(X)


def read_sparse(X: Any) -> "Sparse":
    """The matrix by rows, each entry once. One that is so already is not copied."""
    check_shape(X.shape)
    if X.dtype.kind not in "fiub":
        raise ValueError(f"X is a sparse matrix of {X.dtype}, but must hold real numbers")
    matrix = by_rows(checked(X))
    if not matrix.has_canonical_format:
        matrix = matrix.tocsc()  # a stable sort, so duplicates add up as they do in `toarray`
        matrix.sum_duplicates()
        matrix = matrix.tocsr()
    precision = precision_of(X)
    values = rounded(matrix.data, precision, np.dtype(precision))
    fields = (Field(None, precision),) * X.shape[1]
    return Sparse(with_values(matrix, values), fields, np.zeros(X.shape[1], precision))


def checked(X: Any) -> Any:
    """Another matrix on the same arrays. SciPy's conversions trust every index, as we do."""
    try:
        if X.format == "coo":
            return type(X)((X.data, (X.row, X.col)), shape=X.shape)
        matrix = with_values(X, X.data) if X.format in ("csr", "csc", "bsr") else X.tocsr()
        matrix.check_format(full_check=True)
    except ValueError as problem:
        raise ValueError(f"X is a damaged sparse matrix: {problem}") from None
    return matrix


def by_rows(X: Any) -> Any:
    """A CSR array whose duplicates are still apart, and in the order in which they were stored."""
    from scipy.sparse import csr_array

    matrix = csr_array(X.tocsr())
    if matrix.nnz == X.nnz or X.format != "coo":
        return matrix
    order = np.argsort(X.row, kind="stable")
    starts = np.searchsorted(X.row[order], np.arange(X.shape[0] + 1))
    return csr_array((X.data[order], X.col[order], starts), shape=X.shape)


def with_values(matrix: Any, values: NDArray[Any]) -> Any:
    """A matrix that has other values in the same places."""
    return type(matrix)((values, matrix.indices, matrix.indptr), shape=matrix.shape)


class Sparse(Table):
    """A CSR matrix of floats. `fills` has, for each column, what an absent entry has become."""

    def __init__(
        self, matrix: Any, fields: tuple[Field, ...], fills: Features, kept: Rows | None = None
    ) -> None:
        super().__init__(fields, matrix.shape[0], kept)
        self.matrix = matrix
        self.fills = fills
        self.dtype = matrix.dtype
        self.batch_rows = BATCH_STEP * max(1, BATCH_CELLS // (BATCH_STEP * max(1, len(fields))))

    @cached_property
    def by_row(self) -> Any:
        """The rows that count."""
        return self.matrix if self.kept is None else self.matrix[self.kept]

    @cached_property
    def by_column(self) -> Any:
        """All rows, as a CSC matrix."""
        return self.matrix.tocsc()

    @property
    def has_names(self) -> bool:
        """The columns of a file have, and those of a matrix have not."""
        return self.n_columns > 0 and self.fields[0].name is not None

    @property
    def density(self) -> float:
        return float(self.matrix.nnz / max(1, self.matrix.shape[0] * self.n_columns))

    def stored(self, position: int) -> NDArray[Any]:
        entries = slice(*self.by_column.indptr[position : position + 2])
        column = np.full(self.matrix.shape[0], self.fills[position], self.dtype)
        column[self.by_column.indices[entries]] = self.by_column.data[entries]
        return column

    def subset(self, rows: Rows) -> Table:
        return Sparse(self.matrix, self.fields, self.fills, self.among_stored(rows))

    def copy(self) -> Table:
        return Sparse(self.matrix.copy(), self.fields, self.fills, self.kept)

    def taken(self, positions: Rows, repeatedly: bool = False) -> "Sparse":
        """Some columns, without names. If many calls follow, they share one transposition."""
        if repeatedly:
            matrix = self.by_column[:, positions].tocsr()
            matrix = matrix if self.kept is None else matrix[self.kept]
        else:
            matrix = self.by_row[:, positions]
        fields = tuple(map(self.fields.__getitem__, positions.tolist()))
        if self.has_names:
            fields = tuple(field._replace(name=None) for field in fields)
            matrix.sort_indices()
        return Sparse(matrix, fields, self.fills[positions])

    def positions_of(self, columns: tuple[Column, ...], wanted: Rows) -> Rows:
        """Where the table has some of a model's columns."""
        if not self.has_names and len(columns) == self.n_columns:
            return wanted
        return np.array(positions_of(self.fields, columns), np.intp)[wanted]

    def select(self, positions: list[int], columns: tuple[Column, ...]) -> Table:
        if positions != list(range(self.n_columns)):
            return self.taken(np.array(positions)).select(list(range(len(columns))), columns)
        if all(column.kind != "category" and column.reading == "plain" for column in columns):
            return self
        fields = tuple(
            Field(None, "float32" if column.kind == "category" else precision_read(field, column))
            for field, column in zip(self.fields, columns, strict=True)
        )
        dtype = max(self.dtype.name, *(field.precision for field in fields))
        matrix, fills = self.matrix.astype(dtype).tocsc(), self.fills.astype(dtype)
        for position, column in enumerate(columns):
            if column.kind == "category" or column.reading == "zero_missing":
                entries = slice(*matrix.indptr[position : position + 2])
                given = np.append(matrix.data[entries], fills[position])[:, None]
                read = Grid(given, self.fields[position].precision).select([0], (column,)).stored(0)
                matrix.data[entries], fills[position] = read[:-1], read[-1]
        return Sparse(matrix.tocsr(), fields, fills, self.kept)

    def as_trained(self, columns: tuple[Column, ...]) -> Table:
        is_narrow = np.array([column.precision == "float32" for column in columns])
        if self.dtype == np.float32 or not is_narrow.any():
            return self
        values = rounded(self.matrix.data, "float32", np.dtype(np.float32))
        if not is_narrow.all():
            values = np.where(is_narrow[self.matrix.indices], values, self.matrix.data)
        fills = self.fills.astype(values.dtype)
        return Sparse(with_values(self.matrix, values), self.fields, fills, self.kept)

    def cells(self, block: slice, group: range) -> Features:
        wanted = slice(group.start, group.stop)
        if len(group) == self.n_columns:
            part = self.by_row[block].tocoo()
        else:
            part = self.by_column[:, wanted].tocsr()[self.among_stored(block)].tocoo()
        cells: Features = np.tile(self.fills[wanted], (part.shape[0], 1))
        cells[part.row, part.col] = part.data
        return cells

    def columns(self, group: range) -> Features:
        return np.stack([self.stored(i)[self.among_stored(slice(None))] for i in group])

    def batches(self, block: slice) -> Iterator[tuple[slice, Features]]:
        """The entries of a few rows at a time are scattered over the fills, and taken back."""
        matrix, rows, size = self.by_row, range(self.n_rows)[block], self.batch_rows
        buffer = np.tile(self.fills, (min(size, len(rows)), 1))
        cells, row_starts = buffer.reshape(-1), np.arange(0, buffer.size, self.n_columns)
        for first in range(0, len(rows), size):
            starts = matrix.indptr[rows[first] :][: min(size, len(rows) - first) + 1]
            n_rows, entries = len(starts) - 1, slice(starts[0], starts[-1])
            places = row_starts[:n_rows].repeat(starts[1:] - starts[:-1]) + matrix.indices[entries]
            cells[places] = matrix.data[entries]
            yield slice(first, first + n_rows), buffer[:n_rows]
            if first + size < len(rows):
                cells[places] = self.fills.take(matrix.indices[entries])
