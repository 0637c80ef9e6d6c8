"""`bonsai predict`: a batch of rows is read, predicted and written before the next."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from bonsai import fast, load
from bonsai.cli.examples import as_vector, number_column, open_file
from bonsai.cli.output import check_output, csv_lines, writing
from bonsai.fast.data import Floats
from bonsai.reference.intervals import intervals_of, stretch_for


def run(
    model: Path,
    data: Path,
    out: Path | None,
    id: Sequence[str],
    offset: str | None,
    ignore: Sequence[str],
    raw_scores: bool,
    coverage: float | None,
    threads: int | None,
    **dialect: Any,
) -> None:
    check_output(out, [model, data])
    fitted = load(model)
    if coverage is not None:
        if raw_scores:
            raise ValueError("an interval is in the label's scale; leave out --raw-scores")
        stretch_for(intervals_of(fitted.forest), coverage)  # refused before any row is read
    file = open_file(data, dialect, threads, fitted.forest.columns)
    ids = [file.find(name, "for --id") for name in id]
    shifts = [file.find(offset, "for --offset")] if offset else []
    features = file.headings(fitted.forest.columns, {*ids, *shifts, *ignore})
    names = [*ids, *headings(fitted, raw_scores), *(["low", "high"] if coverage else [])]
    header = csv_lines([pa.array([name]) for name in names])

    with writing(out) as write:
        for first_row, X, stored in file.batches_for(features, [*ids, *shifts]):
            offsets = None
            for name in shifts:
                offsets = as_vector(
                    file.as_trained(stored, {name: number_column(name)}, first_row)[0]
                )
                if not np.isfinite(offsets).all():
                    row = first_row + int(np.argmin(np.isfinite(offsets)))
                    raise file.mistake(row, name, "must hold a finite offset for every row")
            values = fitted.predict(X, raw=raw_scores, offset=offsets, n_threads=threads)
            if coverage:
                ends = fitted.predict_interval(X, coverage, offset=offsets, n_threads=threads)
                values = np.column_stack([values, ends])
            lines = csv_lines([*(stored[name] for name in ids), *cells(fitted, values, raw_scores)])
            write(header + lines)  # the header waits, so that an early mistake prints nothing
            header = b""
        write(header)


def headings(model: fast.Model, raw: bool) -> list[str]:
    """Several outputs are told apart by their classes, their quantiles or their targets."""
    objective, word = model.forest.objective, "score" if raw else "prediction"
    if model.classes and not raw:
        return [word, *(f"p_{label}" for label in model.classes)]
    if objective.n_outputs == 1:
        return [word]
    return [f"{word}_{output}" for output in model.classes or objective.output_keys]


def cells(model: fast.Model, values: Floats, raw: bool) -> list[pa.Array]:
    """The columns under `headings`. Of equally likely labels the first is predicted."""
    if raw or not model.classes:
        return [pa.array(column) for column in np.atleast_2d(values.T)]
    chances = values.T if values.ndim == 2 else np.array([1.0 - values, values])
    labels = pa.array([str(label) for label in model.classes])
    return [labels.take(chances.argmax(axis=0)), *map(pa.array, chances)]
