"""What `bonsai.train` and `bonsai.Model` ask of a backend: an engine, and a predictor."""

from collections.abc import Callable
from typing import Protocol, TypeVar

from bonsai.fast.data import Examples, Floats
from bonsai.fast.table import Table
from bonsai.reference.boosting import Engine
from bonsai.reference.forest import Forest
from bonsai.reference.job import Job
from bonsai.reference.monitor import Measurer
from bonsai.reference.plan import Plan

M = TypeVar("M")
Loop = Callable[[Engine], M]
Report = Callable[[Measurer], dict[str, float]]


class Predictor(Protocol):
    """Predicts with one forest, for any number of threads at once."""

    def __call__(
        self, table: Table, offsets: Floats | None, n_trees: int, raw: bool, n_threads: int | None
    ) -> Floats:
        """By the first `n_trees`, for a table of at least one row and the forest's columns."""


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

    def mean(self, values: Floats) -> float:
        """`summation.mean` with equal weights."""
