"""A progress bar for long fits, where somebody is there to see it."""

import sys
import threading
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from functools import cache
from typing import Any, Final

import numpy as np

from bonsai.reference.boosting import Callback, Progress
from bonsai.reference.job import D, Job

DELAY_SECONDS: Final = 1.5
LAYOUT: Final = "{percentage:3.0f}%|{bar}| {n_fmt}/{total_fmt} rounds, {remaining} left{postfix}"


class Bar:
    """A callback that counts the rounds. Until it is due, it only looks at the clock."""

    def __init__(self, job: Job[D], delay: float) -> None:
        self.n_rounds = job.plan.params.n_iters
        self.n_given = job.init.n_iters if job.init else 0
        self.due = time.monotonic() + delay
        self.meter: Any = None

    def __call__(self, progress: Progress) -> None:
        if self.meter is None and time.monotonic() < self.due:
            return
        n_done, metric = progress.n_iters - self.n_given, current_metric(progress)
        if self.meter is None:
            self.meter = meter_class()(
                total=self.n_rounds,
                initial=n_done,
                postfix=metric,
                file=sys.stdout if is_notebook() else sys.stderr,  # a notebook paints stderr red
                bar_format=LAYOUT,
                dynamic_ncols=True,
                miniters=1,
                leave=False,
            )
        self.meter.set_postfix_str(metric, refresh=False)
        self.meter.update(n_done - self.meter.n)

    def close(self) -> None:
        if self.meter is not None:
            self.meter.close()


@contextmanager
def progress_bar(wish: Any, job: Job[D]) -> Iterator[list[Callback]]:
    """The callback that draws the bar, or none. However the fit ends, the bar is wiped."""
    if not isinstance(wish, bool | np.bool_ | None):
        raise ValueError(f"progress is {wish!r:.60}, but must be True, False or None")
    if sys.stderr is None or not (is_watched() if wish is None else wish):
        yield []
        return
    with closing(Bar(job, 0.0 if wish else DELAY_SECONDS)) as bar:
        yield [bar]


def current_metric(progress: Progress) -> str:
    """The latest value of what early stopping would follow: the last set's first metric."""
    if not progress.eval_history:
        return ""
    name, curves = next(reversed(progress.eval_history.items()))
    metric, curve = next(iter(curves.items()))
    return f"{name} {metric} {curve[-1]:.5g}"


def is_watched() -> bool:
    """Whether there is a terminal or a notebook. Workers stay out of it, or their bars collide."""
    processes = sys.modules.get("multiprocessing")
    if processes and processes.current_process().name != "MainProcess":
        return False
    if threading.current_thread() is not threading.main_thread():
        return False
    try:
        return is_notebook() or bool(sys.stderr.isatty())
    except (AttributeError, ValueError):  # a stand-in for a stream, or a closed one
        return False


def is_notebook() -> bool:
    """Whether this is an IPython kernel. Asking imports nothing."""
    ipython = sys.modules.get("IPython")
    return ipython is not None and hasattr(ipython.get_ipython(), "kernel")


@cache
def meter_class() -> Any:
    """tqdm without its thread and its lock for processes, both of which would outlive the fit."""
    from tqdm import tqdm  # type: ignore[import-untyped, unused-ignore]

    meter: Any = type("Meter", (tqdm,), {"monitor_interval": 0})
    meter.set_lock(threading.RLock())
    return meter
