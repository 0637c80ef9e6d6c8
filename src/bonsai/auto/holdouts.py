"""Which rows each trial learns from, and which judge it."""

import math
from typing import Any, Final

import numpy as np

from bonsai.cross_validation import given_folds
from bonsai.fast.data import Examples, Floats
from bonsai.fast.table import Rows
from bonsai.folds import Split, group_folds, holdout, row_folds
from bonsai.reference.classes import CLASSIFIERS
from bonsai.reference.job import Job
from bonsai.reference.parsing import to_integer

FOLDS: Final = 5
MOST_TRIALS: Final = 3
LEAST_ROWS: Final = 100  # a fifth of fewer is too noisy to judge by
ENOUGH_HELD: Final = 3000  # no further fold is tried once so many rows have judged
ROWS_A_RARE_ROW: Final = 10
MOST_HELD: Final = 100_000


def holdouts(job: Job[Examples], n_folds: int | None) -> list[Split]:
    """Splits of the rows that count: so many folds, or as few as tell the members apart."""
    n_rows, params = job.training.n_rows, job.plan.params
    labels, queries, seed = job.training.labels.T, job.training.queries, params.random_seed
    classes = np.round(labels) if params.objective in CLASSIFIERS else None
    if n_folds is None and n_rows < LEAST_ROWS:
        return []
    if queries is not None:
        count = n_folds or min(FOLDS, len(np.unique(queries)))
        splits = group_folds(queries, count, seed) if n_folds or count > 1 else []
    elif n_folds is None and n_rows > FOLDS * MOST_HELD:
        splits = [holdout(n_rows, MOST_HELD / n_rows, seed, classes)]
    else:
        splits = row_folds(n_rows, n_folds or FOLDS, seed, classes)
    splits = [split for split in splits if can_judge(split, labels)]
    return splits[: n_folds or trials_needed(n_rows, classes)]


def trials_needed(n_rows: int, classes: Floats | None) -> int:
    """Where one class has nearly all rows, it is the others that tell how much is known."""
    if classes is not None:
        n_others = n_rows - int(np.bincount(classes.astype(np.intp)).max())
        n_rows = min(n_rows, max(1, n_others) * ROWS_A_RARE_ROW)
    return min(math.ceil(ENOUGH_HELD * FOLDS / n_rows), MOST_TRIALS)


def chosen_splits(job: Job[Examples], folds: Any, y: Any, counted: Rows) -> list[Split]:
    """The splits that `folds` asks for, as rows of the whole table. Only `counted` rows are in."""
    n_folds = to_integer(folds)
    if n_folds is not None and n_folds < 2:
        raise ValueError(f"folds is {n_folds}, but must be 2 or more")
    if folds is None or n_folds is not None:
        return [(counted[learnt], counted[held]) for learnt, held in holdouts(job, n_folds)]
    splits = []
    for index, split in enumerate(given_folds(folds, np.empty((len(y), 0)), np.asarray(y), None)):
        learnt, held = (np.intersect1d(rows, counted) for rows in split)
        if not (len(learnt) and len(held)):
            raise ValueError(f"fold {index} has no rows to train on, or none to hold out")
        splits.append((learnt, held))
    return splits


def can_judge(split: Split, labels: Floats) -> bool:
    """Whether there is anything to learn on one side, and anything to judge on the other."""
    return all((labels[rows] != labels[rows[:1]]).any() for rows in split)
