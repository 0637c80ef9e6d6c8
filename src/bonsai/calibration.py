"""Giving a model its intervals, which `reference/intervals.py` defines.

The model is fitted on all rows, as it would be without them. Its errors on new rows are those of
the same fit on folds, and the arms that are learnt from these errors are again judged out of fold.
"""

import warnings
from collections.abc import Callable
from dataclasses import replace
from typing import Any, Final

import numpy as np

from bonsai import auto, fast
from bonsai.cross_validation import cv
from bonsai.fast.data import Floats, read_labels
from bonsai.fast.dataset import labelled
from bonsai.fast.intervals import arms_of
from bonsai.folds import row_folds
from bonsai.reference.classes import CLASSIFIERS
from bonsai.reference.data import EvalSet, count_targets
from bonsai.reference.forest import Intervals
from bonsai.reference.params import Params, parse_params

Train = Callable[..., fast.Model]

FOLDS: Final = 5
FEW_ROWS: Final = 10_000  # fewer get twice the folds: a fit without a fifth of them is much worse
LEAST_ROWS: Final = 10
ENOUGH_ERRORS: Final = 100_000  # no further fold is fitted once there are so many
MOST_STRETCHES: Final = 9_999  # in a model file
LEAST_ARM: Final = 0.05  # of the typical error

# Quantiles further out, or finer trees, are too noisy: on real tables the intervals get wider.
ERROR_PARAMS: Final = {
    "objective.name": "quantile",
    "objective.quantile_alpha": (0.1, 0.9),
    "booster.learning_rate": 0.1,
    "tree.max_depth": 4,
    "tree.min_data_in_leaf": 50,
}
SEARCH: Final = {"booster.n_iters": 500, "booster.early_stopping_rounds": 15}


def train_with_intervals(
    train: Train,
    params: dict[str, Any],
    X: Any,
    y: Any = None,
    *,
    sample_weight: Any = None,
    offset: Any = None,
    **options: Any,
) -> fast.Model:
    """What `train` gives for these arguments, with `predict_interval`."""
    given, checked = labelled(EvalSet(X, y, sample_weight, offset)), parse_params(params)
    check_task(checked, given.y, options.get("init_model"))
    rows = fast.Dataset(**given._asdict(), copy=False)
    n_rows = len(counted := without_deleted(rows))
    if n_rows < LEAST_ROWS:
        raise ValueError(f"intervals need at least {LEAST_ROWS} rows, but there are {n_rows}")
    model = train(params, rows, **options)

    where = {key: x for key, x in options.items() if key in ("backend", "n_threads")}
    as_long = params | {"booster.n_iters": model.n_iters}

    def refit(part: fast.Dataset) -> fast.Model:
        shown = options.get("progress")
        if model.chosen:
            return auto.repeat(model, params, part, progress=shown, **where)
        return train(as_long, part, eval_set=options.get("eval_set"), progress=shown, **where)

    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "no tree found a split")  # equal widths are no fault
        judged, errors = held_out_errors(refit, counted, checked.random_seed, where)
        intervals = calibrated(judged, errors, checked, where)
    forest = replace(model.forest, intervals=intervals)
    return fast.Model(forest, model.eval_history, model.backend, model.chosen)


def check_task(params: Params, y: Any, init_model: Any) -> None:
    """An interval is around one number, from a model that can be fitted without some rows."""
    if params.objective in (*CLASSIFIERS, "lambdarank"):
        raise ValueError(f"intervals are for a regression, not for {params.objective}")
    if count_targets(y) > 1 or len(params.quantile_alpha) > 1:
        raise ValueError("intervals need one output; fit a model for each target or quantile")
    if init_model is not None:
        raise ValueError("intervals cannot go with init_model, which may have seen every row")


def without_deleted(rows: fast.Dataset) -> fast.Dataset:
    return rows if rows.sample_weight is None else rows.subset(rows.sample_weight > 0.0)


def held_out_errors(
    refit: Callable[[fast.Dataset], fast.Model],
    rows: fast.Dataset,
    seed: int,
    where: dict[str, Any],
) -> tuple[fast.Dataset, Floats]:
    """Rows, with each one's label less the prediction of a fit that did not see it."""
    places, errors = [], []
    for training, held in row_folds(len(rows), FOLDS * (2 if len(rows) < FEW_ROWS else 1), seed):
        model, unseen = refit(rows.subset(training)), rows.subset(held)
        predicted = model.predict(unseen, offset=unseen.offset, n_threads=where.get("n_threads"))
        errors.append(read_labels(unseen.y, model.forest.objective, len(held)) - predicted)
        places.append(held)
        if sum(map(len, places)) >= ENOUGH_ERRORS:
            break
    judged = rows.subset(np.concatenate(places))
    judged.sample_weight = judged.offset = None  # coverage is a share of rows
    return judged, np.concatenate(errors)


def calibrated(
    rows: fast.Dataset, errors: Floats, params: Params, where: dict[str, Any]
) -> Intervals:
    """The forest of the errors' quantiles, and the stretch that each row needed."""
    settings = ERROR_PARAMS | {"data.categorical": params.categorical}
    search = cv(settings | SEARCH, rows, errors, FOLDS, seed=params.random_seed, **where)
    quantiles = fast.train(settings | {"booster.n_iters": search.n_iters}, rows, errors, **where)
    least_arm = least_arm_for(np.abs(errors))
    stretches = (errors[:, None] / arms_of(search.predictions, least_arm)).max(axis=1) + 0.0
    return Intervals(quantiles.forest, least_arm, tuple(thinned(np.sort(stretches)).tolist()))


def least_arm_for(sizes: Floats) -> float:
    """Above 0, and not so far below the largest error that a stretch could overflow."""
    if not sizes.any():
        return 1.0
    typical = float(np.median(sizes[sizes > 0.0]))
    return max(LEAST_ARM * typical, 1e-100 * float(sizes.max()), 1e-300)


def thinned(stretches: Floats) -> Floats:
    """Evenly spaced ranks, each rounded up so that no coverage gets less than all would give it."""
    n_kept = min(len(stretches), MOST_STRETCHES)
    ranks = -(np.arange(1, n_kept + 1) * (len(stretches) + 1) // -(n_kept + 1))
    return stretches[ranks - 1]
