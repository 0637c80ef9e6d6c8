"""The parameters: each one's key, default and range, and the checks between them."""

import math
import reprlib
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, fields
from difflib import get_close_matches
from typing import Any, Final, TypeVar

from bonsai.reference import limits, synonyms
from bonsai.reference.classes import CLASSIFIERS
from bonsai.reference.forest import Category
from bonsai.reference.monitor import Metric, metric_list
from bonsai.reference.parsing import (
    alpha_list,
    choice,
    class_list,
    column_groups,
    column_list,
    cut_lists,
    directions,
    flag,
    integer,
    number,
)

T = TypeVar("T")
GivenParams = Mapping[str, Any] | Iterable[tuple[str, Any]]

OBJECTIVES: Final = (  # those that are a `Loss` of each row alone
    "mse",
    "logloss",
    "mae",
    "huber",
    "quantile",
    "poisson",
    "softmax",
    "gamma",
    "tweedie",
)
LOG_LINKED: Final = ("poisson", "gamma", "tweedie")
SUPPLIED: Final = ("lambdarank", "custom")  # the others. The second stands for the user's function

at_least_zero = number(lambda x: 0.0 <= x < math.inf, "of 0 or more")
fraction = number(lambda x: 0.0 < x <= 1.0, "above 0 and at most 1")


def setting(key: str, default: T, read: Callable[[Any], T]) -> T:
    """A field of `Params`, with the key that users give and the reader of its value."""
    return field(default=default, metadata={"key": key, "read": read})


def objective_name(value: Any) -> str:
    """One of ours, or `custom` for a function."""
    try:
        read = choice(*OBJECTIVES, "lambdarank", elsewhere=synonyms.OBJECTIVES)
        return "custom" if callable(value) else read(value)
    except ValueError as problem:
        raise ValueError(str(problem).replace("must be", "must be a function or")) from None


@dataclass(frozen=True)
class Params:
    """Checked settings. `make docs` writes the tables of `docs/parameters.md` from these fields."""

    objective: str = setting("objective.name", "mse", objective_name)
    """The loss."""
    function: Callable[[Any, Any], Any] | None = None  # the one behind `custom`
    huber_delta: float = setting(
        "objective.huber_delta", 1.0, number(lambda x: 0.0 < x < math.inf, "above 0")
    )
    """The error at which `huber` turns from squared to absolute."""
    quantile_alpha: tuple[float, ...] = setting("objective.quantile_alpha", (0.5,), alpha_list)
    """The quantile that `quantile` predicts. Several give one column each, which never cross."""
    tweedie_power: float = setting(
        "objective.tweedie_power", 1.5, number(lambda x: 1.0 < x < 2.0, "above 1 and below 2")
    )
    """The variance of a `tweedie` label grows as its mean to this power."""
    classes: tuple[Category, ...] | None = setting("objective.classes", None, class_list)
    """The classes of `logloss` or `softmax`, in order. `None` takes them from `y`."""
    top_ranks: int = setting("objective.top_ranks", 32, integer(1, limits.QUERY_ROWS))
    """`lambdarank` learns from the pairs that have a row in so many first ranks of their query."""

    n_iters: int = setting("booster.n_iters", 100, integer(1, limits.TREES))
    """The rounds to add, one tree each, or one for each class, target or quantile."""
    learning_rate: float = setting(
        "booster.learning_rate",
        0.05,
        number(lambda x: 0.0 < x <= limits.RATE, f"above 0 and at most {limits.RATE:g}"),
    )
    """The factor on each tree's leaves."""
    random_seed: int = setting("booster.random_seed", 0, integer(0, 2**64 - 1))
    """Seeds the sampling of rows and features."""
    early_stopping_rounds: int = setting(
        "booster.early_stopping_rounds", 0, integer(0, limits.TREES)
    )
    """Stop after this many rounds without improvement in the first metric of the last `eval_set`; 0
    is off."""
    metrics: tuple[Metric, ...] | None = setting("booster.metrics", None, metric_list)
    """The metrics of each `eval_set`: a name, a function, or a list of those. `None` is the
    objective's own."""
    dart_drop_rate: float = setting(
        "booster.dart_drop_rate", 0.0, number(lambda x: 0.0 <= x <= 1.0, "from 0 to 1")
    )
    """The chance that an earlier round is left out while a new one grows; 0 is off."""
    dart_skip_rate: float = setting(
        "booster.dart_skip_rate", 0.5, number(lambda x: 0.0 <= x < 1.0, "of 0 or more and below 1")
    )
    """The chance that a round of DART drops nothing."""

    grower: str = setting(
        "tree.grower",
        "depthwise",
        choice("depthwise", "leafwise", "oblivious", elsewhere=synonyms.GROWERS),
    )
    """Which nodes are split next."""
    splitter: str = setting("tree.splitter", "histogram", choice("histogram", "exact", "random"))
    """Thresholds are a column's cuts, the midpoints of a node's distinct values, or one drawn cut
    for each column and node."""
    vector_leaves: bool = setting("tree.vector_leaves", False, flag)
    """One tree a round for all classes, targets or quantiles."""
    max_depth: int | None = setting("tree.max_depth", None, integer(1, limits.DEPTH))
    """The most splits from the root to a leaf. `None` is 6, or 64 under `leafwise`. Under
    `oblivious` the limit is 16."""
    max_leaves: int | None = setting("tree.max_leaves", None, integer(2, limits.ROWS))
    """The most leaves in a tree. `None` is 31 under `leafwise`, and otherwise no limit."""
    min_data_in_leaf: int = setting("tree.min_data_in_leaf", 20, integer(1, limits.ROWS))
    """The fewest rows on each side of a split."""
    min_child_hess: float = setting("tree.min_child_hess", 0.001, at_least_zero)
    """The least `H` on each side of a split."""
    min_gain_to_split: float = setting("tree.min_gain_to_split", 0.0, at_least_zero)
    """A split's gain must be above this."""
    lambda_l1: float = setting("tree.lambda_l1", 0.0, at_least_zero)
    """The L1 penalty on leaves."""
    lambda_l2: float = setting("tree.lambda_l2", 1.0, at_least_zero)
    """The L2 penalty `λ` on leaves."""
    max_delta_step: float | None = setting(
        "tree.max_delta_step", None, number(lambda x: x >= 0.0, "above 0, or 0 for no limit")
    )
    """The largest leaf, before shrinkage. `None` is 4 under a log or logit link and `lambdarank`,
    and otherwise no limit."""
    feature_fraction: float = setting("tree.feature_fraction", 1.0, fraction)
    """The share of the columns that each tree may split on, at least one."""
    node_feature_fraction: float = setting("tree.node_feature_fraction", 1.0, fraction)
    """The share of its tree's columns that each node tries, at least one."""
    interaction_constraints: tuple[tuple[int | str, ...], ...] | None = setting(
        "tree.interaction_constraints", None, column_groups
    )
    """All splits on a path from the root use columns of one group."""
    monotone_constraints: list[int] | dict[int | str, int] | None = setting(
        "tree.monotone_constraints", None, directions
    )
    """Predictions never fall (1) or never rise (−1) with a column: `[1, 0, -1]`, `{0: 1}` or
    `{"f2": -1}`."""
    min_data_per_category: int | None = setting(
        "tree.min_data_per_category", None, integer(1, limits.ROWS)
    )
    """A category with fewer rows in a node counts as missing there. `None` is 3, or
    `tree.min_data_in_leaf` if that is less."""
    category_penalty: float = setting("tree.category_penalty", 0.75, at_least_zero)
    """The toll that a set split pays for each category beyond two, in units of the gradients'
    noise."""

    sampler: str = setting("sampler.name", "bernoulli", choice("bernoulli", "fisher_yates", "goss"))
    """Each row is drawn independently, a fixed number are (at least one), or rows are chosen by
    their gradients."""
    subsample: float = setting("sampler.subsample", 1.0, fraction)
    """The share of the rows from which each tree is grown."""
    top_rate: float = setting("sampler.top_rate", 0.2, fraction)
    """The share of the rows that `goss` keeps for their large gradients."""
    other_rate: float = setting("sampler.other_rate", 0.1, fraction)
    """The share of the rows that `goss` draws to stand for the others."""

    max_bin: int = setting("bins.max_bin", 255, integer(2, limits.BINS))
    """The most bins in a column, besides the one for missing values."""
    cuts: dict[int | str, list[float]] | None = setting("bins.cuts", None, cut_lists)
    """Your own cuts for some columns, by position or name: fewer than `bins.max_bin`, and rounded
    to the column's precision."""

    categorical: tuple[int | str, ...] | None = setting("data.categorical", None, column_list)
    """The columns to split as categories, besides a data frame's own."""

    @property
    def sampled_share(self) -> float:
        """How much of the rows a tree sees, on average."""
        return self.top_rate + self.other_rate if self.sampler == "goss" else self.subsample


FIELDS: Final = {spec.metadata["key"]: spec for spec in fields(Params) if spec.metadata}


def parse_params(given: GivenParams) -> Params:
    """Checked settings from a mapping or a list of pairs, with typed or string values."""
    try:
        pairs = dict(given)
    except (TypeError, ValueError):
        raise ValueError(
            f"params must be a mapping or a list of (key, value) pairs, not {reprlib.repr(given)}"
        ) from None
    values = {}
    for key, value in pairs.items():
        if key not in FIELDS:
            raise ValueError(f"unknown parameter {key!r}; {advice(str(key))}")
        values[FIELDS[key].name] = read_setting(key, value)
    if values.get("objective") == "custom":
        values["function"] = pairs["objective.name"]
    params = Params(**values)
    refuse_idle_settings(params)
    refuse_conflicts(params)
    return params


def read_setting(key: str, value: Any) -> Any:
    """One checked value. None stands for itself where it is the default."""
    if value is None and FIELDS[key].default is None:
        return None
    try:
        return FIELDS[key].metadata["read"](value)
    except ValueError as problem:
        raise ValueError(f"{key} is {reprlib.repr(value)}, but {problem}") from None


def advice(unknown: str) -> str:
    """What the user probably meant by a key that we do not have."""
    last_name = unknown.lower().rpartition(".")[2]
    if last_name in synonyms.ARGUMENTS:
        return f"pass {synonyms.ARGUMENTS[last_name]}= to bonsai.train instead"
    if members := [key for key in FIELDS if key.startswith(f"{unknown}.")]:
        return f"did you mean {members[0]!r}? Each key is written in full, with no nesting"
    ours = {key.rpartition(".")[2]: key for key in FIELDS} | synonyms.KEYS
    nearest = get_close_matches(unknown, FIELDS, n=1, cutoff=0.85) or [
        ours[name] for name in get_close_matches(last_name, ours, n=1)
    ]
    return f"did you mean {nearest[0]!r}?" if nearest else f"the keys are {', '.join(FIELDS)}"


def refuse_idle_settings(params: Params) -> None:
    """A setting that the others leave without effect is a mistake, unless it is the default."""
    losses = {params.objective, *(metric.name for metric in params.metrics or ())}
    is_goss, is_binned = params.sampler == "goss", params.splitter != "exact"
    needs = {
        "objective.huber_delta": ("huber" in losses, "objective.name is huber"),
        "objective.quantile_alpha": (
            "quantile" in losses or "pinball" in losses,
            "objective.name is quantile",
        ),
        "objective.tweedie_power": (
            "tweedie" in losses or "tweedie_deviance" in losses,
            "objective.name is tweedie",
        ),
        "objective.classes": (
            params.objective in CLASSIFIERS,
            "objective.name is logloss or softmax",
        ),
        "objective.top_ranks": (params.objective == "lambdarank", "objective.name is lambdarank"),
        "booster.dart_skip_rate": (params.dart_drop_rate > 0.0, "booster.dart_drop_rate is set"),
        "tree.monotone_constraints": (
            params.objective != "softmax",
            "objective.name is not softmax",
        ),
        "tree.max_leaves": (params.grower != "oblivious", "tree.grower is leafwise or depthwise"),
        "sampler.name": (params.subsample < 1.0 or is_goss, "sampler.subsample is below 1"),
        "sampler.subsample": (
            not is_goss,
            "sampler.name is bernoulli or fisher_yates; goss has top_rate and other_rate",
        ),
        "sampler.top_rate": (is_goss, "sampler.name is goss"),
        "sampler.other_rate": (is_goss, "sampler.name is goss"),
        "bins.max_bin": (is_binned, "tree.splitter is histogram or random"),
        "bins.cuts": (is_binned, "tree.splitter is histogram or random"),
    }
    for key, (has_effect, condition) in needs.items():
        if not has_effect and getattr(params, FIELDS[key].name) != FIELDS[key].default:
            raise ValueError(f"{key} has no effect unless {condition}")


def refuse_conflicts(params: Params) -> None:
    """Settings that are each in range, but not together."""
    if params.sampled_share > 1.0:
        raise ValueError("sampler.top_rate and sampler.other_rate add up to more than 1")
    if params.grower == "oblivious" and (params.max_depth or 0) > limits.OBLIVIOUS_DEPTH:
        raise ValueError(
            f"tree.max_depth is {params.max_depth}, but the limit for tree.grower oblivious "
            f"is {limits.OBLIVIOUS_DEPTH}"
        )
    if len(params.quantile_alpha) > 1 and params.objective != "quantile":
        raise ValueError(
            "objective.quantile_alpha lists several, which needs objective.name quantile"
        )
