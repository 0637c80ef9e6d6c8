"""Prediction on the CPU: blocks of rows, shared among threads where that pays."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from types import ModuleType
from typing import Any, Final

import numpy as np

from bonsai.fast.cpu.threads import threads_for
from bonsai.fast.data import Floats, shaped, starting_scores
from bonsai.fast.objectives import link_kind_of
from bonsai.fast.protocol import Leaves
from bonsai.fast.table import Table
from bonsai.reference.forest import Column, Forest, Tree

WALKS_A_THREAD: Final = 50_000  # rows × trees, below which starting a thread costs more
WALKS_A_TASK: Final = 1 << 21  # a few hundredths of a second, so that Ctrl-C is soon seen
STAGED_ROUNDS: Final = 32  # that share one reading of the table
STAGED_SCORES: Final = 1 << 23  # the most that wait to be asked for, unless one round has more


class CpuPredictor:
    """Predicts with one forest, which it lays out once for each precision of input."""

    def __init__(self, kernels: ModuleType, forest: Forest) -> None:
        self.kernels = kernels
        self.forest = forest
        self.kind = link_kind_of(forest.objective)
        self.walkers: dict[bytes, Any] = {}

    def __call__(
        self, table: Table, offsets: Floats | None, n_trees: int, raw: bool, n_threads: int | None
    ) -> Floats:
        walker, table = self.walker_for(table), table.as_trained(self.forest.columns)
        scores = np.empty((len(self.forest.base_scores), table.n_rows))
        starting_scores(self.forest, offsets, scores)

        def predict_block(block: slice) -> None:
            walker.add_scores(table.rows(block), scores[:, block], 0, n_trees, None)
            if not raw:
                self.kernels.apply_link(self.kind, scores[:, block])

        self.each_block(predict_block, table, n_trees, n_threads)
        return shaped(scores)

    def stages(
        self, table: Table, offsets: Floats | None, raw: bool, n_threads: int | None
    ) -> Iterator[Floats]:
        walker, table = self.walker_for(table), table.as_trained(self.forest.columns)
        scores = np.empty((len(self.forest.base_scores), table.n_rows))
        starting_scores(self.forest, offsets, scores)
        n_outputs, n_iters = len(scores), self.forest.n_iters
        step = max(1, min(STAGED_ROUNDS, n_iters, STAGED_SCORES // scores.size))
        trail = np.empty((step * n_outputs, table.n_rows))
        rounds = trail.reshape(step, *scores.shape)

        def stage_block(first: int, n_rounds: int, block: slice) -> None:
            trees = self.forest.round_ends[first], self.forest.round_ends[first + n_rounds]
            walker.add_scores(table.rows(block), scores[:, block], *trees, trail[:, block])
            if not raw:
                for stage in rounds[:n_rounds]:
                    self.kernels.apply_link(self.kind, stage[:, block])

        for first in range(0, n_iters, step):
            n_rounds = min(step, n_iters - first)
            work = partial(stage_block, first, n_rounds)
            self.each_block(work, table, n_rounds * n_outputs, n_threads)
            for stage in rounds[:n_rounds]:
                yield np.require(shaped(stage), requirements="O")

    def leaves(self, table: Table, n_threads: int | None) -> Leaves:
        walker, table = self.walker_for(table), table.as_trained(self.forest.columns)
        leaves = np.empty((table.n_rows, len(self.forest.trees)), np.int32)

        def find_in_block(block: slice) -> None:
            walker.find_leaves(table.rows(block), leaves[block])

        self.each_block(find_in_block, table, len(self.forest.trees), n_threads)
        return leaves

    def walker_for(self, table: Table) -> Any:
        rounds = rounded_thresholds(self.forest.columns, table)
        if rounds not in self.walkers:
            self.walkers[rounds] = self.kernels.Walker(self.forest.trees, rounds)
        return self.walkers[rounds]

    def each_block(
        self, work: Callable[[slice], None], table: Table, n_trees: int, n_threads: int | None
    ) -> None:
        """Do the work of `n_trees` on every block of rows."""
        size = threads_for(n_threads, table.n_rows * (n_trees + 1) // WALKS_A_THREAD)
        blocks = table.blocks(min(WALKS_A_TASK // (n_trees + 1), table.n_rows // size) + 1)
        if size == 1:
            for block in blocks:
                work(block)
        else:
            crew = self.kernels.Crew(size)
            crew.lead(lambda: crew.each(lambda task: work(blocks[task]), len(blocks)))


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
            block = blocks[task]
            walker.add_scores(self.table.rows(block), self.values[:, block], 0, len(trees), None)

        self.crew.each(add_block, len(blocks))
