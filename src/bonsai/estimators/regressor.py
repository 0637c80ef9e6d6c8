"""`bonsai.BonsaiRegressor`."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from statistics import fmean
from typing import Any

import numpy as np
from sklearn.base import RegressorMixin
from sklearn.metrics import d2_pinball_score, r2_score
from sklearn.utils import Tags

from bonsai.calibration import train_with_intervals
from bonsai.estimators.arguments import threads_of
from bonsai.estimators.base import BonsaiEstimator, Task
from bonsai.fast import Model
from bonsai.fast.data import Floats, without_frame
from bonsai.fast.targets import in_order
from bonsai.reference.data import EvalSet


@dataclass(kw_only=True, eq=False, repr=False)
class BonsaiRegressor(RegressorMixin, BonsaiEstimator):
    """Gradient-boosted trees that predict a number.

    It has each parameter of `bonsai.train` under its last name, such as `max_depth`, and
    `objective`, `sampler`, `random_state`, `n_jobs` and `backend`. With `n_iters="auto"` the data
    chooses all that is left at None. Given a number, the fit is that of `bonsai.train`. With
    `intervals=True` it also calibrates `predict_interval`, which takes up to ten more fits.

    Attributes:
        model_: The fitted `bonsai.Model`.
        n_iter_: Its number of rounds.
        n_features_in_: The number of columns in training.
        feature_names_in_: Their names, if those were text.
    """

    intervals: bool = False

    def predict(self, X: Any, *, offset: Any = None) -> Floats:
        """One number a row, or one for each target or quantile, in the label's scale."""
        return self._predict(X, offset)

    def predict_interval(self, X: Any, coverage: float = 0.9, *, offset: Any = None) -> Floats:
        """A low and a high column, between which `coverage` of new rows' labels fall."""
        X, n_threads = self._features(X), threads_of(self.n_jobs)
        return self.model_.predict_interval(X, coverage, offset=offset, n_threads=n_threads)

    def staged_predict(self, X: Any, *, offset: Any = None) -> Iterator[Floats]:
        """`predict` after each round."""
        return self._stages(X, offset)

    def score(self, X: Any, y: Any, sample_weight: Any = None, *, offset: Any = None) -> float:
        """R², the share of the variance of `y` that the predictions explain, averaged over targets.

        Several quantiles get the share of the pinball loss that they remove, averaged likewise.
        """
        predicted, objective = self.predict(X, offset=offset), self.model_.forest.objective
        if len(objective.quantile_alpha) == 1:
            y = in_order(without_frame(y, "y"), objective.target_names)
            return float(r2_score(y, predicted, sample_weight=sample_weight))
        return fmean(
            d2_pinball_score(y, column, sample_weight=sample_weight, alpha=alpha)
            for alpha, column in zip(objective.quantile_alpha, predicted.T, strict=True)
        )

    def _trainer(self) -> Callable[..., Model]:
        if not isinstance(self.intervals, bool | np.bool_):
            raise ValueError(f"intervals is {self.intervals!r}, but must be true or false")
        train = super()._trainer()
        return partial(train_with_intervals, train) if self.intervals else train

    def _task(self, training: EvalSet, evaluation: list[EvalSet]) -> Task:
        if self.objective == "softmax":
            raise ValueError("objective is 'softmax', which predicts classes; use BonsaiClassifier")
        if self.objective == "lambdarank":
            raise ValueError("objective is 'lambdarank', which predicts an order; use BonsaiRanker")
        return Task(training, evaluation)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags
