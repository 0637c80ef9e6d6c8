"""What a column of text holds: by one rule in training, and as it did then at prediction."""

import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterable
from typing import Final

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bonsai.files import dates, numbers
from bonsai.files.numbers import count, matches
from bonsai.files.source import BadCellError, Dialect
from bonsai.reference.forest import Column, Kind

MISSING: Final = ("", "NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NaT", "NULL", "null", "?")
TRUTH: Final = r"(?i)^(?:true|false)$"
STRAY_ADVICE: Final = "unlike most of the column; correct it, or pass --missing or --categorical"
HEAD_ROWS: Final = 200
LOOKS_LIKE: Final[dict[Kind, Callable[[pa.Array], pa.Array]]] = {
    "number": lambda texts: pc.or_(numbers.is_numeric(texts), matches(texts, TRUTH)),
    "time": lambda texts: matches(texts, dates.DATE),
    "duration": lambda texts: matches(texts, dates.DURATION),
}


def folded(text: str) -> str:
    """What is left of a word when letter case and Unicode's equivalent forms are set aside."""
    return unicodedata.normalize("NFKC", text).casefold().strip()


def tally_of(texts: pa.Array, repeats: pa.Array | None = None) -> list[pa.Array]:
    """The distinct texts, and the rows of each. A text stands for one row, or for its `repeats`."""
    if repeats is None:
        return list(pc.value_counts(texts.drop_null()).flatten())
    groups = pa.table([texts, repeats], ["text", "rows"]).drop_null().group_by("text", False)
    tally = groups.aggregate([("rows", "sum")])
    return [tally[name].combine_chunks() for name in ("text", "rows_sum")]


def kind_of(texts: pa.Array, repeats: pa.Array | None = None) -> Kind:
    """What most of the rows, or most of the distinct values, look like. Else a category."""
    distinct, rows = tally_of(texts, repeats)
    if len(distinct) == 0:
        return "number"
    if has_codes(distinct):
        return "category"
    for kind, looks_like in LOOKS_LIKE.items():
        flags = looks_like(distinct)
        if 2 * count(flags) > len(distinct) or 2 * count(rows.filter(flags)) > count(rows):
            return kind
    return "category"


def has_codes(texts: pa.Array) -> bool:
    """Whether some value is digits with a zero in front, such as 007, and none has decimals."""
    padded = texts.filter(pc.starts_with(texts, "0"))
    return bool(count(matches(padded, numbers.CODE)) and not count(matches(texts, r"\d[.,]\d")))


class Spelling:
    """How one file spells numbers, dates and missing values, as far as that is known."""

    def __init__(self, dialect: Dialect, separator: str, note: Callable[[str], None]) -> None:
        self.decimal, self.date_order = dialect.decimal, dialect.date_order
        self.missing = {*MISSING, *dialect.missing}.difference(dialect.not_missing)
        self.has_own_missing = bool(dialect.missing)
        self.has_commas = separator in (",", "")
        self.expects_points = self.has_commas  # between commas, 1.234 has three decimals
        self.orders_shown: set[str | None] = set()
        self.note = note

    def learn(self, columns: Iterable[pa.Array]) -> None:
        """Take the decimal mark from the first rows, if they agree. Other rows must then follow."""
        heads = [chunk for column in columns for chunk in column[:HEAD_ROWS].chunks]
        if self.decimal is None and heads:
            shown = numbers.marks_shown(pc.utf8_trim_whitespace(pa.concat_arrays(heads)))
            if "comma" in shown and self.has_commas:
                self.expects_points = False
            elif len(shown) == 1:
                self.decimal = shown.pop()

    def share_date_order(self) -> None:
        """Let the columns that showed an order of day and month settle the rest, if they agree."""
        if len(shown := self.orders_shown - {None}) == 1:
            self.date_order = shown.pop()

    def cleaned(self, texts: pa.Array) -> pa.Array:
        """Text without spaces around it, and null for the words that mean missing."""
        texts = pc.utf8_trim_whitespace(texts)
        missing = pa.array(self.missing, pa.string())
        return pc.if_else(pc.is_in(texts, missing), None, texts)

    def plain_numbers(self, texts: pa.Array) -> pa.Array | None:
        """The short cut for the usual column, which needs no pattern matched."""
        is_safe = self.decimal == "point" or (self.decimal is None and self.expects_points)
        if not is_safe and count(pc.match_substring(texts, ".")):
            return None
        values = None if self.has_own_missing else numbers.plain(texts)
        return numbers.plain(self.cleaned(texts)) if values is None else values

    def has_decimals(self, head: pa.Array) -> bool:
        """Whether a column begins with plain numbers, some of them fractions, and so is no code."""
        if self.has_own_missing or self.decimal != "point":
            return False
        values = numbers.plain(head)
        return values is not None and not is_all_whole(values)

    def inferred(
        self, name: str, texts: pa.Array, is_declared: bool, repeats: pa.Array | None = None
    ) -> pa.Array:
        """A training column. One that is declared categorical is numbers only if all are."""
        values = self.plain_numbers(texts)
        if values is not None and values.null_count == len(values):
            return pa.nulls(len(values))  # nothing shows what it will hold at prediction
        if is_declared:
            is_faithful = values is not None and keeps_codes(values, self.cleaned(texts))
            return values if is_faithful else self.words(name, texts)
        if values is not None:
            is_whole = all(is_all_whole(part) for part in (values[:HEAD_ROWS], values))
            if not (is_whole and has_codes(pc.utf8_trim_whitespace(texts))):
                return values
        kind = kind_of(self.cleaned(texts), repeats)
        if kind == "category":
            return self.words(name, texts)
        return self.read(kind, texts, STRAY_ADVICE)

    def as_trained(self, texts: pa.Array, column: Column) -> pa.Array:
        """A column for a model to predict from, or its labels."""
        is_coded = column.kind == "category"
        if is_coded and all(isinstance(value, str) for value in column.categories):
            return self.known_words(texts, column)
        kind: Kind = "number" if is_coded else column.kind
        values = self.plain_numbers(texts) if kind == "number" else None
        advice = "though the model needs one here; correct it, or pass --missing"
        return self.read(kind, texts, advice) if values is None else values

    def read(self, kind: Kind, texts: pa.Array, advice: str) -> pa.Array:
        """Values of one kind. Any other is refused."""
        texts = self.cleaned(texts)
        if kind == "time":
            values, order = dates.read(texts, self.date_order)
            self.orders_shown.add(order)
        elif kind == "duration":
            values = dates.read_durations(texts)
        else:
            values = numbers.read(texts, self.decimal)
            if values.null_count > texts.null_count and are_flags(values):
                truths = pc.if_else(matches(texts, TRUTH), texts, None).cast(pa.bool_())
                values = pc.coalesce(values, truths.cast(pa.float64()))
        row = pc.index(pc.and_(values.is_null(), texts.is_valid()), True).as_py()
        if row >= 0:
            raise BadCellError(
                row, texts[row].as_py(), self.complaint(kind, texts[row:][:1], advice)
            )
        return values

    def complaint(self, kind: Kind, cell: pa.Array, advice: str) -> str:
        """Why one cell is not of its column's kind."""
        if kind != "number" or not count(numbers.is_numeric(cell)):
            return f"which is no {'date' if kind == 'time' else kind}, {advice}"
        if numbers.marks_shown(cell):
            return (
                "whose decimal mark is not that of the other numbers; correct it, or pass --decimal"
            )
        return "which is no plain number; save the column without units, brackets or other signs"

    def words(self, name: str, texts: pa.Array) -> pa.Array:
        """Categories in training. Spaces are dropped, unless they are part of a value.

        They are where few values have any, and the value never comes without them.
        """
        distinct = pc.unique(texts).drop_null()
        given = distinct.to_pylist()
        trimmed = [word.strip() for word in given]
        n_spellings = Counter(trimmed)
        is_padded = 2 * sum(map(str.__ne__, given, trimmed)) >= len(given)
        words = [
            None if bare in self.missing else bare if is_padded or n_spellings[bare] > 1 else word
            for word, bare in zip(given, trimmed, strict=True)
        ]
        spellings: dict[str, str] = {}
        for word in filter(None, words):
            if (other := spellings.setdefault(folded(word), word)) != word:
                self.note(f"column {name!r} holds {other!r:.40} and {word!r:.40}, as two values")
                break
        return pa.array(words, pa.string()).take(pc.index_in(texts, distinct))

    def known_words(self, texts: pa.Array, column: Column) -> pa.Array:
        """Categories at prediction. A new one that is just another spelling of one is that one."""
        known = set(map(str, column.categories))
        by_fold: dict[str, list[str]] = {}
        for word in known:
            by_fold.setdefault(folded(word), []).append(word)

        def as_known(word: str) -> str | None:
            for spelling in (word, word.strip()):
                if spelling in known:
                    return spelling
            if word.strip() in self.missing:
                return None
            alike = by_fold.get(folded(word), [])
            if len(alike) == 1 and not re.match(TRUTH, alike[0]):
                self.note(
                    f"column {column.name!r} has values that were spelt otherwise in training"
                )
            return alike[0] if len(alike) == 1 else word.strip()

        distinct = pc.unique(texts).drop_null()
        words = [as_known(word) for word in distinct.to_pylist()]
        if known and any(words) and known.isdisjoint(words):
            self.note(f"column {column.name!r} holds none of the values that the model knows")
        return pa.array(words, pa.string()).take(pc.index_in(texts, distinct))


def is_all_whole(values: pa.Array) -> bool:
    array = values.to_numpy()
    return not (np.floor(array) < array).any()


def are_flags(values: pa.Array) -> bool:
    """Whether `true` may stand beside these numbers. Among any others it is a stray word."""
    return set(pc.unique(values)[:4].to_pylist()) <= {0.0, 1.0, None}


def keeps_codes(values: pa.Array, texts: pa.Array) -> bool:
    """Whether numbers can stand for these categories: not for 007, long IDs, or 1.1 and 1.10."""
    distinct = pc.unique(texts).drop_null()
    if count(matches(distinct, r"^0\d")) or (np.abs(values.to_numpy()) >= 2.0**53).any():
        return False
    return bool(pc.count_distinct(values.filter(texts.is_valid())).as_py() == len(distinct))
