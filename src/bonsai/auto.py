"""The policy behind `n_iters="auto"`, for the estimators and the command line alike.

The number of rounds is the best one on the user's `eval_set`. Without one it is the best on rows
that are held out of a trial fit, and the model is then fitted on all rows. Only the data and the
parameters decide, never the clock or the machine.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import partial
from typing import Any, Final

import numpy as np
from numpy.typing import NDArray

from bonsai import fast
from bonsai.fast.data import Floats, read_table, read_vector
from bonsai.reference import data, limits
from bonsai.reference.boosting import Callback
from bonsai.reference.classes import CLASSIFIERS, numbered
from bonsai.reference.data import EvalSet
from bonsai.reference.job import InitModel, eval_sets, forest_of, objective_of
from bonsai.reference.params import GivenParams, Params, parse_params
from bonsai.reference.sampling import mix

MOST_ROUNDS: Final = 2000
PATIENCE: Final = 50
N_FOLDS: Final = 5  # one of them is held out
LEAST_ROWS_TO_SPLIT: Final = 100  # a fifth of fewer is too noisy to judge by
LEAST_LEAVES: Final = 10  # a small table gets a row minimum that leaves room for so many


@dataclass(frozen=True)
class Targets:
    """The label and the weight of every row, as numbers."""

    labels: Floats
    weights: Floats

    @property
    def counted(self) -> NDArray[np.intp]:
        """The rows that are not as if deleted."""
        return np.flatnonzero(self.weights)


def train(
    params: GivenParams,
    X: Any,
    y: Any,
    *,
    sample_weight: Any = None,
    offset: Any = None,
    eval_set: Any = None,
    init_model: InitModel | None = None,
    callbacks: Iterable[Callback] = (),
    backend: str = "auto",
    n_threads: int | None = None,
    **options: Any,
) -> fast.Model:
    """`bonsai.train`, with the number of rounds chosen from the data. Given settings are kept.

    A `booster.n_iters` among them is the most rounds to try. Where there is a trial fit, the
    callbacks follow that, and the model's `eval_history` is that of the rows which it held out.
    """
    checked = parse_params(params)
    init = None if init_model is None else forest_of(init_model)
    numbers, objective = numbered(y, objective_of(checked, init))
    n_rows = read_table(X, init.columns if init else ()).n_rows
    targets = Targets(
        read_vector(numbers, data.label_range(objective), n_rows),
        np.ones(n_rows)
        if sample_weight is None
        else read_vector(sample_weight, data.WEIGHTS, n_rows),
    )
    data.check_rows_remain(n_rows, len(targets.counted))

    settings = {"tree.min_data_in_leaf": row_minimum(checked, targets), **dict(params)}
    search = with_early_stopping(settings, checked, targets)
    shared = {"offset": offset, "init_model": init_model, "backend": backend, **options}
    fit = partial(fast.train, X=X, y=y, n_threads=n_threads, **shared)
    if eval_sets(eval_set):
        return fit(search, sample_weight=sample_weight, eval_set=eval_set, callbacks=callbacks)

    is_held = held_out(parse_params(settings), targets)
    if is_held is None:
        return fit(unwatched(settings, checked), sample_weight=sample_weight, callbacks=callbacks)

    # A row of weight zero is as if deleted, so weights part the table without a copy of it.
    held = EvalSet(X, y, targets.weights * is_held, offset)
    trial = fit(
        search, sample_weight=targets.weights * ~is_held, eval_set=held, callbacks=callbacks
    )
    n_iters = max(1, trial.n_iters - (init.n_iters if init else 0))
    final = unwatched(settings, checked) | {"booster.n_iters": n_iters}
    model = fit(final, sample_weight=sample_weight)
    model.eval_history = trial.eval_history
    return model


def row_minimum(params: Params, targets: Targets) -> int:
    """The default `tree.min_data_in_leaf`, or less on a table that it would leave few leaves."""
    seen_by_a_tree = int(len(targets.counted) * params.subsample)
    return max(1, min(Params.min_data_in_leaf, seen_by_a_tree // LEAST_LEAVES))


def with_early_stopping(
    settings: dict[str, Any], params: Params, targets: Targets
) -> dict[str, Any]:
    """The settings of a fit that looks for the best round."""
    n_outputs = int(targets.labels.max()) + 1 if params.objective == "softmax" else 1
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
    return {key: value for key, value in settings.items() if key not in idle}


def held_out(params: Params, targets: Targets) -> NDArray[np.bool_] | None:
    """Which rows judge the trial fit, or None if the table can spare none."""
    rows = targets.counted
    if len(rows) < LEAST_ROWS_TO_SPLIT:
        return None
    labels = targets.labels[rows]
    strata = np.round(labels) if params.objective in CLASSIFIERS else np.zeros(len(rows))
    order = np.lexsort(([mix(params.random_seed, i) >> 1 for i in range(len(rows))], strata))
    is_held = np.zeros(len(rows), bool)
    is_held[order[::N_FOLDS]] = True
    is_held &= np.isin(strata, strata[~is_held])  # every class must be learnt
    learnt, judged = labels[~is_held], labels[is_held]
    can_split = len(learnt) * params.subsample >= 2 * params.min_data_in_leaf
    if not (can_split and varies(learnt) and varies(judged)):
        return None
    among_all = np.zeros(len(targets.labels), bool)
    among_all[rows] = is_held
    return among_all


def varies(labels: Floats) -> bool:
    """Whether there is anything to learn or to judge."""
    return bool((labels != labels[:1]).any())
