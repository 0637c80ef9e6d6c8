"""LibSVM's `label index:value ...` lines, made dense. Index i is the column `f<i>`."""

import re
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Final, NamedTuple

import numpy as np
import pyarrow as pa

from bonsai.files.source import Source, open_text
from bonsai.reference import limits
from bonsai.reference.schema import default_name

LABEL: Final = "target"
MOST_CELLS: Final = 2**28
BATCH_CELLS: Final = 1 << 20
LINE: Final = re.compile(r"[-+.\deE]+(\s+(\d+|qid):[-+.\w]+)+")


class Line(NamedTuple):
    """One row. What it leaves out is 0."""

    number: int
    label: float
    values: dict[int, float]


def contents(path: Path, encoding: str) -> Iterator[tuple[int, str]]:
    """The numbered lines, without comments, that hold anything."""
    with open_text(path, encoding) as file:
        for number, line in enumerate(file, 1):
            if content := line.partition("#")[0].strip():
                yield number, content


def is_libsvm(path: Path, encoding: str) -> bool:
    """Whether the first line that is more than a label has this format."""
    lines = (line for _, line in islice(contents(path, encoding), 100))
    return bool(LINE.fullmatch(next((x for x in lines if x.strip("+-.0123456789")), "")))


def parsed(number: int, content: str) -> Line:
    label, *words = content.split()
    word = label
    try:
        line = Line(number, float(label), {})
        for word in words:
            index, value = word.split(":")
            if index != "qid":
                if int(index) in line.values or not 0 <= int(index) < limits.COLUMNS:
                    raise ValueError
                line.values[int(index)] = float(value)
    except ValueError:
        raise ValueError(
            f"line {number} holds {word!r:.60}; LibSVM has a numeric label and then index:value "
            f"pairs, each index once and below {limits.COLUMNS:,}"
        ) from None
    return line


class LibSvm(Source):
    """A LibSVM file. A model's `width` stands in for the one that the file would show."""

    def __init__(self, path: Path, encoding: str, width: int | None) -> None:
        super().__init__(path)
        self.encoding = encoding
        self.read = [] if width else list(self.lines())
        self.width = width or 1 + max(max(line.values, default=0) for line in self.read)
        self.names = [LABEL, *map(default_name, range(self.width))]

    def batches(self, names: list[str]) -> Iterator[pa.Table]:
        lines = self.lines()
        while batch := list(islice(lines, max(16, BATCH_CELLS // self.width))):
            yield self.dense(batch).select(names)

    def whole(self, names: list[str]) -> pa.Table:
        lines, self.read = self.read or list(self.lines()), []
        return self.dense(lines).select(names)

    def place(self, row: int) -> str:
        return f"line {next(islice(contents(self.path, self.encoding), row, None))[0]}"

    def lines(self) -> Iterator[Line]:
        return (parsed(*numbered) for numbered in contents(self.path, self.encoding))

    def dense(self, lines: list[Line]) -> pa.Table:
        if len(lines) * self.width > MOST_CELLS:
            raise ValueError(
                f"its {len(lines):,} rows of {self.width:,} columns pass the limit of "
                f"{MOST_CELLS:,} cells for a LibSVM file, which is made dense"
            )
        columns = np.zeros((self.width, len(lines)))
        for row, line in enumerate(lines):
            known = {index: x for index, x in line.values.items() if index < self.width}
            columns[list(known), row] = list(known.values())
            if len(known) < len(line.values):
                self.note(f"skipped indices above {self.width - 1}, the last that training had")
        return pa.table([np.array([line.label for line in lines]), *columns], self.names)
