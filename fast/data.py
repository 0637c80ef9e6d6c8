"""Twin of `reference/data.py`: the user's data as NumPy arrays.

NumPy finds that something is wrong; the reference, which words every error, then says what.
"""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any, Final

import numpy as np
from numpy.typing import NDArray

from bonsai.fast.cache import Cache
from bonsai.fast.queries import read_queries
from bonsai.fast.sparse import is_sparse, read_sparse
from bonsai.fast.table import Frame, Grid, Rows, Table, is_on_gpu
from bonsai.fast.targets import in_order
from bonsai.reference import data, limits
from bonsai.reference import table as listed
from bonsai.reference.cells import precision_of
from bonsai.reference.data import EvalSet, Range
from bonsai.reference.forest import Column, Forest, Objective
from bonsai.reference.schema import conform

Floats = NDArray[np.float64]

REAL_KINDS: Final = "fiub"
FRAME_LIBRARIES: Final = frozenset(("pandas", "polars", "pyarrow", "narwhals"))


class Loaded:
    """A table that is already read, with what fits have worked out about it."""

    def __init__(self, table: Table) -> None:
        self.table = table
        self.cache = Cache()

    @property
    def shape(self) -> tuple[int, int]:
        """The numbers of rows and of columns."""
        return self.table.n_rows, self.table.n_columns


@dataclass(frozen=True)
class Examples:
    """A table with a label for each row. Weights are 1 and offsets 0 where they are None."""

    table: Table
    labels: Floats  # with several targets, a row for each target
    weights: Floats | None
    offsets: Floats | None  # the CPU backend also takes a row for each output
    cache: Cache = field(default_factory=Cache)  # shared by all that came from one `Loaded`
    queries: Rows | None = None  # each row's, if they are to be ranked

    @property
    def n_rows(self) -> int:
        return self.table.n_rows

    @property
    def is_constant(self) -> bool:
        least = self.table.peers.merge(self.labels.min(axis=-1, initial=np.inf), np.minimum)
        return bool((least == self.greatest_labels()).all())

    @property
    def greatest_label(self) -> float:
        return float(self.greatest_labels().max())

    def greatest_labels(self) -> Any:
        return self.table.peers.merge(self.labels.max(axis=-1, initial=-np.inf), np.maximum)

    def conformed(self, columns: tuple[Column, ...]) -> "Examples":
        return replace(self, table=conform(self.table, columns))


def as_real_array(values: Any) -> NDArray[Any] | None:
    """The values as an array of real numbers, or None if they are not plainly that."""
    if isinstance(values, np.ma.MaskedArray) and values.dtype.kind in REAL_KINDS:
        return np.asarray(np.ma.filled(values.astype(precision_of(values)), np.nan))
    if isinstance(values, list | tuple) and np.ma.MaskedArray in set(map(type, values)):
        return None  # NumPy would drop the masks
    try:
        array = np.asarray(values)
    except (ValueError, TypeError):
        return None
    return array if array.dtype.kind in REAL_KINDS else None


def read_table(X: Any, columns: tuple[Column, ...] = ()) -> Table:
    """Features from a frame, an array or a list of rows. `columns` are the model's, if known."""
    if isinstance(X, Loaded):
        return X.table
    if hasattr(type(X), "columns"):  # asking a lazy frame itself would set it to work
        from bonsai.fast.frames import read_frame

        return read_frame(X, columns)
    if is_sparse(X):
        return read_sparse(X)
    listed.check_container(X)
    if is_on_gpu(X):
        from bonsai.fast.cuda.dlpack import borrow_table

        return borrow_table(X)
    array = as_real_array(X)
    if array is None or array.ndim != 2:
        return from_lists(listed.read_table(X))
    listed.check_shape(array.shape)
    return Grid(array, precision_of(X))


def from_lists(table: listed.Table) -> Table:
    """The reference's table as arrays."""
    array = np.array(table.rows, np.float64).reshape(len(table.rows), len(table.fields))
    if not any(one.levels for one in table.fields):
        return Grid(array, "float64")
    arrays = [
        np.nan_to_num(column, nan=-1).astype(np.int32) if one.levels else column
        for one, column in zip(table.fields, array.T, strict=True)
    ]
    return Frame(arrays, table.fields, len(array))


def without_frame(values: Any, name: str) -> Any:
    """A series or a table of pandas, polars or Arrow as an array. All else as it is."""
    if FRAME_LIBRARIES.isdisjoint(c.__module__.partition(".")[0] for c in type(values).__mro__):
        return values
    from bonsai.fast.frames import read_series

    return read_series(values, name)


def read_vector(values: Any, allowed: Range, n_rows: int) -> Floats:
    """One number a row, from a flat sequence or a single column."""
    values = without_frame(values, allowed.name)
    if is_on_gpu(values):
        from bonsai.fast.cuda.dlpack import borrow

        values = borrow(values, allowed.name).get()
    array = as_real_array(values)
    if array is None or array.shape[1:] not in ((), (1,)) or array.ndim == 0:
        return np.array(data.read_vector(values, allowed, n_rows), np.float64)
    allowed.check_length(len(array), n_rows)
    with np.errstate(over="ignore"):
        numbers: Floats = np.require(array.reshape(-1), np.float64, ["C", "A"])
    is_good = (allowed.low <= numbers) & (numbers <= allowed.high)
    if allowed.is_whole:
        is_good &= numbers == np.floor(numbers)
    if not is_good.all():
        row = int(np.argmin(is_good))
        allowed.refuse(row, float(numbers[row]))
    return numbers


def read_labels(y: Any, objective: Objective, n_rows: int) -> Floats:
    """One label a row, or with several targets a row of labels for each."""
    y = in_order(y, objective.target_names)
    return read_matrix(y, data.label_range(objective), n_rows, objective.n_targets)


def read_matrix(values: Any, allowed: Range, n_rows: int, width: int) -> Floats:
    """One number a row, or for each of several targets a row of those."""
    if width == 1:
        return read_vector(values, allowed, n_rows)
    array = values if is_on_gpu(values) else as_real_array(values)
    if array is None or array.shape[1:] != (width,):
        return np.array(data.read_matrix(values, allowed, n_rows, width), np.float64).T.copy()
    allowed.check_targets((array.shape[0], width), n_rows, width)
    return np.stack([read_vector(array[:, i], allowed.of_column(i), n_rows) for i in range(width)])


def read_offsets(offset: Any, n_rows: int) -> Floats | None:
    """The offsets, if any were given."""
    return None if offset is None else read_vector(offset, data.OFFSETS, n_rows)


def read_examples(
    mean: Callable[[Floats], float],
    given: EvalSet,
    objective: Objective,
    columns: tuple[Column, ...],
) -> Examples:
    """Checked rows, less those of weight zero, which count as deleted."""
    table = read_table(given.X, columns)
    labels = read_labels(given.y, objective, table.n_rows)
    offsets = read_offsets(given.offset, table.n_rows)
    queries = None if given.group is None else read_queries(given.group, table.n_rows)
    cache = given.X.cache if isinstance(given.X, Loaded) else Cache()
    n_rows, merge = table.n_all_rows, table.peers.merge
    if given.sample_weight is None:
        data.check_rows_remain(n_rows, n_rows)
        return Examples(table, labels, None, offsets, cache, queries)

    weights = read_vector(given.sample_weight, data.WEIGHTS, table.n_rows)
    n_kept = merge(int(np.count_nonzero(weights)), int.__add__)
    data.check_rows_remain(n_rows, n_kept)
    if n_kept < n_rows:
        kept = np.flatnonzero(weights)
        table = table.subset(kept)
        labels, weights = labels.take(kept, axis=-1), weights[kept]
        offsets = None if offsets is None else offsets[kept]
        queries = None if queries is None else queries[kept]
    divisor = data.weight_divisor(mean(weights), merge(float(weights.max(initial=0)), max), n_kept)
    if divisor != 1.0 or weights.min(initial=1) < limits.LEAST_WEIGHT:
        weights = np.maximum(weights / divisor, limits.LEAST_WEIGHT)
    uneven = None if merge(bool((weights == 1.0).all()), min) else weights
    return Examples(table, labels, uneven, offsets, cache, queries)


def starting_scores(forest: Forest, offsets: Floats | None, scores: Floats) -> Floats:
    """Fill `scores`, which has a row for each output, with the raw scores before any tree."""
    scores.T[:] = forest.base_scores
    if offsets is not None:
        scores += offsets
    return scores


def shaped(scores: Floats) -> Floats:
    """Scores that lie output after output, as users get them: a number or a row of them a row."""
    return scores[0] if len(scores) == 1 else np.ascontiguousarray(scores.T)
