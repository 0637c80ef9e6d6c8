"""What the readers of all formats share."""

import codecs
import io
import warnings
from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

import pyarrow as pa

from bonsai.reference.parsing import suggestion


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

    def memory_to_read(self) -> int:
        """About the most bytes that `whole` takes, or 0 if there is no other way to train on it."""
        return 0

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


def checked_dialect(given: dict[str, Any]) -> Dialect:
    """The keyword arguments of `Dataset.from_files`."""
    allowed = {"decimal": (None, "point", "comma"), "date_order": (None, "dmy", "mdy")}
    known = [field.name for field in fields(Dialect)]
    for key, value in given.items():
        if key not in known:
            raise TypeError(f"there is no argument {key!r}{suggestion(key, known)}")
        if value not in allowed.get(key, [value]):
            raise ValueError(f"{key} is {value!r}, but must be one of {allowed[key]}")
    if len(str(given.get("separator") or ",")) != 1:
        raise ValueError(f"separator is {given['separator']!r}, but must be one character")
    words = {key: given.get(key, ()) for key in ("missing", "not_missing")}
    settled: dict[str, Any] = {
        k: (x,) if isinstance(x, str) else tuple(map(str, x)) for k, x in words.items()
    }
    settled["encoding"] = codecs.lookup(given.get("encoding", "utf-8")).name
    return Dialect(**given | settled)
