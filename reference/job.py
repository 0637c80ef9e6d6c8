"""The arguments of `train`, checked against each other, for every backend."""

import os
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Generic, Protocol, Self, TypeVar

from bonsai.reference import limits
from bonsai.reference.cells import is_sequence
from bonsai.reference.classes import CLASSIFIERS, check_count, check_offset, numbered
from bonsai.reference.data import EvalSet, count_targets, target_names
from bonsai.reference.forest import Column, Forest, Objective
from bonsai.reference.model import BaseModel
from bonsai.reference.model_file import read_forest
from bonsai.reference.notices import warn, warn_of_stray_words
from bonsai.reference.params import GivenParams, Params, parse_params
from bonsai.reference.plan import (
    Plan,
    as_declared,
    declared_positions,
    least_category_rows,
    make_plan,
)
from bonsai.reference.queries import check_use
from bonsai.reference.schema import AnyTable, check_kind, columns_of, positions_of, with_categories

InitModel = BaseModel | str | os.PathLike[str]


class Data(Protocol):
    """What these checks need to know of a backend's labelled rows."""

    @property
    def table(self) -> AnyTable: ...
    @property
    def n_rows(self) -> int: ...
    @property
    def is_constant(self) -> bool: ...
    @property
    def greatest_label(self) -> float: ...
    def conformed(self, columns: tuple[Column, ...]) -> Self: ...


D = TypeVar("D", bound=Data)
Reader = Callable[[EvalSet, Objective, tuple[Column, ...]], D]


@dataclass(frozen=True)
class Job(Generic[D]):
    """A fit that is ready to run."""

    plan: Plan
    training: D
    evaluation: list[D]
    has_offset: bool
    init: Forest | None


def prepare(
    read: Reader[D],
    given_params: GivenParams,
    given: EvalSet,
    eval_set: Any,
    init_model: InitModel | None,
) -> Job[D]:
    """Check everything before any work is done. `read` puts the data in the backend's form."""
    params = parse_params(given_params)
    check_use(given.group, params.objective)
    check_offset(given.offset, params.objective)
    init = None if init_model is None else forest_of(init_model)
    y, objective = numbered(given.y, objective_of(params, init, given.y))
    if init is not None and objective != init.objective:
        raise ValueError("y holds text, but the labels were numbers in init_model")
    training = read(given._replace(y=y), objective, init.columns if init else ())
    objective = with_all_classes(objective, training)
    plan = make_plan(params, objective, training_columns(params, training.table, init))
    if params.n_iters * len(plan.round) + (len(init.trees) if init else 0) > limits.TREES:
        others = "init_model" if init else f"the {len(plan.round):,} trees of each round"
        raise ValueError(f"{others} and booster.n_iters pass the limit of {limits.TREES:,} trees")

    evaluation = []
    for index, one in enumerate(eval_sets(eval_set)):
        try:
            if given.offset is not None and one.offset is None:
                raise ValueError("training has an offset, so pass EvalSet(X, y, offset=...)")
            evaluation.append(read_evaluation(read, one, plan))
        except ValueError as problem:
            raise ValueError(f"eval_set {index}: {problem}") from None
    if not evaluation and (params.early_stopping_rounds or params.metrics):
        key = "early_stopping_rounds" if params.early_stopping_rounds else "metrics"
        raise ValueError(f"booster.{key} has no effect without an eval_set")
    if params.function is not None and params.early_stopping_rounds and not params.metrics:
        warn(
            "the rounds are chosen by the rmse of the raw scores, which may not be your "
            "objective's loss; give that loss, or rmse, in booster.metrics"
        )
    return Job(plan, training.conformed(plan.columns), evaluation, given.offset is not None, init)


def objective_of(params: Params, init: Forest | None, y: Any) -> Objective:
    """The objective, as far as the parameters tell. It must be that of a continued model."""
    classes = params.classes or (init.objective.classes if init else ())
    n_targets = 1 if params.objective in CLASSIFIERS else count_targets(y)
    settings = params.huber_delta, params.quantile_alpha, params.tweedie_power
    names = init.objective.target_names if init else target_names(y) if n_targets > 1 else ()
    objective = Objective(params.objective, *settings, classes, n_targets, names)
    if init is not None:
        if n_targets != init.objective.n_targets:
            raise ValueError(
                f"y has {n_targets} targets, but init_model {init.objective.n_targets}"
            )
        for key, was, now in zip(Objective._fields, init.objective, objective, strict=True):
            if was != now:
                raise ValueError(f"init_model has objective.{key} {was!r}, but params has {now!r}")
    check_count(objective)
    return objective


def with_all_classes(objective: Objective, training: Data) -> Objective:
    """Under `softmax`, labels that are their own numbers have the classes up to the greatest."""
    if objective.name in CLASSIFIERS and training.is_constant:
        raise ValueError(f"y holds only one class; {objective.name} needs rows of at least two")
    if objective.name == "softmax" and not objective.classes:
        return objective._replace(classes=tuple(range(int(training.greatest_label) + 1)))
    return objective


def training_columns(params: Params, table: AnyTable, init: Forest | None) -> tuple[Column, ...]:
    """The model's columns. A continued model keeps its own, and may learn more categories."""
    if not table.fields:
        raise ValueError("X has no columns")
    columns = as_declared(params, init.columns if init else columns_of(table))
    if not init:
        declared = declared_positions(params, columns)
        warn_of_stray_words([x for i, x in enumerate(table.fields) if x.name and i not in declared])
    for was, now in zip(init.columns if init else columns, columns, strict=True):
        if was != now:
            raise ValueError(
                f"data.categorical has {was.name!r}, but init_model splits it in order"
            )
    try:
        for column, position in zip(columns, positions_of(table.fields, columns), strict=True):
            if column.categories:  # or text and numbers would be learnt side by side
                check_kind(table, position, column)
        return with_categories(table, columns, least_category_rows(params))
    except ValueError as problem:
        raise ValueError(f"X does not suit init_model: {problem}" if init else problem) from None


def read_evaluation(read: Reader[D], given: EvalSet, plan: Plan) -> D:
    """A set to measure the model on."""
    check_use(given.group, plan.objective.name)
    check_offset(given.offset, plan.objective.name)
    y, objective = numbered(given.y, plan.objective)
    if objective != plan.objective:
        raise ValueError("y holds text, but the labels were numbers in training")
    examples = read(given._replace(y=y), objective, plan.columns).conformed(plan.columns)
    if examples.is_constant and any(m.name == "auc" and not m.function for m in plan.metrics):
        raise ValueError("y holds only one class, so it has no auc")
    return examples


def eval_sets(eval_set: Any) -> list[EvalSet]:
    """No set, one, or a list of them."""
    if eval_set is None:
        return []
    sets = [eval_set] if is_one_set(eval_set) else eval_set
    if not isinstance(sets, list | tuple) or not all(map(is_one_set, sets)):
        raise ValueError("eval_set must be an (X, y) pair, an EvalSet, or a list of those")
    return [EvalSet(*one) for one in sets]


def is_one_set(item: Any) -> bool:
    """Whether this is `(X, y, ...)`. In a list of such sets the second item begins with a table."""
    if isinstance(item, EvalSet):
        return True
    if not isinstance(item, list | tuple) or not 2 <= len(item) <= len(EvalSet._fields):
        return False
    return dimensions(item[1]) <= 2


def dimensions(item: Any) -> int:
    """How deeply sequences are nested along their first items."""
    if hasattr(item, "shape"):
        return len(item.shape)
    return 1 + dimensions(next(iter(item), None)) if is_sequence(item) else 0


def forest_of(init_model: InitModel) -> Forest:
    """The forest of a model, or of a model file."""
    if isinstance(init_model, BaseModel):
        return init_model.forest
    if isinstance(init_model, str | os.PathLike):
        return read_forest(init_model)
    raise ValueError(f"init_model must be a model or a path, not {type(init_model).__name__}")
