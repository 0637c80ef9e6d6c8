"""The policy behind `n_iters="auto"`, for the estimators and the command line alike.

The number of rounds is the best one on the user's `eval_set`. Without one it is the best on rows
that are held out of a trial fit, and the model is then fitted on all rows. Only the data and the
parameters decide, never the clock or the machine.
"""

import os
from collections.abc import Iterable
from dataclasses import dataclass
from functools import partial
from typing import Any, Final, Self

import numpy as np
from numpy.typing import NDArray

from bonsai import fast
from bonsai.fast.data import Floats, Loaded, read_labels, read_table, read_vector
from bonsai.fast.dataset import labelled, labelled_sets
from bonsai.fast.queries import read_queries
from bonsai.fast.table import Rows
from bonsai.folds import group_holdout, holdout
from bonsai.reference import data, limits
from bonsai.reference.boosting import Callback
from bonsai.reference.classes import CLASSIFIERS, numbered
from bonsai.reference.data import EvalSet
from bonsai.reference.forest import Objective
from bonsai.reference.job import InitModel, forest_of, objective_of
from bonsai.reference.params import GivenParams, Params, parse_params

MOST_ROUNDS: Final = 2000
PATIENCE: Final = 50
HELD_OUT: Final = 0.2
LEAST_ROWS_TO_SPLIT: Final = 100  # a fifth of fewer is too noisy to judge by
LEAST_LEAVES: Final = 10  # a small table gets a row minimum that leaves room for so many


@dataclass(frozen=True)
class Targets:
    """The label and the weight of every row, as numbers."""

    labels: Floats
    weights: Floats

    @classmethod
    def of(cls, y: Any, sample_weight: Any, objective: Objective, n_rows: int) -> Self:
        """Read and check them as a fit would."""
        numbers, objective = numbered(y, objective)
        labels, weights = read_labels(numbers, objective, n_rows).T, np.ones(n_rows)
        if sample_weight is not None:
            weights = read_vector(sample_weight, data.WEIGHTS, n_rows)
        data.check_rows_remain(n_rows, int(np.count_nonzero(weights)))
        return cls(labels, weights)

    @property
    def counted(self) -> NDArray[np.intp]:
        """The rows that are not as if deleted."""
        return np.flatnonzero(self.weights)


def train(
    params: GivenParams,
    X: Any,
    y: Any = None,
    *,
    sample_weight: Any = None,
    offset: Any = None,
    group: Any = None,
    eval_set: Any = None,
    init_model: InitModel | None = None,
    callbacks: Iterable[Callback] = (),
    checkpoint: str | os.PathLike[str] | None = None,
    progress: bool | None = None,
    backend: str = "auto",
    n_threads: int | None = None,
) -> fast.Model:
    """`bonsai.train`, with the number of rounds chosen from the data. Given settings are kept.

    A `booster.n_iters` among them is the most rounds to try. Where there is a trial fit, the
    callbacks follow that, and the model's `eval_history` is that of the rows which it held out.
    Its checkpoint lies beside the final fit's, with `.trial` added to the name.
    """
    X, y, sample_weight, offset, group = labelled(EvalSet(X, y, sample_weight, offset, group))
    checked = parse_params(params)
    init = None if init_model is None else forest_of(init_model)
    table = X if isinstance(X, Loaded) else Loaded(read_table(X, init.columns if init else ()))
    targets = Targets.of(y, sample_weight, objective_of(checked, init, y), table.table.n_rows)

    settings = {"tree.min_data_in_leaf": row_minimum(checked, targets), **dict(params)}
    searching, plain = with_early_stopping(settings, checked, targets), unwatched(settings, checked)
    fit = partial(
        fast.train,
        X=table,
        y=y,
        sample_weight=sample_weight,
        offset=offset,
        group=group,
        init_model=init_model,
        callbacks=callbacks,
        checkpoint=checkpoint,
        progress=progress,
        backend=backend,
        n_threads=n_threads,
    )
    if labelled_sets(eval_set):
        return fit(searching, eval_set=eval_set)
    queries = None if group is None else read_queries(group, table.table.n_rows)
    is_held = held_out(parse_params(settings), targets, queries)
    if is_held is None:
        return fit(plain)

    # A row of weight zero is as if deleted, so weights part the table without a copy of it.
    trial = fit(
        searching,
        sample_weight=targets.weights * ~is_held,
        eval_set=EvalSet(table, y, targets.weights * is_held, offset, group),
        checkpoint=f"{os.fspath(checkpoint)}.trial" if checkpoint else checkpoint,
    )
    n_iters = max(1, trial.n_iters - (init.n_iters if init else 0))
    model = fit(plain | {"booster.n_iters": n_iters}, callbacks=())
    model.eval_history = trial.eval_history
    return model


def row_minimum(params: Params, targets: Targets) -> int:
    """The default `tree.min_data_in_leaf`, or less on a table that it would leave few leaves."""
    seen_by_a_tree = int(len(targets.counted) * params.sampled_share)
    return max(1, min(Params.min_data_in_leaf, seen_by_a_tree // LEAST_LEAVES))


def with_early_stopping(
    settings: dict[str, Any], params: Params, targets: Targets
) -> dict[str, Any]:
    """The settings of a fit that looks for the best round."""
    n_outputs = len(params.quantile_alpha) * targets.labels[0].size
    if params.objective == "softmax":
        n_outputs = int(targets.labels.max()) + 1
    return {
        "booster.n_iters": min(MOST_ROUNDS, limits.TREES // n_outputs),
        **settings,
        "booster.early_stopping_rounds": params.early_stopping_rounds or PATIENCE,
    }


def unwatched(settings: dict[str, Any], params: Params) -> dict[str, Any]:
    """The settings, less those that only an evaluation set gives an effect."""
    idle = {"booster.early_stopping_rounds", "booster.metrics"}
    if params.objective != "huber":
        idle.add("objective.huber_delta")
    if params.objective != "quantile":
        idle.add("objective.quantile_alpha")
    if params.objective != "tweedie":
        idle.add("objective.tweedie_power")
    return {key: value for key, value in settings.items() if key not in idle}


def held_out(params: Params, targets: Targets, queries: Rows | None) -> NDArray[np.bool_] | None:
    """Which rows judge the trial fit, or None if the table can spare none."""
    rows = targets.counted
    if len(rows) < LEAST_ROWS_TO_SPLIT:
        return None
    labels = targets.labels[rows]
    classes = np.round(labels) if params.objective in CLASSIFIERS else None
    if queries is None:
        learnt, held = holdout(len(rows), HELD_OUT, params.random_seed, classes)
    else:
        learnt, held = group_holdout(queries[rows], HELD_OUT, params.random_seed)
    can_split = len(learnt) * params.sampled_share >= 2 * params.min_data_in_leaf
    if not (can_split and varies(labels[learnt]) and varies(labels[held])):
        return None
    is_held = np.zeros(len(targets.labels), bool)
    is_held[rows[held]] = True
    return is_held


def varies(labels: Floats) -> bool:
    """Whether there is anything to learn or to judge."""
    return bool((labels != labels[:1]).any())
