"""Running the members' fits: side by side on a small table, and in turn on a large one."""

import os
import threading
import warnings
from concurrent.futures import ThreadPoolExecutor, as_completed
from dataclasses import dataclass
from typing import Any, Final, NamedTuple, TypeGuard

from bonsai import fast
from bonsai.auto.members import PATIENCE, Member, Settings
from bonsai.fast.cpu.threads import allowed_threads
from bonsai.fast.data import Examples
from bonsai.fast.streamed import Streamed
from bonsai.reference.boosting import Callback
from bonsai.reference.data import EvalSet
from bonsai.reference.job import InitModel, Job
from bonsai.reference.params import Params

MOST_CELLS_SIDE_BY_SIDE: Final = 2_000_000  # above this, a tree has work enough for all threads
REPEATED_WARNINGS: Final = "no tree found a split|the rounds are chosen by|column .* holds numbers"


class Fit(NamedTuple):
    """One call of `train`. It stops early if it has sets to measure."""

    name: str
    member: Member
    rows: EvalSet
    evaluation: list[EvalSet]


@dataclass(frozen=True)
class Fitter:
    """What all fits share."""

    job: Job[Examples]
    init_model: InitModel | None
    callbacks: list[Callback]
    checkpoint: str | os.PathLike[str] | None
    progress: bool | None
    backend: str
    n_threads: int | None

    def __call__(self, fits: list[Fit]) -> list[fast.Model]:
        """Each fit's model. What they would all warn of is said once, by the caller."""
        n_threads = self.n_threads or allowed_threads()
        n_workers = min(n_threads, len(fits)) if self.may_overlap else 1
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", REPEATED_WARNINGS)
            if n_workers == 1:
                return [self.run(fit, self.callbacks, self.n_threads) for fit in fits]
            return self.side_by_side(fits, n_workers, n_threads // n_workers)

    @property
    def may_overlap(self) -> bool:
        """Users' functions, their batches and progress bars expect one fit at a time."""
        plan, table = self.job.plan, self.job.training.table
        functions = [*self.callbacks, plan.params.function, *(m.function for m in plan.metrics)]
        return (
            table.n_rows * table.n_columns <= MOST_CELLS_SIDE_BY_SIDE
            and not isinstance(table, Streamed)
            and self.backend.startswith(("auto", "cpu"))
            and all(function is None for function in functions)
            and self.progress in (None, False)
        )

    def side_by_side(self, fits: list[Fit], n_workers: int, n_threads: int) -> list[fast.Model]:
        """An error in one fit, or Ctrl-C, ends all others within a round."""
        is_over = threading.Event()

        def check(_: object) -> None:
            if is_over.is_set():
                raise InterruptedError

        with ThreadPoolExecutor(n_workers) as pool:
            try:
                futures = [pool.submit(self.run, fit, [], n_threads, check) for fit in fits]
                for future in as_completed(futures):
                    future.result()
            finally:
                is_over.set()
                pool.shutdown(cancel_futures=True)
        return [future.result() for future in futures]

    def run(
        self, fit: Fit, followers: list[Callback], n_threads: int | None, *checks: Callback
    ) -> fast.Model:
        """The user's callbacks follow the fits that look for the best round."""
        params, path = self.job.plan.params, self.checkpoint
        settings = fit.member.settings
        return fast.train(
            settings if fit.evaluation else unwatched(settings, params),
            **fit.rows._asdict(),
            eval_set=fit.evaluation,
            init_model=self.init_model,
            callbacks=[*(followers if fit.evaluation else ()), *checks],
            checkpoint=f"{os.fspath(path)}.{fit.name}" if is_path(path) else path,
            progress=self.progress,
            backend=self.backend,
            n_threads=n_threads,
        )


def is_path(value: Any) -> TypeGuard[str | os.PathLike[str]]:
    return isinstance(value, str | os.PathLike)


def unwatched(settings: Settings, params: Params) -> Settings:
    """The settings, less those that only an evaluation set gives an effect."""
    idle = {PATIENCE, "booster.metrics"}
    if params.objective != "huber":
        idle.add("objective.huber_delta")
    if params.objective != "quantile":
        idle.add("objective.quantile_alpha")
    if params.objective != "tweedie":
        idle.add("objective.tweedie_power")
    return {key: value for key, value in settings.items() if key not in idle}
