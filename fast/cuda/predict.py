"""Prediction on the card."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, Final

import numpy as np
from numpy.typing import NDArray

from bonsai.fast.cuda.arguments import Struct
from bonsai.fast.cuda.card import Buffer, Card, open_card
from bonsai.fast.cuda.dlpack import card_for
from bonsai.fast.cuda.objectives import vector
from bonsai.fast.cuda.source import CONSTANTS
from bonsai.fast.cuda.table import Reader, as_asked, runs
from bonsai.fast.cuda.walker import Integers, Walker
from bonsai.fast.data import Floats
from bonsai.fast.objectives import kind_of, link_kind_of
from bonsai.fast.protocol import Leaves
from bonsai.fast.table import Table
from bonsai.reference.forest import Column, Forest, Objective, Precision, Tree

RUN_BYTES: Final = 1 << 27  # of a host table that are on the card at once
STAGED_SCORES: Final = 1 << 23  # the most that wait to be asked for, unless one round has more


class CudaPredictor:
    """Predicts with one forest. Between calls, and between stages, it holds nothing on the card."""

    def __init__(self, index: int | None, forest: Forest) -> None:
        self.index = index
        self.forest = forest
        self.walkers: dict[tuple[Precision, ...], Walker] = {}

    def __call__(
        self, table: Table, offsets: Floats | None, n_trees: int, raw: bool, n_threads: int | None
    ) -> Floats:
        with self.walk(table, n_threads) as walk:
            card, objective = walk.card, self.forest.objective
            scores = card.empty("double", objective.n_outputs * table.n_rows)
            start_scores(card, self.forest, vector(card, offsets), scores)
            walk.add(range(n_trees), scores)
            values = linked(card, objective, scores, raw).read(np.float64)
        return as_predictions(values, table.n_rows)

    def stages(
        self, table: Table, offsets: Floats | None, raw: bool, n_threads: int | None
    ) -> Iterator[Floats]:
        forest, ends = self.forest, self.forest.round_ends
        size = forest.objective.n_outputs * table.n_rows
        reached = np.empty(0)
        for rounds in runs(range(forest.n_iters), max(1, STAGED_SCORES // size)):
            with self.walk(table, n_threads) as walk:
                card, scores = walk.card, walk.card.empty("double", size)
                if rounds.start == 0:
                    start_scores(card, forest, vector(card, offsets), scores)
                else:
                    scores.write(reached)
                trail = [card.empty("double", size) for _ in rounds]
                for rows, cells in walk.runs():
                    for index, stage in zip(rounds, trail, strict=True):
                        walk.add_to_run(rows, cells, range(ends[index], ends[index + 1]), scores)
                        link_run(card, forest.objective, raw, rows, scores, stage)
                reached = scores.read(np.float64)
                stages = [as_predictions(stage.read(np.float64), table.n_rows) for stage in trail]
            yield from stages

    def leaves(self, table: Table, n_threads: int | None) -> Leaves:
        n_trees = len(self.forest.trees)
        leaves = np.empty((table.n_rows, n_trees), np.int32)
        with self.walk(table, n_threads) as walk:
            for rows, cells in walk.runs(leaves[0].nbytes):
                found = walk.card.empty("int", len(rows) * n_trees)
                walk.launch("find_leaves", rows, cells, n_trees, found)
                leaves[rows.start : rows.stop] = found.read(np.int32).reshape(len(rows), n_trees)
        return leaves

    @contextmanager
    def walk(self, table: Table, n_threads: int | None) -> Iterator["Walk"]:
        forest = self.forest
        if table.precisions not in self.walkers:
            walker = walker_for(forest.trees, forest.objective.n_outputs, forest.columns, table)
            self.walkers[table.precisions] = walker
        with open_card(card_for(self.index, [table])) as card:
            reader = Reader(card, table, forest.columns, n_threads)
            yield Walk(self.walkers[table.precisions], reader)


class Walk:
    """Takes a table's rows through some trees."""

    def __init__(self, walker: Walker, reader: Reader) -> None:
        self.card, self.reader, self.table = reader.card, reader, reader.table
        self.trees = walker.on(self.card)
        block_bytes = CONSTANTS["PREDICTED_ROWS"] * self.table.n_columns * reader.dtype.itemsize
        self.staged_bytes = block_bytes if block_bytes <= CONSTANTS["MOST_SHARED_BYTES"] else 0

    def runs(self, more_bytes: int = 0) -> Iterator[tuple[range, Struct]]:
        """Runs of rows that fit the card, with so many more bytes for each row, and their cells."""
        row_bytes = more_bytes + self.reader.row_bytes
        room = min(RUN_BYTES, self.card.free_bytes() // 4)
        for rows in runs(range(self.table.n_rows), max(1, room // max(1, row_bytes))):
            yield rows, self.reader.cells(rows, range(self.table.n_columns))

    def add(self, trees: range, scores: Buffer) -> None:
        """`predict.advance_all` by each of these trees."""
        for rows, cells in self.runs() if trees else ():
            self.add_to_run(rows, cells, trees, scores)

    def add_to_run(self, rows: range, cells: Struct, trees: range, scores: Buffer) -> None:
        place = scores + rows.start, self.table.n_rows
        self.launch("add_trees", rows, cells, trees.start, trees.stop, *place)

    def launch(self, kernel: str, rows: range, cells: Struct, *arguments: Any) -> None:
        scene = self.trees, cells, self.staged_bytes > 0
        self.card.spread(kernel, len(rows), *scene, *arguments, shared_bytes=self.staged_bytes)


def start_scores(card: Card, forest: Forest, offsets: Buffer | None, scores: Buffer) -> None:
    """`predict.starting_scores`."""
    bases = card.copy_of("double", np.array(forest.base_scores))
    n_rows = scores.size // bases.size
    card.spread("start_scores", n_rows, bases, offsets, n_rows, bases.size, scores)


def linked(card: Card, objective: Objective, scores: Buffer, raw: bool) -> Buffer:
    """`predict.linked`, or the raw scores, row after row."""
    values = card.empty("double", scores.size)
    link_run(card, objective, raw, range(scores.size // objective.n_outputs), scores, values)
    return values


def link_run(
    card: Card, objective: Objective, raw: bool, rows: range, scores: Buffer, values: Buffer
) -> None:
    """The same for some of the rows."""
    kind, width = kind_of(Objective("mse")) if raw else link_kind_of(objective), objective.n_outputs
    source, target = (scores + rows.start, scores.size // width), values + rows.start * width
    card.spread("link_scores", len(rows), kind, *source, len(rows), width, target)


def as_predictions(values: Floats, n_rows: int) -> Floats:
    """`predict.shaped`."""
    return values if len(values) == n_rows else values.reshape(n_rows, -1)


def walker_for(
    trees: Sequence[Tree], n_outputs: int, columns: Sequence[Column], table: Table
) -> Walker:
    """Trees on these columns, laid out for tables with the precisions of this one."""

    def keys(features: NDArray[Any], thresholds: Floats) -> Integers:
        return highest_keys(as_asked(thresholds, features, columns, table), table.dtype)

    return Walker(trees, n_outputs, keys)


def highest_keys(thresholds: Floats, dtype: np.dtype[Any]) -> Integers:
    """For each threshold, `key_at` of the greatest value of `dtype` that goes left."""
    with np.errstate(over="ignore"):
        nearest = thresholds.astype(dtype)
    sizes = np.abs(nearest).view(f"i{dtype.itemsize}").astype(np.int64)
    keys: Integers = np.where(nearest < 0, -sizes, sizes) - (nearest > thresholds)
    return keys
