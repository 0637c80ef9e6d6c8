"""The boosting loop, the same for every backend: grow a tree, add it, measure, go on or stop."""

from collections.abc import Callable, Iterable
from copy import deepcopy
from dataclasses import dataclass, field, replace
from typing import Any, Protocol, TypeVar

from bonsai.reference import limits
from bonsai.reference.base_score import Statistics, base_score
from bonsai.reference.cells import kind_of
from bonsai.reference.constrain import constrain
from bonsai.reference.custom import Learner, consult
from bonsai.reference.dart import Dart, as_of, origin_of
from bonsai.reference.forest import Forest, Tree
from bonsai.reference.job import D, Job
from bonsai.reference.model import BaseModel
from bonsai.reference.monitor import History, Measurer, Monitor, value_of
from bonsai.reference.notices import warn
from bonsai.reference.objectives import RenewedLoss, loss_of
from bonsai.reference.plan import Plan

M = TypeVar("M", bound=BaseModel)


class Engine(Statistics, Measurer, Learner, Protocol):
    """The part of a backend that owns everything sized by the row count."""

    def start(self, forest: Forest) -> None:
        """Set the score of every training and evaluation row to the forest's."""

    def grow(self, round_index: int, outputs: range) -> Tree:
        """Grow these outputs' tree on the scores that the round began with, and renew it."""

    def add(self, tree: Tree) -> None:
        """Advance every score by the tree just grown, whose leaves and rate may have changed."""

    def shift(self, trees: list[Tree]) -> None:
        """Advance every score by each of these earlier trees in turn. A rate may be negative."""


class Keeper(Protocol):
    """Keeps a fit's rounds where they outlive it, as a `Checkpoint` does."""

    def resume(self, trees: list[Tree], monitor: Monitor) -> None:
        """Bring these to where an earlier run was. They are the fit's own, and go on growing."""

    def end_round(self) -> None:
        """Note a round after which the fit has decided to go on."""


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
    as_argument: Callable[[Any], Any] = deepcopy,
    checkpoint: Keeper | None = None,
) -> M:
    """Run a fit. `as_argument` copies data for a function that the user wrote."""
    plan, params, patience = job.plan, job.plan.params, job.plan.params.early_stopping_rounds
    forest = first_forest(job, engine)
    trees, sets = list(forest.trees), range(len(job.evaluation))
    monitor = Monitor(plan.metrics, len(sets), patience)
    if checkpoint:
        checkpoint.resume(trees, monitor)
    so_far, origin = forest.with_trees(trees), origin_of(params, forest)
    engine.start(first := origin if params.dart_drop_rate else so_far)
    dart = Dart(params, first, lambda earlier: engine.shift(earlier))
    dart.replay(so_far)
    n_iters = so_far.n_iters
    if patience and 0 < n_iters == forest.n_iters:  # no further round may beat `init_model`
        monitor.judge(n_iters, value_of(plan.metrics[0], engine, sets[-1], as_argument))
    must_constrain = needs_constraining(plan)

    def snapshot(n_iters: int) -> M:
        whole = forest.with_trees(dart.trees)
        then = whole if n_iters == whole.n_iters else as_of(params, whole, n_iters, origin)
        return make_model(then, monitor.copy_of_history())

    for round_index in range(n_iters, forest.n_iters + params.n_iters):
        rate = dart.begin_round()
        if params.function is not None:
            consult(params.function, engine, round_index, as_argument)
        for outputs in plan.round:
            tree = replace(engine.grow(round_index, outputs), rate=rate)
            if must_constrain:
                tree = constrain(tree, plan.directions, plan.max_step)
            engine.add(tree)
            trees.append(tree)
        dart.end_round(trees[-len(plan.round) :])
        n_iters += 1
        values = [[value_of(m, engine, index, as_argument) for m in plan.metrics] for index in sets]
        monitor.record(n_iters, values)
        stops = [callback(Progress(n_iters, monitor.history, snapshot)) for callback in callbacks]
        if any(map(is_true, stops)) or monitor.has_stalled(n_iters):
            break
        if checkpoint:
            checkpoint.end_round()

    if all(tree.n_nodes == 1 for tree in trees[len(forest.trees) :]):
        warn_of_no_split(job)
    return snapshot(monitor.best_n_iters if patience else n_iters)


def first_forest(job: Job[D], engine: Engine) -> Forest:
    """The base scores alone, or the model that is continued."""
    plan = job.plan
    if job.init is not None:
        return replace(job.init, columns=plan.columns)
    outputs = range(plan.objective.n_outputs)
    scores = tuple(base_score(plan.objective, engine, output, job.has_offset) for output in outputs)
    return Forest(plan.objective, plan.columns, scores)


def needs_constraining(plan: Plan) -> bool:
    """Whether the leaves are renewed, and there are bounds that renewal could break."""
    has_bounds = any(plan.directions) or plan.max_step < limits.LEAF
    return has_bounds and isinstance(loss_of(plan.objective), RenewedLoss)


def is_true(result: object) -> bool:
    """Whether a callback said True. A count of bytes that it wrote, say, is no wish to stop."""
    return (isinstance(result, bool) or kind_of(result) == "b") and bool(result)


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
    n_rows = round(job.training.n_rows * params.sampled_share)
    if n_rows < 2 * params.min_data_in_leaf:
        cause = (
            f"a tree sees {n_rows} rows, and tree.min_data_in_leaf asks for "
            f"{params.min_data_in_leaf} on each side of a split; lower it"
        )
    elif params.objective == "lambdarank":
        cause = "no query in group has rows of different labels that a feature can part"
    else:
        cause = (
            "no feature parts the labels within tree.min_data_in_leaf, tree.min_child_hess, "
            "tree.min_gain_to_split, tree.lambda_l1, tree.max_delta_step and "
            "tree.monotone_constraints"
        )
    warn(f"no tree found a split, so this fit learnt a constant: {cause}")
