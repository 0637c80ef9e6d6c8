"""One library's share of `prediction.py`, in a process of its own: `predicting.py JOB RESULT`."""

import json
import pickle
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np
from adapters import ADAPTERS, Adapter
from cases import OURS, Settings
from measure import high_water_mark, reset_high_water_mark
from tables import Array, Data, Generated

Call = Callable[[], Any]

BATCH_SECONDS = 2e-3  # quicker calls are timed many at a time
PATIENCE_SECONDS = 0.15


@dataclass(frozen=True)
class Trial:
    """`target` is the least ratio of the fastest peer's time to ours."""

    name: str
    table: Generated
    settings: Settings
    peers: tuple[str, ...]
    target: float = 1.0
    rows: int = 0  # 0 is the table's batch, whose rows are repeated to make more
    dtype: str = "float32"
    order: str = "C"
    way: str = ""  # "load", or for us alone "default", "import", "array", "list" or "dict"


@dataclass(frozen=True)
class Share:
    library: str
    threads: int
    trials: list[Trial]
    tables: dict[Trial, Path]
    folder: Path  # where peers leave their models for us


def best_seconds(call: Call) -> float:
    """Of one call, after a first one. A call that takes over a second is made only once."""
    began = time.perf_counter()
    call()
    if (first := time.perf_counter() - began) > 1.0:
        return first
    size, times, began = 1, [], time.perf_counter()
    while not times or time.perf_counter() - began < PATIENCE_SECONDS:
        start = time.perf_counter()
        for _ in range(size):
            call()
        times.append((time.perf_counter() - start) / size)
        size = max(1, int(BATCH_SECONDS / times[-1]))
    return min(times)


def extra_bytes(call: Call) -> int | None:
    """The memory that a call takes beyond its result."""
    before = reset_high_water_mark()
    result = call()
    return None if before is None else max(0, high_water_mark() - before - result.nbytes)


def rows_of(trial: Trial, data: Data) -> Any:
    if trial.settings.frame:
        return data.X_batch
    rows = np.arange(trial.rows or len(data.X_batch)) % len(data.X_batch)
    X = np.require(data.X_batch[rows], trial.dtype, trial.order)
    X.setflags(write=False)
    return X


def predictions(library: str, adapter: Adapter, model: Any, X: Array) -> list[Call]:
    """Each way that the library offers, of which the fastest counts."""
    if library == OURS:
        return [partial(model.predict, X)]
    calls = [partial(adapter.predict, model, X)]
    if library in ("hessboost", "bonsai-cpp") and len(X) <= 1000:
        calls.clear()
    if library == "hessboost" or not calls:
        calls.append(partial(model.predict, X))
    if library == "hessboost" and len(X) == 1:
        calls.append(partial(model.predict_row, X[0]))
    return calls


def calls_of(share: Share, trial: Trial, adapter: Adapter, data: Data, fit: Call) -> list[Call]:
    X, is_ours = rows_of(trial, data), share.library == OURS
    if trial.way == "load":
        path = share.folder / f"{share.library}.json"
        if is_ours:
            fit().save(path)
            return [partial(import_module("bonsai").load, path)]
        fit().save_model(path)
        return [partial(import_module("xgboost").Booster, {"nthread": share.threads}, None, path)]
    path = share.folder / f"{trial.peers[0]}-for-us.json"
    if trial.way == "import" and not is_ours:
        fit().save_model(path)
    if not (is_ours and trial.way):
        return predictions(share.library, adapter, fit(), X)
    if trial.way == "import":
        return [partial(import_module("bonsai").load(path).predict, X)]
    if trial.way == "default":
        model = import_module("bonsai").BonsaiRegressor().fit(data.X, data.y).model_
        return [partial(model.predict, X)]
    by_name = dict(zip(fit().feature_names, X[0].tolist(), strict=True))
    row = {"array": X[0], "list": X[0].tolist(), "dict": by_name}[trial.way]
    return [partial(fit().predict_row, row)]


def measure(share: Share) -> list[tuple[float, int | None]]:
    """For each trial the seconds and, where it has more rows than its table, the extra memory."""
    results: list[tuple[float, int | None]] = []
    models: dict[tuple[Path, Settings], tuple[Adapter, Any]] = {}

    def fitted(key: tuple[Path, Settings], adapter: Adapter, data: Data) -> Any:
        if key not in models:
            models[key] = adapter, adapter.fit(data)
        return models[key][1]

    for trial in share.trials:
        key = share.tables[trial], trial.settings
        is_known = key in models  # an adapter may remember its fit
        adapter = models[key][0] if is_known else ADAPTERS[share.library](key[1], share.threads)
        data = adapter.staged(Data.load(share.tables[trial]))
        calls = calls_of(share, trial, adapter, data, partial(fitted, key, adapter, data))
        seconds, fastest = min((best_seconds(call), place) for place, call in enumerate(calls))
        is_long = trial.rows > len(data.X_batch) and share.library == OURS
        results.append((seconds, extra_bytes(calls[fastest]) if is_long else None))
    return results


if __name__ == "__main__":
    job_file, result_file = map(Path, sys.argv[1:])
    result_file.write_text(json.dumps(measure(pickle.loads(job_file.read_bytes()))))
