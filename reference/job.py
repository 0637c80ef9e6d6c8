"""The arguments of `train`, checked against each other, for every backend."""

import os
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Generic, Protocol, TypeVar

from bonsai.reference import limits
from bonsai.reference.arithmetic import to_float32, without_negative_zero
from bonsai.reference.data import EvalSet, is_sequence
from bonsai.reference.forest import Column, Forest, Objective, Precision
from bonsai.reference.model import BaseModel, check_width
from bonsai.reference.model_file import read_forest
from bonsai.reference.params import GivenParams, Params, parse_params
from bonsai.reference.parsing import suggestion, to_integer

InitModel = BaseModel | str | os.PathLike[str]


class Data(Protocol):
    """What these checks need to know of a backend's labelled rows."""

    @property
    def precisions(self) -> tuple[Precision, ...]: ...
    @property
    def n_rows(self) -> int: ...
    @property
    def is_constant(self) -> bool: ...


D = TypeVar("D", bound=Data)


@dataclass(frozen=True)
class Plan:
    """The parameters, with all that depends on the columns or the objective worked out."""

    params: Params
    objective: Objective
    columns: tuple[Column, ...]
    directions: list[int]  # each column's monotone constraint
    cuts: dict[int, list[float]]  # those that the user gave
    max_step: float  # the root's bounds are ± this


@dataclass(frozen=True)
class Job(Generic[D]):
    """A fit that is ready to run."""

    plan: Plan
    training: D
    evaluation: list[D]
    has_offset: bool
    init: Forest | None


def prepare(
    read: Callable[[EvalSet, str], D],
    given_params: GivenParams,
    given: EvalSet,
    group: Any,
    eval_set: Any,
    init_model: InitModel | None,
) -> Job[D]:
    """Check everything before any work is done. `read` puts the data in the backend's form."""
    params = parse_params(given_params)
    if group is not None:
        raise ValueError(f"group is for ranking, and has no effect on {params.objective}")
    training = read(given, params.objective)
    if not training.precisions:
        raise ValueError("X has no columns")
    if params.objective == "logloss" and training.is_constant:
        raise ValueError("y holds only one class; logloss needs rows of both 0 and 1")

    init = None if init_model is None else forest_of(init_model)
    columns = tuple(Column(f"f{i}", precision) for i, precision in enumerate(training.precisions))
    plan = make_plan(params, columns if init is None else init.columns)
    if init is not None:
        check_continuation(init, plan, len(columns))

    evaluation = []
    for index, one in enumerate(eval_sets(eval_set)):
        try:
            if given.offset is not None and one.offset is None:
                raise ValueError("training has an offset, so pass EvalSet(X, y, offset=...)")
            evaluation.append(read(one, params.objective))
            check_width(len(evaluation[-1].precisions), plan.columns)
        except ValueError as problem:
            raise ValueError(f"eval_set {index}: {problem}") from None
    if params.early_stopping_rounds and not evaluation:
        raise ValueError("booster.early_stopping_rounds has no effect without an eval_set")
    return Job(plan, training, evaluation, given.offset is not None, init)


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


def check_continuation(init: Forest, plan: Plan, n_columns: int) -> None:
    """More trees must serve the objective and the columns of the first ones."""
    for key, was, now in zip(Objective._fields, init.objective, plan.objective, strict=True):
        if was != now:
            raise ValueError(f"init_model has objective.{key} {was!r}, but params has {now!r}")
    if n_columns != len(init.columns):
        raise ValueError(f"X has {n_columns} columns, but init_model has {len(init.columns)}")
    if len(init.trees) + plan.params.n_iters > limits.TREES:
        raise ValueError(f"init_model and booster.n_iters pass the limit of {limits.TREES:,} trees")


def make_plan(params: Params, columns: tuple[Column, ...]) -> Plan:
    """Resolve the settings that name columns, or whose default follows the objective."""
    objective = Objective(params.objective, params.huber_delta, params.quantile_alpha)
    step = params.max_delta_step
    if step is None:
        step = 4.0 if params.objective in ("logloss", "poisson") else 0.0
    max_step = min(step, limits.LEAF) if step > 0.0 else limits.LEAF
    directions, cuts = directions_of(params, columns), given_cuts(params, columns)
    return Plan(params, objective, columns, directions, cuts, max_step)


def directions_of(params: Params, columns: tuple[Column, ...]) -> list[int]:
    """For each column, 1 if predictions must rise with it, −1 if they must fall, and else 0."""
    key, given = "tree.monotone_constraints", params.monotone_constraints
    if isinstance(given, list):
        if len(given) != len(columns):
            raise ValueError(f"{key} has {len(given)} entries, but X has {len(columns)} columns")
        return given
    by_index = by_position(key, given or {}, columns)
    return [by_index.get(index, 0) for index in range(len(columns))]


def given_cuts(params: Params, columns: tuple[Column, ...]) -> dict[int, list[float]]:
    """The user's cuts, in their column's precision, ascending and distinct."""
    cuts = {}
    for index, values in by_position("bins.cuts", params.cuts or {}, columns).items():
        rounded = map(to_float32, values) if columns[index].precision == "float32" else values
        cuts[index] = sorted(set(map(without_negative_zero, rounded)))
        if len(cuts[index]) >= params.max_bin:
            raise ValueError(
                f"bins.cuts has {len(cuts[index])} cuts for column {columns[index].name!r}; "
                f"with bins.max_bin {params.max_bin} the limit is {params.max_bin - 1}"
            )
    return cuts


V = TypeVar("V")


def by_position(key: str, given: dict[int | str, V], columns: tuple[Column, ...]) -> dict[int, V]:
    """A mapping whose keys are columns' names or positions, with positions alone."""
    names = {column.name: index for index, column in enumerate(columns)} if given else {}
    resolved = {}
    for column, value in given.items():
        index = names.get(str(column), to_integer(column))
        if index is None or not 0 <= index < len(columns):
            raise ValueError(
                f"{key} names the column {column!r}, but X has the columns "
                f"{columns[0].name!r} to {columns[-1].name!r}{suggestion(column, names)}"
            )
        if index in resolved:
            raise ValueError(f"{key} names the column {columns[index].name!r} twice")
        resolved[index] = value
    return resolved
