"""Checkpoints: a fit that is killed and started again ends as if it had never stopped.

Draws are hashes of the round's number and scores are sums of the trees, so the trees and the
monitor are all the state that there is.
"""

import os
import time
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Final, Generic, NamedTuple

from bonsai.reference.checkpoint_file import TITLE, State, decode, encode, heading
from bonsai.reference.fingerprint import Numbers, fingerprint
from bonsai.reference.forest import Tree
from bonsai.reference.job import D, Job
from bonsai.reference.model_file import check_size, require, write_atomically
from bonsai.reference.monitor import Monitor

LEAST_SECONDS: Final = 2.0  # between two writes
WORK_A_WRITE: Final = 50.0  # seconds of fitting for each second of writing


class Mark(NamedTuple):
    """The end of a whole round. Trees and history only grow, so a count says how much was there."""

    n_trees: int
    best_value: float | None
    best_n_iters: int


def restore(saved: State, trees: list[Tree], monitor: Monitor) -> None:
    trees += saved.trees
    monitor.history = saved.history
    monitor.best_value, monitor.best_n_iters = saved.best_value, saved.best_n_iters


class Checkpoint(Generic[D]):
    """The file of one fit."""

    def __init__(self, path: Path, job: Job[D], numbers: Numbers[D]) -> None:
        """Read what an earlier run left, and write it back, which proves that we can."""
        self.path, self.job = path, job
        self.fingerprint = fingerprint(job, numbers)
        self.mark: Mark | None = None
        self.saved = self.read()
        self.write(self.saved)

    def read(self) -> State:
        if not self.path.exists():
            history = Monitor(self.job.plan.metrics, len(self.job.evaluation), 0).history
            return State([], history, None, 0)
        try:
            require(self.begins_with(TITLE), "it is not a checkpoint that this bonsai wrote")
            check_size(self.path.stat().st_size)
            return decode(self.path.read_bytes(), self.fingerprint, self.job)
        except ValueError as problem:
            raise ValueError(
                f"cannot resume from the checkpoint {str(self.path)!r}: {problem}; "
                "to start afresh, remove it or name another path"
            ) from None

    def begins_with(self, start: bytes) -> bool:
        if not self.path.is_file():
            return False
        with self.path.open("rb") as file:
            return file.read(len(start)) == start

    def write(self, state: State) -> None:
        began = time.monotonic()
        if self.path.exists() and not self.begins_with(heading(self.fingerprint)):
            raise FileExistsError(f"another file has taken the place of {str(self.path)!r}")
        write_atomically(self.path, encode(self.fingerprint, state))
        self.saved = state
        self.rest(began)

    def rest(self, began: float) -> None:
        """Put off the next write for as long as the last one calls for."""
        now = time.monotonic()
        self.due = now + max(LEAST_SECONDS, WORK_A_WRITE * (now - began))

    def resume(self, trees: list[Tree], monitor: Monitor) -> None:
        """Bring a fit's trees and monitor to where the earlier run was, and follow them."""
        self.trees, self.monitor, self.n_given = trees, monitor, len(trees)
        restore(self.saved, trees, monitor)

    def end_round(self) -> None:
        """Note a round after which the fit has decided to go on, and save it if that is due."""
        self.mark = Mark(len(self.trees), self.monitor.best_value, self.monitor.best_n_iters)
        if time.monotonic() >= self.due:
            self.save()

    def save(self) -> None:
        """Write the last whole round. A full disk is no reason to give up the fit."""
        if self.mark is None:
            return
        trees = self.trees[self.n_given : self.mark.n_trees]
        n_rounds = len(trees) // len(self.job.plan.round)
        history = {
            name: {metric: curve[:n_rounds] for metric, curve in curves.items()}
            for name, curves in self.monitor.history.items()
        }
        began = time.monotonic()
        try:
            self.write(State(trees, history, self.mark.best_value, self.mark.best_n_iters))
        except (OSError, ValueError) as problem:
            self.rest(began)
            warnings.warn(f"the checkpoint was not written: {problem}", UserWarning, stacklevel=1)

    def remove(self) -> None:
        if self.begins_with(heading(self.fingerprint)):
            self.path.unlink(missing_ok=True)


@contextmanager
def checkpoint_at(path: Any, job: Job[D], numbers: Numbers[D]) -> Iterator[Checkpoint[D] | None]:
    """The checkpoint, if there is a path. It outlives only a fit that has rounds left to do."""
    if path is None:
        yield None
        return
    if not isinstance(path, str | os.PathLike):
        raise ValueError(f"checkpoint must be a path, not {type(path).__name__}")
    checkpoint = Checkpoint(Path(path).resolve(), job, numbers)
    try:
        yield checkpoint
    except BaseException:
        checkpoint.save()
        if not checkpoint.saved.trees:
            checkpoint.remove()
        raise
    checkpoint.remove()
