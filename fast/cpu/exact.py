"""From a table to the exact splitter's lists: each column's rows, sorted once."""

from collections.abc import Callable
from types import ModuleType
from typing import Any, Final

import numpy as np
from numpy.typing import NDArray

from bonsai.fast.cpu.binning import column_groups, wide_codes
from bonsai.fast.table import Features, Table
from bonsai.reference.plan import Plan

LOW_HALF: Final = 2**32 - 1


def exact_splitter(kernels: ModuleType, crew: Any, table: Table, plan: Plan, partition: Any) -> Any:
    """An `ExactSplitter` that holds the table."""
    categories = dict.fromkeys(i for i, column in enumerate(plan.columns) if column.categories)
    wide = wide_codes(kernels, crew, table, plan, categories)
    splitter = kernels.ExactSplitter(plan, kernels.WideColumns(partition, *wide))
    groups = column_groups(table, crew.size)

    def sort_columns(task: int) -> None:
        for feature, column in zip(groups[task], table.columns(groups[task]), strict=True):
            if plan.columns[feature].kind != "category":
                splitter.store(feature, column, sorted_order(column, crew.stop_if_cancelled))

    crew.each(sort_columns, len(groups))
    return splitter


def sorted_order(column: Features, pause: Callable[[], None]) -> NDArray[np.int64]:
    """`argsort`, by sorting 32 bits of a value at a time with the row's place below them.

    NumPy sorts integers several times faster than it finds an order, and Ctrl-C is seen in between.
    """
    bits = column.astype(np.float64).view(np.int64)
    keys = np.where(bits < 0, bits ^ (2**63 - 1), bits)
    keys[np.isnan(column)] = 2**63 - 1
    places = np.arange(len(column))
    order = places
    for high_half in ((keys << 32) ^ -(2**63), keys & ~LOW_HALF):
        packed = high_half[order] | places
        pause()
        packed.sort()
        pause()
        order = order[packed & LOW_HALF]
        pause()
    return order
