"""The CUDA engine. `bonsai.reference.boosting.Engine` says what it owes."""

import numpy as np

from bonsai.fast.cuda.binning import bin_evaluation_set, bin_training_set
from bonsai.fast.cuda.card import Card
from bonsai.fast.cuda.grow import Grower
from bonsai.fast.cuda.objectives import Rows
from bonsai.fast.cuda.predict import Walker
from bonsai.fast.cuda.renewal import renew
from bonsai.fast.cuda.table import Reader
from bonsai.fast.data import Examples
from bonsai.reference.base_score import Term
from bonsai.reference.forest import Forest, Tree
from bonsai.reference.job import Job
from bonsai.reference.objectives import RenewedLoss, loss_of


class CudaEngine:
    """Puts the kernels together for one fit. Its lists have the training set first."""

    def __init__(self, card: Card, job: Job[Examples], n_threads: int | None) -> None:
        self.card, self.plan = card, job.plan
        sets = [job.training, *job.evaluation]
        self.readers = [Reader(card, one.table, self.plan.columns, n_threads) for one in sets]
        training_bins, self.cuts = bin_training_set(self.readers[0], self.plan)
        self.bins = [training_bins]
        self.bins += [bin_evaluation_set(one, self.plan, self.cuts) for one in self.readers[1:]]
        self.rows = [Rows(card, self.plan.objective, one) for one in sets]
        self.renews = isinstance(loss_of(self.plan.objective), RenewedLoss)

    def mean(self, term: Term, base: float) -> float:
        return self.rows[0].mean(term, base)

    def residual_quantile(self, alpha: float) -> float:
        return self.rows[0].residual_quantile(alpha)

    def start(self, forest: Forest) -> None:
        for reader, rows in zip(self.readers, self.rows, strict=True):
            Walker(forest, reader.table).score(reader, rows.offsets, len(forest.trees), rows.scores)
        self.card.trim()
        self.grower = Grower(self.card, self.plan, self.rows[0], self.bins[0], self.cuts)

    def grow(self, round_index: int) -> Tree:
        nodes = self.grower.grow(round_index, orders_leaves=self.renews)
        if self.renews:
            renew(nodes, self.plan.objective, self.rows[0], self.grower.leaf_order)
        return Tree(nodes.tobytes(), self.plan.params.learning_rate)

    def add(self, tree: Tree) -> None:
        nodes = self.card.copy_of("Node", np.frombuffer(tree.packed, np.uint8))
        for bins, rows in zip(self.bins, self.rows, strict=True):
            self.card.spread(
                "add_tree",
                rows.n_rows,
                self.grower.buds,
                nodes,
                tree.rate,
                bins.struct,
                rows.scores,
            )

    def losses(self) -> list[float]:
        return [rows.loss() for rows in self.rows[1:]]
