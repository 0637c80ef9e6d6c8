"""Tables for the kernels: read in place if they are on the card, or else sent part by part."""

from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any, Final

import numpy as np
from numpy.typing import NDArray

from bonsai.fast.cpu.predict import rounded_thresholds
from bonsai.fast.cpu.sparse import DENSITY
from bonsai.fast.cpu.threads import threads_for
from bonsai.fast.cuda.arguments import Pointer, Struct
from bonsai.fast.cuda.card import Buffer, Card
from bonsai.fast.cuda.dlpack import resident_array
from bonsai.fast.data import Floats
from bonsai.fast.sparse import Sparse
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
        self.table = table = table.at_hand()
        self.n_threads = n_threads
        self.dtype = table.dtype
        self.narrow = card.copy_of("u8", np.array([c.precision == "float32" for c in columns]))
        self.is_resident = resident_array(table) is not None
        self.sparse = table if isinstance(table, Sparse) and table.density <= DENSITY else None
        self.kept = None
        if self.is_resident and table.kept is not None:
            self.kept = card.copy_of("int", table.kept.astype(np.int32))

    @property
    def row_bytes(self) -> int:
        """The memory on the card that `cells` takes for a row, on average."""
        table, itemsize = self.table, self.dtype.itemsize
        if self.sparse is not None:
            return 8 + round((4 + itemsize) * self.sparse.density * table.n_columns)
        return 0 if self.is_resident else table.n_columns * itemsize

    def cells(self, rows: range, group: range) -> Struct:
        """Some rows of some columns. A table that stays sparse is read with all its columns."""
        itemsize = self.dtype.itemsize
        fields: dict[str, Any] = dict.fromkeys(("starts", "columns", "kept"))
        fields |= {
            "n_rows": len(rows),
            "n_columns": len(group),
            "narrow": self.narrow + group.start,
        }
        fields |= {"row_stride": len(group) * itemsize, "column_stride": itemsize}
        fields |= {"itemsize": itemsize, "key_size": itemsize}
        if self.sparse is not None:
            fields |= self.entries(self.sparse, rows)
        elif self.is_resident:
            fields |= self.in_place(resident_array(self.table), rows, group)
        else:
            fields["data"] = self.send(rows, group)
        return Struct("Cells", **fields)

    def in_place(self, array: Any, rows: range, group: range) -> dict[str, Any]:
        """The fields that point into an array on the card."""
        row_stride, column_stride = array.strides
        first_byte = (0 if self.kept else rows.start) * row_stride + group.start * column_stride
        return {
            "data": Pointer("u8", array.data.ptr + first_byte, array),
            "kept": self.kept + rows.start if self.kept else None,
            "row_stride": row_stride,
            "column_stride": column_stride,
            "itemsize": array.dtype.itemsize,
        }

    def entries(self, table: Sparse, rows: range) -> dict[str, Any]:
        """The fields of some rows of a sparse table, which go to the card with its fills."""
        matrix, copy_of = table.by_row, self.card.copy_of
        starts = matrix.indptr[rows.start : rows.stop + 1].astype(np.int64)
        stored = slice(starts[0], starts[-1])
        columns = matrix.indices[stored], np.arange(table.n_columns)
        return {
            "data": copy_of(
                "u8", np.concatenate([matrix.data[stored], table.fills], dtype=table.dtype)
            ),
            "starts": copy_of("i64", starts - starts[0]),
            "columns": copy_of("int", np.concatenate(columns, dtype=np.int32)),
        }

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
