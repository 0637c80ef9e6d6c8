"""The CUDA engine. `bonsai.reference.boosting.Engine` says what it owes."""

from collections.abc import Sequence
from types import ModuleType
from typing import Any

import numpy as np

from bonsai.fast.cuda import binning, sparse
from bonsai.fast.cuda.card import Card
from bonsai.fast.cuda.grow import Grower
from bonsai.fast.cuda.metrics import CudaMeasurer
from bonsai.fast.cuda.objectives import Rows
from bonsai.fast.cuda.predict import Walk, start_scores, walker_for
from bonsai.fast.cuda.table import Reader
from bonsai.fast.cuda.walker import Walker
from bonsai.fast.data import Examples, read_matrix, shaped
from bonsai.fast.nodes import nodes_of
from bonsai.reference.base_score import Term
from bonsai.reference.custom import GRADIENTS, HESSIANS
from bonsai.reference.forest import Column, Forest, Tree
from bonsai.reference.job import Job


class CudaEngine(CudaMeasurer):
    """Puts the kernels together for one fit. Its lists have the training set first."""

    def __init__(self, card: Card, job: Job[Examples], n_threads: int | None) -> None:
        self.card, self.plan = card, job.plan
        sets = [job.training, *job.evaluation]
        self.readers = [Reader(card, one.table, self.plan.columns, n_threads) for one in sets]
        first, *others = self.readers
        training_bins, self.cuts = binner(first).bin_training_set(first, self.plan)
        self.bins = [training_bins]
        self.bins += [binner(one).bin_evaluation_set(one, self.plan, self.cuts) for one in others]
        self.rows = [Rows(card, self.plan, one, learns=i == 0) for i, one in enumerate(sets)]
        super().__init__(self.rows[1:])

    def mean(self, term: Term, base: float, output: int) -> float:
        return self.rows[0].mean(term, base, output)

    def residual_quantile(self, alpha: float, output: int) -> float:
        return self.rows[0].residual_quantile(alpha, output)

    def start(self, forest: Forest) -> None:
        for reader, rows in zip(self.readers, self.rows, strict=True):
            start_at(forest, reader, rows)
        self.card.trim()
        self.grower = Grower(self.plan, self.rows[0], self.bins[0], self.cuts)

    def grow(self, round_index: int, outputs: range) -> Tree:
        return self.grower.grow(round_index, outputs)

    def labels_and_scores(self) -> tuple[Any, Any]:
        rows = self.rows[0]
        return rows.examples.labels.T, shaped(rows.scores.read(np.float64).reshape(-1, rows.n_rows))

    def supply(self, gradients: Any, hessians: Any) -> None:
        rows, width = self.rows[0], self.plan.objective.n_outputs
        slopes = read_matrix(gradients, GRADIENTS, rows.n_rows, width)
        rows.supplied.write(slopes)
        rows.supplied.write(read_matrix(hessians, HESSIANS, rows.n_rows, width), slopes.nbytes)

    def add(self, tree: Tree) -> None:
        self.add_by_bins([tree])

    def shift(self, trees: list[Tree]) -> None:
        """Only the trees of an `init_model` can lack a cut, and need the tables themselves."""
        if self.cuts.serve(nodes_of(trees)):
            self.add_by_bins(trees)
        else:
            for reader, rows in zip(self.readers, self.rows, strict=True):
                add_by_values(trees, self.plan.columns, reader, rows)

    def add_by_bins(self, trees: list[Tree]) -> None:
        laid_out = Walker(trees, self.plan.objective.n_outputs, self.cuts.last_bins).on(self.card)
        for bins, rows in zip(self.bins, self.rows, strict=True):
            scene = laid_out, bins.struct, len(trees), rows.scores
            self.card.spread("add_trees_by_bins", rows.n_rows, *scene)


def binner(reader: Reader) -> ModuleType:
    """The module that bins a table."""
    return binning if reader.sparse is None else sparse


def start_at(forest: Forest, reader: Reader, rows: Rows) -> None:
    """`ScoredSet.start`."""
    start_scores(rows.card, forest, rows.offsets, rows.scores)
    if forest.trees:
        add_by_values(forest.trees, forest.columns, reader, rows)


def add_by_values(
    trees: Sequence[Tree], columns: Sequence[Column], reader: Reader, rows: Rows
) -> None:
    """`ScoredSet.add` for each tree."""
    walker = walker_for(trees, rows.objective.n_outputs, columns, reader.table)
    Walk(walker, reader).add(range(len(trees)), rows.scores)
