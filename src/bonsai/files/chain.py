"""Data files that make one table between them, read a bounded piece at a time and many times."""

import re
from bisect import bisect_right
from collections.abc import Collection, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Final

import pyarrow as pa

from bonsai.fast.progress import rows_bar
from bonsai.fast.room import Room
from bonsai.fast.streamed import piece_rows
from bonsai.fast.survey import check_names
from bonsai.files.delimited import Delimited
from bonsai.files.libsvm import LibSvm
from bonsai.files.reader import DataFile
from bonsai.files.source import Dialect, is_text
from bonsai.reference import limits

NO_DATA: Final = (".", "_")  # how the names of hidden files and of `_SUCCESS` and its like begin


def files_in(paths: Iterable[Path]) -> list[Path]:
    """The files as they are given, with those below each folder in the order of their names."""
    files = []
    for path in paths:
        found = [x for x in path.rglob("*") if is_data(x, path)] if path.is_dir() else [path]
        if not found:
            raise ValueError(f"{path}: the folder holds no data file")
        files += sorted(found, key=natural_order)
    if not files:
        raise ValueError("the list of files is empty")
    return [file.absolute() for file in files]


def is_data(path: Path, folder: Path) -> bool:
    parts = path.relative_to(folder).parts
    return not path.is_dir() and not any(part.startswith(NO_DATA) for part in parts)


def natural_order(path: Path) -> tuple[list[str | int], Path]:
    """part.2 comes before part.10."""
    parts = re.split(r"([0-9]+)", str(path))
    return [int(part) if place % 2 else part for place, part in enumerate(parts)], path


def stamp_of(path: Path) -> tuple[int, ...]:
    """What any writing to a file changes."""
    status = path.stat()
    return status.st_ino, status.st_size, status.st_mtime_ns


def check_stamp(path: Path, stamp: tuple[int, ...]) -> None:
    if not path.exists() or stamp_of(path) != stamp:
        raise ValueError(f"{path}: it has changed since it was first read; open the data again")


class Chain(DataFile):
    """Files with the same columns, as if they were one. They are open only while they are read."""

    def __init__(
        self, paths: Sequence[Path], dialect: Dialect, room: Room, progress: bool | None
    ) -> None:
        self.paths = files_in(paths)
        self.stamps = list(map(stamp_of, self.paths))
        self.dialect, self.room, self.progress = dialect, room, progress
        super().__init__(self.paths[0], dialect)
        if isinstance(self.source, LibSvm):
            raise ValueError(f"{self.path}: a LibSVM file cannot be read in pieces; use Parquet")
        if re.search(r"\w=", self.path.parent.name):
            self.source.note("a folder named like key=value gives the table no column")
        self.starts = [0]  # of each file that has been read, and of the next
        self.n_passes = 0

    @property
    def n_rows(self) -> int:
        """It is known after a pass."""
        return self.starts[len(self.paths)]

    def member(self, index: int) -> DataFile:
        """One of the files, as it was when the chain was made."""
        self.check_unchanged(index)
        file = DataFile(self.paths[index], self.dialect)
        if type(file.source) is not type(self.source):
            raise ValueError(f"{file.path}: it is not in the format of {self.path}")
        check_names(file.names, str(file.path), self.names, str(self.path))
        if isinstance(file.source, Delimited):
            file.source.refuses_totals = True
        return file

    def check_unchanged(self, index: int) -> None:
        check_stamp(self.paths[index], self.stamps[index])

    def batches(self, names: list[str]) -> Iterator[tuple[int, pa.Table]]:
        self.n_passes += 1
        total = self.n_rows if len(self.starts) > len(self.paths) else None
        with rows_bar(self.progress, f"reading, pass {self.n_passes}", total) as advance:
            for index in range(len(self.paths)):
                row = self.starts[index]
                for piece in self.pieces_of(index, names):
                    yield row, piece
                    advance(piece.num_rows)
                    row += piece.num_rows
                self.starts[index + 1 : index + 2] = [row]
                if row > limits.ROWS:
                    raise ValueError(f"{self.paths[index]}: it passes {limits.ROWS:,} rows in all")

    def pieces_of(self, index: int, names: list[str]) -> Iterator[pa.Table]:
        """A file's batches, joined until they are worth handling. None is from a changed file."""
        waiting: list[pa.Table] = []
        end = 0
        try:
            for row, batch in self.member(index).batches(names):
                end = end if waiting else row + piece_rows(len(self.names)) // 2
                waiting.append(batch)
                if row + batch.num_rows >= end:
                    self.check_unchanged(index)
                    yield pa.concat_tables(waiting)
                    waiting = []
        except ValueError:
            self.check_unchanged(index)  # the likelier cause
            raise
        self.check_unchanged(index)
        if waiting:
            yield pa.concat_tables(waiting)

    def whole(self, names: list[str], categorical: Collection[str] = ()) -> pa.Table:
        """A few columns, such as the labels, with all their rows."""
        pieces: list[pa.Table] = []
        for row, piece in self.batches(names):
            columns = [c.cast(pa.string()) if is_text(c) else c for c in piece.columns]
            pieces.append(pa.table(columns, piece.column_names))
            for name, first, last in zip(names, pieces[0].columns, columns, strict=False):
                if is_text(first) != is_text(last):
                    raise self.mistake(
                        row, name, f"is {last.type}, but {first.type} in {self.path}"
                    )
        if not pieces:
            raise ValueError(f"{self.path}: it has no rows")
        with self.blamed():
            return pa.concat_tables(pieces, promote_options="permissive")

    def index_of(self, row: int) -> int:
        """The file that holds a row."""
        return bisect_right(self.starts, row) - 1

    def mistake(self, row: int, name: str, complaint: str) -> ValueError:
        index = self.index_of(row)
        return self.member(index).mistake(row - self.starts[index], name, complaint)
