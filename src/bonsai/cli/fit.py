"""`bonsai fit`."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

from bonsai import auto, fast
from bonsai.calibration import Train, train_with_intervals
from bonsai.cli import examples
from bonsai.cli.config import Config, overridden
from bonsai.cli.messages import counted, listed, say, show
from bonsai.cli.output import check_output
from bonsai.fast.backends import backend_named
from bonsai.fast.room import Room
from bonsai.files.chain import files_in


def run(
    data: Path,
    model: Path,
    valid: Sequence[Path],
    target: Sequence[str],
    weight: str | None,
    offset: str | None,
    ignore: Sequence[str],
    group: str | None,
    categorical: Sequence[str],
    config: Config,
    settings: Sequence[str],
    intervals: bool,
    checkpoint: Path | None,
    memory: int | None,
    cache: Path | None,
    backend: str,
    threads: int | None,
    as_json: bool,
    **dialect: Any,
) -> None:
    """Check what can be checked at once, then read, train and save."""
    inputs = [data, *files_in([data]), *valid, config.path]
    check_output(model, [*inputs, checkpoint])
    check_output(checkpoint, inputs)
    backend_named(backend)

    room = Room(None if memory is None else memory << 20, cache)
    roles = examples.Roles(target, weight, offset, ignore, group)
    file = examples.open_training_data(data, dialect, threads, room)
    given = overridden(config.params, settings)
    training, params = examples.for_training(file, roles, categorical, given)
    held = []
    if valid:
        columns, classes = examples.columns_like(training)
        files = [examples.open_file(path, dialect, threads, columns) for path in valid]
        held = [examples.for_measuring(other, roles, columns, classes) for other in files]
        held = [one.with_queries(roles, params["objective.name"]) for one in held]

    train: Train = fast.train if "booster.n_iters" in params else auto.train
    if intervals:
        train = partial(train_with_intervals, train)
    with examples.blaming(training, held):
        fitted = train(
            params,
            **training.rows._asdict(),
            eval_set=[one.rows for one in held],
            backend=backend,
            n_threads=threads,
            checkpoint=checkpoint,
        )
    fitted.save(model)
    if offset:
        say("a model holds no offsets; give --offset to predict and eval too")
    report(fitted, len(training.rows.y), bool(valid), as_json)


def report(model: fast.Model, n_rows: int, has_valid: bool, as_json: bool) -> None:
    """Say how the columns were read, and show the result."""
    for kind, noun in (("category", "categories"), ("time", "dates"), ("duration", "durations")):
        if names := [column.name for column in model.forest.columns if column.kind == kind]:
            say(f"read {counted(len(names), 'column')} as {noun}: {listed(names)}")
    facts: dict[str, Any] = {
        "objective": model.forest.objective.name,
        "rows": n_rows,
        "features": len(model.feature_names),
        "rounds": model.n_iters,
    }
    if model.chosen:
        facts["members"] = {name: one["weight"] for name, one in model.chosen["members"].items()}
    if has_valid:
        for name, curves in model.eval_history.items():
            for metric, curve in curves.items():
                facts[f"{name}.{metric}"] = curve[min(model.n_iters, len(curve)) - 1]
    elif model.chosen:
        facts |= {f"held_out.{metric}": x for metric, x in model.chosen["metrics"].items()}
    show(facts, as_json)
