"""The names of several targets, which a table of labels brings."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bonsai.reference.data import target_names


class NamedTargets(np.ndarray[Any, Any]):
    """Labels whose columns have names. A slice has none, since its columns may have moved."""

    target_names: tuple[str, ...] = ()


def named(labels: NDArray[Any], names: Sequence[str]) -> NDArray[Any]:
    """The labels with these names, unless they repeat or are only the positions."""
    if len(set(names)) < len(names) or list(names) == list(map(str, range(len(names)))):
        return labels
    view = labels.view(NamedTargets)
    view.target_names = tuple(names)
    return view


def in_order(y: Any, names: tuple[str, ...]) -> Any:
    """Labels in the order of a model's targets: by name if both have names, else as they are."""
    given = target_names(y)
    if not (given and names) or given == names:
        return y
    if lacking := [name for name in names if name not in given]:
        raise ValueError(f"y has no column {lacking[0]!r}, which is one of the model's targets")
    return y[:, [given.index(name) for name in names]]
