"""LibSVM's `label index:value ...` lines, made dense. Index i is the column `f<i>`."""

import re
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Final, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from bonsai.files.source import Source, open_text
from bonsai.reference import limits
from bonsai.reference.schema import default_name

LABEL: Final = "target"
MOST_CELLS: Final = 2**28
BATCH_CELLS: Final = 1 << 20
BLOCK_LINES: Final = 4096
LINE: Final = re.compile(r"[-+.\deE]+(\s+(\d+|qid):[-+.\w]+)+")
QID: Final = re.compile(r"\sqid:(\S+)")


class Block(NamedTuple):
    """Some rows' labels, and the row, index and value of each entry. What they leave out is 0."""

    labels: NDArray[np.float64]
    rows: NDArray[np.uint32]
    indices: NDArray[np.uint32]
    values: NDArray[np.float64]

    @property
    def width(self) -> int:
        return 1 + int(self.indices.max(initial=0))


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


def parsed(lines: list[tuple[int, str]]) -> Block:
    """Some lines. Arrow finds that one is malformed, and `check_line` then says which."""
    try:
        words = pc.utf8_split_whitespace(pa.array([content for _, content in lines]))
        pairs = pc.list_slice(words, 1)
        is_entry = pc.invert(pc.starts_with(pairs.flatten(), "qid:"))
        halves = pc.split_pattern(pairs.flatten().filter(is_entry), ":", max_splits=1)
        block = Block(
            pc.list_element(words, 0).cast(pa.float64()).to_numpy(),
            pc.list_parent_indices(pairs).filter(is_entry).cast(pa.uint32()).to_numpy(),
            pc.list_element(halves, 0).cast(pa.uint32()).to_numpy(),
            pc.list_element(halves, 1).cast(pa.float64()).to_numpy(),
        )
        cells = np.sort(block.rows * np.int64(block.width) + block.indices, kind="stable")
        if block.width > limits.COLUMNS or not np.diff(cells).all():
            raise ValueError("an index is repeated or too large")
    except ValueError:
        for numbered in lines:
            check_line(*numbered)
        raise
    return block


def check_line(number: int, content: str) -> None:
    word, *pairs = content.split()
    seen = set()
    try:
        float(word)
        for word in pairs:
            index, value = word.split(":")
            if index != "qid":
                if int(index) in seen or not 0 <= int(index) < limits.COLUMNS:
                    raise ValueError
                float(value)
                seen.add(int(index))
    except ValueError:
        raise ValueError(
            f"line {number} holds {word!r:.60}; LibSVM has a numeric label and then index:value "
            f"pairs, each index once and below {limits.COLUMNS:,}"
        ) from None


class LibSvm(Source):
    """A LibSVM file. A model's `width` stands in for the one that the file would show."""

    def __init__(self, path: Path, encoding: str, width: int | None) -> None:
        super().__init__(path)
        self.encoding = encoding
        self.has_query_ids = any(QID.search(x) for _, x in islice(contents(path, encoding), 100))
        self.read = [] if width else self.all_blocks(None)
        self.width = width or max(block.width for block in self.read)
        self.names = [LABEL, *map(default_name, range(self.width))]

    def batches(self, names: list[str]) -> Iterator[pa.Table]:
        for block in self.blocks(max(16, BATCH_CELLS // self.width)):
            yield self.dense([block]).select(names)

    def whole(self, names: list[str]) -> pa.Table:
        blocks, self.read = self.read or self.all_blocks(self.width), []
        return self.dense(blocks).select(names)

    def query_ids(self) -> list[str | None]:
        matches = (QID.search(line) for _, line in contents(self.path, self.encoding))
        return [match[1] if match else None for match in matches]

    def place(self, row: int) -> str:
        return f"line {next(islice(contents(self.path, self.encoding), row, None))[0]}"

    def blocks(self, most_lines: int) -> Iterator[Block]:
        lines = contents(self.path, self.encoding)
        while batch := list(islice(lines, min(most_lines, BLOCK_LINES))):
            yield parsed(batch)

    def all_blocks(self, width: int | None) -> list[Block]:
        """The whole file, unless it shows on the way that it is too large."""
        blocks, n_rows, widest = [], 0, 0
        for block in self.blocks(BLOCK_LINES):
            blocks.append(block)
            n_rows, widest = n_rows + len(block.labels), width or max(widest, block.width)
            if n_rows * widest > MOST_CELLS:
                raise ValueError(
                    f"its first {n_rows:,} rows of {widest:,} columns pass the limit of "
                    f"{MOST_CELLS:,} cells for a LibSVM file, which is made dense"
                )
        return blocks

    def dense(self, blocks: list[Block]) -> pa.Table:
        labels = np.concatenate([block.labels for block in blocks])
        columns, first_row = np.zeros((self.width, len(labels))), 0
        for block in blocks:
            is_known = block.indices < self.width
            rows = first_row + block.rows[is_known]
            columns[block.indices[is_known], rows] = block.values[is_known]
            first_row += len(block.labels)
            if not is_known.all():
                self.note(f"skipped indices above {self.width - 1}, the last that training had")
        return pa.table([labels, *columns], self.names)
