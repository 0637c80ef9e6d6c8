"""`bonsai.auto.train`."""

import math
import os
from collections.abc import Iterable, Iterator
from functools import partial
from typing import Any, Final

import numpy as np

from bonsai import fast
from bonsai.auto.blend import blended, history_of
from bonsai.auto.fits import Fit, Fitter, unwatched
from bonsai.auto.holdouts import chosen_splits
from bonsai.auto.members import PATIENCE, ROUNDS, Member, Settings, members_for
from bonsai.auto.pace import hurried, unhurried
from bonsai.auto.weights import Judge, Trial, best_weights, mean_value
from bonsai.fast.backends import backend_named, checked_threads
from bonsai.fast.coarse import Coarse, refuse
from bonsai.fast.data import Examples, Floats, Loaded, read_examples, read_table, read_vector
from bonsai.fast.dataset import labelled, labelled_sets
from bonsai.fast.table import Rows
from bonsai.folds import Split
from bonsai.reference import data
from bonsai.reference.boosting import Callback, checked_callbacks, warn_of_no_split
from bonsai.reference.data import EvalSet
from bonsai.reference.job import InitModel, Job, forest_of, prepare
from bonsai.reference.params import GivenParams, parse_params

UNTRIED_MEMBERS: Final = 2  # of a table that can spare no rows to judge by
UNTRIED_ROUNDS: Final = 60
LONGER: Final = 1.35  # a blend averages away some of the noise that ends a member's trial
MOST_REFITTED_ROWS: Final = 1_000_000  # beyond this, the held-out rows would add too little


def train(
    params: GivenParams,
    X: Any,
    y: Any = None,
    *,
    sample_weight: Any = None,
    offset: Any = None,
    group: Any = None,
    eval_set: Any = None,
    folds: Any = None,
    init_model: InitModel | None = None,
    callbacks: Iterable[Callback] = (),
    checkpoint: str | os.PathLike[str] | None = None,
    progress: bool | None = None,
    backend: str = "auto",
    n_threads: int | None = None,
) -> fast.Model:
    """`bonsai.train`, with all that `params` leaves open chosen from the data.

    A `booster.n_iters` among them is the most rounds of each member. `folds` takes the place of the
    random ones: a number, (training, held-out) row pairs, or a scikit-learn splitter. An `eval_set`
    takes the place of all folds. The model's `chosen` tells what was decided.
    """
    rows = labelled(EvalSet(X, y, sample_weight, offset, group))
    if not isinstance(rows.X, Loaded):  # all fits share what is read and binned
        columns = () if init_model is None else forest_of(init_model).columns
        rows = rows._replace(X=Loaded(read_table(rows.X, columns)))
    given = given_settings(params)
    evaluation, n_threads = labelled_sets(eval_set), checked_threads(n_threads)
    if evaluation and folds is not None:
        raise ValueError("folds has no effect with an eval_set")
    if isinstance(rows.X.table, Coarse):
        if not evaluation:
            refuse("can hold out no rows, so it needs an eval_set or a number of rounds")
        given.setdefault("bins.max_bin", rows.X.table.binning.max_bin)
    job = checked_job(given, rows, evaluation, init_model, backend)
    callbacks = checked_callbacks(callbacks)
    fitter = Fitter(job, init_model, callbacks, checkpoint, progress, backend, n_threads)
    search = Search(fitter, rows, members_for(with_classes(given, job), job))

    if evaluation:
        model = search.on_sets(evaluation)
    elif not (splits := chosen_splits(job, folds, rows.y, np.flatnonzero(weights_of(rows)))):
        model = search.untried()
    elif folds is None and job.training.n_rows > MOST_REFITTED_ROWS:
        model = search.on_holdout(splits[0])
    else:
        model = search.on_folds(splits)
    if all(tree.n_nodes == 1 for tree in model.forest.trees[model.trees_to_use(search.n_given) :]):
        warn_of_no_split(job)
    return model


def repeat(model: fast.Model, params: Settings, rows: fast.Dataset, **options: Any) -> fast.Model:
    """What `train` chose for a model under these `params`, fitted on other rows with no trials."""
    settings, members = unwatched(params, parse_params(params)), model.chosen["members"].values()
    forests = [fast.train(settings | one["params"], rows, **options).forest for one in members]
    return fast.Model(blended(forests, [one["weight"] for one in members], 0), {}, model.backend)


def given_settings(params: GivenParams) -> Settings:
    """The checked settings, less a patience of 0: every trial stops early."""
    params = list(params) if isinstance(params, Iterator) else params
    is_patient = parse_params(params).early_stopping_rounds > 0
    return {key: value for key, value in dict(params).items() if key != PATIENCE or is_patient}


def checked_job(
    given: Settings,
    rows: EvalSet,
    evaluation: list[EvalSet],
    init_model: InitModel | None,
    backend: str,
) -> Job[Examples]:
    """The whole table as a fit sees it, so that errors name its own rows and come at once."""
    read = partial(read_examples, backend_named(backend).mean)
    settings = {ROUNDS: 1, PATIENCE: 1, "tree.min_data_in_leaf": 1} | given
    return prepare(read, settings, rows, evaluation or rows, init_model)


def with_classes(given: Settings, job: Job[Examples]) -> Settings:
    """The settings, with the classes of the whole table, since a fold may lack one."""
    classes = job.plan.objective.classes
    return given | {"objective.classes": classes} if classes else given


def weights_of(rows: EvalSet) -> Floats:
    n_rows = rows.X.table.n_rows
    if rows.sample_weight is None:
        return np.ones(n_rows)
    return read_vector(rows.sample_weight, data.WEIGHTS, n_rows)


def only(rows: EvalSet, kept: Rows) -> EvalSet:
    """A row of weight zero is as if deleted, so weights part the table without a copy of it."""
    weights = np.zeros(rows.X.table.n_rows)
    weights[kept] = weights_of(rows)[kept]
    return rows._replace(X=Loaded(rows.X.table), sample_weight=weights)


class Search:
    """The four ways from members to a model."""

    def __init__(self, fitter: Fitter, rows: EvalSet, members: list[Member]) -> None:
        self.fitter, self.rows, self.members = fitter, rows, members
        self.job = fitter.job
        self.n_given = self.job.init.n_iters if self.job.init else 0

    def on_sets(self, evaluation: list[EvalSet]) -> fast.Model:
        """The user's last set stops the members and weighs them."""
        models = self.fitter([Fit(m.name, m, self.rows, evaluation) for m in self.members])
        judges = [self.judge(one) for one in evaluation]
        trials = [Trial(judges[-1], models, self.n_given)]
        weights = best_weights(trials)
        model = self.blend(self.members, models, weights, self.findings(trials, weights, 0))
        is_alone = len(models) == 1
        model.eval_history = (
            models[0].eval_history if is_alone else history_of(model, judges, self.n_given)
        )
        return model

    def on_folds(self, splits: list[Split]) -> fast.Model:
        """Folds stop the members and weigh them, and those that count then learn from all rows."""
        n_rows, n_outputs = self.job.training.n_rows, self.job.plan.objective.n_outputs
        trials = self.trials([hurried(member, n_outputs) for member in self.members], splits)
        weights = best_weights(trials)
        growth = math.sqrt(n_rows * len(splits) / sum(len(learnt) for learnt, _ in splits))
        growth *= LONGER if len(self.members) > 1 else 1.0
        members = [
            unhurried(member, growth * self.mean_rounds(trials, place), weight, n_outputs)
            for place, (member, weight) in enumerate(zip(self.members, weights, strict=True))
            if weight
        ]
        findings = self.findings(trials, weights, len(trials))
        model = self.refit(members, [weight for weight in weights if weight], findings)
        model.eval_history = trials[0].models[weights.index(max(weights))].eval_history
        return model

    def on_holdout(self, split: Split) -> fast.Model:
        """The trials themselves make the model."""
        (trial,) = trials = self.trials(self.members, [split])
        weights = best_weights(trials)
        model = self.blend(self.members, trial.models, weights, self.findings(trials, weights, 1))
        model.eval_history = trial.models[weights.index(max(weights))].eval_history
        return model

    def untried(self) -> fast.Model:
        """Equal weights and a fixed length."""
        members = [
            member.choosing({ROUNDS: min(member.settings[ROUNDS], UNTRIED_ROUNDS)})
            for member in self.members[:UNTRIED_MEMBERS]
        ]
        return self.refit(members, [1.0 / len(members)] * len(members), {"folds": 0, "metrics": {}})

    def trials(self, members: list[Member], splits: list[Split]) -> list[Trial]:
        parts = [(only(self.rows, learnt), only(self.rows, held)) for learnt, held in splits]
        fits = [
            Fit(f"{member.name}-{fold}", member, learnt, [held])
            for fold, (learnt, held) in enumerate(parts)
            for member in members
        ]
        models = iter(self.fitter(fits))
        return [
            Trial(self.judge(held), [next(models) for _ in members], self.n_given)
            for _, held in parts
        ]

    def judge(self, rows: EvalSet) -> Judge:
        return Judge(self.job.plan, rows, self.fitter.n_threads)

    def mean_rounds(self, trials: list[Trial], place: int) -> float:
        return sum(trial.models[place].n_iters - self.n_given for trial in trials) / len(trials)

    def findings(self, trials: list[Trial], weights: list[float], n_folds: int) -> dict[str, Any]:
        name = self.job.plan.metrics[0].name
        return {"folds": n_folds, "metrics": {name: mean_value(trials, weights)}}

    def refit(
        self, members: list[Member], weights: list[float], findings: dict[str, Any]
    ) -> fast.Model:
        models = self.fitter([Fit(member.name, member, self.rows, []) for member in members])
        return self.blend(members, models, weights, findings)

    def blend(
        self,
        members: list[Member],
        models: list[fast.Model],
        weights: list[float],
        findings: dict[str, Any],
    ) -> fast.Model:
        """The one model, which tells what it was made of."""
        forests = [model.forest for model in models]
        forest = forests[0] if len(forests) == 1 else blended(forests, weights, self.n_given)
        made_of = {
            member.name: {
                "weight": weight,
                "params": {key: x for key, x in member.chosen.items() if key != PATIENCE}
                | {ROUNDS: model.n_iters - self.n_given},
            }
            for member, model, weight in zip(members, models, weights, strict=True)
            if weight
        }
        return fast.Model(forest, {}, self.fitter.backend, findings | {"members": made_of})
