"""From a sparse table to its `SparseBins`, in time and memory that follow the stored entries."""

from types import ModuleType
from typing import Any, Final

import numpy as np

from bonsai.fast.cache import Cache
from bonsai.fast.cpu.binning import key_of_cuts, wide_codes
from bonsai.fast.data import Floats
from bonsai.fast.sparse import Sparse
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
    by_column = table.by_row.tocsc()
    values, starts = by_column.data, by_column.indptr.tolist()
    max_bin = limits.ROWS if plan.params.splitter == "exact" else plan.params.max_bin
    tops = []
    for feature, column in enumerate(plan.columns):
        if column.kind == "category":
            tops.append(np.arange(float(max(1, len(column.categories)))))
        elif feature in plan.cuts:
            tops.append(np.array([*plan.cuts[feature], np.inf]))
        else:
            stored = values[starts[feature] : starts[feature + 1]]
            stored.sort()
            n_absent = table.n_rows - len(stored)
            tops.append(kernels.sparse_tops(stored, table.fills[feature], n_absent, max_bin))
    return tops
