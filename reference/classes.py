"""Class labels: any values on the outside, and 0, 1, ... within."""

import math
from typing import Any, Final

from bonsai.reference import limits
from bonsai.reference.cells import as_category, as_list, in_order, is_sequence, kind_of, to_float
from bonsai.reference.forest import Category, Objective

CLASSIFIERS: Final = ("logloss", "softmax")


def numbered(y: Any, objective: Objective) -> tuple[Any, Objective]:
    """The labels as numbers, and the objective with the classes that text labels have.

    Numbers stand for themselves, unless the objective already has other classes.
    """
    are_own_numbers = objective.classes == tuple(range(len(objective.classes)))
    is_numeric = kind_of(y) in ("f", "i", "u", "b") or hasattr(y, "__cuda_array_interface__")
    if objective.name not in CLASSIFIERS:
        check_is_no_class(y, objective)
    if objective.name not in CLASSIFIERS or (are_own_numbers and is_numeric):
        return y, objective
    labels = as_list(y, "y")
    if labels and is_sequence(labels[0]):
        labels = [row[0] if is_sequence(row) and len(row) == 1 else row for row in labels]
    kinds = set(map(type, labels))
    if not kinds <= {str, int, float, bool}:
        labels = [
            x if isinstance(x, str) else to_float(x, "y", row) for row, x in enumerate(labels)
        ]
    if are_own_numbers and (objective.classes or not any(issubclass(k, str) for k in kinds)):
        return labels, objective
    present = {as_category(x) for x in set(labels) if isinstance(x, str) or math.isfinite(x)}
    objective = objective._replace(classes=objective.classes or in_order(present))
    check_count(objective)
    return class_numbers(labels, objective.classes), objective


def check_is_no_class(y: Any, objective: Objective) -> None:
    """Labels that begin with text were meant for another objective."""
    first = next(iter(y), None) if is_sequence(y) else None
    if isinstance(first, str):
        raise ValueError(
            f"y holds text ({str(first)!r:.60}) in row 0; it must be a number under "
            f"{objective.name}. For classes, set objective.name to logloss or softmax"
        )


def class_numbers(labels: list[Any], classes: tuple[Category, ...]) -> list[float]:
    """Each label's place among the classes."""
    places = {label: float(place) for place, label in enumerate(classes)}
    try:
        return list(map(places.__getitem__, labels))
    except KeyError:
        row = next(row for row, label in enumerate(labels) if label not in places)
        found = repr(labels[row]) if labels[row] == labels[row] else "a missing value"
        raise ValueError(
            f"y holds {found:.60} in row {row}, which is none of the classes {classes!r:.200}"
        ) from None


def check_offset(offset: Any, objective: str) -> None:
    """An offset is one number a row, and only the differences between classes count."""
    if offset is not None and objective == "softmax":
        raise ValueError("offset has no effect on softmax, since it would raise all classes alike")


def check_count(objective: Objective) -> None:
    """An objective must suit the number of its classes, quantiles and targets."""
    n_classes = len(objective.classes)
    if n_classes == 1:
        raise ValueError(f"y holds only one class, {objective.classes[0]!r}; two are the fewest")
    if objective.name == "logloss" and n_classes > 2:
        raise ValueError(f"logloss takes two classes, but there are {n_classes}; use softmax")
    if n_classes > limits.CLASSES:
        raise ValueError(f"there are {n_classes:,} classes; the limit is {limits.CLASSES:,}")
    if objective.n_targets > 1 and (
        len(objective.quantile_alpha) > 1 or objective.name in CLASSIFIERS
    ):
        raise ValueError(
            f"y has {objective.n_targets} columns, but several quantiles or classes need one target"
        )
    if objective.n_targets > 1 and objective.name == "lambdarank":
        raise ValueError(f"y has {objective.n_targets} columns, but lambdarank needs one target")
    if objective.n_outputs > limits.CLASSES:
        outputs = "columns in y, each a target" if objective.n_targets > 1 else "quantiles"
        raise ValueError(
            f"there are {objective.n_outputs:,} {outputs}; the limit is {limits.CLASSES:,}"
        )
