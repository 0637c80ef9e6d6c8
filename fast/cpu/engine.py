"""The CPU engine. `bonsai.reference.boosting.Engine` says what it owes."""

from types import ModuleType
from typing import Any

from bonsai.fast.cpu.binning import bin_table, column_groups
from bonsai.fast.cpu.predict import RunningScores
from bonsai.fast.data import Examples, starting_scores
from bonsai.fast.objectives import kind_of, setting_of
from bonsai.reference.base_score import Term
from bonsai.reference.forest import Forest, Tree
from bonsai.reference.job import Job, Plan
from bonsai.reference.sampling import ROW_PURPOSE


class ScoredSet:
    """The training set or an evaluation set, with the raw scores of the trees so far."""

    def __init__(self, kernels: ModuleType, crew: Any, plan: Plan, examples: Examples) -> None:
        self.offsets = examples.offsets
        self.scores = RunningScores(kernels, crew, examples.table, plan.columns)
        self.rows = kernels.ScoredSet(
            crew, kind_of(plan.objective), setting_of(plan.objective), examples, self.scores.values
        )

    def start(self, forest: Forest) -> None:
        values = self.scores.values
        starting_scores(forest.base_score, self.offsets, len(values), out=values)
        if forest.trees:
            self.scores.add(forest.trees)


class CpuEngine:
    """Puts the kernels together for one fit."""

    def __init__(self, kernels: ModuleType, crew: Any, job: Job[Examples]) -> None:
        plan, params = job.plan, job.plan.params
        self.rate = params.learning_rate
        self.training = ScoredSet(kernels, crew, plan, job.training)
        self.evaluation = [ScoredSet(kernels, crew, plan, examples) for examples in job.evaluation]
        table = self.training.scores.table
        sampler = kernels.Sampler(
            params.random_seed,
            ROW_PURPOSE,
            table.n_rows,
            params.subsample,
            shuffles=params.sampler == "fisher_yates",
        )
        partition = kernels.Partition(kernels.Derivatives(self.training.rows), sampler)
        if params.splitter == "histogram":
            splitter = kernels.BinnedSplitter(
                plan, partition, bin_table(kernels, crew, table, plan)
            )
        else:
            splitter = kernels.ExactSplitter(plan, partition)
            groups = column_groups(table, crew.size)

            def sort_columns(task: int) -> None:
                for feature, column in zip(groups[task], table.columns(groups[task]), strict=True):
                    splitter.store(feature, column, column.argsort())

            crew.each(sort_columns, len(groups))
        self.grower = kernels.Grower(plan, splitter)

    def mean(self, term: Term, base: float) -> float:
        return float(self.training.rows.mean(term, base))

    def residual_quantile(self, alpha: float) -> float:
        return float(self.training.rows.quantile(Term.RESIDUAL, alpha))

    def start(self, forest: Forest) -> None:
        for scored in [self.training, *self.evaluation]:
            scored.start(forest)
        self.grower.start()

    def grow(self, round_index: int) -> Tree:
        return Tree(self.grower.grow(round_index), self.rate)

    def add(self, tree: Tree) -> None:
        self.grower.add(tree.packed, tree.rate)
        for scored in self.evaluation:
            scored.scores.add([tree])

    def losses(self) -> list[float]:
        return [scored.rows.loss() for scored in self.evaluation]
