"""scikit-learn's conventions for features, seeds and jobs, in the terms of `bonsai.train`."""

import reprlib
from numbers import Integral
from typing import Any

import narwhals as nw
import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator
from sklearn.utils import check_array, check_random_state

from bonsai.fast.data import Loaded, as_real_array
from bonsai.fast.sparse import is_sparse
from bonsai.fast.table import is_on_gpu
from bonsai.reference.parsing import to_integer
from bonsai.reference.table import check_container


def is_table(X: Any) -> bool:
    """Whether this is a frame or a `Dataset`, of which `bonsai.train` is the only judge."""
    return hasattr(type(X), "columns") or isinstance(X, Loaded)


def has_names(X: Any) -> bool:
    """Whether the columns have names, and all of those are text."""
    if isinstance(X, Loaded):
        return all(field.name is not None for field in X.table.fields)
    return is_table(X) and all(isinstance(n, str) for n in nw.from_native(X).collect_schema())


def checked_features(X: Any, estimator: BaseEstimator) -> Any:
    """`X`, refused in scikit-learn's words if it is no table. Frames and arrays are not copied."""
    if is_table(X) or is_on_gpu(X) or is_sparse(X):
        return X
    check_container(X)
    if isinstance(X, list | tuple):  # NumPy would turn the numbers beside a word into text
        numbers = as_real_array(X)
        X = np.array(X, object) if numbers is None else numbers
    array = check_array(
        X, dtype=None, ensure_all_finite=False, ensure_min_samples=0, estimator=estimator
    )
    if array.dtype == object:
        check_cells(array)
    return X if np.ma.isMaskedArray(X) else array


def check_cells(array: NDArray[np.object_]) -> None:
    """scikit-learn expects a `TypeError` for a cell that is no value at all."""
    kinds = set(map(type, array.flat)) - {type(None)}
    if odd := {kind for kind in kinds if not (issubclass(kind, str) or hasattr(kind, "__float__"))}:
        (row, column), cell = next(item for item in np.ndenumerate(array) if type(item[1]) in odd)
        raise TypeError(
            f"X holds {reprlib.repr(cell)} in row {row}, column {column}; "
            "a cell of that argument must be a string, a number or None, unless X is a data frame"
        )


def seed_of(random_state: Any) -> int:
    """A number is the seed itself. A `RandomState` gives one, and so does NumPy's own for None."""
    if isinstance(random_state, Integral):
        return int(random_state)
    return int(check_random_state(random_state).randint(2**31 - 1))


def threads_of(n_jobs: Any) -> int | None:
    """None and −1 are all the threads that the process is allowed, −2 all but one, and so on."""
    count = -1 if n_jobs is None else to_integer(n_jobs)
    if not count:
        raise ValueError(f"n_jobs is {n_jobs!r}, but must be a whole number other than 0, or None")
    if count >= -1:
        return None if count == -1 else count

    from bonsai.fast.cpu.threads import allowed_threads

    return max(1, allowed_threads() + 1 + count)
