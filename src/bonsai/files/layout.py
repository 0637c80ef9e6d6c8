"""The separator and the header of a delimited file, from its first records."""

import csv
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import Final, NamedTuple

from bonsai.files.columns import MISSING
from bonsai.files.source import Dialect, open_text
from bonsai.reference.schema import default_name

SEPARATORS: Final = "\t;|,"  # of equally good ones the first, since a comma may be a decimal mark
SAMPLE_RECORDS: Final = 100
LONGEST_CELL: Final = 1 << 20
NUMERAL: Final = re.compile(r"[-+]?([\d.,]+(e[-+]?\d+)?|inf)|true|false", re.IGNORECASE)


class Record(NamedTuple):
    """The cells between two line ends that are not in quotes."""

    first_line: int
    last_line: int
    cells: list[str]

    @property
    def filled(self) -> set[int]:
        return {position for position, cell in enumerate(self.cells) if cell.strip()}


class Layout(NamedTuple):
    """Where a file's table lies. A column with no heading has the name ''."""

    separator: str
    names: list[str]
    lines_above: int  # the header's, and all before it
    title: list[Record]
    sample: list[Record]


def records(path: Path, encoding: str, separator: str, strict: bool = False) -> Iterator[Record]:
    """The records that hold anything. This is slow: it serves samples and error messages."""
    csv.field_size_limit(LONGEST_CELL)
    with open_text(path, encoding) as file:
        reader = csv.reader(file, delimiter=separator, strict=strict)
        above = 0
        try:
            for cells in reader:
                if any(map(str.strip, cells)):
                    yield Record(above + 1, reader.line_num, cells)
                above = reader.line_num
        except csv.Error as problem:
            raise ValueError(
                f"line {above + 1} has a quote that is not closed properly ({problem})"
            ) from None


def usual_width(sample: list[Record]) -> tuple[int, int]:
    """The number of cells that the table's records have, and how many records have it."""
    counts = Counter(len(record.cells) for record in sample if len(record.cells) > 1)
    return max(counts.items(), key=lambda pair: pair[0] * pair[1], default=(1, 0))


def sample_of(path: Path, dialect: Dialect, separator: str) -> list[Record]:
    found = records(path, dialect.encoding, separator)
    below = (record for record in found if record.first_line >= (dialect.header_line or 0))
    return list(islice(below, SAMPLE_RECORDS))


def separator_of(path: Path, dialect: Dialect) -> str:
    """The separator that cuts the most records into the same number of cells."""
    agreement = {",": 0}
    for separator in SEPARATORS:
        with suppress(ValueError):  # reading with the chosen one will say what is wrong
            agreement[separator] = usual_width(sample_of(path, dialect, separator))[1]
    best = max(SEPARATORS, key=lambda separator: agreement.get(separator, 0))
    return best if agreement.get(best) else ","


def header_place(sample: list[Record], width: int) -> int:
    """The first record that has a heading for all, or nearly all, of the columns in use."""
    used = {position for r in sample if len(r.cells) == width for position in r.filled}
    for place, record in enumerate(sample):
        if used - {0} <= record.filled:  # a first column of row labels often has no heading
            return place
        if len(record.filled) == len(record.cells) == width - 1 and is_above_numbers(sample, place):
            return place  # and R does not even leave a cell for it
        if len(record.filled) > max(2, 0.75 * len(used)):
            return place
    return 0


def is_above_numbers(sample: list[Record], place: int) -> bool:
    """Whether the next record holds a number, as data does and a header seldom."""
    below = sample[place + 1 : place + 2]
    return any(NUMERAL.fullmatch(cell.strip()) for record in below for cell in record.cells)


def layout_of(path: Path, dialect: Dialect) -> Layout:
    """Find the table in a file."""
    separator = dialect.separator or separator_of(path, dialect)
    sample = sample_of(path, dialect, separator)
    if not sample:
        raise ValueError("there is no table in it")
    width = usual_width(sample)[0]
    if dialect.header_line == 0:
        return Layout(separator, list(map(default_name, range(width))), 0, [], sample)

    place = 0 if dialect.header_line else header_place(sample, width)
    header = sample[place]
    names = [cell.strip() for cell in header.cells]
    if any(f'{separator} "' in separator.join(record.cells) for record in sample):
        names = [name.removeprefix('"').removesuffix('"') for name in names]
    if dialect.header_line is None:
        check_is_header(header)
    check_header_spans(header, sample[place + 1 :])
    names += [""] * (width - len(names))
    while len(names) > width and not names[-1]:
        names.pop()
    return Layout(separator, names, header.last_line, sample[:place], sample[place + 1 :])


def check_is_header(header: Record) -> None:
    """Numbers are no headings, unless they count the columns."""
    cells = [cell.strip() for cell in header.cells if cell.strip() not in MISSING]
    if all(map(NUMERAL.fullmatch, cells)) and cells != list(map(str, range(len(cells)))):
        raise ValueError(
            f"line {header.first_line} holds numbers ({cells[0]!r}) in place of column names; "
            f"pass --header-line 0 if there is no header, or --header-line {header.first_line}"
        )


def check_header_spans(header: Record, body: list[Record]) -> None:
    """With too few headings, nothing says which column lacks one. R leaves out the first."""
    for record in body:
        if max(record.filled) >= len(header.cells):
            raise ValueError(
                f"line {record.first_line} has {len(record.cells)} cells, but the header on line "
                f"{header.first_line} has {len(header.cells)}; give every column a heading, put "
                "quotes around a value that holds the separator, or pass --header-line"
            )
