"""Long tables, read a part at a time so that what is converted takes the same memory for any."""

from collections.abc import Callable
from typing import Any, Final

import numpy as np

from bonsai.fast.data import FRAME_LIBRARIES, Floats, read_offsets
from bonsai.reference.forest import Forest

PART_ROWS: Final = 1 << 18


def in_parts(predict: Callable[[Any, Any], Floats], X: Any, offset: Any, forest: Forest) -> Floats:
    """`predict(X, offset)`."""
    rows = rows_to_convert(X, forest)
    if rows is None:
        return predict(X, offset)
    offsets, n_outputs = read_offsets(offset, len(X)), len(forest.base_scores)
    predictions = np.empty((len(X), n_outputs) if n_outputs > 1 else len(X))
    try:
        for first in range(0, len(X), PART_ROWS):
            part = slice(first, first + PART_ROWS)
            predictions[part] = predict(rows[part], None if offsets is None else offsets[part])
        return predictions
    except ValueError:
        pass  # only the whole table says what a column holds, and in which row it goes wrong
    return predict(X, offset)


def rows_to_convert(X: Any, forest: Forest) -> Any:
    """What gives runs of the rows without a copy, or None if `X` is short or is read in place."""
    shape = getattr(X, "shape", None) if isinstance(X, np.ndarray) or is_frame(X) else None
    if not isinstance(shape, tuple) or len(shape) != 2 or shape[0] <= PART_ROWS:
        return None
    if not isinstance(X, np.ndarray):
        return X.iloc if hasattr(type(X), "iloc") else X
    is_coded = any(c.kind == "category" or c.reading == "zero_missing" for c in forest.columns)
    return X if is_coded or type(X) is not np.ndarray else None


def is_frame(X: Any) -> bool:
    """Whether this is a table of one of the libraries that we know how to cut."""
    library = type(X).__module__.partition(".")[0]
    return library in FRAME_LIBRARIES and hasattr(type(X), "shape")
