"""Tables for the kernels: read in place if they are on the card, or else sent part by part."""

from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any, Final

import numpy as np
from numpy.typing import NDArray

from bonsai.fast.cpu.predict import rounded_thresholds
from bonsai.fast.cpu.threads import threads_for
from bonsai.fast.cuda.arguments import Pointer, Struct
from bonsai.fast.cuda.card import Buffer, Card
from bonsai.fast.cuda.dlpack import resident_array
from bonsai.fast.data import Floats
from bonsai.fast.table import Table
from bonsai.reference.arithmetic import LARGEST_FLOAT32
from bonsai.reference.forest import Column

STAGE_BYTES: Final = 1 << 24  # of each of the two pinned buffers through which host data goes
BYTES_A_THREAD: Final = 1 << 19


class Reader:
    """Gives kernels the `Cells` of one table, as trained."""

    def __init__(
        self, card: Card, table: Table, columns: Sequence[Column], n_threads: int | None
    ) -> None:
        self.card = card
        self.table = table
        self.n_threads = n_threads
        self.dtype = table.dtype
        self.narrow = card.copy_of("u8", np.array([c.precision == "float32" for c in columns]))
        self.is_resident = resident_array(table) is not None
        self.kept = None
        if self.is_resident and table.kept is not None:
            self.kept = card.copy_of("int", table.kept.astype(np.int32))

    def cells(self, rows: range, group: range) -> Struct:
        """Some rows of some columns."""
        data: Pointer
        if self.is_resident:
            array = resident_array(self.table)
            itemsize, strides = array.dtype.itemsize, array.strides
            first_row = 0 if self.kept else rows.start
            data = Pointer("u8", array.data.ptr, array) + first_row * strides[0]
            data += group.start * strides[1]
        else:
            itemsize = self.dtype.itemsize
            strides = (len(group) * itemsize, itemsize)
            data = self.send(rows, group)
        return Struct(
            "Cells",
            data=data,
            kept=self.kept + rows.start if self.kept else None,
            narrow=self.narrow + group.start,
            n_rows=len(rows),
            n_columns=len(group),
            row_stride=strides[0],
            column_stride=strides[1],
            itemsize=itemsize,
            key_size=self.dtype.itemsize,
        )

    def send(self, rows: range, group: range) -> Buffer:
        """Threads gather into one pinned buffer while the card fetches from the other."""
        row_bytes = len(group) * self.dtype.itemsize
        buffer = self.card.empty("u8", len(rows) * row_bytes)
        if buffer.size <= BYTES_A_THREAD:
            buffer.write(self.table.cells(slice(rows.start, rows.stop), group))
            return buffer
        parts = runs(rows, max(1, STAGE_BYTES // row_bytes))
        n_threads = threads_for(self.n_threads, len(parts[0]) * row_bytes // BYTES_A_THREAD)
        shape = (len(parts[0]), len(group))
        with self.stages(shape) as stages, ThreadPoolExecutor(n_threads) as threads:
            fetched: list[Any] = []
            for turn, part in enumerate(parts):
                if turn >= len(stages):
                    fetched[turn - len(stages)].synchronize()
                stage = stages[turn % len(stages)][: len(part)]
                shares = runs(range(len(part)), len(part) // n_threads + 1)
                tasks = [threads.submit(self.gather, part, s, group, stage) for s in shares]
                for task in tasks:
                    task.result()
                buffer.write(stage, (part.start - rows.start) * row_bytes)
                fetched.append(self.card.stream.record())
        return buffer

    def gather(self, part: range, share: range, group: range, stage: NDArray[Any]) -> None:
        rows = slice(part.start + share.start, part.start + share.stop)
        stage[share.start : share.stop] = self.table.cells(rows, group)

    @contextmanager
    def stages(self, shape: tuple[int, int]) -> Iterator[list[NDArray[Any]]]:
        """Two pinned arrays, which go back to CuPy's pool only when the card has read them."""
        size, pin = shape[0] * shape[1], self.card.cupy.cuda.alloc_pinned_memory
        pinned = [pin(size * self.dtype.itemsize) for _ in range(2)]
        try:
            yield [np.frombuffer(memory, self.dtype, size).reshape(shape) for memory in pinned]
        finally:
            self.card.stream.synchronize()


def as_asked(
    thresholds: Floats, features: NDArray[Any], columns: Sequence[Column], table: Table
) -> Floats:
    """`predict.as_asked`: float64 thresholds, rounded where the table brings float32."""
    is_rounded = np.frombuffer(rounded_thresholds(columns, table), bool)
    rounded = thresholds.clip(-LARGEST_FLOAT32, LARGEST_FLOAT32).astype(np.float32)
    return np.where(is_rounded[features] & np.isfinite(thresholds), rounded, thresholds)


def runs(whole: range, size: int) -> list[range]:
    """A range in consecutive parts of at most `size`."""
    return [whole[first : first + size] for first in range(0, len(whole), size)]
