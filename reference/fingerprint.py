"""What tells one fit from another: checksums of all that decides its model and its history."""

import hashlib
import json
import math
import struct
from collections.abc import Callable, Iterable, Iterator

import bonsai
from bonsai.reference.data import Examples
from bonsai.reference.job import D, Job
from bonsai.reference.model_file import encode
from bonsai.reference.params import FIELDS

Numbers = Callable[[D], Iterable[bytes]]


def fingerprint(job: Job[D], numbers: Numbers[D]) -> dict[str, str]:
    """A checksum for each part of the call, under the name by which the user knows that part."""
    plan = job.plan

    def of_rows(examples: D) -> str:
        pairs = zip(examples.table.fields, plan.columns, strict=True)
        precisions = [field.precision for field, column in pairs if column.kind != "category"]
        return of_values(examples.n_rows, precisions, checksum(numbers(examples)))

    return {
        "version of bonsai": of_values(bonsai.__version__),
        **{key: of_values(getattr(plan.params, spec.name)) for key, spec in FIELDS.items()},
        "init_model": checksum([encode(job.init)] if job.init else []),
        "X, y, sample_weight, offset or group": of_values(
            plan.objective, plan.columns, job.has_offset, of_rows(job.training)
        ),
        "eval_set": of_values(*map(of_rows, job.evaluation)),
    }


def of_values(*values: object) -> str:
    """The checksum of plain values. A function has none that outlives its process."""
    return checksum([json.dumps(values, default=lambda function: "a function").encode()])


def checksum(pieces: Iterable[bytes]) -> str:
    """SHA-256 of the pieces, one after the other."""
    digest = hashlib.sha256()
    for piece in pieces:
        digest.update(piece)
    return digest.hexdigest()


def numbers_of(examples: Examples) -> Iterator[bytes]:
    """The rows, labels, weights, offsets and queries, as float64 with one zero and one NaN."""
    vectors = examples.weights, examples.offsets, list(map(float, examples.queries))
    for values in (*examples.table.rows, *examples.labels, *vectors):
        plain = [math.nan if math.isnan(value) else value + 0.0 for value in values]
        yield struct.pack(f"<{len(plain)}d", *plain)
