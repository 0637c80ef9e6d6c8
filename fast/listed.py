"""The reference and its mypyc build as backends: arrays go in as lists, and come out of them."""

from collections.abc import Iterator
from importlib import import_module

import numpy as np

from bonsai.fast.data import Examples, Floats
from bonsai.fast.protocol import Explainer, Leaves, Loop, M, Predictor, Report
from bonsai.fast.table import Table
from bonsai.reference import data
from bonsai.reference import table as listed
from bonsai.reference.forest import Forest
from bonsai.reference.job import Job
from bonsai.reference.list_model import Rules
from bonsai.reference.plan import Plan


class ListBackend:
    """Runs the reference's modules from the package that holds them, on one thread."""

    def __init__(self, package: str) -> None:
        self.engine = import_module(f"{package}.engine").ReferenceEngine
        self.rules: Rules = import_module(f"{package}.training").RULES
        self.summation = import_module(f"{package}.summation")

    def fit(self, job: Job[Examples], loop: Loop[M], n_threads: int | None) -> M:
        evaluation = [listed_examples(examples) for examples in job.evaluation]
        return loop(self.engine(job.plan, listed_examples(job.training), evaluation))

    def evaluate(
        self, plan: Plan, forest: Forest, examples: Examples, report: Report, n_threads: int | None
    ) -> dict[str, float]:
        return report(self.rules.measurer(plan, forest, listed_examples(examples)))

    def predictor(self, forest: Forest) -> Predictor:
        return ListPredictor(self.rules, forest)

    def explainer(self, forest: Forest) -> Explainer:
        return lambda table, n_threads: np.array(
            self.rules.contributions(forest, listed_table(table)), np.float64
        )

    def mean(self, values: Floats) -> float:
        return float(self.summation.mean(values.tolist(), [1.0] * len(values)))


class ListPredictor:
    """Predicts with one forest, by the reference's rules."""

    def __init__(self, rules: Rules, forest: Forest) -> None:
        self.rules = rules
        self.forest = forest

    def __call__(
        self, table: Table, offsets: Floats | None, n_trees: int, raw: bool, n_threads: int | None
    ) -> Floats:
        first = self.forest.with_trees(self.forest.trees[:n_trees])
        shifts = listed_vector(offsets, 0.0, table.n_rows)
        return np.array(self.rules.predict(first, listed_table(table), shifts, raw), np.float64)

    def stages(
        self, table: Table, offsets: Floats | None, raw: bool, n_threads: int | None
    ) -> Iterator[Floats]:
        shifts = listed_vector(offsets, 0.0, table.n_rows)
        for stage in self.rules.stages(self.forest, listed_table(table), shifts, raw):
            yield np.array(stage, np.float64)

    def leaves(self, table: Table, n_threads: int | None) -> Leaves:
        return np.array(self.rules.leaves(self.forest, listed_table(table)), np.int32)


def listed_table(table: Table) -> listed.Table:
    """The table as the reference holds it."""
    return listed.Table((table.rows(slice(None)) + 0.0).tolist(), table.fields)


def listed_vector(values: Floats | None, default: float, n_rows: int) -> list[float]:
    """One number a row."""
    return [default] * n_rows if values is None else list((values + 0.0).tolist())


def listed_examples(examples: Examples) -> data.Examples:
    """The examples as the reference holds them."""
    return data.Examples(
        listed_table(examples.table),
        (examples.labels.T + 0.0).reshape(examples.n_rows, -1).tolist(),
        listed_vector(examples.weights, 1.0, examples.n_rows),
        listed_vector(examples.offsets, 0.0, examples.n_rows),
        [] if examples.queries is None else examples.queries.tolist(),
    )
