"""One row, a few rows and very many give what a plain table of them gives."""

import datetime as dt
import math
import pickle
import tracemalloc
from dataclasses import replace
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import bonsai
from bonsai.fast import parts
from conformance.harness.forests import Nursery, full

from .support import FEW, table

DAY = dt.datetime(2024, 1, 1)


def shops(n_rows=600):
    rng = np.random.default_rng(0)
    return pd.DataFrame(
        {
            "price": rng.random(n_rows, np.float32).round(1),
            "size": rng.random(n_rows).round(1),
            "city": pd.Categorical(rng.choice(["Oslo", "Lima", "Pune", None], n_rows)),
            "floor": pd.Categorical(rng.choice([0, 1, 2.5, 7], n_rows)),
        }
    )


def sales(X):
    return X["price"] + X["size"] + (X["city"] == "Lima") + X["floor"].astype(float) % 2


@pytest.fixture(scope="module")
def model():
    return bonsai.train(
        {"booster.n_iters": 20, "booster.learning_rate": 0.3}, shops(), sales(shops())
    )


def by_the_reference(model):
    return bonsai.Model(model.forest, {}, "reference")


CELLS = [
    *(0.3, 1, True, None, math.nan, math.inf, -0.0, 2.5, 7.0, 99, 2**53 + 1, 10**400, 1e300),
    *(np.float32(0.3), np.int64(7), np.bool_(True), np.float16(1), Decimal("0.3"), pd.NA),
    *("Lima", "Rome", "7", np.str_("Lima"), b"Lima", [1], 1j, DAY, np.timedelta64(1, "s")),
]


def outcome(call, *arguments):
    try:
        return np.array(call(*arguments)).tobytes()
    except ValueError as problem:
        return str(problem)


@pytest.mark.parametrize("name", ["price", "size", "city", "floor"])
def test_the_short_path_reads_or_refuses_each_value_as_the_long_one_does(model, name):
    slow = by_the_reference(model)
    for cell in CELLS:
        row = {"price": 0.3, "size": 0.3, "city": "Oslo", "floor": 1} | {name: cell}
        cells = list(row.values())
        for given in (row, cells, tuple(cells)):
            assert outcome(model.predict_row, given) == outcome(slow.predict_row, given), cell
        assert outcome(model.predict, [cells] * 2) == outcome(slow.predict, [cells] * 2), cell


def test_plain_rows_take_the_short_path(model):
    row = {"floor": 7, "city": "Rome", "size": None, "price": 1, "unused": [1]}
    assert model.shortcut.row(row, 20, False) == model.predict([[1, None, None, 7]] * 999)[0]
    assert model.shortcut.table(np.array([[1, np.nan, np.nan, 7]]), 20, False) is not None


def test_each_form_of_a_row_gives_its_place_in_the_frames_predictions(model):
    X = shops(30)
    expected = model.predict(X).tolist()
    assert [model.predict_row(row) for row in X.to_dict("records")] == expected
    assert [model.predict_row(row) for _, row in X.iterrows()] == expected
    assert [model.predict_row(row) for row in X.to_numpy().tolist()] == expected
    assert [model.predict_row(row) for row in X.to_numpy()] == expected


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("reading", ["widened", "zero_missing"])
def test_the_short_path_reads_columns_as_another_library_would(dtype, reading):
    nursery = Nursery([[0.0, 1e-35, -1e-35, 0.1], 3], "float64")
    forest = nursery.forest([nursery.tree(full(4)) for _ in range(9)])
    number, category = forest.columns
    columns = number._replace(reading=reading), category._replace(reading="catch_all")
    model, X = bonsai.Model(replace(forest, columns=columns), {}), nursery.rows(200, dtype)
    assert list(map(model.predict_row, X)) == by_the_reference(model).predict(X).tolist()


def test_a_dict_may_hold_dates():
    X = pd.DataFrame({"day": pd.date_range(DAY, periods=100), "x": 0.0})
    model = bonsai.train(FEW, X, np.arange(100))
    rows = [{"day": DAY + dt.timedelta(days), "x": 0} for days in range(100)]
    assert list(map(model.predict_row, rows)) == model.predict(X).tolist()


@pytest.mark.parametrize("options", [{}, {"raw": True}, {"n_iters": 1}, {"offset": 0.5}], ids=str)
def test_one_row_takes_the_options_of_many(options):
    X, y = table()
    model = bonsai.train(FEW | {"objective.name": "logloss"}, X, y > np.median(y))
    prediction = model.predict_row(X[3], **options)
    for_all = {key: np.full(len(X), x) if key == "offset" else x for key, x in options.items()}
    assert (type(prediction), prediction) == (float, model.predict(X, **for_all)[3])


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ({"prize": 1, "size": 1, "city": "Oslo", "floor": 1}, "lacks the column 'price'.*'prize'"),
        ({"price": "low", "size": 1, "city": "Oslo", "floor": 1}, "column 'price' holds text"),
        ({"price": [1], "size": 1, "city": "Oslo", "floor": 1}, r"column 'price' holds \[1\]"),
        ({}, "lacks the column 'price'"),
        ([1, 2], "has 2 columns, but training had 4"),
        (np.zeros((1, 4)), "row must be a list, a flat array or a dict"),
        (shops(1), "predict takes tables"),
        ("text", "row must be"),
    ],
)
def test_a_bad_row_is_refused_by_its_cause(model, row, message):
    with pytest.raises(ValueError, match=message):
        model.predict_row(row)


def test_a_pickle_leaves_the_layouts_behind(model):
    fresh = pickle.dumps(bonsai.Model(model.forest, {}))
    used = bonsai.Model(model.forest, {})
    used.predict(shops()), used.predict_row([0, 0, "Oslo", 0])
    assert pickle.dumps(used) == fresh


LIBRARIES = {"pandas": lambda X: X, "polars": pl.from_pandas, "arrow": pa.Table.from_pandas}


def in_library(library, n_rows):
    return LIBRARIES[library](shops(n_rows).astype({"floor": float}))


@pytest.mark.parametrize("library", LIBRARIES)
def test_parts_of_a_long_frame_give_what_the_whole_gives(model, library, monkeypatch):
    X, offset = in_library(library, 250), np.arange(250.0)
    expected = model.predict(X, offset=offset).tolist()
    monkeypatch.setattr(parts, "PART_ROWS", 100)
    assert model.predict(X, offset=offset).tolist() == expected


def test_an_error_in_a_later_part_names_its_row_in_the_whole(model, monkeypatch):
    monkeypatch.setattr(parts, "PART_ROWS", 100)
    X = shops(250).astype({"size": object})
    X.loc[234, "size"] = "n/a"
    with pytest.raises(ValueError, match=r"'n/a', row 234"):
        model.predict(X)


@pytest.mark.parametrize("form", ["frame", "array"])
def test_memory_beyond_the_output_does_not_grow_with_the_rows(model, form, monkeypatch):
    monkeypatch.setattr(parts, "PART_ROWS", 10_000)
    X = shops(400_000)
    if form == "array":
        X = X[["price", "size"]].to_numpy()
        model = bonsai.train(FEW | {"objective.name": "softmax"}, X[:999], X[:999, 0] // 0.4)

    def extra_bytes(X):
        tracemalloc.start()
        output = model.predict(X, n_threads=1)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return peak - output.nbytes

    assert extra_bytes(X[:100_000]) + 50_000 > extra_bytes(X)
