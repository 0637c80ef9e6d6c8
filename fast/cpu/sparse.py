"""From a sparse table to its `SparseBins`, in time and memory that follow the stored entries."""

import functools
from collections.abc import Callable
from types import ModuleType
from typing import Any, Final, cast

import numpy as np

from bonsai.fast.cache import Cache
from bonsai.fast.cpu.binning import key_of_cuts, wide_codes
from bonsai.fast.data import Floats
from bonsai.fast.sparse import Sparse
from bonsai.fast.table import BLOCK_CELLS, Features
from bonsai.reference import limits
from bonsai.reference.plan import Plan

DENSITY: Final = 1 / 8  # above which bytes for all cells are faster, and hardly larger


def is_best_left_sparse(table: Sparse, plan: Plan) -> bool:
    """Whether a table goes to the `SparseSplitter`, or to the bins that have a byte a cell."""
    return plan.params.splitter == "exact" or table.density <= DENSITY


def sparse_splitter(
    kernels: ModuleType, crew: Any, table: Sparse, plan: Plan, partition: Any, cache: Cache
) -> Any:
    """A `SparseSplitter` that holds the table."""

    def encode() -> Any:
        matrix, bins = table.by_row, kernels.SparseBins(table_tops(kernels, table, plan))
        bins.fill(crew, matrix.indptr.astype(np.int64), matrix.indices, matrix.data, table.fills)
        return bins

    key = (key_of_cuts(kernels, table, plan), "sparse", plan.params.splitter == "exact")
    no_wide = kernels.WideColumns(partition, *wide_codes(kernels, crew, table, plan, {}))
    return kernels.SparseSplitter(plan, no_wide, cache.get(key, encode))


def table_tops(kernels: ModuleType, table: Sparse, plan: Plan) -> list[Floats]:
    """For each column, the greatest value of each bin. Under `exact` every value has its own."""
    max_bin = limits.ROWS if plan.params.splitter == "exact" else plan.params.max_bin
    tops_of, tops = quantile_tops(kernels, table, max_bin), []
    for feature, column in enumerate(plan.columns):
        if column.kind == "category":
            tops.append(np.arange(float(max(1, len(column.categories)))))
        elif feature in plan.cuts:
            tops.append(np.array([*plan.cuts[feature], np.inf]))
        else:
            tops.append(tops_of(feature))
    return tops


def quantile_tops(kernels: ModuleType, table: Sparse, max_bin: int) -> Callable[[int], Floats]:
    """What gives a column's tops. If all entries are alike, as flags are, their number decides."""
    matrix, fills = table.by_row, table.fills.tolist()

    def of_sorted(stored: Features, fill: float) -> Floats:
        return cast(Floats, kernels.sparse_tops(stored, fill, table.n_rows - len(stored), max_bin))

    if matrix.nnz and matrix.data.min() == matrix.data.max():
        size = BLOCK_CELLS + table.n_columns
        parts = (matrix.indices[first : first + size] for first in range(0, matrix.nnz, size))
        counts = np.asarray(sum(np.bincount(x, minlength=table.n_columns) for x in parts)).tolist()
        of_count = functools.cache(lambda n, fill: of_sorted(matrix.data[:1].repeat(n), fill))
        return lambda feature: of_count(counts[feature], fills[feature])

    by_column = matrix.tocsc()
    values, starts = by_column.data, by_column.indptr.tolist()
    return lambda i: of_sorted(np.sort(values[starts[i] : starts[i + 1]]), fills[i])
