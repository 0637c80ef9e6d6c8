"""A data file of any format, as typed tables."""

import re
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Final

import pyarrow as pa
import pyarrow.compute as pc

from bonsai.files.columns import Spelling, folded
from bonsai.files.delimited import Delimited
from bonsai.files.libsvm import NAME, LibSvm, is_libsvm
from bonsai.files.source import BadCellError, Dialect, Source, is_text, open_bytes
from bonsai.reference.forest import Column
from bonsai.reference.parsing import suggestion
from bonsai.reference.schema import is_by_name, is_unnamed

FORMATS: Final = "CSV, TSV, Parquet or LibSVM"


def source_of(path: Path, dialect: Dialect, columns: Sequence[Column]) -> Source:
    """The format shows in a file's content."""
    if path.exists() and not path.is_file():
        raise ValueError("it is no regular file; save the data to one first")
    with open_bytes(path) as file:
        start = file.read(16)
    if start.startswith(b"PAR1"):
        from bonsai.files.parquet import Parquet

        return Parquet(path)
    if re.match(rb'\[?\s*\{\s*"', start):
        raise ValueError(f"it is JSON; save the table as {FORMATS}")
    if dialect.separator is None and is_libsvm(path, dialect.encoding):
        indices = [int(c.name[1:]) for c in columns if NAME.fullmatch(c.name)]
        return LibSvm(path, dialect.encoding, max(indices) + 1 if indices else None)
    return Delimited(path, dialect)


def loosely(name: str) -> str:
    """A heading without what people vary in it: case, spaces and underscores."""
    return re.sub(r"[\s_]+", "", folded(name))


class DataFile:
    """An open file. `columns` are those of the model that it is for, if there is one."""

    def __init__(self, path: Path, dialect: Dialect, columns: Sequence[Column] = ()) -> None:
        self.path = path
        with self.blamed():
            self.source = source_of(path, dialect, columns)
        self.names = self.source.names
        self.is_untyped = isinstance(self.source, Delimited)
        self.counts = Counter(self.names)
        self.spelling = Spelling(dialect, self.source.separator, self.source.note)

    def find(self, name: str, purpose: str, taken: Collection[str] = ()) -> str:
        """The file's heading for a column: the same, or else the only one that is loosely so."""
        if name not in self.counts and isinstance(self.source, LibSvm):
            self.counts.update(self.source.make_room_for(name))
        if name in self.counts:
            alike = [name] * self.counts[name]
        else:
            alike = [x for x in self.names if x not in taken and loosely(x) == loosely(name)]
        if len(alike) > 1:
            raise ValueError(f"{self.path}: {len(alike)} columns are named {name!r}; rename them")
        if not alike:
            others = [other for other in self.names if other not in taken]
            listed = ", ".join(map(repr, self.names[:8])) + ", ..." * (len(self.names) > 8)
            hint = suggestion(name, others) or f"; its columns are {listed}"
            raise ValueError(f"{self.path}: there is no column {name!r} {purpose}{hint}")
        return alike[0]

    def features(self, others: Collection[str]) -> list[str]:
        """The headings that are left to learn from."""
        features = [self.find(name, "") for name in self.names if name not in others]
        if not features:
            raise ValueError(f"{self.path}: it has no column to learn from")
        return features

    def check_filled(self, table: pa.Table, names: Iterable[str]) -> None:
        """Every row must have its label, weight and offset."""
        for name in names:
            if (row := pc.index(table[name].is_null(nan_is_null=True), True).as_py()) >= 0:
                raise self.mistake(
                    row, name, "has no value; fill it in, delete the row, or pass --not-missing"
                )

    def headings(self, columns: tuple[Column, ...], others: Collection[str]) -> dict[str, Column]:
        """The heading of each of a model's columns. Those of an array go by position.

        So they do in a file with no header, whose f0 may well be the label.
        """
        has_names = self.source.has_header or not is_unnamed(columns)
        if has_names and is_by_name(self.counts, columns):
            taken = {column.name for column in columns}
            found = {self.find(c.name, "that the model needs", taken): c for c in columns}
        else:
            names = [self.find(name, "") for name in self.names if name not in others]
            found = dict(zip(names, columns, strict=False)) if len(names) == len(columns) else {}
        if len(found) != len(columns):
            raise ValueError(
                f"{self.path}: its columns do not match the model's {len(columns)} one to one; "
                "pass --ignore for the others"
            )
        return found

    def whole(self, names: list[str], categorical: Collection[str] = ()) -> pa.Table:
        """Some columns as they are stored, or as numbers if they can be nothing else."""
        names = list(dict.fromkeys(names))
        with self.blamed():
            if isinstance(self.source, Delimited):
                head = self.source.head(names)
                self.spelling.learn(head.columns)
                free = (name for name in names if name not in categorical)
                table = self.source.whole(
                    names, [x for x in free if self.spelling.has_decimals(head[x])]
                )
            else:
                table = self.source.whole(names)
            if table.num_rows == 0:
                raise ValueError("it has no rows")
        return table

    def whole_for(
        self, features: Mapping[str, Column], others: Mapping[str, Column]
    ) -> tuple[Any, pa.Table]:
        """A model's `X` from the columns under these headings, and some others as trained."""
        if isinstance(self.source, LibSvm):
            with self.blamed():
                return self.source.sparse(list(features), False), self.source.whole(list(others))
        columns = {**features, **others}
        stored = self.whole(list(columns), [x for x in columns if columns[x].kind != "number"])
        return self.as_trained(stored, features), self.as_trained(stored, others)

    def batches_for(
        self, features: Mapping[str, Column], others: list[str]
    ) -> Iterator[tuple[int, Any, pa.Table]]:
        """`batches` of a model's `X`, and of some other columns as they are stored."""
        if not isinstance(self.source, LibSvm):
            for first_row, stored in self.batches([*features, *others]):
                yield first_row, self.as_trained(stored, features, first_row), stored
            return
        first_row = 0
        with self.blamed():
            for X, stored in self.source.sparse_batches(list(features), [*dict.fromkeys(others)]):
                yield first_row, X, stored
                first_row += X.table.n_rows

    def batches(self, names: list[str]) -> Iterator[tuple[int, pa.Table]]:
        """Some columns as they are stored, in pieces, each with the number of rows before it."""
        first_row = 0
        with self.blamed():
            for batch in self.source.batches(list(dict.fromkeys(names))):
                if batch.num_rows:
                    yield first_row, batch
                first_row += batch.num_rows

    def inferred(self, stored: pa.Table, categorical: Collection[str] = ()) -> pa.Table:
        """Training columns, each with the type that it has or that its text shows."""

        def convert(name: str, values: pa.ChunkedArray) -> pa.ChunkedArray:
            if not is_text(values):
                return values.combine_chunks()  # here, where threads share the work
            return self.spelling.inferred(name, values, name in categorical)

        return self.converted(stored, convert, 0) if self.is_untyped else stored

    def as_trained(
        self, stored: pa.Table, columns: Mapping[str, Column], first_row: int = 0
    ) -> pa.Table:
        """The columns under these headings, with the model's names and types."""

        def convert(name: str, values: pa.ChunkedArray) -> pa.ChunkedArray:
            column = columns[name]
            has_words = any(isinstance(value, str) for value in column.categories)
            if has_words and pa.types.is_boolean(values.type):
                return values.cast(pa.string())
            if not is_text(values) or (has_words and not self.is_untyped):
                return values
            return self.spelling.as_trained(values.cast(pa.string()), column)

        table = self.converted(stored.select(list(columns)), convert, first_row)
        return table.rename_columns([column.name for column in columns.values()])

    def converted(
        self,
        stored: pa.Table,
        convert: Callable[[str, pa.ChunkedArray], pa.ChunkedArray],
        first_row: int,
    ) -> pa.Table:
        """Convert the columns side by side."""
        if self.is_untyped:
            self.spelling.learn(filter(is_text, stored.columns))

        def attempt(name: str) -> pa.ChunkedArray | None:
            try:
                return convert(name, stored[name])
            except BadCellError:
                return None

        with ThreadPoolExecutor(pa.cpu_count()) as pool:
            results = list(pool.map(attempt, stored.column_names))
        self.spelling.share_date_order()
        for position, name in enumerate(stored.column_names):
            try:
                if results[position] is None:
                    results[position] = convert(name, stored[name])
            except BadCellError as problem:
                raise self.mistake(first_row + problem.row, name, str(problem)) from None
        return pa.table(results, stored.column_names)

    def mistake(self, row: int, name: str, complaint: str) -> ValueError:
        return ValueError(f"{self.path}, {self.source.place(row)}: column {name!r} {complaint}")

    @contextmanager
    def blamed(self) -> Iterator[None]:
        """Put the file's name to whatever goes wrong."""
        try:
            yield
        except UnicodeError as problem:
            raise ValueError(
                f"{self.path}: it is not {getattr(problem, 'encoding', 'such')} text; pass its "
                "encoding, such as --encoding cp1252 or --encoding utf-16. Save a workbook or the "
                f"like as {FORMATS}, unpack an archive, and end a gzipped file's name in .gz"
            ) from None
        except (ValueError, OSError, pa.ArrowException) as problem:
            reason = getattr(problem, "strerror", None) or problem
            raise ValueError(f"{self.path}: {reason}") from None
