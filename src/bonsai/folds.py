"""Rows dealt into folds, or into a holdout. A seed gives the same ones on every machine."""

import heapq
from typing import Any, Final

import numpy as np
from numpy.typing import NDArray

from bonsai.fast.table import Rows
from bonsai.reference.sampling import GOLDEN_RATIO, WORD, stream

Split = tuple[Rows, Rows]  # the rows to train on, and those held out

FOLD_PURPOSE: Final = 2


def shuffled(n: int, seed: int) -> Rows:
    """0 to n − 1 in the order of their `sampling.mix`, which has no ties."""
    key = np.uint64(stream(seed % WORD, FOLD_PURPOSE, 0))
    z = key + np.arange(1, n + 1, dtype=np.uint64) * np.uint64(GOLDEN_RATIO)
    z = (z ^ (z >> 30)) * np.uint64(0xBF58476D1CE4E5B9)
    z = (z ^ (z >> 27)) * np.uint64(0x94D049BB133111EB)
    return np.argsort(z ^ (z >> 31))


def deck(n_rows: int, seed: int, classes: NDArray[Any] | None) -> Rows:
    """The rows shuffled, and then class after class, so that dealing gives each its share."""
    order = shuffled(n_rows, seed)
    return order if classes is None else order[np.argsort(classes[order], kind="stable")]


def holdout(
    n_rows: int, fraction: float, seed: int = 0, classes: NDArray[Any] | None = None
) -> Split:
    """A fraction of the rows, or of each class's. Every class keeps a row to train on.

    At least one row is held out, unless none can be spared.
    """
    order = deck(n_rows, seed, classes)
    is_spare = np.arange(n_rows) > 0
    if classes is not None:
        is_spare[1:] = classes[order[1:]] == classes[order[:-1]]
    spare = order[is_spare]
    size = min(len(spare), max(1, round(fraction * n_rows)))
    is_held = np.zeros(n_rows, bool)
    is_held[spare[(2 * np.arange(size) + 1) * len(spare) // (2 * size or 1)]] = True
    return split_by(is_held)


def row_folds(
    n_rows: int, n_folds: int, seed: int = 0, classes: NDArray[Any] | None = None
) -> list[Split]:
    """Folds whose sizes differ by at most one row, as do their counts of each class."""
    check_enough(n_rows, n_folds, "rows")
    fold_of = np.empty(n_rows, np.intp)
    fold_of[deck(n_rows, seed, classes)] = np.arange(n_rows) % n_folds
    return [split_by(fold_of == fold) for fold in range(n_folds)]


def group_folds(groups: NDArray[Any], n_folds: int, seed: int = 0) -> list[Split]:
    """Folds that keep each group whole. The largest group goes next, to the smallest fold."""
    _, group_of, sizes = np.unique(groups, return_inverse=True, return_counts=True)
    check_enough(len(sizes), n_folds, "groups")
    fold_of = np.empty(len(sizes), np.intp)
    loads = [(0, fold) for fold in range(n_folds)]
    for group in deck(len(sizes), seed, -sizes).tolist():
        load, fold_of[group] = loads[0]
        heapq.heapreplace(loads, (load + int(sizes[group]), loads[0][1]))
    return [split_by(fold_of[group_of] == fold) for fold in range(n_folds)]


def split_by(is_held: NDArray[np.bool_]) -> Split:
    """Both sides, each in the table's order."""
    return np.flatnonzero(~is_held), np.flatnonzero(is_held)


def check_enough(count: int, n_folds: int, things: str) -> None:
    """Every fold must hold something, and leave something to train on."""
    if not 2 <= n_folds <= count:
        raise ValueError(f"folds is {n_folds}, but must be from 2 to the {count} {things}")
