"""pandas, polars and Arrow tables: every type of column, and the same bytes from all three."""

import datetime as dt
import warnings
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import bonsai
from bonsai.fast.data import read_table

from .support import FEW, run_python

PICKS = np.random.default_rng(0).integers(0, 4, 40)
Y = np.array([0.0, 5.0, 1.0, 9.0])[PICKS]


def spread(values):
    """Three values and a null, each in about ten rows."""
    return [[*values, None][pick] for pick in PICKS]


def chunked(table):
    return pa.concat_tables([table[:7], table[7:7], table[7:]])


def objects(table):
    return pd.DataFrame(table.to_pydict(), dtype=object)


FORMS = {
    "arrow": lambda table: table,
    "chunked": chunked,
    "batch": lambda table: table.to_batches()[0],
    "polars": lambda table: pl.from_arrow(chunked(table), rechunk=False),
    "pandas": lambda table: table.to_pandas(integer_object_nulls=True),
    "arrow-backed": lambda table: chunked(table).to_pandas(types_mapper=pd.ArrowDtype),
    "objects": objects,
}
in_every_form = pytest.mark.parametrize("form", FORMS.values(), ids=FORMS)

EPOCH = dt.datetime(1970, 1, 1, tzinfo=dt.UTC)
WHOLE, FRACTIONS = [-5, 1_700_000_000, 1_700_000_001], [-4.75, 1700000000.125, 1700000000.25]
DAYS = [dt.date(1969, 12, 31), dt.date(1970, 1, 3), dt.date(2200, 1, 1)]
CLOCK = [dt.time(0, 0, 1), dt.time(1, 0, 0, 500_000), dt.time(23, 0)]
WORDS = ["007", "", "naïve"]


def durations(seconds):
    return [dt.timedelta(seconds=value) for value in seconds]


def instants(seconds):
    return [EPOCH + duration for duration in durations(seconds)]


# The Arrow type, three values, their kind, and what they must be read as.
COLUMNS = [
    (pa.float64(), [0.1, -np.inf, 1e-300], "number", [0.1, -np.inf, 1e-300]),
    (pa.int8(), [-1, 2, 127], "number", [-1, 2, 127]),
    (pa.uint64(), [0, 2**24 + 1, 2**63 + 1], "number", [0, 2**24 + 1, 2**63]),
    (pa.bool_(), [True, False, True], "number", [1, 0, 1]),
    (
        pa.decimal128(20, 9),
        list(map(Decimal, ["0.3", "-1.1", "7e-9"])),
        "number",
        [0.3, -1.1, 7e-9],
    ),
    (pa.date32(), DAYS, "time", [-86400, 172800, 7258118400]),
    (pa.date64(), DAYS, "time", [-86400, 172800, 7258118400]),
    (pa.timestamp("s"), instants(WHOLE), "time", WHOLE),
    *((pa.timestamp(u), instants(FRACTIONS), "time", FRACTIONS) for u in ("ms", "us", "ns")),
    (pa.timestamp("us", "Asia/Kolkata"), instants(FRACTIONS), "time", FRACTIONS),
    (pa.duration("s"), durations(WHOLE), "duration", WHOLE),
    (pa.duration("ns"), durations(FRACTIONS), "duration", FRACTIONS),
    (pa.time32("ms"), CLOCK, "duration", [1, 3600.5, 82800]),
    (pa.time64("ns"), CLOCK, "duration", [1, 3600.5, 82800]),
    (pa.string(), WORDS, "category", WORDS),
    (pa.large_string(), WORDS, "category", WORDS),
    (pa.dictionary(pa.int8(), pa.string()), WORDS, "category", WORDS),
]


def fit(X, y=Y, **params):
    return bonsai.train(FEW | params, X, y)


@in_every_form
@pytest.mark.parametrize(
    ("kind_of_arrow", "values", "kind", "meant"), COLUMNS, ids=lambda x: str(x)[:24]
)
def test_a_column_trains_as_its_plain_values_do(form, kind_of_arrow, values, kind, meant):
    table = pa.table({"f0": pa.array(spread(values), kind_of_arrow)})
    declared = {"data.categorical": [0]} if kind == "category" else {}
    rows = [[value] for value in spread(meant)]
    plain = bonsai.reference.train(FEW | declared, rows, Y)
    model = fit(form(table))
    assert model.forest.trees == plain.forest.trees
    assert model.forest.columns == (plain.forest.columns[0]._replace(kind=kind),)
    assert model.predict(form(table)).tolist() == plain.predict(rows)
    for row in (list(PICKS).index(0), list(PICKS).index(3)):  # alone, a null has no type
        for alone in (table.slice(row, 1), pa.table(table.slice(row, 1).to_pydict())):
            assert model.predict(form(alone)).tolist() == plain.predict([rows[row]])


@pytest.mark.parametrize(
    ("dtype", "values"),
    [
        ("Int8", [1, 2, 3]),
        ("Int64", [1, 2**24, 2**24 + 1]),
        ("Float32", [0.1, 0.2, 0.3]),
        ("Float64", [0.1, 0.2, 0.3]),
        ("boolean", [True, False, True]),
        ("string[python]", WORDS),
        ("string[pyarrow]", WORDS),
    ],
)
def test_nullable_columns_are_those_of_arrow(dtype, values):
    frame = pd.DataFrame({"a": pd.array(spread(values), dtype)})
    expected = fit(pa.table(frame)).to_bytes()
    assert fit(frame).to_bytes() == fit(pl.from_pandas(frame)).to_bytes() == expected


def test_an_instant_is_the_same_float_in_any_unit():
    stamps = np.random.default_rng(0).integers(-(2**41), 2**41, 500).astype("M8[ms]")
    frame = pd.DataFrame({unit: stamps.astype(f"M8[{unit}]") for unit in ("ms", "us", "ns")})
    frame["zoned"] = frame["ns"].dt.tz_localize("UTC").dt.tz_convert("America/New_York")
    frame["objects"] = frame["zoned"].astype(object)
    frame["scalars"] = pd.Series(list(stamps), dtype=object)
    cells = read_table(frame).rows(slice(None))
    assert (cells == cells[:, :1]).all()


@pytest.mark.parametrize(
    ("column", "cells"),
    [
        (pd.Series(pd.PeriodIndex(["1970-02", None], freq="M")), [31 * 86400, np.nan]),
        (pd.Series(pd.arrays.SparseArray([0, 3])), [0, 3]),
        (pd.Series([np.float16(0.5), np.nan], dtype=np.float16), [0.5, np.nan]),
        (pl.Series([2**70, None], dtype=pl.Int128), [2.0**70, np.nan]),
        (pl.Series([1.5, None], dtype=pl.Object), [1.5, np.nan]),
    ],
    ids=["period", "sparse", "float16", "int128", "object"],
)
def test_types_that_one_library_has(column, cells):
    table = read_table(column.to_frame())
    np.testing.assert_array_equal(table.numbers(0), cells)


def test_categories_are_known_by_value():
    words = spread(["b", "a", "c"])
    model = fit(pd.DataFrame({"a": words}))
    expected = model.predict(pd.DataFrame({"a": words}))
    own_dictionaries = [pa.array(part).dictionary_encode() for part in (words[:3], words[3:])]
    for frame in (
        pd.DataFrame({"a": pd.Categorical(words, ["unused", "c", "b", "a"], ordered=True)}),
        pd.DataFrame({"a": [w or [np.nan, pd.NA, pd.NaT][i % 3] for i, w in enumerate(words)]}),
        pl.DataFrame({"a": pl.Series(words, dtype=pl.Enum(["unused", "c", "b", "a"]))}),
        pl.DataFrame({"a": pl.Series(words, dtype=pl.Categorical)}),
        pa.table({"a": pa.chunked_array(own_dictionaries)}),
        pa.table({"a": pa.array(words).dictionary_encode(null_encoding="encode")}),
        pa.table({"a": pa.array(words, pa.string_view())}),
    ):
        assert fit(frame).to_bytes() == model.to_bytes()
        assert np.array_equal(model.predict(frame[5:8]), expected[5:8])
    unseen = model.predict(pd.DataFrame({"a": ["new", None, "a"]}))
    assert unseen[0] == unseen[1] != unseen[2]


@pytest.mark.parametrize(
    ("values", "categories"),
    [
        ([30, 10, 20], (10, 20, 30)),
        (list(pd.to_datetime(DAYS)), ("1969-12-31", "1970-01-03", "2200-01-01")),
        (list(pd.interval_range(0, 3)), ("(0, 1]", "(1, 2]", "(2, 3]")),
    ],
)
def test_pandas_categories_need_not_be_text(values, categories):
    frame = pd.DataFrame({"a": pd.Categorical(spread(values), values)})
    model = fit(frame)
    assert model.forest.columns[0].categories == categories
    first_rows = [list(PICKS).index(pick) for pick in range(3)]
    expected = model.predict(frame)[first_rows]
    assert np.array_equal(model.predict(pd.DataFrame({"a": values})), expected)


@in_every_form
@pytest.mark.parametrize("last", [None, 5])
def test_identifiers_above_2_to_the_53_stay_apart(form, last):
    ids = (2**53, 2**53 + 1, 2**53 + 2)
    frame = form(pa.table({"id": [value or last for value in spread(ids)]}))
    model = fit(frame, **{"data.categorical": ["id"], "tree.lambda_l2": 0})
    assert model.forest.columns[0].categories[-3:] == ids
    assert len(set(model.predict(frame))) == 4


@in_every_form
def test_a_column_of_nulls_is_harmless_whatever_comes_later(form):
    model = fit(form(pa.table({"a": Y, "b": pa.nulls(40)})))
    assert model.to_bytes() == fit(pa.table({"a": Y, "b": pa.nulls(40)})).to_bytes()
    for later in (Y, spread(WORDS), spread(DAYS)):
        found = model.predict(form(pa.table({"a": Y, "b": later})))
        assert np.array_equal(found, fit(Y[:, None]).predict(Y[:, None]))


@in_every_form
def test_columns_are_matched_by_name(form):
    table = pa.table({"price": Y, "kind": spread(WORDS)})
    model = fit(form(table))
    other = table.select([1, 0]).add_column(1, "extra", pa.array([[1]] * 40))
    assert np.array_equal(model.predict(form(other)), model.predict(table))
    with pytest.raises(ValueError, match=r"lacks the column 'price'.*'prize'"):
        model.predict(form(table.rename_columns(["prize", "kind"])))
    with pytest.raises(ValueError, match=r"column 'extra' .*a feature is a number, a date or"):
        fit(form(other))


def test_only_the_columns_in_use_need_names_of_their_own():
    frame = pd.DataFrame(np.column_stack([Y, Y, Y]), columns=["a", "b", "b"])
    assert len(fit(frame[["a"]]).predict(frame)) == 40
    with pytest.raises(ValueError, match="2 columns named 'b'"):
        fit(frame)


@pytest.mark.parametrize("name", [7, ("a", 1), 'a "b", [c]', "line\nbreak", "値段", "", "^.*$"])
def test_any_name_is_kept(name, tmp_path):
    frame = pd.DataFrame({name: spread(WORDS)})
    fit(frame).save(tmp_path / "model.json")
    model = bonsai.load(tmp_path / "model.json")
    assert model.feature_names == [str(name)]
    assert all(part in model.dump() for part in str(name).replace('"', "\n").split("\n"))
    twin = pa.table({str(name): spread(WORDS)})
    assert np.array_equal(model.predict(twin), fit(frame).predict(frame))


def test_a_row_that_became_objects_predicts_the_same():
    columns = {"a": np.float32(Y / 7), "b": spread(WORDS), "c": pd.to_datetime(spread(DAYS))}
    frame = pd.DataFrame(columns | {"d": Y > 2})
    model = fit(frame, **{"tree.feature_fraction": 0.25, "booster.n_iters": 12})
    alone = [model.predict(frame.iloc[row].to_frame().T)[0] for row in range(8)]
    assert alone == model.predict(frame)[:8].tolist()


@in_every_form
def test_text_in_a_numeric_column_is_named(form):
    model = fit(pa.table({"age": Y}))
    with pytest.raises(ValueError, match=r"'age' holds text \('n/a', row 2\); it held numbers"):
        model.predict(form(pa.table({"age": ["1.5", None, "n/a", "4"]})))
    with pytest.raises(ValueError, match="'age' holds dates; it held numbers"):
        model.predict(form(pa.table({"age": DAYS})))


@in_every_form
def test_a_stray_word_that_made_numbers_text_is_pointed_out(form):
    cells = [f"{row}.5" for row in range(len(Y))]
    clean, spoilt = (form(pa.table({"age": x})) for x in (cells, [*cells[:7], "?", *cells[8:]]))
    settings = {"tree.min_data_per_category": 1, "tree.category_penalty": 0}
    with pytest.warns(UserWarning, match=r"'age' holds numbers as text, and '\?' in row 7") as seen:
        fit(spoilt, **settings)
    assert seen[0].filename == __file__
    with warnings.catch_warnings(action="error"):
        fit(spoilt, **settings, **{"data.categorical": "age"})
        fit(clean, **settings)


def test_numbers_mixed_with_text_must_be_declared():
    frame = pd.DataFrame({"rooms": [1, 2, "3+", *spread([1, 2, "3+"])[3:]]})
    with pytest.raises(ValueError, match=r"'rooms' holds text \('3\+', row 2\) among its numbers"):
        fit(frame)
    assert fit(frame, **{"data.categorical": "rooms"}).forest.columns[0].categories == (1, 2, "3+")


@in_every_form
@pytest.mark.parametrize("as_series", [False, True])
def test_labels_weights_and_offsets_may_be_columns(form, as_series):
    def column(values):
        frame = form(pa.table({"v": values}))
        return frame["v"] if as_series else frame

    X, params = Y[:, None], FEW | {"objective.name": "logloss"}
    for labels in (np.where(Y > 2, "yes", "no"), Y > 2):
        found, plain = (
            bonsai.train(
                params,
                X,
                wrap(labels),
                sample_weight=wrap(PICKS),
                offset=wrap(Y / 9),
                eval_set=[(X, wrap(labels), None, wrap(Y))],
            )
            for wrap in (column, np.asarray)
        )
        assert (found.to_bytes(), found.eval_history) == (plain.to_bytes(), plain.eval_history)
    with pytest.raises(ValueError, match="y holds a missing value in row 39"):
        bonsai.train(params, X, column(["a", "b", "a"] * 13 + [None]))
    with pytest.raises(ValueError, match="y holds times"):
        fit(X, column(spread(DAYS)))


@pytest.mark.parametrize(
    ("frame", "message"),
    [
        (pl.LazyFrame({"a": Y}), "lazy frame"),
        (pd.DataFrame({"a": Y + 1j}), "column 'a' holds"),
        (pd.DataFrame({"a": [object()] * 40}), "column 'a' holds object objects"),
        (pd.DataFrame({"a": [1, DAYS[0]] * 20}), "column 'a' mixes numbers and dates"),
        (pd.DataFrame(index=range(40)), "no columns"),
    ],
    ids=range(5),
)
def test_what_cannot_be_read_is_named(frame, message):
    with pytest.raises(ValueError, match=message):
        fit(frame)


@in_every_form
def test_no_rows_give_no_predictions(form):
    table = pa.table({"a": Y, "b": spread(WORDS), "c": spread(DAYS)})
    assert fit(table).predict(form(table)[:0]).shape == (0,)


@pytest.mark.parametrize("make", [pa.table, pl.DataFrame, lambda c: pd.DataFrame(c, copy=False)])
def test_plain_numbers_are_not_copied(make):
    assert np.shares_memory(read_table(make({"a": Y})).stored(0), Y)


def test_an_array_loads_no_library_of_frames():
    script = """
        import sys, bonsai
        bonsai.train({"tree.min_data_in_leaf": 1}, [[0], [1]], [0, 1]).predict([[2]])
        print({"narwhals", "pandas", "polars", "pyarrow"} & set(sys.modules))
    """
    assert run_python(script) == "set()"
