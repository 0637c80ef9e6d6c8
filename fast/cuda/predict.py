"""Prediction on the card. Thresholds become keys, so that walking a tree compares only integers."""

from collections.abc import Sequence
from typing import Any, Final

import numpy as np
from numpy.typing import NDArray

from bonsai.fast.cuda.arguments import Struct
from bonsai.fast.cuda.card import Buffer, open_card
from bonsai.fast.cuda.dlpack import card_for
from bonsai.fast.cuda.nodes import NODE
from bonsai.fast.cuda.objectives import vector
from bonsai.fast.cuda.source import CONSTANTS
from bonsai.fast.cuda.table import Reader
from bonsai.fast.data import Floats, Table
from bonsai.fast.objectives import kind_of
from bonsai.reference.arithmetic import LARGEST_FLOAT32
from bonsai.reference.forest import Column, Forest, Precision

BRANCH: Final = np.dtype([("number", "i8"), ("feature", "i4"), ("jump", "i4")])
RUN_BYTES: Final = 1 << 27  # of a host table that are on the card at once


class CudaPredictor:
    """Predicts with one forest. Between calls it holds nothing on the card."""

    def __init__(self, index: int | None, forest: Forest) -> None:
        self.index = index
        self.forest = forest
        self.walkers: dict[tuple[Precision, ...], Walker] = {}

    def __call__(
        self, table: Table, offsets: Floats | None, n_trees: int, raw: bool, n_threads: int | None
    ) -> Floats:
        if table.precisions not in self.walkers:
            self.walkers[table.precisions] = Walker(self.forest, table)
        with open_card(card_for(self.index, [table])) as card:
            scores = card.empty("double", table.n_rows)
            reader = Reader(card, table, self.forest.columns, n_threads)
            self.walkers[table.precisions].score(reader, vector(card, offsets), n_trees, scores)
            if not raw:
                kind = kind_of(self.forest.objective)
                card.spread("apply_link", table.n_rows, kind, table.n_rows, scores)
            return scores.read(np.float64)


class Walker:
    """A forest, laid out for tables of one kind."""

    def __init__(self, forest: Forest, table: Table) -> None:
        self.base_score = forest.base_score
        nodes = np.frombuffer(b"".join(tree.packed for tree in forest.trees), NODE)
        sizes = np.array([tree.n_nodes for tree in forest.trees], np.int64)
        self.roots = sizes.cumsum() - sizes
        steps = np.repeat([tree.rate for tree in forest.trees], sizes) * nodes["value"]
        asked = as_asked(nodes["threshold"], nodes["feature"], forest.columns, table.precisions)
        self.branches = np.empty(len(nodes), BRANCH)
        keys = highest_keys(asked, np.dtype(table.precision))
        self.branches["number"] = np.where(nodes["feature"] < 0, steps.view(np.int64), keys)
        self.branches["feature"] = nodes["feature"]
        self.branches["jump"] = 2 * (nodes["right"] - nodes["left"] + 1) + nodes["missing_left"]

    def score(self, reader: Reader, offsets: Buffer | None, n_trees: int, scores: Buffer) -> None:
        """`predict.raw_scores`, by the first `n_trees`."""
        card, table = reader.card, reader.table
        card.spread("start_scores", table.n_rows, self.base_score, offsets, table.n_rows, scores)
        if n_trees == 0:
            return
        branches, roots = card.copy_of("Branch", self.branches), card.copy_of("i64", self.roots)
        trees = Struct("Trees", branches=branches, roots=roots, n_trees=n_trees)
        block_bytes = CONSTANTS["PREDICTED_ROWS"] * table.n_columns * reader.dtype.itemsize
        staged = block_bytes if block_bytes <= CONSTANTS["MOST_SHARED_BYTES"] else 0
        for rows in reader.row_runs(min(RUN_BYTES, card.free_bytes() // 4)):
            cells, part = reader.cells(rows, range(table.n_columns)), scores + rows.start
            card.spread("add_trees", len(rows), trees, cells, staged > 0, part, shared_bytes=staged)


def as_asked(
    thresholds: Floats,
    features: NDArray[Any],
    columns: Sequence[Column],
    precisions: Sequence[Precision],
) -> Floats:
    """`predict.as_asked`: float64 thresholds, rounded where the table brings float32."""
    pairs = zip(columns, precisions, strict=True)
    is_rounded = np.array([(c.precision, p) == ("float64", "float32") for c, p in pairs])
    rounded = thresholds.clip(-LARGEST_FLOAT32, LARGEST_FLOAT32).astype(np.float32)
    return np.where(is_rounded[features] & np.isfinite(thresholds), rounded, thresholds)


def highest_keys(thresholds: Floats, dtype: np.dtype[Any]) -> NDArray[np.int64]:
    """For each threshold, `key_at` of the greatest value of `dtype` that goes left."""
    with np.errstate(over="ignore"):
        nearest = thresholds.astype(dtype)
    sizes = np.abs(nearest).view(f"i{dtype.itemsize}").astype(np.int64)
    keys: NDArray[np.int64] = np.where(nearest < 0, -sizes, sizes) - (nearest > thresholds)
    return keys
