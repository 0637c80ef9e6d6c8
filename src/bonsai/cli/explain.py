"""`bonsai explain`."""

from collections.abc import Sequence
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from bonsai import fast, load
from bonsai.cli import examples
from bonsai.cli.evaluate import usual_metrics
from bonsai.cli.messages import say
from bonsai.cli.output import check_output, writing
from bonsai.files.reader import DataFile, loosely
from bonsai.reference.data import EvalSet


def run(
    model: Path,
    data: Path,
    out: Path,
    target: Sequence[str],
    weight: str | None,
    offset: str | None,
    ignore: Sequence[str],
    group: str | None,
    rows: int,
    threads: int | None,
    **dialect: Any,
) -> None:
    if not (find_spec("matplotlib") and find_spec("jinja2")):
        raise ImportError("a report needs the extra `plot`: pip install matplotlib jinja2")
    check_output(out, [model, data])
    fitted = load(model)
    file = examples.open_file(data, dialect, threads, fitted.forest.columns)
    roles = examples.Roles(target, weight, offset, ignore, group)
    given, metrics = measured(fitted, file, roles, threads)

    from bonsai.cli.report import Report

    page = Report(fitted, given, rows, threads).page(model.name, data.name, metrics)
    with writing(out) as write:
        write(page.encode(errors="backslashreplace"))
    say(f"wrote {out}")


def measured(
    model: fast.Model, file: DataFile, roles: examples.Roles, threads: int | None
) -> tuple[EvalSet, dict[str, float]]:
    """A file's rows and the model's metrics on them, or no metrics if the rows have no labels."""
    columns = model.forest.columns
    has_labels = {*map(loosely, model.target_names or ["target"])} <= {*map(loosely, file.names)}
    if not (roles.target or roles.weight or roles.offset or has_labels):
        features = file.headings(columns, [*roles.ignore, *roles.groups(file)])
        X, _ = file.whole_for(features, {})
        say("without --target the report has no metrics and no errors")
        return EvalSet(X, None), {}
    labelled = examples.for_measuring(file, roles.of_model(model), columns, model.classes)
    labelled = labelled.with_queries(roles, model.forest.objective.name)
    wanted = usual_metrics(model, labelled.rows.y)
    with examples.blaming(labelled):
        metrics = model.evaluate(**labelled.rows._asdict(), metrics=wanted, n_threads=threads)
    return labelled.rows, metrics
