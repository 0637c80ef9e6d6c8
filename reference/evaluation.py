"""Measuring a finished forest on labelled rows, as a fit measures an evaluation set."""

from collections.abc import Callable
from typing import Any

from bonsai.reference.forest import Forest
from bonsai.reference.monitor import Measurer, metric_list, metrics_for, value_of
from bonsai.reference.params import Params
from bonsai.reference.plan import Plan, make_plan


def measuring_plan(forest: Forest, metrics: Any) -> Plan:
    """The plan of a fit that bins and grows nothing, and has these metrics or the default one."""
    name = forest.objective.name
    try:
        chosen = metrics_for(name, None if metrics is None else metric_list(metrics))
    except ValueError as problem:
        reason = str(problem).removeprefix("booster.metrics ")
        raise ValueError(f"metrics {reason}") from None
    params = Params(objective=name, metrics=chosen, splitter="exact")
    return make_plan(params, forest.objective, forest.columns)


def report(plan: Plan, as_argument: Callable[[Any], Any], measurer: Measurer) -> dict[str, float]:
    """Each metric of the measurer's one set, by name."""
    return {metric.name: value_of(metric, measurer, 0, as_argument) for metric in plan.metrics}
