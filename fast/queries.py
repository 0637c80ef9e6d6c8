"""Twin of `reference/queries.py`, and of `rows_by_query` in `reference/lambdarank.py`."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from bonsai.fast.table import Rows, is_on_gpu
from bonsai.reference import queries


def read_queries(group: Any, n_rows: int) -> Rows:
    """Each row's query, numbered in the order of first appearance."""
    if is_on_gpu(group):
        from bonsai.fast.cuda.dlpack import borrow

        group = borrow(group, "group").get()
    if hasattr(group, "__array__") and not np.ma.isMaskedArray(group):
        ids = group = np.asarray(group)
        is_plain = ids.dtype != object and ids.shape in ((n_rows,), (n_rows, 1))
        if is_plain and n_rows and (ids == ids).all():
            return numbered(ids.reshape(-1))
    return np.array(queries.read_queries(group, n_rows), np.intp)


def numbered(ids: NDArray[Any]) -> Rows:
    """Only the first of each run of equal ids is sorted, and a query is usually one run."""
    heads = np.flatnonzero(np.concatenate([[True], ids[1:] != ids[:-1]]))
    _, firsts, places = np.unique(ids[heads], return_index=True, return_inverse=True)
    numbers = np.repeat(firsts.argsort().argsort()[places], np.diff(heads, append=len(ids)))
    queries.check_size(int(np.bincount(numbers).max()))
    return numbers


class Members(NamedTuple):
    """Query `q` has the rows `rows[starts[q] : starts[q + 1]]`."""

    rows: Rows
    starts: Rows


def rows_by_query(numbers: Rows, labels: NDArray[np.float64]) -> Members:
    """The rows of each query, the worst label first, and otherwise in the table's order."""
    by_label = labels.astype(np.uint8).argsort(kind="stable")
    sizes = np.bincount(numbers)
    narrow = numbers.astype(np.min_scalar_type(len(sizes)))  # 16 bits get a radix sort
    rows = by_label[narrow[by_label].argsort(kind="stable")]
    return Members(rows, np.concatenate([[0], sizes[sizes > 0].cumsum()]))
