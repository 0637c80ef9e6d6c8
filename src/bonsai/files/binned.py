"""The file of a saved dataset: Parquet, with a code for each cell. `docs/large-data.md` has it."""

import json
import zlib
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any, Final, cast

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from pyarrow.parquet import ParquetFile, ParquetWriter

from bonsai.fast.coarse import Binning, Coarse
from bonsai.fast.counted_cuts import Cuts, counted_cuts
from bonsai.fast.cpu.threads import allowed_threads
from bonsai.fast.room import Room
from bonsai.fast.streamed import Streamed, narrowed, piece_rows
from bonsai.fast.table import Frame, Table
from bonsai.fast.targets import named
from bonsai.files.chain import check_stamp, stamp_of
from bonsai.files.parquet import DATASET_KEY
from bonsai.files.source import open_bytes
from bonsai.reference.atomic import replacing
from bonsai.reference.cells import as_category
from bonsai.reference.data import EvalSet, check_rows_remain, target_names
from bonsai.reference.forest import Column
from bonsai.reference.job import training_columns
from bonsai.reference.params import Params
from bonsai.reference.plan import given_cuts
from bonsai.reference.schema import Field, conform, with_categories

VERSION: Final = 1
CHECKSUM_KEY: Final = b"bonsai.checksum"


def save(path: Path, rows: EvalSet, params: Params) -> None:
    """Bin a table, and write it with all that goes with each row."""
    table = rows.X
    if isinstance(table, Coarse):
        raise ValueError("a saved dataset cannot be binned again; copy its file")
    if not isinstance(table, Streamed):
        table = Streamed(lambda at: [narrowed(rows.X, at)], table.fields, table.n_rows, Room())
    with replacing(path) as file, ThreadPoolExecutor(allowed_threads()) as pool:

        def each(task: Callable[[int], None], n_tasks: int) -> None:
            list(pool.map(task, range(n_tasks)))

        binning = binning_of(table, rows.sample_weight, params, each)
        (vectors, classes), places = vectors_of(rows), range(table.n_columns)
        header = header_of(binning, table.fields[0].name is not None, classes, rows.y)
        types = {str(place): code_type(binning, place) for place in places}
        types |= {name: values.dtype for name, values in vectors.items()}
        metadata = {DATASET_KEY: header, CHECKSUM_KEY: str(zlib.crc32(header))}
        schema = pa.schema({name: pa.from_numpy_dtype(x) for name, x in types.items()}, metadata)
        with ParquetWriter(file, schema, write_page_checksum=True) as writer:
            end = 0
            conformed: Any = conform(cast(Table, table), binning.columns)
            for run in conformed.runs(places):
                first, end = end, end + sum(piece.n_rows for piece in run)
                codes = pool.map(partial(codes_of, binning, run), places)
                rest = (values[first:end] for values in vectors.values())
                writer.write_table(pa.table([*codes, *rest], schema=schema), piece_rows(len(types)))


def binning_of(table: Streamed, weights: Any, params: Params, each: Any) -> Binning:
    """The cuts that a fit would find, and all the categories that it might keep."""
    rows = counted_rows(weights)
    counted: Any = table if rows is None else table.subset(rows)
    check_rows_remain(table.n_rows, counted.n_rows)
    columns = training_columns(params, counted, None)
    columns = with_categories(counted, tuple(c._replace(categories=()) for c in columns), 1)
    given = given_cuts(params, columns)
    rest = [i for i, column in enumerate(columns) if column.kind != "category" and i not in given]
    cuts = counted_cuts(conform(counted, columns), rest, params.max_bin, each)
    cuts |= {i: Cuts(np.array(values, np.float64), True) for i, values in given.items()}
    return Binning(columns, params.max_bin, cuts, list(given))


def counted_rows(weights: Any) -> Any:
    return None if weights is None or weights.all() else np.flatnonzero(weights)


def code_type(binning: Binning, place: int) -> np.dtype[Any]:
    cuts, categories = binning.cuts.get(place), binning.columns[place].categories
    return np.min_scalar_type(len(cuts.values) + 1 if cuts else len(categories))


def codes_of(binning: Binning, run: list[Table], place: int) -> NDArray[Any]:
    """0 for a missing value, and else 1 more than its bin or its category's place."""
    values = np.concatenate([piece.columns(range(place, place + 1))[0] for piece in run])
    bins = binning.cuts[place].values.searchsorted(values) if place in binning.cuts else values
    return np.where(np.isnan(values), 0, bins + 1).astype(code_type(binning, place))


def vectors_of(rows: EvalSet) -> tuple[dict[str, NDArray[Any]], list[Any] | None]:
    """The columns beside the features. Labels that are no numbers are places among the classes."""
    y, classes = rows.y, None
    if y is not None and y.dtype == object:
        places: dict[Any, int] = {}
        y = np.array([places.setdefault(label, len(places)) for label in y], np.int32)
        classes = [
            None if label is None or label != label else as_category(label) for label in places
        ]
    targets = [] if y is None else y.reshape(len(y), -1).T
    vectors = {f"y{target}": labels for target, labels in enumerate(targets)}
    vectors |= {"sample_weight": rows.sample_weight, "offset": rows.offset, "group": rows.group}
    return {name: values for name, values in vectors.items() if values is not None}, classes


def header_of(binning: Binning, has_names: bool, classes: list[Any] | None, y: Any) -> bytes:
    columns = [column._asdict() for column in binning.columns]
    for place, cuts in binning.cuts.items():
        columns[place] |= {
            "cuts": list(map(float.hex, cuts.values.tolist())),
            "has_missing": cuts.has_missing,
            "is_given": place in binning.given,
        }
    has_names |= len(binning.cuts) < len(columns)  # only a named column is of categories by itself
    facts = {"max_bin": binning.max_bin, "has_names": has_names, "classes": classes}
    return json.dumps(
        {"version": VERSION, **facts, "targets": target_names(y), "columns": columns}
    ).encode()


def binning_in(header: dict[str, Any]) -> Binning:
    columns, cuts, given = [], {}, []
    for place, one in enumerate(header["columns"]):
        columns.append(Column(one["name"], one["precision"], one["kind"], tuple(one["categories"])))
        if "cuts" in one:
            cuts[place] = Cuts(np.array([*map(float.fromhex, one["cuts"])]), one["has_missing"])
            given += [place] * one["is_given"]
    return Binning(tuple(columns), header["max_bin"], cuts, given)


class SavedReader:
    """A `streamed.Reader` of a saved dataset."""

    def __init__(self, path: Path) -> None:
        self.path, self.stamp = path.absolute(), stamp_of(path)
        with self.opened() as file:
            self.names, self.n_rows = file.schema_arrow.names, file.metadata.num_rows
            metadata = file.schema_arrow.metadata or {}
            if DATASET_KEY not in metadata:
                raise ValueError("it is a data file; open it with Dataset.from_files")
            if str(zlib.crc32(metadata[DATASET_KEY])).encode() != metadata.get(CHECKSUM_KEY):
                raise ValueError("its header is damaged")
            self.header = json.loads(metadata[DATASET_KEY])
            if self.header["version"] != VERSION:
                raise ValueError(
                    f"it has version {self.header['version']!r} of the format, and this bonsai "
                    f"reads version {VERSION}"
                )
            self.binning = binning_in(self.header)
        self.fields = tuple(
            Field(c.name if self.header["has_names"] else None, c.precision, c.kind, c.categories)
            for c in self.binning.columns
        )

    @contextmanager
    def opened(self) -> Iterator[ParquetFile]:
        check_stamp(self.path, self.stamp)
        try:
            with open_bytes(self.path) as file:
                yield ParquetFile(file, pre_buffer=False, page_checksum_verification=True)
        except (ValueError, OSError, KeyError, pa.ArrowException) as problem:
            raise ValueError(f"{self.path}: cannot read it as a saved dataset: {problem}") from None
        check_stamp(self.path, self.stamp)

    def __call__(self, positions: list[int]) -> Iterator[Table]:
        fields = tuple(self.fields[place] for place in positions)
        meanings = [self.meanings(place) for place in positions]
        with self.opened() as file:
            for group in range(file.num_row_groups):
                codes = file.read_row_group(group, list(map(str, positions)))
                pairs = zip(meanings, positions, strict=True)
                arrays = [known.take(codes[str(place)].to_numpy()) for known, place in pairs]
                yield Frame(arrays, fields, codes.num_rows)

    def meanings(self, place: int) -> NDArray[Any]:
        """What stands in a `Frame` for each code."""
        column = self.binning.columns[place]
        if place in self.binning.cuts:
            return np.array([np.nan, *self.binning.cuts[place].values, np.inf], column.precision)
        return np.arange(-1, len(column.categories), dtype=np.int32)


def load(path: Path, room: Room) -> EvalSet:
    """The table, whose codes stay in the file until a fit reads them, and all else."""
    reader = SavedReader(path)
    with reader.opened() as file:
        stored = file.read(reader.names[len(reader.fields) :])
    vectors = {name: stored[name].to_numpy() for name in stored.column_names}
    weights, *others = (vectors.pop(name, None) for name in EvalSet._fields[2:])
    y = np.column_stack(list(vectors.values())) if len(vectors) > 1 else vectors.get("y0")
    if reader.header["classes"] is not None:
        y = np.array(reader.header["classes"], object)[y]
    y = y if y is None else named(y, reader.header["targets"])
    table = Coarse(reader, reader.fields, reader.n_rows, room)
    table.binning, table.counted = reader.binning, counted_rows(weights)
    return EvalSet(table, y, weights, *others)
