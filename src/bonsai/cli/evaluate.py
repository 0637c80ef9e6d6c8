"""`bonsai eval`."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from bonsai import fast, load
from bonsai.cli import examples
from bonsai.cli.messages import show
from bonsai.reference.monitor import SUITABLE


def run(
    model: Path,
    data: Path,
    target: Sequence[str],
    weight: str | None,
    offset: str | None,
    ignore: Sequence[str],
    group: str | None,
    metrics: Sequence[str],
    threads: int | None,
    as_json: bool,
    **dialect: Any,
) -> None:
    fitted = load(model)
    columns = fitted.forest.columns
    file = examples.open_file(data, dialect, threads, columns)
    roles = examples.Roles(target, weight, offset, ignore, group).of_model(fitted)
    labelled = examples.for_measuring(file, roles, columns, fitted.classes)
    labelled = labelled.with_queries(roles, fitted.forest.objective.name)
    wanted = ",".join(metrics or usual_metrics(fitted, labelled.rows.y))
    with examples.blaming(labelled):
        values = fitted.evaluate(**labelled.rows._asdict(), metrics=wanted, n_threads=threads)
    show(values, as_json)


def usual_metrics(model: fast.Model, y: Any) -> list[str]:
    """The objective's own metric, and those that people expect beside it."""
    suitable = SUITABLE[model.forest.objective.name]
    if model.forest.objective.name == "lambdarank":
        return list(suitable)
    if not model.classes:
        return list(dict.fromkeys([suitable[0], "rmse", "mae"]))
    has_auc = "auc" in suitable and any(label != y[0] for label in y)
    return ["logloss", "accuracy", *["auc"] * has_auc]
