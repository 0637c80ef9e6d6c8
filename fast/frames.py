"""pandas, polars and Arrow tables as an array for each column, sharing their memory where it can.

narwhals names the types and converts the numbers. Distinct values are found by each library's own
hash table, for which narwhals has no common call.
"""

from collections.abc import Iterator
from typing import Any, Final

import narwhals as nw
import numpy as np
from narwhals import dependencies as libraries
from numpy.typing import NDArray

from bonsai.fast.levels import EXACT_INTEGERS, Read, from_levels, from_numpy
from bonsai.fast.table import Frame, decoded
from bonsai.fast.targets import named
from bonsai.reference.forest import Column
from bonsai.reference.schema import Field, is_by_name, names_as_saved
from bonsai.reference.table import check_shape

TEXTS: Final = (nw.String, nw.Categorical, nw.Enum)


def read_frame(X: Any, columns: tuple[Column, ...]) -> Frame:
    """The table. A column that the model's `columns` do not want is left unread, as if empty."""
    given = list(named_columns(X))
    names = names_as_saved([name for name, _ in given], columns)
    if columns and is_by_name(names, columns):
        by_name = {column.name: column for column in columns}
        wanted = [by_name[name].kind if name in by_name else None for name in names]
    else:
        wanted = [columns[i].kind if i < len(columns) else "number" for i in range(len(names))]
    check_shape((len(X), len(wanted) - wanted.count(None)))
    arrays, fields = [], []
    for name, (_, native), kind in zip(names, given, wanted, strict=True):
        try:
            array, field = read_column(native, kind == "category") if kind else unread(len(X))
        except ValueError as problem:
            raise ValueError(f"column {name!r} {problem}") from None
        arrays.append(array)
        fields.append(field._replace(name=name))
    return Frame(arrays, tuple(fields), len(X))


def unread(n_rows: int) -> Read:
    """Stands in for a column, so that an error can still suggest its name."""
    return np.broadcast_to(np.nan, n_rows), Field(None, "float64")


def named_columns(X: Any) -> Iterator[tuple[str, Any]]:
    """Each column in its own library's form. Names may repeat, which narwhals would refuse."""
    arrow = libraries.get_pyarrow()
    X = nw.to_native(X, pass_through=True)
    if libraries.is_pandas_dataframe(X):
        return ((str(name), series) for name, series in X.items())
    if arrow and isinstance(X, arrow.Table | arrow.RecordBatch):
        return zip(X.column_names, X.columns, strict=True)
    frame = nw.from_native(X, pass_through=True)
    if isinstance(frame, nw.LazyFrame):
        raise ValueError("X is a lazy frame; compute it first, for instance with X.collect()")
    if not isinstance(frame, nw.DataFrame):
        raise ValueError(f"X is a {type(X).__name__}; pass a pandas, polars or Arrow table")
    return ((str(series.name), series.to_native()) for series in frame.iter_columns())


def read_series(values: Any, name: str) -> NDArray[Any]:
    """A series or a table, as an array of numbers or else of objects. One column is a series."""
    if hasattr(type(values), "columns"):
        found = list(named_columns(values))
        if not found:
            raise ValueError(f"{name} has no columns")
        if len(found) > 1:
            stacked = np.column_stack([read_series(column, name) for _, column in found])
            return named(stacked, [heading for heading, _ in found])
        ((_, values),) = found
    try:
        array, field = read_column(nw.to_native(values, pass_through=True), False)
    except ValueError as problem:
        raise ValueError(f"{name} {problem}") from None
    if field.kind in ("time", "duration"):
        raise ValueError(f"{name} holds {field.kind}s; convert them to real numbers")
    if field.first_text or (field.kind == "number" and field.levels):
        return decoded(array, field.levels, object)
    return decoded(array, field.levels, np.float64) if field.is_coded else array


def read_column(native: Any, as_categories: bool) -> Read:
    """One column. `as_categories` says that the model knows its dates as categories."""
    pandas, arrow = libraries.get_pandas(), libraries.get_pyarrow()
    if pandas and isinstance(native, pandas.Index | pandas.api.extensions.ExtensionArray):
        native = pandas.Series(native)
    if libraries.is_pandas_series(native):
        if isinstance(native.dtype, np.dtype) and native.dtype.kind in "fiub":
            return from_numpy(native.to_numpy())  # the usual case, in a tenth of the time
        if isinstance(native.dtype, pandas.CategoricalDtype):
            return from_levels(native.array.codes, native.dtype.categories.tolist(), True)
        if isinstance(native.dtype, pandas.ArrowDtype):
            native = arrow.array(native.array)
        elif isinstance(native.dtype, pandas.SparseDtype):
            native = native.sparse.to_dense()
    if arrow and isinstance(native, arrow.ChunkedArray) and arrow.types.is_floating(native.type):
        return from_numpy(native.to_numpy())
    if arrow and isinstance(native, arrow.Array):
        native = arrow.chunked_array([native])
    return read_typed(nw.from_native(native, series_only=True), as_categories)


def read_typed(series: nw.Series[Any], as_categories: bool) -> Read:
    """One column, by the type that its library gives it."""
    native = series.to_native()
    is_object = libraries.is_pandas_series(native) and native.dtype == object
    dtype = nw.Object() if is_object else series.dtype  # narwhals would guess from a few rows
    if dtype.is_nested() or dtype == nw.Binary:
        raise ValueError(f"has the type {dtype}; a feature is a number, a date or a category")
    if dtype.is_decimal():  # the libraries' own casts round differently; their parsers do not
        return from_numpy(series.cast(nw.String).cast(nw.Float64).to_numpy())
    if dtype.is_float():
        return from_numpy(series.to_numpy())
    if dtype.is_integer() or dtype == nw.Boolean:
        if not series.null_count() and dtype not in (nw.Int128, nw.UInt128):
            return from_numpy(series.to_numpy())
        if dtype == nw.Boolean or is_small(series):
            return from_numpy(series.cast(nw.Float64).to_numpy())
    elif dtype == nw.Time and not as_categories:
        return from_numpy(since_midnight(series))
    elif dtype.is_temporal() and not as_categories:
        return from_numpy(series.to_numpy())
    return from_levels(*distinct_values(series), dtype in TEXTS or as_categories)


def is_small(integers: nw.Series[Any]) -> bool:
    """Whether float64 tells all of them apart."""
    if integers.null_count() == len(integers):
        return True
    return max(-int(integers.min()), int(integers.max())) <= EXACT_INTEGERS


def since_midnight(times: nw.Series[Any]) -> NDArray[np.timedelta64]:
    """Times of day as durations."""
    if times.implementation.is_pyarrow():
        nanoseconds = times.to_native().cast("time64[ns]")
        times = nw.from_native(nanoseconds, series_only=True)
    return np.asarray(times.cast(nw.Int64).cast(nw.Duration("ns")).to_numpy())


def distinct_values(series: nw.Series[Any]) -> tuple[NDArray[Any], list[Any]]:
    """Each row's place among the column's distinct values, or −1 for a null, and those values."""
    native = series.to_native()
    try:
        if series.implementation.is_polars():
            return polars_levels(native)
        if series.implementation.is_pyarrow():
            return arrow_levels(native)
        places, levels = native.factorize()
        return places, levels.tolist()
    except (TypeError, NotImplementedError):  # lists and their like have no hash
        return np.arange(len(native)), series.to_list()


def arrow_levels(native: Any) -> tuple[NDArray[Any], list[Any]]:
    """`distinct_values` of a chunked array, whose chunks may each have a dictionary."""
    levels: list[Any] = []
    places, last = [np.empty(0, np.int32)], None
    for chunk in native.dictionary_encode().chunks:
        if last is None or not chunk.dictionary.equals(last):
            last, first = chunk.dictionary, len(levels)
            levels += last.to_pylist()
        own = chunk.indices.cast("int32").fill_null(-1 - first).to_numpy()
        places.append(own + first)
    return np.concatenate(places), levels


def polars_levels(native: Any) -> tuple[NDArray[Any], list[Any]]:
    """`distinct_values` of a polars series."""
    polars = libraries.get_polars()
    if native.dtype == polars.Object:
        return np.arange(len(native)), native.to_list()
    levels = native.unique().drop_nulls()
    if len(levels) == 0:
        return np.full(len(native), -1), []
    if native.dtype == polars.String:
        places = native.cast(polars.Enum(levels)).to_physical().cast(polars.Int32).fill_null(-1)
    else:
        places = native.to_physical().replace_strict(
            levels.to_physical(), np.arange(len(levels)), default=-1, return_dtype=polars.Int32
        )
    return places.to_numpy(), levels.to_list()
