"""`bonsai.BonsaiClassifier`."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray
from sklearn.base import ClassifierMixin
from sklearn.metrics import accuracy_score

from bonsai.estimators.base import BonsaiEstimator, Task
from bonsai.estimators.labels import Classes, as_labels
from bonsai.fast.data import Floats
from bonsai.reference.classes import CLASSIFIERS
from bonsai.reference.data import EvalSet


@dataclass(kw_only=True, eq=False, repr=False)
class BonsaiClassifier(ClassifierMixin, BonsaiEstimator):
    """Gradient-boosted trees that predict a class.

    It has the parameters and attributes of `BonsaiRegressor`, and these.

    Args:
        objective: `"auto"` is `logloss` for two classes and `softmax` for more.
        class_weight: A weight for some labels, or `"balanced"` for the same total in each class.
            It multiplies the weights of the rows, in the evaluation sets too.

    Attributes:
        classes_: The labels in ascending order, which is that of the probabilities.
    """

    objective: str = "auto"
    class_weight: Mapping[Any, float] | Literal["balanced"] | None = None

    def predict(self, X: Any, *, offset: Any = None) -> NDArray[Any]:
        """The likeliest label of each row. Of equally likely ones it is the first."""
        return self._likeliest(self.decision_function(X, offset=offset))

    def predict_proba(self, X: Any, *, offset: Any = None) -> Floats:
        """For each row, the probability of each of `classes_`."""
        return for_each_class(self._predict(X, offset))

    def decision_function(self, X: Any, *, offset: Any = None) -> Floats:
        """A raw score for each class or, if there are two, the log-odds of the second."""
        return decisions(self._predict(X, offset, raw=True))

    def staged_predict(self, X: Any, *, offset: Any = None) -> Iterator[NDArray[Any]]:
        """`predict` after each round."""
        return map(self._likeliest, self.staged_decision_function(X, offset=offset))

    def staged_predict_proba(self, X: Any, *, offset: Any = None) -> Iterator[Floats]:
        """`predict_proba` after each round."""
        return map(for_each_class, self._stages(X, offset))

    def staged_decision_function(self, X: Any, *, offset: Any = None) -> Iterator[Floats]:
        """`decision_function` after each round."""
        return map(decisions, self._stages(X, offset, raw=True))

    def score(self, X: Any, y: Any, sample_weight: Any = None, *, offset: Any = None) -> float:
        """The share of the rows whose label is predicted."""
        return float(accuracy_score(y, self.predict(X, offset=offset), sample_weight=sample_weight))

    def _likeliest(self, scores: Floats) -> NDArray[Any]:
        places = (scores > 0.0).astype(np.intp) if scores.ndim == 1 else scores.argmax(axis=1)
        labels: NDArray[Any] = self.classes_[places]
        return labels

    def _task(self, training: EvalSet, evaluation: list[EvalSet]) -> Task:
        if self.objective not in ("auto", *CLASSIFIERS):
            raise ValueError(
                f"objective is {self.objective!r}, but a classifier's must be auto, "
                f"{' or '.join(CLASSIFIERS)}"
            )
        training = training._replace(y=as_labels(training.y))
        classes = Classes.of(training.y, self.classes)
        fitting = "logloss" if len(classes.labels) == 2 else "softmax"
        objective = fitting if self.objective == "auto" else self.objective
        weights = classes.weights(self.class_weight, training)

        prepared = []
        for index, one in enumerate(evaluation):
            try:
                prepared.append(classes.prepared(one._replace(y=as_labels(one.y)), weights))
            except ValueError as problem:
                raise ValueError(f"eval_set {index}: {problem}") from None
        return Task(
            classes.prepared(training, weights),
            prepared,
            params={"objective": objective, "classes": classes.setting(objective)},
            attributes={"classes_": classes.labels},
        )


def for_each_class(probabilities: Floats) -> Floats:
    """`logloss` predicts only the second class's probability."""
    if probabilities.ndim == 2:
        return probabilities
    return np.column_stack([1.0 - probabilities, probabilities])


def decisions(scores: Floats) -> Floats:
    """Two classes have one score, even under `softmax`."""
    return scores[:, 1] - scores[:, 0] if scores.shape[1:] == (2,) else scores
