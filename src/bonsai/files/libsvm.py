"""LibSVM's `label index:value ...` lines, as a sparse matrix. Index i is the column `f<i>`."""

import re
from collections.abc import Iterator
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import Any, Final, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from bonsai.fast.data import Loaded
from bonsai.fast.sparse import Sparse
from bonsai.files.source import Source, open_text
from bonsai.reference import limits
from bonsai.reference.schema import Field, default_name

LABEL: Final = "target"
BLOCK_LINES: Final = 16_384
BLOCK_LETTERS: Final = 1 << 23
LINE: Final = re.compile(r"[-+.\deE]+(\s+(\d+|qid):[-+.\w]+)+")
NAME: Final = re.compile(r"f[0-9]{1,6}")
QID: Final = re.compile(r"\sqid:(\S+)")


class Block(NamedTuple):
    """Some rows' labels, and their entries as a CSR array. What they leave out is 0."""

    labels: NDArray[np.float64]
    matrix: Any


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
    from scipy.sparse import csr_array

    try:
        words = pc.utf8_split_whitespace(pa.array([content for _, content in lines]))
        pairs = pc.list_slice(words, 1)
        is_entry = pc.invert(pc.starts_with(pairs.flatten(), "qid:"))
        halves = pc.split_pattern(pairs.flatten().filter(is_entry), ":", max_splits=1)
        rows = pc.list_parent_indices(pairs).filter(is_entry).cast(pa.int32()).to_numpy()
        indices = pc.list_element(halves, 0).cast(pa.int32()).to_numpy()
        values = pc.list_element(halves, 1).cast(pa.float64()).to_numpy()
        if (width := 1 + int(indices.max(initial=0))) > limits.COLUMNS:
            raise ValueError("an index is too large")
        matrix = csr_array((values, (rows, indices)), shape=(len(lines), width))
        if matrix.nnz < len(values):
            raise ValueError("an index is repeated")
        block = Block(pc.list_element(words, 0).cast(pa.float64()).to_numpy(), matrix)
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


def blocks_of(path: Path, encoding: str) -> Iterator[Block]:
    """A file's rows, a bounded number of lines and letters at a time."""
    lines, n_letters = [], 0
    for numbered in contents(path, encoding):
        lines.append(numbered)
        n_letters += len(numbered[1])
        if len(lines) == BLOCK_LINES or n_letters >= BLOCK_LETTERS:
            yield parsed(lines)
            lines, n_letters = [], 0
    if lines:
        yield parsed(lines)


def indices_of(names: list[str]) -> NDArray[np.intp]:
    return np.array([-1 if name == LABEL else int(name[1:]) for name in names], np.intp)


def dense(block: Block, names: list[str]) -> pa.Table:
    """A few columns, such as the label."""
    columns = [
        block.labels if name == LABEL else block.matrix[:, indices_of([name])].toarray()[:, 0]
        for name in names
    ]
    return pa.table(columns, names)


def features(block: Block, indices: NDArray[np.intp], fields: tuple[Field, ...]) -> Loaded:
    """Some columns as a sparse table. Index −1 stands for the label."""
    from scipy.sparse import csr_array, hstack

    matrix = block.matrix
    if (indices < 0).any():
        matrix = hstack([matrix, csr_array(block.labels[:, None])], format="csr")
    if not np.array_equal(indices, np.arange(matrix.shape[1])):
        matrix = matrix[:, indices]
        matrix.sort_indices()
    return Loaded(Sparse(matrix, fields, np.zeros(len(fields))))


class LibSvm(Source):
    """A LibSVM file. A model's `width` stands in for the one that the file would show."""

    def __init__(self, path: Path, encoding: str, width: int | None) -> None:
        super().__init__(path)
        self.encoding = encoding
        self.has_query_ids = any(QID.search(x) for _, x in islice(contents(path, encoding), 100))
        self.known_width = width
        self.names = [LABEL, *map(default_name, range(width or self.all_rows.matrix.shape[1]))]

    @cached_property
    def all_rows(self) -> Block:
        from scipy.sparse import vstack

        blocks = list(blocks_of(self.path, self.encoding))
        width = self.known_width or max(block.matrix.shape[1] for block in blocks)
        matrix = vstack([self.resized(block, width).matrix for block in blocks], format="csr")
        return Block(np.concatenate([block.labels for block in blocks]), matrix)

    def make_room_for(self, name: str) -> list[str]:
        """Add the columns up to one that is beyond a model's last, such as that of the offsets."""
        if not (self.known_width and NAME.fullmatch(name)):
            return []
        added = list(map(default_name, range(self.known_width, int(name[1:]) + 1)))
        self.known_width += len(added)
        self.names += added
        if added:
            vars(self).pop("all_rows", None)
        return added

    def resized(self, block: Block, width: int) -> Block:
        if block.matrix.shape[1] > width:
            self.note(f"skipped indices above {width - 1}, the last that training had")
        block.matrix.resize(len(block.labels), width)
        return block

    def blocks(self) -> Iterator[Block]:
        for block in blocks_of(self.path, self.encoding):
            yield self.resized(block, len(self.names) - 1)

    def batches(self, names: list[str]) -> Iterator[pa.Table]:
        return (dense(block, names) for block in self.blocks())

    def whole(self, names: list[str]) -> pa.Table:
        return dense(self.all_rows, names)

    def sparse(self, names: list[str], has_names: bool) -> Loaded:
        """These columns, with all their rows."""
        fields = tuple(Field(name if has_names else None, "float64") for name in names)
        return features(self.all_rows, indices_of(names), fields)

    def sparse_batches(
        self, names: list[str], others: list[str]
    ) -> Iterator[tuple[Loaded, pa.Table]]:
        """`sparse`, without names and a block at a time, and some other columns."""
        indices, fields = indices_of(names), (Field(None, "float64"),) * len(names)
        for block in self.blocks():
            yield features(block, indices, fields), dense(block, others)

    def query_ids(self) -> list[str | None]:
        matches = (QID.search(line) for _, line in contents(self.path, self.encoding))
        return [match[1] if match else None for match in matches]

    def place(self, row: int) -> str:
        return f"line {next(islice(contents(self.path, self.encoding), row, None))[0]}"
