"""`bonsai.Dataset`: a table that is read and binned once, for any number of fits."""

from copy import copy as shallow_copy
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from bonsai.fast.cache import Cache
from bonsai.fast.data import Loaded, read_offsets, read_table, read_vector, without_frame
from bonsai.fast.data import read_labels as read_targets
from bonsai.fast.queries import read_queries
from bonsai.fast.table import Rows, is_on_gpu
from bonsai.fast.targets import named
from bonsai.reference import data
from bonsai.reference.cells import as_list, kind_of
from bonsai.reference.data import EvalSet
from bonsai.reference.forest import Objective
from bonsai.reference.job import eval_sets, is_one_set


class Dataset(Loaded):
    """Features, and optionally their labels, weights, offsets and queries, in place of `X`.

    A fit gives the bytes that it would on the data itself, whatever its parameters. Fits that
    agree on the bins share them. Threads may share a dataset.

    Args:
        X: Features, as `train` takes them.
        y: One label a row. This and the next three yield to those that a call passes.
        sample_weight: One weight a row.
        offset: One number a row that is added to its raw score.
        group: One query id a row, for `lambdarank`.
        copy: False saves a copy of `X`, which must then not change while the dataset is in use.
    """

    def __init__(
        self,
        X: Any,
        y: Any = None,
        *,
        sample_weight: Any = None,
        offset: Any = None,
        group: Any = None,
        copy: bool = True,
    ) -> None:
        table = read_table(X)
        super().__init__(table.copy() if copy else table)
        given = completed(EvalSet(X, y, sample_weight, offset, group))
        self.y, self.sample_weight, self.offset = read_rest(given, table.n_rows)
        self.group = (
            None if given.group is None else frozen(read_queries(given.group, table.n_rows))
        )

    def __len__(self) -> int:
        return self.table.n_rows

    def __repr__(self) -> str:
        return f"<bonsai dataset: {len(self):,} rows of {self.table.n_columns:,} columns>"

    def subset(self, rows: Any) -> Self:
        """The rows at some positions, or under a mask. Their features are not copied."""
        rows = read_rows(rows, len(self))
        part = shallow_copy(self)
        part.table, part.cache = self.table.subset(rows), Cache()
        part.y, part.sample_weight, part.offset, part.group = (
            None if values is None else frozen(values[rows], values)
            for values in (self.y, self.sample_weight, self.offset, self.group)
        )
        return part


def read_rest(given: EvalSet, n_rows: int) -> tuple[NDArray[Any] | None, ...]:
    """Copies of the labels, the weights and the offsets."""
    _, y, weights, offset, _ = completed(given)
    if weights is not None:
        weights = read_vector(weights, data.WEIGHTS, n_rows)
    labels = None if y is None else read_labels(y, n_rows)
    return frozen(labels, y), frozen(weights), frozen(read_offsets(offset, n_rows))


def frozen(values: NDArray[Any] | None, source: Any = None) -> NDArray[Any] | None:
    """A copy that nobody can change, with the names of the targets that `source` has."""
    if values is not None:
        values = named(np.array(values, order="C"), data.target_names(source))
        values.setflags(write=False)
    return values


def read_labels(y: Any, n_rows: int) -> NDArray[Any]:
    """Each row's label or labels. What they may be depends on the objective, so fits check that."""
    if (n_targets := data.count_targets(y)) > 1:
        return read_targets(y, Objective("mse", n_targets=n_targets), n_rows).T
    if is_on_gpu(y):
        return read_vector(y, data.label_range(Objective("mse")), n_rows)
    is_plain = type(y) is np.ndarray and kind_of(y) in ("f", "i", "u", "b")
    labels: NDArray[Any] = y if is_plain else np.array(as_list(y, "y"), object)
    if not is_plain and set(map(type, labels.flat)) <= {int, float, bool}:
        labels = np.array(labels.tolist())
    allowed = data.label_range(Objective("mse"))
    allowed.check_shape(labels.shape or (0, 0))
    allowed.check_length(len(labels), n_rows)
    return labels.reshape(-1)


def read_rows(rows: Any, n_rows: int) -> Rows:
    """Positions of rows, from a list of them or from a mask."""
    given = np.asarray(rows)
    if given.dtype == bool and given.shape == (n_rows,):
        return np.flatnonzero(given)
    is_whole = given.ndim == 1 and (given.dtype.kind in "iu" or not given.size)
    if not is_whole or ((given < 0) | (given >= n_rows)).any():
        raise ValueError(
            f"rows must be positions from 0 to {n_rows - 1}, or a mask of all {n_rows}"
        )
    return given.astype(np.intp)


def completed(given: EvalSet) -> EvalSet:
    """The arguments, with a dataset's own for those left out. A series of labels is an array."""
    X, y, weights, offset, group = given
    if isinstance(X, Dataset):
        y = X.y if y is None else y
        weights = X.sample_weight if weights is None else weights
        offset = X.offset if offset is None else offset
        group = X.group if group is None else group
    return EvalSet(X, without_frame(y, "y"), weights, offset, group)


def labelled(given: EvalSet, name: str = "training") -> EvalSet:
    """`completed`, for a use that needs labels."""
    given = completed(given)
    if given.y is None:
        raise ValueError(f"{name} needs labels: pass y, or a Dataset that has it")
    return given


def labelled_sets(eval_set: Any) -> list[EvalSet]:
    """`job.eval_sets`, where a dataset may stand for a pair."""
    items = [eval_set] if isinstance(eval_set, Dataset) else eval_set
    if isinstance(items, list | tuple) and (not is_one_set(items) or isinstance(items[1], Dataset)):
        items = [EvalSet(item, None) if isinstance(item, Dataset) else item for item in items]
    return [labelled(one, f"eval_set {index}") for index, one in enumerate(eval_sets(items))]
