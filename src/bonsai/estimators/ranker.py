"""`bonsai.BonsaiRanker`."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from sklearn.utils import Tags

from bonsai.estimators.arguments import threads_of
from bonsai.estimators.base import BonsaiEstimator, Task
from bonsai.fast.data import Floats
from bonsai.reference.data import EvalSet


@dataclass(kw_only=True, eq=False, repr=False)
class BonsaiRanker(BonsaiEstimator):
    """Gradient-boosted trees that put the rows of each query in order.

    It has the parameters and attributes of `BonsaiRegressor`. `fit` and `score` need `group`, a
    query id for each row, and `y` holds grades from 0 up.
    """

    objective: str = "lambdarank"

    def predict(self, X: Any, *, offset: Any = None) -> Floats:
        """One score a row. Within a query, the row with the highest is the best."""
        return self._predict(X, offset)

    def staged_predict(self, X: Any, *, offset: Any = None) -> Iterator[Floats]:
        """`predict` after each round."""
        return self._stages(X, offset)

    def score(
        self, X: Any, y: Any, sample_weight: Any = None, *, group: Any = None, offset: Any = None
    ) -> float:
        """The mean NDCG of the queries' first ten ranks."""
        rows = EvalSet(self._features(X), y, sample_weight, offset, group)
        values = self.model_.evaluate(**rows._asdict(), n_threads=threads_of(self.n_jobs))
        return values["ndcg@10"]

    def _task(self, training: EvalSet, evaluation: list[EvalSet]) -> Task:
        if self.objective != "lambdarank":
            raise ValueError(f"objective is {self.objective!r}, but a ranker's must be lambdarank")
        return Task(training, evaluation)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        return tags
