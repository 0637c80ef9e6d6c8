"""The CPU backend as `bonsai.train` sees it."""

from importlib import import_module
from typing import Final

from bonsai.fast.cpu.contributions import CpuExplainer
from bonsai.fast.cpu.engine import CpuEngine
from bonsai.fast.cpu.predict import WALKS_A_THREAD, CpuPredictor
from bonsai.fast.cpu.scores import OneSet, ScoredSet
from bonsai.fast.cpu.threads import threads_for
from bonsai.fast.data import Examples, Floats
from bonsai.fast.protocol import Loop, M, Report
from bonsai.reference.forest import Forest
from bonsai.reference.job import Job
from bonsai.reference.plan import Plan

CELLS_A_THREAD: Final = 4096  # below this, handing out a tree's tasks costs more than doing them


class CpuBackend:
    """One build of the kernels."""

    def __init__(self, instruction_set: str) -> None:
        self.kernels = import_module(f"bonsai.fast.cpu.{instruction_set}")

    def fit(self, job: Job[Examples], loop: Loop[M], n_threads: int | None) -> M:
        table = job.training.table
        size = threads_for(n_threads, table.n_rows * table.n_columns // CELLS_A_THREAD)
        crew = self.kernels.Crew(size, table.peers)
        model: M = crew.lead(lambda: loop(CpuEngine(self.kernels, crew, job)))
        return model

    def evaluate(
        self, plan: Plan, forest: Forest, examples: Examples, report: Report, n_threads: int | None
    ) -> dict[str, float]:
        n_walks = examples.n_rows * (len(forest.trees) + 1)
        crew = self.kernels.Crew(threads_for(n_threads, n_walks // WALKS_A_THREAD))

        def measure() -> dict[str, float]:
            scored = ScoredSet(self.kernels, crew, plan, examples).at_hand()
            scored.start(forest)
            return report(OneSet(scored))

        return dict(crew.lead(measure))

    def predictor(self, forest: Forest) -> CpuPredictor:
        return CpuPredictor(self.kernels, forest)

    def explainer(self, forest: Forest) -> CpuExplainer:
        return CpuExplainer(self.kernels, forest)

    def mean(self, values: Floats) -> float:
        """`summation.mean` with equal weights."""
        return float(self.kernels.weighted_mean(self.kernels.Crew(1), values, None))
