"""What the readers of all formats share."""

import io
import warnings
from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import pyarrow as pa


@dataclass(frozen=True)
class Dialect:
    """What the user has said about a file. None leaves it to the file to show."""

    encoding: str = "utf-8"
    separator: str | None = None
    header_line: int | None = None  # counted from 1; 0 says that there is no header
    decimal: str | None = None  # point or comma
    date_order: str | None = None  # dmy or mdy
    missing: tuple[str, ...] = ()
    not_missing: tuple[str, ...] = ()


class BadCellError(ValueError):
    """A value that cannot be read. Whoever knows the file adds the column and the line."""

    def __init__(self, row: int, value: object, complaint: str) -> None:
        super().__init__(f"holds {value!r:.60}, {complaint}")
        self.row = row


class Source(ABC):
    """A file's cells. Text stays text here."""

    names: list[str]
    has_header = True
    has_query_ids = False  # apart from its columns
    separator = ""

    def __init__(self, path: Path) -> None:
        self.path = path

    @abstractmethod
    def batches(self, names: list[str]) -> Iterator[pa.Table]:
        """These columns, a bounded number of rows at a time."""

    @abstractmethod
    def whole(self, names: list[str]) -> pa.Table:
        """These columns, with all their rows."""

    def query_ids(self) -> list[str | None]:
        """Each row's, if `has_query_ids`."""
        return []

    def place(self, row: int) -> str:
        """Where the user finds a row."""
        return f"row {row + 1}"

    def note(self, message: str) -> None:
        """Tell the user of something that was read in a way that they might not expect."""
        warnings.warn(f"{self.path}: {message}", stacklevel=2)


def is_text(values: pa.ChunkedArray) -> bool:
    kind = values.type.value_type if pa.types.is_dictionary(values.type) else values.type
    return kind in (pa.string(), pa.large_string(), pa.string_view())


def open_bytes(path: Path) -> pa.NativeFile:
    """Arrow gets an open file and never a name, which it might take for a URL."""
    compression = "gzip" if path.suffix.lower() == ".gz" else None
    return pa.input_stream(pa.OSFile(bytes(path.absolute())), compression)


def open_text(path: Path, encoding: str) -> io.TextIOWrapper:
    """The text as Arrow's CSV reader sees it, whose UTF-8 is Python's utf-8-sig."""
    codec = "utf-8-sig" if encoding == "utf-8" else encoding
    return io.TextIOWrapper(open_bytes(path), codec, newline="")
