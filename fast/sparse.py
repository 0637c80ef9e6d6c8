"""A SciPy sparse matrix as a table. An entry that it does not store is 0."""

import sys
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bonsai.fast.table import Features, Grid, Rows, Table, rounded
from bonsai.reference.cells import precision_of
from bonsai.reference.forest import Column
from bonsai.reference.schema import Field, precision_read
from bonsai.reference.table import check_shape


def is_sparse(X: Any) -> bool:
    """Whoever has such a matrix has imported SciPy."""
    return "scipy.sparse" in sys.modules and sys.modules["scipy.sparse"].issparse(X)


def read_sparse(X: Any) -> "Sparse":
    """The matrix by rows, each entry once. One that is so already is not copied."""
    from scipy.sparse import csr_array

    check_shape(X.shape)
    if X.dtype.kind not in "fiub":
        raise ValueError(f"X is a sparse matrix of {X.dtype}, but must hold real numbers")
    matrix = in_stored_order(X) if X.format == "coo" else csr_array(X.tocsr())
    try:
        matrix.check_format(full_check=True)
    except ValueError as problem:
        raise ValueError(f"X is a damaged sparse matrix: {problem}") from None
    if not matrix.has_canonical_format:
        matrix = matrix.tocsc()  # a stable sort, so duplicates add up as they do in `toarray`
        matrix.sum_duplicates()
        matrix = matrix.tocsr()
    precision = precision_of(X)
    values = rounded(matrix.data, precision, np.dtype(precision))
    fields = (Field(None, precision),) * X.shape[1]
    return Sparse(with_values(matrix, values), fields, np.zeros(X.shape[1], precision))


def in_stored_order(coo: Any) -> Any:
    """A matrix of coordinates by rows, with its duplicates still apart."""
    from scipy.sparse import csr_array

    order = np.argsort(coo.row, kind="stable")
    starts = np.searchsorted(coo.row[order], np.arange(coo.shape[0] + 1))
    return csr_array((coo.data[order], coo.col[order], starts), shape=coo.shape)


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

    @cached_property
    def by_row(self) -> Any:
        """The rows that count."""
        return self.matrix if self.kept is None else self.matrix[self.kept]

    @cached_property
    def by_column(self) -> Any:
        """All rows, as a CSC matrix."""
        return self.matrix.tocsc()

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

    def select(self, positions: list[int], columns: tuple[Column, ...]) -> Table:
        """A matrix has no names, so its columns are the model's already. Some are read anew."""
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
        part = self.by_row[block, group.start : group.stop].tocoo()
        cells: Features = np.tile(self.fills[group.start : group.stop], (part.shape[0], 1))
        cells[part.row, part.col] = part.data
        return cells

    def columns(self, group: range) -> Features:
        return np.stack([self.stored(i)[self.among_stored(slice(None))] for i in group])
