"""The boosting loop, the same for every backend: grow a tree, add it, measure, go on or stop."""

import math
import sys
import warnings
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any, Final, Protocol, TypeVar

from bonsai.reference import limits
from bonsai.reference.base_score import Statistics, base_score
from bonsai.reference.constrain import constrain
from bonsai.reference.forest import Forest, Tree
from bonsai.reference.job import D, Job, Plan
from bonsai.reference.model import BaseModel, History
from bonsai.reference.objectives import RenewedLoss, loss_of

M = TypeVar("M", bound=BaseModel)

METRICS: Final = {
    "mse": "rmse",
    "logloss": "logloss",
    "mae": "mae",
    "huber": "huber",
    "quantile": "pinball",
    "poisson": "poisson_deviance",
}


class Engine(Statistics, Protocol):
    """The part of a backend that owns everything sized by the row count."""

    def start(self, forest: Forest) -> None:
        """Set the score of every training and evaluation row to the forest's."""

    def grow(self, round_index: int) -> Tree:
        """Grow a tree on the present scores, and renew its leaves if the objective says so."""

    def add(self, tree: Tree) -> None:
        """Advance every score by the tree just grown, whose leaf values may have been changed."""

    def losses(self) -> list[float]:
        """The weighted mean loss of each evaluation set."""


@dataclass(frozen=True)
class Progress:
    """What a callback is shown after each round. It stops the fit by returning True."""

    n_iters: int
    eval_history: History
    snapshot: Callable[[int], BaseModel] = field(repr=False)

    @property
    def model(self) -> BaseModel:
        """The model as of this round."""
        return self.snapshot(self.n_iters)


Callback = Callable[[Progress], object]


def boost(
    job: Job[D],
    engine: Engine,
    callbacks: list[Callback],
    make_model: Callable[[Forest, History], M],
) -> M:
    """Run a fit."""
    plan = job.plan
    forest = job.init or Forest(
        plan.objective, plan.columns, base_score(plan.objective, engine, job.has_offset)
    )
    engine.start(forest)
    trees = list(forest.trees)
    monitor = Monitor(plan, len(job.evaluation))
    if trees:
        monitor.judge(len(trees), engine.losses())
    must_constrain = needs_constraining(plan)

    def snapshot(n_trees: int) -> M:
        return make_model(forest.with_trees(trees[:n_trees]), monitor.copy_of_history())

    for round_index in range(len(trees), len(trees) + plan.params.n_iters):
        tree = engine.grow(round_index)
        if must_constrain:
            tree = constrain(tree, plan.directions, plan.max_step)
        engine.add(tree)
        trees.append(tree)
        monitor.record(len(trees), engine.losses())
        stops = [
            callback(Progress(len(trees), monitor.history, snapshot)) for callback in callbacks
        ]
        if any(stops) or monitor.has_stalled(len(trees)):
            break

    if all(tree.n_nodes == 1 for tree in trees[len(forest.trees) :]):
        warn_of_no_split(job)
    return snapshot(monitor.best_n_trees if plan.params.early_stopping_rounds else len(trees))


class Monitor:
    """The metrics of the evaluation sets, and the best round by the last of those sets."""

    def __init__(self, plan: Plan, n_sets: int) -> None:
        self.metric = METRICS[plan.objective.name]
        self.patience = plan.params.early_stopping_rounds
        self.history: History = {f"valid_{index}": {self.metric: []} for index in range(n_sets)}
        self.best_value = math.inf
        self.best_n_trees = 0

    def value_of(self, loss: float) -> float:
        return math.sqrt(loss) if self.metric == "rmse" else loss

    def judge(self, n_trees: int, losses: list[float]) -> None:
        """Only a lower value is better, so of equal rounds the earliest is best."""
        if losses and self.value_of(losses[-1]) < self.best_value:
            self.best_value, self.best_n_trees = self.value_of(losses[-1]), n_trees

    def record(self, n_trees: int, losses: list[float]) -> None:
        for metrics, loss in zip(self.history.values(), losses, strict=True):
            metrics[self.metric].append(self.value_of(loss))
        self.judge(n_trees, losses)

    def has_stalled(self, n_trees: int) -> bool:
        return 0 < self.patience <= n_trees - self.best_n_trees

    def copy_of_history(self) -> History:
        return {name: {self.metric: list(m[self.metric])} for name, m in self.history.items()}


def needs_constraining(plan: Plan) -> bool:
    """Whether the leaves are renewed, and there are bounds that renewal could break."""
    has_bounds = any(plan.directions) or plan.max_step < limits.LEAF
    return has_bounds and isinstance(loss_of(plan.objective), RenewedLoss)


def checked_callbacks(callbacks: Any) -> list[Callback]:
    """The callbacks as a list."""
    listed = list(callbacks) if isinstance(callbacks, Iterable) else [callbacks]
    if callbacks is not None and not all(map(callable, listed)):
        raise ValueError("callbacks must be a list of functions that take a Progress")
    return [] if callbacks is None else listed


def warn_of_no_split(job: Job[D]) -> None:
    """Say why nothing was learnt, unless there was nothing to learn."""
    if job.training.is_constant:
        return
    params = job.plan.params
    n_rows = round(job.training.n_rows * params.subsample)
    if n_rows < 2 * params.min_data_in_leaf:
        cause = (
            f"a tree sees {n_rows} rows, and tree.min_data_in_leaf asks for "
            f"{params.min_data_in_leaf} on each side of a split; lower it"
        )
    else:
        cause = (
            "no feature parts the labels within tree.min_data_in_leaf, tree.min_child_hess, "
            "tree.min_gain_to_split, tree.lambda_l1, tree.max_delta_step and "
            "tree.monotone_constraints"
        )
    message = f"no tree found a split, so this fit learnt a constant: {cause}"
    warnings.warn(message, UserWarning, stacklevel=depth_of_user_code())


def depth_of_user_code() -> int:
    """The `stacklevel` at which a warning of our caller points at the user's own line."""
    frame, depth = sys._getframe(1), 1
    while frame.f_back and frame.f_globals.get("__name__", "").startswith("bonsai."):
        frame, depth = frame.f_back, depth + 1
    return depth
