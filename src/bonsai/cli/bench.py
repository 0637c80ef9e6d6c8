"""`bonsai bench`."""

import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, TypeVar

from bonsai import fast
from bonsai.cli import examples
from bonsai.cli.config import Config, overridden
from bonsai.cli.demo import generated
from bonsai.cli.messages import show
from bonsai.fast.cpu.threads import allowed_threads
from bonsai.reference.data import EvalSet

T = TypeVar("T")


def timed(work: Callable[[], T], repeats: int) -> tuple[T, float]:
    """The result, and the least seconds that it took."""
    seconds = []
    for _ in range(repeats):
        began = time.perf_counter()
        result = work()
        seconds.append(time.perf_counter() - began)
    return result, min(seconds)


def run(
    data: Path | None,
    rows: int,
    columns: int,
    repeats: int,
    categorical: Sequence[str],
    config: Config,
    settings: Sequence[str],
    backend: str,
    threads: int | None,
    as_json: bool,
    **options: Any,
) -> None:
    roles = examples.Roles(*map(options.pop, examples.Roles._fields))
    params, reading = overridden(config.params, settings), {}
    if data is None:
        given = EvalSet(*generated(rows, 0, columns))
    else:
        (labelled, params), reading["read_seconds"] = timed(
            lambda: examples.for_training(
                examples.open_file(data, options, threads), roles, categorical, params
            ),
            repeats=1,
        )
        given = labelled.rows
    model, fit_seconds = timed(
        lambda: fast.train(params, **given._asdict(), backend=backend, n_threads=threads), repeats
    )
    _, predict_seconds = timed(lambda: model.predict(given.X, n_threads=threads), repeats)
    facts = {
        "rows": len(given.y),
        "features": len(model.feature_names),
        "rounds": model.n_iters,
        "threads": threads or allowed_threads(),
        **reading,
        "fit_seconds": fit_seconds,
        "predict_seconds": predict_seconds,
    }
    show(facts, as_json)
