"""Prediction on the CPU: blocks of rows, shared among threads where that pays."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from types import ModuleType
from typing import Any, Final, NamedTuple, cast

import numpy as np

from bonsai.fast.cache import Cache
from bonsai.fast.cpu.layouts import BAND_ROWS, LEAST_SIFTED_ROWS, Layouts
from bonsai.fast.cpu.shortcut import cell_rules
from bonsai.fast.cpu.threads import threads_for
from bonsai.fast.data import Floats, read_table, shaped, starting_scores
from bonsai.fast.narrow import narrowed
from bonsai.fast.objectives import link_kind_of
from bonsai.fast.protocol import Leaves, Shortcut
from bonsai.fast.sparse import Sparse
from bonsai.fast.table import BLOCK_CELLS, Features, Grid, Table
from bonsai.reference.forest import Column, Forest, Tree
from bonsai.reference.schema import codes_of, conform

WALKS_A_THREAD: Final = 50_000  # rows × trees, below which starting a thread costs more
WALKS_A_TASK: Final = 1 << 21  # a few hundredths of a second, so that Ctrl-C is soon seen
CYCLES_A_THREAD: Final = 300_000  # below which starting a thread costs more than it saves
CYCLES_A_TASK: Final = 5_000_000  # a millisecond or two, so that threads end together
WALKS_A_CALL: Final = 3000  # take as long as checking a table and dividing it into blocks
ROWS_A_LAYOUT: Final = 4096  # walk through a tree in the time that a sieve takes to lay it out
LEAST_SIFTED_TREES: Final = 8  # fewer do not repay the reading of columns
STAGED_ROUNDS: Final = 32  # that share one reading of the table
STAGED_SCORES: Final = 1 << 23  # the most that wait to be asked for, unless one round has more


class CpuPredictor:
    """Predicts with one forest, which it lays out once for each precision of input."""

    def __init__(self, kernels: ModuleType, forest: Forest) -> None:
        self.kernels = kernels
        self.forest = forest
        self.kind = link_kind_of(forest.objective)
        self.layouts = Cache()
        self.is_float64 = bytes(column.precision == "float64" for column in forest.columns)

    def __call__(
        self, table: Table, offsets: Floats | None, n_trees: int, raw: bool, n_threads: int | None
    ) -> Floats:
        layouts, table = self.prepared(table)
        route, n_outputs = layouts.route(table, n_trees), len(self.forest.base_scores)
        predictions = np.empty((table.n_rows, n_outputs) if n_outputs > 1 else table.n_rows)

        def predict_block(block: slice) -> None:
            own = predictions[block]
            scores = own[None] if n_outputs == 1 else np.empty(own.shape[::-1])
            starting_scores(self.forest, None if offsets is None else offsets[block], scores)
            route.add_scores(block, scores)
            if not raw:
                self.kernels.apply_link(self.kind, scores)
            if n_outputs > 1:
                own[:] = scores.T

        self.each_block(predict_block, table, route.cycles, n_threads)
        return predictions

    def stages(
        self, table: Table, offsets: Floats | None, raw: bool, n_threads: int | None
    ) -> Iterator[Floats]:
        layouts, table = self.prepared(table)
        scores = np.empty((len(self.forest.base_scores), table.n_rows))
        starting_scores(self.forest, offsets, scores)
        n_outputs, n_iters = len(scores), self.forest.n_iters
        step = max(1, min(STAGED_ROUNDS, n_iters, STAGED_SCORES // scores.size))
        trail = np.empty((step * n_outputs, table.n_rows))
        rounds = trail.reshape(step, *scores.shape)
        cycles = layouts.walking_cycles(len(self.forest.trees))

        def stage_block(first: int, n_rounds: int, block: slice) -> None:
            trees = self.forest.round_ends[first], self.forest.round_ends[first + n_rounds]
            own, own_trail = scores[:, block], trail[:, block]
            for part, rows in table.batches(block):
                layouts.walker.add_scores(rows, own[:, part], *trees, own_trail[:, part])
            if not raw:
                for stage in rounds[:n_rounds]:
                    self.kernels.apply_link(self.kind, stage[:, block])

        for first in range(0, n_iters, step):
            n_rounds = min(step, n_iters - first)
            work = partial(stage_block, first, n_rounds)
            self.each_block(work, table, cycles * n_rounds / n_iters, n_threads)
            for stage in rounds[:n_rounds]:
                yield np.require(shaped(stage), requirements="O")

    def leaves(self, table: Table, n_threads: int | None) -> Leaves:
        layouts, table = self.prepared(table)
        leaves = np.empty((table.n_rows, len(self.forest.trees)), np.int32)

        def find_in_block(block: slice) -> None:
            for part, rows in table.batches(block):
                layouts.walker.find_leaves(rows, leaves[block][part])

        cycles = layouts.walking_cycles(len(self.forest.trees))
        self.each_block(find_in_block, table, cycles, n_threads)
        return leaves

    def shortcut(self) -> Shortcut:
        columns, n_trees = self.forest.columns, len(self.forest.trees)

        def walker_for(dtype: np.dtype[Any]) -> Any:
            no_rows = conform(read_table(np.empty((0, len(columns)), dtype)), columns)
            return self.prepared(no_rows)[0].walker

        most_rows = LEAST_SIFTED_ROWS + WALKS_A_CALL // (n_trees + len(columns))
        rules, codes = cell_rules(columns), list(map(codes_of, columns))
        shortcut = self.kernels.Shortcut(
            self.forest, self.kind, rules, codes, walker_for, most_rows
        )
        return cast(Shortcut, shortcut)

    def prepared(self, table: Table) -> tuple[Layouts, Table]:
        """The layouts for a table's precisions, and the table in those of training."""
        columns = self.forest.columns
        if type(table) is Grid:  # of one precision, so no column need be looked at
            rounds = self.is_float64 if table.precision == "float32" else bytes(len(columns))
        else:
            rounds = rounded_thresholds(columns, table)
        lay_out = partial(Layouts, self.kernels, self.forest.trees, rounds)
        return self.layouts.get(rounds, lay_out), table.as_trained(columns).at_hand()

    def each_block(
        self, work: Callable[[slice], None], table: Table, cycles: float, n_threads: int | None
    ) -> None:
        """Do some work of so many `cycles` a row on every block of rows."""
        size = threads_for(n_threads, int(table.n_rows * cycles / CYCLES_A_THREAD))
        width = table.n_columns + len(self.forest.base_scores)
        blocks = Blocks.of(table.n_rows, width, cycles, size)
        if size == 1:
            for index in range(blocks.n_blocks):
                work(blocks.at(index))
        else:
            crew = self.kernels.Crew(min(size, blocks.n_blocks))
            crew.lead(lambda: crew.each(lambda index: work(blocks.at(index)), blocks.n_blocks))


class Blocks(NamedTuple):
    """Equal runs of rows."""

    size: int
    n_blocks: int

    @staticmethod
    def of(n_rows: int, width: int, cycles: float, n_threads: int) -> "Blocks":
        """Whole bands that fit the cache and are soon done, unless a thread would be left idle."""
        n_bands = int(min(BLOCK_CELLS // width, CYCLES_A_TASK / cycles)) // BAND_ROWS
        size = min(max(n_bands, 1) * BAND_ROWS, -(-n_rows // n_threads))
        return Blocks(size, -(-n_rows // size))

    def at(self, index: int) -> slice:
        return slice(index * self.size, (index + 1) * self.size)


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

    def add_forest(self, trees: Sequence[Tree]) -> None:
        """`add`, by a sieve where there are enough trees and rows to repay its layout."""
        table, route = self.table, None
        if len(trees) >= LEAST_SIFTED_TREES and table.n_rows >= ROWS_A_LAYOUT:
            route = Layouts(self.kernels, trees, self.rounds).route(table, len(trees))
        if route is None or not route.is_sieve:
            return self.add(trees)
        blocks = Blocks.of(table.n_rows, table.n_columns, route.cycles, self.crew.size)

        def add_block(index: int) -> None:
            route.add_scores(blocks.at(index), self.values[:, blocks.at(index)])

        self.crew.each(add_block, blocks.n_blocks)

    def add(self, trees: Sequence[Tree]) -> None:
        def add_rows(walker: Any, rows: Features, place: slice) -> None:
            walker.add_scores(rows, self.values[:, place], 0, len(trees), None)

        self.walk(trees, add_rows)

    def find_leaves(self, trees: Sequence[Tree], leaves: Sequence[Any]) -> None:
        """Fill an array for each tree with the index of every row's leaf."""

        def find_for_rows(walker: Any, rows: Features, place: slice) -> None:
            found = np.empty((len(trees), len(rows)), np.int32)
            walker.find_leaves(rows, found.T)
            for own, indices in zip(leaves, found, strict=True):
                own[place] = indices

        self.walk(trees, find_for_rows)

    def walk(self, trees: Sequence[Tree], work: Callable[..., None]) -> None:
        """Do some work on every batch of rows, with a walker of these trees."""
        table, rounds = self.table, self.rounds
        if isinstance(table, Sparse):
            used, trees = narrowed(trees)
            table = table.taken(used, repeatedly=True)
            rounds = np.frombuffer(rounds, bool)[used].tobytes()
        walker = self.kernels.Walker(trees, rounds)

        def walk_block(first: int, piece: Table, blocks: list[slice], task: int) -> None:
            first += blocks[task].start
            for part, rows in piece.batches(blocks[task]):
                work(walker, rows, slice(first + part.start, first + part.start + len(rows)))

        for first, piece in table.pieces():
            most_rows = min(WALKS_A_TASK // len(trees), piece.n_rows // self.crew.size) + 1
            blocks = piece.blocks(most_rows)
            self.crew.each(partial(walk_block, first, piece, blocks), len(blocks))
