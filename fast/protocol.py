"""What `bonsai.train` and `bonsai.Model` ask of a backend: an engine, and a predictor."""

from collections.abc import Callable, Iterator
from typing import Any, Protocol, TypeVar

import numpy as np
from numpy.typing import NDArray

from bonsai.fast.data import Examples, Floats
from bonsai.fast.table import Table
from bonsai.reference.boosting import Engine
from bonsai.reference.forest import Forest
from bonsai.reference.job import Job
from bonsai.reference.monitor import Measurer
from bonsai.reference.plan import Plan

M = TypeVar("M")
Leaves = NDArray[np.int32]
Loop = Callable[[Engine], M]
Report = Callable[[Measurer], dict[str, float]]


class Predictor(Protocol):
    """Predicts with one forest, for any number of threads at once.

    A table has at least one row, and the forest's columns.
    """

    def __call__(
        self, table: Table, offsets: Floats | None, n_trees: int, raw: bool, n_threads: int | None
    ) -> Floats:
        """`predict.predict`, by the first `n_trees`."""

    def stages(
        self, table: Table, offsets: Floats | None, raw: bool, n_threads: int | None
    ) -> Iterator[Floats]:
        """`predict.stages`, each in memory of its own."""

    def leaves(self, table: Table, n_threads: int | None) -> Leaves:
        """`predict.leaves`."""


class Shortcut(Protocol):
    """A way past the reading of tables, which a `Predictor` may offer as its `shortcut()`.

    It gives None for all but a few plain rows.
    """

    def table(self, X: Any, n_trees: int, raw: bool) -> Floats | None:
        """`Model.predict`."""

    def row(self, row: Any, n_trees: int, raw: bool) -> float | Floats | None:
        """`Model.predict_row`."""


class Explainer(Protocol):
    """Explains one forest, for any number of threads at once. A table is as for a `Predictor`."""

    def __call__(self, table: Table, n_threads: int | None) -> Floats:
        """`contributions.contributions`."""


class Backend(Protocol):
    """A way to train and predict."""

    def fit(self, job: Job[Examples], loop: Loop[M], n_threads: int | None) -> M:
        """Make an engine for the job, run the boosting loop on it, and return what that returns."""

    def evaluate(
        self, plan: Plan, forest: Forest, examples: Examples, report: Report, n_threads: int | None
    ) -> dict[str, float]:
        """Call `report` with a measurer whose set 0 is the examples, at the forest's scores."""

    def predictor(self, forest: Forest) -> Predictor:
        """A predictor for the forest."""

    def explainer(self, forest: Forest) -> Explainer:
        """An explainer for the forest."""

    def mean(self, values: Floats) -> float:
        """`summation.mean` with equal weights."""
