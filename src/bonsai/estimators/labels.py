"""A classifier's labels: which classes they form, and what each class weighs."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.utils.class_weight import compute_class_weight
from sklearn.utils.validation import column_or_1d

from bonsai.fast.data import Floats, read_vector
from bonsai.fast.table import is_on_gpu
from bonsai.reference.classes import class_numbers
from bonsai.reference.data import WEIGHTS, EvalSet, check_rows_remain
from bonsai.reference.params import read_setting
from bonsai.reference.parsing import is_label, to_number

Labels = NDArray[Any]


@dataclass(frozen=True)
class Classes:
    """The distinct labels, in ascending order."""

    labels: Labels

    @classmethod
    def of(cls, y: Labels, declared: Any) -> Self:
        """The classes that were declared, or else those of `y`."""
        check_rows_remain(len(y), len(y))
        if declared is None:
            labels = distinct(y)
        else:
            labels = np.array(read_setting("objective.classes", declared))
            if not np.array_equal(labels, np.sort(labels)):
                raise ValueError("classes must be in ascending order, as scikit-learn assumes")
        if labels.dtype.kind == "f" and (labels % 1.0).any():
            raise ValueError(
                f"y is continuous, with labels such as {labels[labels % 1.0 != 0.0][0]}; "
                "use BonsaiRegressor, or give the classes as text or whole numbers"
            )
        if len(labels) == 1:
            raise ValueError(f"y holds only one class, {labels.tolist()[0]!r}; two are the fewest")
        return cls(labels)

    @property
    def can_be_stored(self) -> bool:
        """A model holds text and numbers. It knows other labels, such as dates, by their places."""
        return self.labels.dtype.kind in "biufUO" and all(
            isinstance(label, str | int | float) and is_label(label)
            for label in self.labels.tolist()
        )

    def setting(self, objective: str) -> list[Any] | None:
        """`objective.classes`. Under `logloss`, 0 and 1 go without saying."""
        stored = self.labels.tolist() if self.can_be_stored else list(range(len(self.labels)))
        return None if objective == "logloss" and stored == [0, 1] else stored

    def places(self, y: Labels) -> NDArray[np.intp]:
        """The number of each row's class."""
        if y.dtype == self.labels.dtype != object and np.isin(y, self.labels).all():
            return np.searchsorted(self.labels, y)
        return np.array(class_numbers(y.tolist(), tuple(self.labels.tolist())), np.intp)

    def weights(self, class_weight: Any, training: EvalSet) -> Floats | None:
        """A weight for each class."""
        if class_weight is None:
            return None
        if isinstance(class_weight, str) and class_weight == "balanced":
            totals = np.bincount(self.places(training.y), row_weights(training), len(self.labels))
            share = math.fsum(totals) / max(1, int(np.count_nonzero(totals)))
            return np.divide(share, totals, out=np.ones(len(totals)), where=totals > 0.0)
        if not isinstance(class_weight, Mapping) or not all(
            WEIGHTS.low <= to_number(weight) <= WEIGHTS.high for weight in class_weight.values()
        ):
            raise ValueError(
                f"class_weight is {class_weight!r:.200}, but must be None, 'balanced', "
                f"or a mapping from labels to numbers from 0 to {WEIGHTS.high:g}"
            )
        weights = compute_class_weight(dict(class_weight), classes=self.labels, y=self.labels)
        return np.asarray(weights, np.float64)

    def prepared(self, rows: EvalSet, class_weights: Floats | None) -> EvalSet:
        """The rows with labels that a model can hold, and with their classes' weights."""
        if class_weights is not None:
            weights = row_weights(rows) * class_weights[self.places(rows.y)]
            rows = rows._replace(sample_weight=weights)
        return rows if self.can_be_stored else rows._replace(y=self.places(rows.y))


def as_labels(y: Any) -> Labels:
    """The labels as a flat array in the host's memory."""
    if is_on_gpu(y):
        from bonsai.fast.cuda.dlpack import borrow

        y = borrow(y, "y").get()
    labels: Labels = column_or_1d(y)
    return labels


def distinct(y: Labels) -> Labels:
    """Like `np.unique`, which would sort every row's text, and would take a gap for a class."""
    values = list(set(y.tolist())) if y.dtype.kind in "OU" else np.unique(y)
    if any(map(is_missing, values)):
        row = next(row for row, label in enumerate(y) if is_missing(label))
        raise ValueError(f"y holds {y[row]} in row {row}, but every row needs a class")
    if isinstance(values, np.ndarray):
        return values
    try:
        values.sort()
    except TypeError:
        kinds = " and ".join(sorted({type(value).__name__ for value in values}))
        raise ValueError(f"y holds {kinds}, but its labels must all be of one kind") from None
    return np.array(values, y.dtype if isinstance(values[0], str) else None)


def is_missing(label: Any) -> bool:
    """None, an infinity, or one of the gaps that do not equal themselves: NaN, NaT and NA."""
    equals_itself = label == label
    if label is None or not isinstance(equals_itself, bool | np.bool_) or not equals_itself:
        return True
    return isinstance(label, float | np.floating) and math.isinf(label)


def row_weights(rows: EvalSet) -> Floats:
    """The checked weights of the rows."""
    if rows.sample_weight is None:
        return np.ones(len(rows.y))
    return read_vector(rows.sample_weight, WEIGHTS, len(rows.y))
