"""From Dask collections to their partitions, and the workers that hold those."""

import math
import time
from typing import Any, Final

import dask
import dask.array as da
from dask.utils import parse_timedelta
from distributed import futures_of

from bonsai.reference.data import EvalSet
from bonsai.reference.table import check_shape

LOOK_SECONDS: Final = 0.05

Rows = list[list[Any]]  # for each partition the fields of an `EvalSet`: each a future or None


class LostDataError(Exception):
    """A partition is gone, and nothing is bringing it back."""


def by_rows(X: Any) -> Any:
    """The features, with whole rows in every partition."""
    if isinstance(X, da.Array):
        check_shape(tuple(0 if math.isnan(size) else size for size in X.shape))
        return X.rechunk({1: -1})
    if not (dask.is_dask_collection(X) and hasattr(X, "columns")):
        raise ValueError(f"X must be a Dask array or data frame, not {type(X).__name__}")
    return X


def divided_like(X: Any, values: Any, name: str) -> Any:
    """One value or a few for each row, in partitions that match those of `X`."""
    if not (dask.is_dask_collection(values) and hasattr(values, "npartitions")):
        raise ValueError(f"{name} must be a Dask array or series, not {type(values).__name__}")
    if isinstance(values, da.Array):
        chunks: dict[int, Any] = dict.fromkeys(range(1, values.ndim), -1)
        if isinstance(X, da.Array) and not math.isnan(X.shape[0] + values.shape[0]):
            if len(values) != len(X):
                raise ValueError(f"X has {len(X)} rows but {name} has {len(values)}")
            chunks[0] = X.chunks[0]
        values = values.rechunk(chunks)
    if values.npartitions != X.npartitions:
        raise ValueError(
            f"X has {X.npartitions} partitions but {name} has {values.npartitions}; "
            "divide them alike"
        )
    return values


def start_computing(client: Any, given: EvalSet) -> Rows:
    """The partitions as futures, from one graph, so that what they share is computed once."""
    X = by_rows(given.X)
    named = {k: x for k, x in given._asdict().items() if k == "y" or x is not None}
    lazy = [X if name == "X" else divided_like(X, values, name) for name, values in named.items()]
    delayed = [part for values in lazy for part in partitions_of(values)]
    # `compute` would add a task for each, which another worker might take, and the rows with it.
    futures = (futures_of(part)[0] for part in client.persist(delayed, optimize_graph=False))
    columns = [
        [next(futures) if k in named else None for _ in range(X.npartitions)] for k in given._fields
    ]
    return list(map(list, zip(*columns, strict=True)))


def partitions_of(values: Any) -> list[Any]:
    parts = values.to_delayed(optimize_graph=False)
    return list(parts.flat if isinstance(values, da.Array) else parts)


def holders(client: Any, sets: list[Rows], may_be_lost: bool) -> list[list[str]]:
    """For each partition a worker that holds its features, as soon as all are computed.

    Data that `may_be_lost` is given up once the cluster has long been doing nothing.
    """
    futures = [future for rows in sets for parts in rows for future in parts if future is not None]
    patience = parse_timedelta(dask.config.get("distributed.comm.timeouts.connect"))
    last_work = time.monotonic()
    while True:
        for future in futures:
            if future.status in ("error", "cancelled"):
                if may_be_lost:
                    raise LostDataError(f"the partition {future.key} cannot be computed again")
                future.result()
        if all(future.status == "finished" for future in futures):
            who_has = client.who_has(futures)
            if all(who_has.get(future.key) for future in futures):
                return [[min(who_has[parts[0].key]) for parts in rows] for rows in sets]
        if not may_be_lost or any(client.processing().values()):
            last_work = time.monotonic()
        elif time.monotonic() - last_work > patience:
            raise LostDataError(f"for {patience:g} s no worker has computed the lost partitions")
        time.sleep(LOOK_SECONDS)
