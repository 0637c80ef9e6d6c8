"""The user's own source of batches, as a table that asks it again for every pass."""

import zlib
from collections.abc import Iterable, Iterator
from itertools import zip_longest
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bonsai.fast.data import read_table
from bonsai.fast.dataset import read_rest
from bonsai.fast.progress import rows_bar
from bonsai.fast.queries import read_queries
from bonsai.fast.room import Room
from bonsai.fast.streamed import Streamed, narrowed, piece_rows
from bonsai.fast.survey import Survey, joined, survey_of
from bonsai.fast.table import Grid, Table, decoded
from bonsai.fast.targets import named
from bonsai.reference.data import EvalSet, target_names
from bonsai.reference.table import check_shape


class BatchReader:
    """A `streamed.Reader` that holds every pass to the first."""

    def __init__(self, source: Any, progress: bool | None) -> None:
        if isinstance(source, Iterator) or not (callable(source) or isinstance(source, Iterable)):
            raise ValueError(
                "batches are read several times; pass a list, or a function that starts them anew"
            )
        self.source, self.progress = source, progress
        self.checksums: list[int] = []
        self.n_rows: int | None = None

    def batches(self) -> Iterator[tuple[Table, EvalSet]]:
        given = self.source() if callable(self.source) else self.source
        with rows_bar(self.progress, "reading", self.n_rows) as advance:
            for index, item in enumerate(given):
                is_set = isinstance(item, tuple) and 2 <= len(item) <= len(EvalSet._fields)
                batch = EvalSet(*item) if is_set else EvalSet(item, None)
                try:
                    piece = read_table(batch.X)
                except ValueError as problem:
                    raise ValueError(f"batch {index}: {problem}") from None
                yield piece, batch
                advance(piece.n_rows)

    def __call__(self, positions: list[int]) -> Iterator[Table]:
        for index, (batch, known) in enumerate(zip_longest(self.batches(), self.checksums)):
            if batch is None or checksum(batch[0]) != known:
                raise ValueError(
                    f"batch {index} has changed since it was first read; "
                    "the source must give the same batches in the same order every time"
                )
            if batch[0].n_rows:
                piece = narrowed(batch[0], positions)
                # A small piece is held while the next are read, maybe into the same memory.
                yield piece.copy() if piece.n_rows < piece_rows(batch[0].n_columns) else piece


def checksum(piece: Table) -> int:
    """Of the values. A library may number the same categories otherwise each time."""
    if isinstance(piece, Grid) and piece.n_columns:
        parts: Iterable[NDArray[Any]] = map(piece.rows, piece.blocks())
    else:
        parts = (
            decoded(piece.stored(i), [zlib.crc32(ascii(x).encode()) for x in field.levels], float)
            if field.is_coded
            else piece.stored(i)
            for i, field in enumerate(piece.fields)
        )
    total = 0
    for part in parts:
        total = zlib.crc32(np.ascontiguousarray(part).data, total)
    return total


def read_batches(source: Any, room: Room, progress: bool | None) -> EvalSet:
    """One pass, which keeps all that the batches have but their features."""
    reader = BatchReader(source, progress)
    survey: Survey = []
    rests, n_rows = [], 0
    for index, (piece, batch) in enumerate(reader.batches()):
        reader.checksums.append(checksum(piece))
        if piece.n_rows:
            survey = joined(survey, survey_of(piece, f"batch {index}", n_rows))
            n_rows += piece.n_rows
            check_shape((n_rows, piece.n_columns))
            try:
                rests.append(rest_of(batch, piece.n_rows))
                check_same_parts(rests[0], rests[-1])
            except ValueError as problem:
                raise ValueError(f"batch {index}: {problem}") from None
    if not n_rows:
        raise ValueError("the batches have no rows")
    reader.n_rows = n_rows
    table = Streamed(reader, tuple(x.field for x in survey), n_rows, room)
    return EvalSet(table, *stacked(rests, target_names(rests[0][0])))


Rest = tuple[NDArray[Any] | None, ...]  # the labels, weights, offsets and query ids of some rows


def rest_of(given: EvalSet, n_rows: int) -> Rest:
    """Query ids stay as they are, since they have their meaning across pieces."""
    ids = given.group
    if ids is not None:
        read_queries(ids, n_rows)
        ids = np.array(ids, None if hasattr(ids, "__array__") else object).reshape(-1)
    return *read_rest(given, n_rows), ids


def check_same_parts(first: Rest, other: Rest) -> None:
    for name, one, two in zip(EvalSet._fields[1:], first, other, strict=True):
        shapes = [None if x is None else (x.shape[1:], target_names(x)) for x in (one, two)]
        if shapes[0] != shapes[1]:
            raise ValueError(f"{name} is not given as it is for the first rows")


def stacked(rests: list[Rest], names: tuple[str, ...]) -> list[NDArray[Any] | None]:
    """Those of all rows. `names` are the targets'."""
    columns: list[Any] = list(zip(*rests, strict=True))
    y, *others = (None if parts[0] is None else np.concatenate(parts) for parts in columns)
    return [y if y is None else named(y, names), *others]
