"""One library on one case, in a process of its own: `measure.py JOB RESULT`."""

import ctypes
import gc
import json
import os
import pickle
import re
import sys
import time
from collections.abc import Callable
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from adapters import ADAPTERS, Adapter
from cases import Settings
from gpu import watching_memory
from tables import FEWEST_ROWS, Array, Data, Generated

MOST_CALLS = 20
PREDICTION_SHARE = 0.2  # of a job's patience


@dataclass(frozen=True)
class Job:
    library: str
    settings: Settings
    data: Path
    threads: int
    patience: float  # seconds: a quick call is repeated while the calls fit in this time
    cores: tuple[int, ...] = ()  # none leaves the choice to the system


@dataclass(frozen=True)
class Result:
    fit_seconds: float
    predict_seconds: float
    peak_bytes: int | None
    loss: float
    trees: int
    depth: int
    version: str
    first_fit_seconds: float | None  # these two are measured on a GPU
    device_bytes: int | None


def ndcg(y: Array, predicted: Array, cutoff: int = 10) -> float:
    """That of one query. Ties are lost."""
    gains = 2.0**y - 1.0
    discounts = 1.0 / np.log2(np.arange(min(len(y), cutoff)) + 2)
    ideal = np.sort(gains)[::-1][:cutoff] @ discounts
    return gains[np.lexsort((y, -predicted))][:cutoff] @ discounts / ideal if ideal else 1.0


def loss(settings: Settings, data: Data, predicted: Array) -> float:
    """The objective's mean loss or deviance, by one formula for all libraries."""
    y = data.y_test
    if settings.objective == "lambdarank":  # 1 / NDCG@10, so that lower is better here too
        ends = data.sizes_test.cumsum()[:-1]
        return float(1.0 / np.mean(list(map(ndcg, np.split(y, ends), np.split(predicted, ends)))))
    if settings.objective == "softmax":
        of_true_class = predicted.reshape(len(y), -1)[np.arange(len(y)), y.astype(int)]
        return float(-np.log(np.maximum(of_true_class, 1e-15)).mean())
    error = y - predicted
    match settings.objective:
        case "mse":
            losses = error**2
        case "mae":
            losses = np.abs(error)
        case "huber":
            within = np.minimum(np.abs(error), settings.huber_delta)
            losses = within * (np.abs(error) - within / 2.0)
        case "quantile":
            losses = error * (settings.quantile_alpha - (error < 0.0))
        case "logloss":
            losses = -np.log(np.maximum(1.0 - np.abs(error), 1e-15))
        case "poisson":
            losses = 2.0 * (y * np.log(np.where(y > 0.0, y, 1.0) / predicted) - error)
        case "tweedie":
            rise, fall = 2.0 - settings.tweedie_power, settings.tweedie_power - 1.0
            least = y**rise / (rise * fall)
            losses = 2.0 * (predicted**rise / rise + y * predicted**-fall / fall - least)
        case unknown:
            raise ValueError(f"no loss is defined for the objective {unknown!r}")
    return float(losses.mean())


def high_water_mark() -> int:
    """The most resident bytes that the process has held since the last reset."""
    return 1024 * int(re.findall(r"VmHWM:\s*(\d+) kB", Path("/proc/self/status").read_text())[0])


def reset_high_water_mark() -> int | None:
    """Lower the mark to what is resident now and return it, or None where the system cannot."""
    gc.collect()
    if trim := getattr(ctypes.CDLL(None), "malloc_trim", None):
        trim(0)  # freed pages that stayed resident would be reused unseen
    try:
        Path("/proc/self/clear_refs").write_text("5")
    except OSError:
        return None
    return high_water_mark()


def timed(call: Callable[[], Any]) -> tuple[float, Any]:
    start = time.perf_counter()
    value = call()
    return time.perf_counter() - start, value


def best_time(call: Callable[[], Any], first: float, patience: float) -> float:
    """The least of a first call's time and those of as many more as patience allows."""
    more = min(MOST_CALLS, int(patience / first)) - 1
    return min([first, *(timed(call)[0] for _ in range(more))])


def warm_up(adapter: Adapter) -> None:
    """Load the library and start its threads, which is no part of a fit's time or memory."""
    small = Generated(FEWEST_ROWS, 4, "binary", held_out=FEWEST_ROWS).build(1.0)
    brief = replace(adapter, settings=replace(adapter.settings, trees=2, depth=2))
    small = brief.staged(small)
    brief.predict(brief.fit(small), small.X_test)


def measure(job: Job) -> Result:
    if job.cores:
        os.sched_setaffinity(0, job.cores)
    adapter = ADAPTERS[job.library](job.settings, job.threads)
    data = adapter.staged(Data.load(job.data))
    first_fit_seconds = device_bytes = None
    if job.settings.gpu:
        first_fit_seconds, device_bytes = watching_memory(
            lambda: timed(lambda: adapter.fit(data))[0]
        )
    warm_up(adapter)

    before = reset_high_water_mark()
    fit_seconds, model = timed(lambda: adapter.fit(data))
    peak_bytes = None if before is None else max(0, high_water_mark() - before)

    trees, depth = adapter.shape(model)
    if trees != job.settings.trees or depth > job.settings.depth:
        raise SystemExit(f"it grew {trees} trees, the first of depth {depth}: not what was asked")
    predicted = np.asarray(adapter.predict(model, data.X_test), np.float64).reshape(-1)
    batch = adapter.batch(data.X_batch)

    def predict() -> Any:
        return adapter.predict(model, batch)

    return Result(
        predict_seconds=best_time(predict, timed(predict)[0], job.patience * PREDICTION_SHARE),
        fit_seconds=best_time(lambda: adapter.fit(data), fit_seconds, job.patience),
        peak_bytes=peak_bytes,
        loss=loss(job.settings, data, predicted),
        trees=trees,
        depth=depth,
        version=adapter.version(),
        first_fit_seconds=first_fit_seconds,
        device_bytes=device_bytes,
    )


if __name__ == "__main__":
    job_file, result_file = map(Path, sys.argv[1:])
    result_file.write_text(json.dumps(asdict(measure(pickle.loads(job_file.read_bytes())))))
