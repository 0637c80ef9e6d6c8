"""`bonsai.cv`: the same fit on each of several folds, measured on the rows that it did not see."""

import math
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from typing import Any, Final

import numpy as np
from numpy.typing import NDArray

from bonsai.fast import Model, train
from bonsai.fast.backends import backend_named
from bonsai.fast.data import Floats, read_examples, without_frame
from bonsai.fast.dataset import Dataset, labelled, read_rows
from bonsai.folds import Split, group_folds, row_folds
from bonsai.reference.classes import CLASSIFIERS, numbered
from bonsai.reference.dart import as_of
from bonsai.reference.data import EvalSet
from bonsai.reference.job import prepare
from bonsai.reference.monitor import Monitor
from bonsai.reference.params import GivenParams, Params
from bonsai.reference.parsing import to_integer
from bonsai.reference.plan import Plan

Curves = dict[str, list[float]]

GROWTH: Final = 1.3  # resuming a fit walks all its trees again, so the stages must lengthen


@dataclass(frozen=True)
class CrossValidation:
    """What `cv` found.

    Attributes:
        n_iters: The rounds in each model. Under early stopping, the best by the mean.
        mean: For each metric, its mean over the folds after each round.
        std: Its standard deviation over the folds.
        models: A model for each fold, with that fold's curves in `eval_history`.
        folds: For each fold, the positions of its training rows and of its held-out rows.
        predictions: Each row's from the model that did not see it. The mean if several did not,
            and NaN if no fold held it out.
    """

    n_iters: int
    mean: Curves
    std: Curves
    models: list[Model]
    folds: list[Split] = field(repr=False)
    predictions: Floats

    def __repr__(self) -> str:
        last = self.n_iters - 1
        scores = (f"{m} {self.mean[m][last]:.5g} ± {self.std[m][last]:.2g}" for m in self.mean)
        return f"<bonsai cv: {len(self.folds)} folds, {self.n_iters} rounds, {', '.join(scores)}>"


def cv(
    params: GivenParams,
    X: Any,
    y: Any = None,
    folds: Any = 5,
    *,
    sample_weight: Any = None,
    offset: Any = None,
    group: Any = None,
    groups: Any = None,
    stratified: bool | None = None,
    seed: int | None = None,
    backend: str = "auto",
    n_threads: int | None = None,
) -> CrossValidation:
    """Cross-validate `train`. `booster.early_stopping_rounds` follows the mean of the first metric.

    Args:
        params: As for `train`, as are `X`, `y`, `sample_weight`, `offset`, `group`, and the
            last two.
        folds: A number of shuffled folds, pairs of training and held-out row positions, or a
            scikit-learn splitter.
        groups: One value a row. Rows that share one stay in the same fold. By default a query does.
        stratified: Whether each fold gets its share of every class. By default it does, where
            there are classes and no groups.
        seed: Chooses the shuffle. By default `booster.random_seed`.

    Raises:
        ValueError: A parameter, the data or a fold is wrong.
    """
    params = list(params) if isinstance(params, Iterator) else params
    whole = Dataset(**labelled(EvalSet(X, y, sample_weight, offset, group))._asdict(), copy=False)
    given = labelled(EvalSet(whole, None))
    read = partial(read_examples, backend_named(backend).mean)
    plan = prepare(read, params, given, given, None).plan  # errors name the table's own rows
    if groups is None and (to_integer(folds) is not None or hasattr(folds, "split")):
        groups = whole.group
    if to_integer(folds) is None:
        if stratified is not None or seed is not None:
            raise ValueError("stratified and seed have no effect on folds that are given")
        splits = given_folds(folds, whole if isinstance(X, Dataset) else X, given.y, groups)
    else:
        splits = made_folds(int(folds), plan, given.y, groups, stratified, seed)

    settings = dict(params) | {"booster.early_stopping_rounds": 0}
    if plan.objective.classes:  # a fold may lack one
        settings["objective.classes"] = plan.objective.classes
    fits = [Fold(i, whole, split, settings, backend, n_threads) for i, split in enumerate(splits)]
    monitor = run(fits, plan)
    mean = monitor.history["valid_0"]
    n_iters = monitor.best_n_iters if plan.params.early_stopping_rounds else plan.params.n_iters
    std = {
        name: [deviation([fit.curves[name][i] for fit in fits]) for i in range(len(curve))]
        for name, curve in mean.items()
    }
    models = [fit.ending_at(plan.params, n_iters, len(mean[plan.metrics[0].name])) for fit in fits]
    predictions = out_of_fold(fits, models, len(whole))
    return CrossValidation(n_iters, mean, std, models, splits, predictions)


class Fold:
    """One fold's fit, which can be taken further."""

    def __init__(
        self,
        index: int,
        whole: Dataset,
        split: Split,
        settings: dict[str, Any],
        backend: str,
        n_threads: int | None,
    ) -> None:
        self.index, self.held_rows = index, split[1]
        self.training, self.held_out = map(whole.subset, split)
        self.settings, self.backend, self.n_threads = settings, backend, n_threads
        self.model: Model | None = None
        self.curves: Curves = {}

    def add_rounds(self, n_iters: int) -> None:
        with naming_fold(self.index), warnings.catch_warnings():
            if self.model is not None:  # the first stage has warned, if there is cause
                warnings.filterwarnings("ignore", "no tree found a split")
            self.model = train(
                self.settings | {"booster.n_iters": n_iters},
                self.training,
                eval_set=self.held_out,
                init_model=self.model,
                backend=self.backend,
                n_threads=self.n_threads,
            )
        for name, curve in self.model.eval_history["valid_0"].items():
            self.curves.setdefault(name, []).extend(curve)

    def ending_at(self, params: Params, n_iters: int, n_measured: int) -> Model:
        assert self.model is not None
        curves = {name: curve[:n_measured] for name, curve in self.curves.items()}
        forest = as_of(params, self.model.forest, n_iters, self.model.forest.first_rounds(0))
        return Model(forest, {"valid_0": curves}, self.backend)


@contextmanager
def naming_fold(index: int) -> Iterator[None]:
    """Errors say in which fold they arose."""
    try:
        yield
    except ValueError as problem:
        message = str(problem).replace("eval_set 0", "its held-out rows")
        raise ValueError(f"fold {index}: {message}") from None


def run(fits: list[Fold], plan: Plan) -> Monitor:
    """Advance all folds in stages, until their mean stalls or the rounds are used up.

    A resumed fit has the bytes of an unbroken one, so the stages' lengths change no result.
    """
    limit, patience = plan.params.n_iters, plan.params.early_stopping_rounds
    monitor, done = Monitor(plan.metrics, 1, patience), 0
    while done < limit:
        soonest_stop = max(monitor.best_n_iters, 1) + patience if patience else limit
        goal = min(limit, max(soonest_stop, math.ceil(GROWTH * done)))
        for fit in fits:
            fit.add_rounds(goal - done)
        for i in range(done, goal):
            means = [average([fit.curves[m.name][i] for fit in fits]) for m in plan.metrics]
            monitor.record(i + 1, [means])
            if monitor.has_stalled(i + 1):
                return monitor
        done = goal
    return monitor


def average(values: list[float]) -> float:
    """The mean, whatever the values' order and the version of Python."""
    return math.fsum(values) / len(values)


def deviation(values: list[float]) -> float:
    """The root of the mean squared distance from the mean."""
    mean = average(values)
    return math.sqrt(average([(value - mean) * (value - mean) for value in values]))


def out_of_fold(fits: list[Fold], models: list[Model], n_rows: int) -> Floats:
    """`CrossValidation.predictions`."""
    n_outputs = models[0].forest.objective.n_outputs
    sums, counts = np.zeros((n_rows, n_outputs)), np.zeros((n_rows, 1))
    for fit, model in zip(fits, models, strict=True):
        held = fit.held_out
        predicted = model.predict(held, offset=held.offset, n_threads=fit.n_threads)
        sums[fit.held_rows] += predicted.reshape(len(held), n_outputs)
        counts[fit.held_rows] += 1
    means: Floats = sums / np.where(counts > 0, counts, np.nan)
    return means[:, 0] if n_outputs == 1 else means


def made_folds(
    n_folds: int, plan: Plan, y: Any, groups: Any, stratified: bool | None, seed: int | None
) -> list[Split]:
    """Shuffled folds: plain, stratified or grouped."""
    has_classes = plan.objective.name in CLASSIFIERS
    key = plan.params.random_seed if seed is None else to_integer(seed)
    if key is None:
        raise ValueError(f"seed is {seed!r}, but must be a whole number")
    if stratified and not has_classes:
        raise ValueError(f"stratified needs classes, which {plan.objective.name} has not")
    if groups is not None:
        if stratified:
            raise ValueError("for folds both grouped and stratified, pass a StratifiedGroupKFold")
        return group_folds(read_groups(groups, len(y)), n_folds, key)
    if has_classes and (stratified is None or stratified):
        classes = np.asarray(numbered(y, plan.objective)[0], np.float64).round()
        return row_folds(len(y), n_folds, key, classes)
    return row_folds(len(y), n_folds, key)


def read_groups(groups: Any, n_rows: int) -> NDArray[Any]:
    """One value a row, none of them missing."""
    values = np.asarray(without_frame(groups, "groups"))
    if values.shape not in ((n_rows,), (n_rows, 1)):
        raise ValueError(f"X has {n_rows} rows, but the shape of groups is {values.shape}")
    values = values.reshape(-1)
    is_missing = (values != values) | (values == np.array(None))
    if is_missing.any():
        raise ValueError(f"groups holds a missing value in row {is_missing.argmax()}")
    return values.astype(str) if values.dtype == object else values


def given_folds(folds: Any, X: Any, y: Any, groups: Any) -> list[Split]:
    """The user's pairs, or those of a splitter."""
    n_rows = len(y)
    if hasattr(folds, "split") and not isinstance(folds, str):
        rows = np.empty((n_rows, 0)) if isinstance(X, Dataset) else X
        groups = None if groups is None else read_groups(groups, n_rows)
        folds = folds.split(rows, np.array(y.tolist()), groups)
    elif groups is not None:
        raise ValueError("groups has no effect on folds that are given as pairs")
    pairs = list(folds) if isinstance(folds, Iterable) else []
    if not pairs or not all(isinstance(pair, list | tuple) and len(pair) == 2 for pair in pairs):
        raise ValueError("folds must be a number, a splitter, or (training, held-out) row pairs")
    splits = []
    for index, pair in enumerate(pairs):
        with naming_fold(index):
            training, held_out = (read_rows(rows, n_rows) for rows in pair)
            if len(shared := held_out[np.isin(held_out, training)]):
                raise ValueError(f"row {shared[0]} is both trained on and held out")
        splits.append((training, held_out))
    return splits
