"""A progress bar for long fits, where somebody is there to see it."""

import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from functools import cache
from typing import Any, Final

import numpy as np

from bonsai.reference.boosting import Callback, Progress
from bonsai.reference.forest import Forest

DELAY_SECONDS: Final = 1.5
LAYOUT: Final = "{percentage:3.0f}%|{bar}| {n_fmt}/{total_fmt} rounds, {remaining} left{postfix}"


class Bar:
    """A callback that counts the rounds. Until it is due, it only looks at the clock."""

    def __init__(self, n_rounds: int, n_given: int, delay: float) -> None:
        self.n_rounds, self.n_given = n_rounds, n_given  # the latter are `init_model`'s
        self.due = time.monotonic() + delay
        self.meter: Any = None

    def __call__(self, progress: Progress) -> None:
        if self.meter is None and time.monotonic() < self.due:
            return
        n_done, metric = progress.n_iters - self.n_given, current_metric(progress)
        if self.meter is None:
            self.meter = new_meter(
                total=self.n_rounds, initial=n_done, postfix=metric, bar_format=LAYOUT
            )
        self.meter.set_postfix_str(metric, refresh=False)
        self.meter.update(n_done - self.meter.n)

    def close(self) -> None:
        if self.meter is not None:
            self.meter.close()


@contextmanager
def progress_bar(wish: Any, n_rounds: int, init: Forest | None) -> Iterator[list[Callback]]:
    """The callback that draws the bar, or none. However the fit ends, the bar is wiped."""
    if not is_wanted(wish):
        yield []
        return
    with closing(Bar(n_rounds, init.n_iters if init else 0, 0.0 if wish else DELAY_SECONDS)) as bar:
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


@contextmanager
def rows_bar(wish: Any, title: str, n_rows: int | None) -> Iterator[Callable[[int], object]]:
    """A function that counts the rows of a pass over a table, on a bar if one is wanted."""
    if not is_wanted(wish):
        yield lambda _: None
        return
    looks = {"desc": title, "total": n_rows, "unit": " rows", "unit_scale": True}
    with closing(new_meter(**looks, delay=0.0 if wish else DELAY_SECONDS)) as meter:
        yield meter.update


def is_wanted(wish: Any) -> bool:
    """Whether to draw a bar, given the user's `progress`."""
    if not isinstance(wish, bool | np.bool_ | None):
        raise ValueError(f"progress is {wish!r:.60}, but must be True, False or None")
    return sys.stderr is not None and bool(is_watched() if wish is None else wish)


def new_meter(**looks: Any) -> Any:
    """A bar that is wiped when it is closed."""
    file = sys.stdout if is_notebook() else sys.stderr  # a notebook paints stderr red
    return meter_class()(**looks, file=file, dynamic_ncols=True, miniters=1, leave=False)
