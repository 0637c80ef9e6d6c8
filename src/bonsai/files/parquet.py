"""Parquet, whose columns keep their own types."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any, Final

import pyarrow as pa
from pyarrow.parquet import ParquetFile

from bonsai.files.source import Source, open_bytes

BATCH_CELLS: Final = 1 << 20
DATASET_KEY: Final = b"bonsai.dataset"  # in the metadata of what `Dataset.save` writes


class Parquet(Source):
    """A Parquet file. One that is gzipped as a whole is unpacked in memory."""

    def __init__(self, path: Path) -> None:
        super().__init__(path)
        stream = open_bytes(path)
        seekable = stream if stream.seekable() else pa.BufferReader(stream.read())
        self.file = ParquetFile(seekable, pre_buffer=False, buffer_size=1 << 16)
        if DATASET_KEY in (self.file.schema_arrow.metadata or {}):
            raise ValueError("it is a saved dataset, which only Dataset.load opens")
        stored = self.file.schema_arrow.names
        self.names = [name for name in stored if not name.startswith("__index_level_")]

    def __reduce__(self) -> tuple[Any, ...]:
        return Parquet, (self.path,)

    def batches(self, names: list[str]) -> Iterator[pa.Table]:
        for batch in self.file.iter_batches(max(256, BATCH_CELLS // len(names)), columns=names):
            yield pa.Table.from_batches([batch]).select(names)

    def memory_to_read(self) -> int:
        return 16 * int(self.file.metadata.num_rows) * len(self.names)

    def whole(self, names: list[str]) -> pa.Table:
        return self.file.read(names).select(names)
