"""`bonsai.dask.predict`: each partition where it lies."""

from typing import Any

import dask.array as da
import numpy as np
from distributed import Client

from bonsai.dask.partitions import by_rows, divided_like
from bonsai.fast import Model
from bonsai.fast.model import from_bytes


def predict(
    client: Client,
    model: Model,
    X: Any,
    *,
    raw: bool = False,
    offset: Any = None,
    n_iters: int | None = None,
) -> Any:
    """`Model.predict`, not yet computed, and divided as `X` is.

    An array gives an array. A data frame gives a series with its index, or with several outputs
    a data frame that has a column for each.
    """
    X = by_rows(X)
    model.check_offset(offset)
    options = {"raw": raw, "n_iters": model.rounds_to_use(n_iters)}
    offset = None if offset is None else divided_like(X, offset, "offset")
    on_workers = client.submit(from_bytes, model.to_bytes(), {})
    if not isinstance(X, da.Array):
        if isinstance(offset, da.Array):
            offset = offset.to_dask_dataframe(index=X.index)
        empty = predict_frame(X._meta, model, None, **options)
        return X.map_partitions(predict_frame, on_workers, offset, meta=empty, **options)
    n_outputs = len(model.forest.base_scores)
    if offset is not None and not isinstance(offset, da.Array):
        offset = offset.to_dask_array()
    return da.blockwise(
        predict_rows,
        "ik" if n_outputs > 1 else "i",
        *(X, "ij", on_workers, None, offset, None if offset is None else "ij"[: offset.ndim]),
        new_axes={"k": n_outputs} if n_outputs > 1 else None,
        concatenate=True,
        align_arrays=False,
        meta=np.empty((0,) * min(2, n_outputs)),
        **options,
    )


def predict_rows(X: Any, model: Model, offset: Any, **options: Any) -> Any:
    """Dask runs a task on each of a worker's threads, so this takes one."""
    return model.predict(X, offset=offset, n_threads=1, **options)


def predict_frame(X: Any, model: Model, offset: Any, **options: Any) -> Any:
    import pandas as pd

    values = predict_rows(X, model, offset, **options)
    if values.ndim == 1:
        return pd.Series(values, X.index, name="prediction")
    return pd.DataFrame(values, X.index, model.classes or model.target_names or None)
