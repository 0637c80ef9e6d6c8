"""The CPU engine. `bonsai.reference.boosting.Engine` says what it owes."""

from types import ModuleType
from typing import Any

import numpy as np

from bonsai.fast.cpu.abreast import Abreast, is_faster_abreast
from bonsai.fast.cpu.binning import bin_table
from bonsai.fast.cpu.dart import KnownLeaves
from bonsai.fast.cpu.exact import exact_splitter
from bonsai.fast.cpu.scores import ScoredSet
from bonsai.fast.cpu.sparse import is_best_left_sparse, sparse_splitter
from bonsai.fast.data import Examples, read_matrix, shaped
from bonsai.fast.sparse import Sparse
from bonsai.reference.base_score import Term
from bonsai.reference.custom import GRADIENTS, HESSIANS
from bonsai.reference.forest import Forest, Tree
from bonsai.reference.job import Job
from bonsai.reference.monitor import Outcomes
from bonsai.reference.params import SUPPLIED
from bonsai.reference.sampling import ROW_PURPOSE


class CpuEngine:
    """Puts the kernels together for one fit."""

    def __init__(self, kernels: ModuleType, crew: Any, job: Job[Examples]) -> None:
        plan, params = job.plan, job.plan.params
        self.rate, self.top_ranks = params.learning_rate, params.top_ranks
        self.training = ScoredSet(kernels, crew, plan, job.training)
        self.evaluation = [ScoredSet(kernels, crew, plan, one).at_hand() for one in job.evaluation]
        table = self.training.scores.table
        sets = [self.training, *self.evaluation]
        self.known = [KnownLeaves(one, sum(x.examples.n_rows for x in sets)) for one in sets]
        width = plan.objective.n_outputs if params.objective in SUPPLIED else 0
        self.supplied = np.zeros((2, width, table.n_rows))  # gradients, and hessians
        self.is_stale = True  # whether the derivatives that `add` takes in passing are out of date
        if not crew.is_shared and is_faster_abreast(table, plan, crew.size):
            lead = kernels.Derivatives(self.training.rows, params, None)
            alone = [self.training.rows_for(kernels.Crew(1)) for _ in range(crew.size)]
            self.grower: Any = Abreast(crew, plan, lead, [self.new_grower(job, x) for x in alone])
        else:
            self.grower = self.new_grower(job, self.training.rows)
        if params.dart_drop_rate:
            self.training.at_hand()

    def new_grower(self, job: Job[Examples], rows: Any) -> Any:
        """A grower that works with the crew of `rows`. All of a fit's growers share the bins."""
        kernels, crew, plan = self.training.kernels, self.training.crew, job.plan
        params, table = plan.params, self.training.scores.table
        derivatives = kernels.Derivatives(rows, params, self.supplied)
        numbers = table.row_numbers() if params.sampler == "goss" or params.subsample < 1 else None
        if params.sampler == "goss":
            sampler = kernels.OneSideSampler(params, derivatives, numbers)
        else:
            n_rows, shuffles = self.training.rows.n_all_rows, params.sampler == "fisher_yates"
            sampler = kernels.Sampler(
                params.random_seed, ROW_PURPOSE, n_rows, params.subsample, shuffles, numbers
            )
        partition = kernels.Partition(derivatives, sampler)
        if isinstance(table, Sparse) and is_best_left_sparse(table, plan):
            splitter = sparse_splitter(kernels, crew, table, plan, partition, job.training.cache)
        elif params.splitter == "exact":
            splitter = exact_splitter(kernels, crew, table.at_hand(), plan, partition)
        else:
            bins, wide = bin_table(kernels, crew, table, plan, job.training.cache)
            splitter = kernels.BinnedSplitter(plan, kernels.WideColumns(partition, *wide), bins)
        return kernels.Grower(plan, splitter)

    def mean(self, term: Term, base: float, output: int) -> float:
        return float(self.training.rows.mean(term, base, output))

    def residual_quantile(self, alpha: float, output: int) -> float:
        return float(self.training.rows.quantile(Term.RESIDUAL, alpha, output))

    def start(self, forest: Forest) -> None:
        for scored in [self.training, *self.evaluation]:
            scored.start(forest)
        self.is_stale = True

    def labels_and_scores(self) -> tuple[Any, Any]:
        return self.training.examples.labels.T, shaped(self.training.scores.values)

    def supply(self, gradients: Any, hessians: Any) -> None:
        _, width, n_rows = self.supplied.shape
        self.supplied[0] = read_matrix(gradients, GRADIENTS, n_rows, width)
        self.supplied[1] = read_matrix(hessians, HESSIANS, n_rows, width)
        self.is_stale = True

    def grow(self, round_index: int, outputs: range) -> Tree:
        if self.training.queries:
            self.training.queries.differentiate(self.top_ranks, self.supplied)
        if self.is_stale or self.training.queries:
            self.grower.start()
            self.is_stale = False
        packed, sets, vectors = self.grower.grow(round_index)
        return Tree(packed, self.rate, outputs.start, sets, vectors)

    def add(self, tree: Tree) -> None:
        self.grower.add(tree)
        for scored in self.evaluation:
            scored.scores.add([tree])

    def shift(self, trees: list[Tree]) -> None:
        for known in self.known:
            known.shift(trees)
        self.is_stale = True

    def measure(self, index: int, metric: str) -> float:
        return self.evaluation[index].measure(metric)

    def outcomes(self, index: int) -> Outcomes:
        return self.evaluation[index].outcomes()
