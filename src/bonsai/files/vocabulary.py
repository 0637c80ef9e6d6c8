"""What the columns of a text file hold, by `Spelling`'s rules, without holding a column whole.

A column of plain numbers needs nothing remembered. For any other the rules ask only for the
distinct texts and their counts, so those are tallied and read once, and rows are then looked up.
"""

from collections.abc import Collection
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from typing import Final

import pyarrow as pa
import pyarrow.compute as pc

from bonsai.files import numbers
from bonsai.files.chain import Chain
from bonsai.files.columns import STRAY_ADVICE, Spelling, is_all_whole, kind_of, tally_of
from bonsai.files.source import BadCellError
from bonsai.reference.forest import Kind

MOST_TEXTS: Final = 1 << 18  # of a column of numbers or dates; so many settle its kind


class Vocabulary:
    """One column's distinct texts, and what each stands for."""

    def __init__(self, spelling: Spelling, is_declared: bool) -> None:
        self.spelling, self.is_declared = spelling, is_declared
        self.texts, self.rows = pa.array([], pa.string()), pa.array([], pa.int64())
        self.values: pa.Array | None = None
        self.kind: Kind | None = None  # if the texts proved too many to tally

    def add(self, texts: pa.ChunkedArray) -> None:
        if self.kind:
            return
        was_short = len(self.texts) <= MOST_TEXTS
        both = zip((self.texts, self.rows), tally_of(texts), strict=True)
        self.texts, self.rows = tally_of(*map(pa.chunked_array, both))
        if was_short and len(self.texts) > MOST_TEXTS and not self.is_declared:
            kind = kind_of(self.spelling.cleaned(self.texts), self.rows)
            self.kind = None if kind == "category" else kind

    def settle(self, name: str) -> None:
        self.values = self.spelling.inferred(name, self.texts, self.is_declared, self.rows)

    def read(self, texts: pa.ChunkedArray) -> pa.ChunkedArray:
        assert self.values is not None
        if self.kind:
            return self.spelling.read(self.kind, texts, STRAY_ADVICE)
        return self.values.take(pc.index_in(texts, self.texts))


def is_plain(spelling: Spelling, texts: pa.ChunkedArray) -> bool:
    """Whether these are numbers as programs spell them, and none is a code such as 007."""
    values = spelling.plain_numbers(texts)
    if values is None or not is_all_whole(values):
        return values is not None
    return not numbers.count(numbers.matches(pc.utf8_trim_whitespace(texts), numbers.CODE))


def vocabularies(
    chain: Chain, names: list[str], declared: Collection[str]
) -> dict[str, Vocabulary]:
    """That of each column that is more than plain numbers.

    It takes one pass, and one more if a column shows that only after its first rows.
    """
    spelling, found = chain.spelling, {}

    def look(piece: pa.Table, is_first: bool, name: str) -> None:
        if name not in found and (name in declared or not is_plain(spelling, piece[name])):
            found[name] = Vocabulary(spelling, name in declared)
            late.extend([] if is_first else [name])
        if name in found and name not in late:
            found[name].add(piece[name])

    while names:
        late: list[str] = []
        with ThreadPoolExecutor(pa.cpu_count()) as pool:
            for row, piece in chain.batches(names):
                if row == 0 and not found:
                    spelling.learn(piece.columns)
                list(pool.map(partial(look, piece, row == 0), names))
        names = late
    settle(chain, {name: found[name] for name in chain.names if name in found})
    return found


def settle(chain: Chain, found: dict[str, Vocabulary]) -> None:
    """Read the texts. Dates that show no order of day and month take that of the other columns."""
    for name, vocabulary in found.items():
        with suppress(BadCellError):
            vocabulary.settle(name)
    chain.spelling.share_date_order()
    for name, vocabulary in found.items():
        try:
            if vocabulary.values is None:
                vocabulary.settle(name)
        except BadCellError as problem:
            text = vocabulary.texts[problem.row]
            places = ((row, pc.index(x[name], text).as_py()) for row, x in chain.batches([name]))
            row = next(row + place for row, place in places if place >= 0)
            raise chain.mistake(row, name, str(problem)) from None
