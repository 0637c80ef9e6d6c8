"""Prediction on the CPU: blocks of rows, shared among threads where that pays."""

from collections.abc import Sequence
from types import ModuleType
from typing import Any, Final

import numpy as np

from bonsai.fast.cpu.threads import threads_for
from bonsai.fast.data import Floats, shaped, starting_scores
from bonsai.fast.objectives import kind_of
from bonsai.fast.table import Table
from bonsai.reference.forest import Column, Forest, Tree

WALKS_A_THREAD: Final = 50_000  # rows × trees, below which starting a thread costs more
WALKS_A_TASK: Final = 1 << 21  # a few hundredths of a second, so that Ctrl-C is soon seen


class CpuPredictor:
    """Predicts with one forest, which it lays out once for each precision of input."""

    def __init__(self, kernels: ModuleType, forest: Forest) -> None:
        self.kernels = kernels
        self.forest = forest
        self.kind = kind_of(forest.objective)
        self.walkers: dict[bytes, Any] = {}

    def __call__(
        self, table: Table, offsets: Floats | None, n_trees: int, raw: bool, n_threads: int | None
    ) -> Floats:
        rounds = rounded_thresholds(self.forest.columns, table)
        if rounds not in self.walkers:
            self.walkers[rounds] = self.kernels.Walker(self.forest.trees, rounds)
        walker = self.walkers[rounds]
        table = table.as_trained(self.forest.columns)
        scores = np.empty((len(self.forest.base_scores), table.n_rows))
        starting_scores(self.forest, offsets, scores)
        size = threads_for(n_threads, table.n_rows * (n_trees + 1) // WALKS_A_THREAD)
        blocks = table.blocks(min(WALKS_A_TASK // (n_trees + 1), table.n_rows // size) + 1)

        def predict_block(task: int) -> None:
            walker.add_scores(table.rows(blocks[task]), scores[:, blocks[task]], n_trees)
            if not raw:
                self.kernels.apply_link(self.kind, scores[:, blocks[task]])

        if size == 1:
            for task in range(len(blocks)):
                predict_block(task)
        else:
            crew = self.kernels.Crew(size)
            crew.lead(lambda: crew.each(predict_block, len(blocks)))
        return shaped(scores)


def rounded_thresholds(columns: Sequence[Column], table: Table) -> bytes:
    """For each column, whether the table brings float32 to thresholds that are float64."""
    pairs = zip(table.fields, columns, strict=True)
    return bytes(f.precision == "float32" and c.precision == "float64" for f, c in pairs)


class RunningScores:
    """A table's raw scores during a fit, which advance by walking the trees."""

    def __init__(
        self,
        kernels: ModuleType,
        crew: Any,
        table: Table,
        columns: tuple[Column, ...],
        n_outputs: int,
    ) -> None:
        self.kernels = kernels
        self.crew = crew
        self.rounds = rounded_thresholds(columns, table)
        self.table = table.as_trained(columns)
        self.values = np.empty((n_outputs, table.n_rows))

    def add(self, trees: Sequence[Tree]) -> None:
        walker = self.kernels.Walker(trees, self.rounds)
        n_rows = self.table.n_rows
        blocks = self.table.blocks(min(WALKS_A_TASK // len(trees), n_rows // self.crew.size) + 1)

        def add_block(task: int) -> None:
            walker.add_scores(
                self.table.rows(blocks[task]), self.values[:, blocks[task]], len(trees)
            )

        self.crew.each(add_block, len(blocks))
