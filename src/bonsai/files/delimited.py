"""CSV, TSV and their like, as columns of text."""

import re
from collections import deque
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from itertools import chain, islice
from pathlib import Path
from typing import Any, Final

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from bonsai.files.layout import LONGEST_CELL, Record, layout_of, records
from bonsai.files.source import Dialect, Source, is_text, open_bytes

TOTAL: Final = re.compile(r"(grand )?totals?:?|sum:?", re.IGNORECASE)


class Delimited(Source):
    """A file of separated values."""

    def __init__(self, path: Path, dialect: Dialect) -> None:
        super().__init__(path)
        self.encoding = dialect.encoding
        self.layout = layout = layout_of(path, dialect)
        self.separator = layout.separator
        self.has_header = layout.lines_above > 0
        self.names = [name for name in layout.names if name]
        self.positions = {name: position for position, name in enumerate(layout.names)}
        self.has_spaced_quotes = any(c.startswith(' "') for r in layout.sample for c in r.cells)
        self.are_quotes_checked = False
        self.refuses_totals = False  # in `batches`, as `whole` always does
        if layout.title:
            self.note(f"took line {layout.lines_above} for the header, and skipped those above")
        for position in sorted({position for r in layout.sample for position in r.filled}):
            if layout.names[position : position + 1] == [""]:
                self.note(f"skipped column {position + 1}, which has no heading")

    def batches(self, names: list[str]) -> Iterator[pa.Table]:
        if self.layout.sample:
            latest: deque[pa.Table] = deque(maxlen=2)
            n_rows = 0
            with self.diagnosed(), open_bytes(self.path) as file:
                for batch in csv.open_csv(file, **self.options()):
                    latest.append(self.tidied(pa.Table.from_batches([batch])))
                    n_rows += latest[-1].num_rows
                    yield self.chosen(latest[-1], names)
            if self.refuses_totals and latest:
                self.check_for_totals(pa.concat_tables(latest), n_rows)

    def head(self, names: list[str]) -> pa.Table:
        """These columns of the first rows."""
        rows = [r.cells for r in self.layout.sample if len(r.cells) == len(self.layout.names)]
        cells = [[row[self.positions[name]] or None for row in rows] for name in names]
        return pa.table([pa.array(column, pa.string()) for column in cells], names)

    def whole(self, names: list[str], numbers: Collection[str] = ()) -> pa.Table:
        """The `numbers` skip the stage of text, unless one of their cells needs a closer look."""
        if not self.layout.sample:
            raise ValueError("it has a header but no rows")
        if numbers:
            with suppress(pa.ArrowInvalid):
                return self.chosen(self.read(numbers), names)
        with self.diagnosed():
            return self.chosen(self.read(()), names)

    def read(self, numbers: Collection[str]) -> pa.Table:
        options = self.options(numbers)
        options["parse_options"].newlines_in_values = self.may_quote_line_ends()
        with open_bytes(self.path) as file:
            table = self.tidied(csv.read_csv(file, **options))
        self.check_for_totals(table, table.num_rows)
        return table

    def may_quote_line_ends(self) -> bool:
        """Without any such, Arrow can divide the file among threads before it has lexed it."""
        with open_bytes(self.path) as file:
            if not file.seekable() or self.encoding != "utf-8":
                return True
            blocks = iter(partial(file.read, LONGEST_CELL), b"")
            below_header = next(blocks).split(b"\n", self.layout.lines_above)[-1]
            return any(b'"' in block for block in chain([below_header], blocks))

    def memory_to_read(self) -> int:
        return self.path.stat().st_size * (25 if self.path.suffix.lower() == ".gz" else 5)

    def place(self, row: int) -> str:
        return f"line {next(islice(self.body(), row, None)).first_line}"

    def options(self, numbers: Collection[str] = ()) -> dict[str, Any]:
        """Arrow knows the columns by position, and reads all but the `numbers` as text."""
        positions = [str(position) for position in range(len(self.layout.names))]
        floats = {str(self.positions[name]): pa.float64() for name in numbers}
        blank = f'{self.separator}" \t'
        return {
            "read_options": csv.ReadOptions(
                column_names=positions,
                skip_rows=self.layout.lines_above,
                encoding=self.encoding,
                block_size=max(LONGEST_CELL, 1000 * len(positions)),
            ),
            "parse_options": csv.ParseOptions(
                delimiter=self.separator,
                newlines_in_values=True,
                invalid_row_handler=lambda row: "error" if row.text.strip(blank) else "skip",
            ),
            "convert_options": csv.ConvertOptions(
                column_types=dict.fromkeys(positions, pa.string()) | floats,
                null_values=[""],
                strings_can_be_null=True,
            ),
        }

    def chosen(self, table: pa.Table, names: list[str]) -> pa.Table:
        columns = [table.column(self.positions[name]) for name in names]
        if self.has_spaced_quotes:  # to Arrow a quote that follows a space is part of the value
            unquoted = partial(pc.replace_substring_regex, pattern='^ +"(.*)"$', replacement=r"\1")
            columns = [unquoted(column) if is_text(column) else column for column in columns]
        return pa.table(columns, names)

    def tidied(self, table: pa.Table) -> pa.Table:
        """The table less its blank rows."""
        if table.num_rows and "\n" in str(table.columns[-1][-1].as_py()):
            self.check_quotes_close()
        is_blank = None
        for column in table.columns:
            is_empty = (
                pc.fill_null(pc.utf8_is_space(column), True)
                if is_text(column)
                else column.is_null()
            )
            is_blank = is_empty if is_blank is None else pc.and_(is_blank, is_empty)
            if not pc.any(is_blank).as_py():
                return table
        self.note("skipped the rows whose cells are all empty")
        return table.filter(pc.invert(is_blank))

    def check_quotes_close(self) -> None:
        """Arrow lets an open quote in the last column swallow the rest of the file."""
        if not self.are_quotes_checked:
            for _ in self.body(strict=True):
                pass
        self.are_quotes_checked = True

    def check_for_totals(self, table: pa.Table, n_rows: int) -> None:
        """A spreadsheet's closing row of sums would pass for a record."""
        first = table.column(0)
        word = first[-1].as_py() if len(first) > 2 and is_text(first) else None
        if word and TOTAL.fullmatch(word.strip()) and pc.index(first[:-1], word).as_py() < 0:
            raise ValueError(
                f"{self.place(n_rows - 1)} begins with {word!r}, like a row of totals; "
                "delete it, or move it up if it is a record"
            )

    def body(self, strict: bool = False) -> Iterator[Record]:
        found = records(self.path, self.encoding, self.separator, strict)
        return (record for record in found if record.first_line > self.layout.lines_above)

    @contextmanager
    def diagnosed(self) -> Iterator[None]:
        """Arrow finds that a file is malformed, but not on which line."""
        try:
            yield
        except pa.ArrowInvalid:
            width = len(self.layout.names)
            for record in self.body(strict=True):
                if len(record.cells) != width:
                    raise ValueError(
                        f"line {record.first_line} has {len(record.cells)} cells, but the table "
                        f"has {width}: {self.separator.join(record.cells)!r:.80}; correct it, or "
                        "pass --separator or --header-line"
                    ) from None
            raise
