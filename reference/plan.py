"""The parameters, resolved against the columns and the objective."""

from dataclasses import dataclass
from typing import Final, TypeVar

from bonsai.reference import limits
from bonsai.reference.arithmetic import to_float32, without_negative_zero
from bonsai.reference.classes import CLASSIFIERS
from bonsai.reference.forest import Column, Objective
from bonsai.reference.monitor import Metric, metrics_for
from bonsai.reference.params import LOG_LINKED, Params
from bonsai.reference.parsing import suggestion, to_integer

LEAST_CATEGORY_ROWS: Final = 3
DEPTH: Final = 6  # by default, unless the grower is leafwise
LEAVES: Final = 31  # by default, if it is
LINKED_STEP: Final = 4.0  # the largest leaf by default, where scores are logarithms or log-odds


@dataclass(frozen=True)
class Plan:
    """The parameters, with all that depends on the columns or the objective worked out."""

    params: Params
    objective: Objective
    columns: tuple[Column, ...]
    directions: list[int]  # each column's monotone constraint
    groups: list[frozenset[int]]  # the features on a path from the root all lie in one of these
    cuts: dict[int, list[float]]  # those that the user gave
    max_step: float  # the root's bounds are ± this
    least_category_rows: int
    metrics: tuple[Metric, ...]

    @property
    def max_depth(self) -> int:
        return self.params.max_depth or (
            limits.DEPTH if self.params.grower == "leafwise" else DEPTH
        )

    @property
    def max_leaves(self) -> int:
        return self.params.max_leaves or (
            LEAVES if self.params.grower == "leafwise" else limits.ROWS
        )

    @property
    def round(self) -> list[range]:
        """The outputs of each tree of a round."""
        outputs = range(self.objective.n_outputs)
        return [outputs] if self.params.vector_leaves else [outputs[i : i + 1] for i in outputs]


def make_plan(params: Params, objective: Objective, columns: tuple[Column, ...]) -> Plan:
    """Resolve the settings that name columns, or whose default follows the objective."""
    if params.vector_leaves and objective.n_outputs == 1:
        raise ValueError(
            "tree.vector_leaves has no effect unless there are several outputs: "
            "the classes of softmax, several quantiles, or several columns of y"
        )
    step = params.max_delta_step
    if step is None:
        is_linked = params.objective in (*CLASSIFIERS, *LOG_LINKED, "lambdarank")
        step = LINKED_STEP if is_linked else 0.0
    max_step = min(step, limits.LEAF) if step > 0.0 else limits.LEAF
    directions, cuts = directions_of(params, columns), given_cuts(params, columns)
    for index, column in enumerate(columns):
        if column.kind == "category" and (directions[index] or index in cuts):
            key = "tree.monotone_constraints" if directions[index] else "bins.cuts"
            raise ValueError(f"{key} needs an order, but column {column.name!r} holds categories")
    least_rows, metrics = least_category_rows(params), metrics_for(objective.name, params.metrics)
    groups = interaction_groups(params, columns)
    return Plan(params, objective, columns, directions, groups, cuts, max_step, least_rows, metrics)


def least_category_rows(params: Params) -> int:
    """The rows that a category needs in a node. By default never more than a leaf does."""
    return params.min_data_per_category or min(LEAST_CATEGORY_ROWS, params.min_data_in_leaf)


def declared_positions(params: Params, columns: tuple[Column, ...]) -> list[int]:
    """The columns that `data.categorical` lists."""
    return list(by_position("data.categorical", dict.fromkeys(params.categorical or ()), columns))


def as_declared(params: Params, columns: tuple[Column, ...]) -> tuple[Column, ...]:
    """The columns, with those of `data.categorical` made categories."""
    declared = declared_positions(params, columns)
    for index in declared:
        if columns[index].kind in ("time", "duration"):
            name = columns[index].name
            raise ValueError(
                f"data.categorical has {name!r}, a {columns[index].kind}; make it text"
            )
    return tuple(
        column._replace(kind="category") if index in declared else column
        for index, column in enumerate(columns)
    )


def directions_of(params: Params, columns: tuple[Column, ...]) -> list[int]:
    """For each column, 1 if predictions must rise with it, −1 if they must fall, and else 0."""
    key, given = "tree.monotone_constraints", params.monotone_constraints
    if isinstance(given, list):
        if len(given) != len(columns):
            raise ValueError(f"{key} has {len(given)} entries, but X has {len(columns)} columns")
        return given
    by_index = by_position(key, given or {}, columns)
    return [by_index.get(index, 0) for index in range(len(columns))]


def interaction_groups(params: Params, columns: tuple[Column, ...]) -> list[frozenset[int]]:
    """The given groups, and one more of all the columns that those leave out."""
    key, given = "tree.interaction_constraints", params.interaction_constraints or ()
    groups = [frozenset(by_position(key, dict.fromkeys(group), columns)) for group in given]
    return [*groups, frozenset(range(len(columns))).difference(*groups)]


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
