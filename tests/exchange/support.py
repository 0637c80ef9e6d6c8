"""Tables, peers' models, and the rows on which two libraries are likeliest to part."""

import lightgbm
import numpy as np
import pandas as pd
import xgboost

import bonsai

from ..support import table

KINDS = ["oak", 'a "b",\\', "elm\n", "<yew>", "ash", "fir=1", "box"]
ODD_VALUES = [np.nan, np.inf, -np.inf, 0.0, -0.0, 1e-30, -1e-30, 3e38, -3e38]


def gappy(n_rows=400):
    """Numbers with gaps and zeros, both of which say something about the label."""
    X, y = table(n_rows, 4)
    random = np.random.default_rng(1)
    X[:, 3] = np.round(X[:, 3])
    y += X[:, 3]
    for column, value, effect in [(0, np.nan, 3), (1, np.nan, -3), (2, 0.0, 2)]:
        chosen = random.random(n_rows) < 0.15
        X[chosen, column] = value
        y[chosen] += effect
    return X, y - y.mean()


def forestry(n_rows=600, kinds=KINDS):
    """A frame with a number, text categories in an order of their own, and integer categories."""
    random = np.random.default_rng(2)
    kind, plot = random.integers(-1, len(kinds), n_rows), random.integers(-1, 40, n_rows)
    height = random.normal(size=n_rows)
    y = height + random.normal(size=len(kinds) + 1)[kind] * 2 + random.normal(size=41)[plot]
    columns = {
        "height": height,
        "kind": pd.Categorical.from_codes(kind, kinds),
        "plot": pd.Categorical.from_codes(plot, np.arange(40) * -7 + 100),
    }
    return pd.DataFrame(columns), y - y.mean()


def coded(n_rows=600):
    """The same as an array, with codes for its categories."""
    frame, y = forestry(n_rows)
    codes = [frame[name].cat.codes.replace(-1, np.nan) for name in ("kind", "plot")]
    return np.column_stack([frame["height"], *codes]), y


def on_the_edges(model, X, dtype):
    """Rows of X with one value changed: to each threshold, its neighbours, and odd values."""
    columns, trials = model.forest.columns, set()
    for node in (node for tree in model.forest.trees for node in tree.nodes):
        if not node.is_leaf and node.category_set < 0:
            for at in (
                np.float32(np.clip(node.threshold, -3e38, 3e38)),
                np.float64(node.threshold),
            ):
                up, down = (np.nextafter(at, type(at)(side)) for side in (np.inf, -np.inf))
                between = (float(at) + float(up)) / 2
                values = [at, up, down, between, *np.nextafter(between, [np.inf, -np.inf])]
                trials |= {(node.feature, float(value)) for value in values if value == value}
    numbers = [index for index, column in enumerate(columns) if column.kind != "category"]
    changes = sorted(trials) + [(index, value) for index in numbers for value in ODD_VALUES]
    rows = X[np.random.default_rng(3).integers(len(X), size=8 * len(changes))]
    for row, (index, value) in zip(rows, changes * 8, strict=True):
        row[index] = value
    with np.errstate(over="ignore"):
        return np.concatenate([X, rows]).astype(dtype)


def by_xgboost(params, X, y, n_rounds=6, **data):
    matrix = xgboost.DMatrix(X, y, enable_categorical=True, nthread=1, **data)
    return xgboost.train({"nthread": 1, "max_depth": 4, "verbosity": 0} | params, matrix, n_rounds)


def by_lightgbm(params, X, y, n_rounds=6, **data):
    usual = {"num_threads": 1, "num_leaves": 12, "verbose": -1, "min_data_in_leaf": 5}
    usual |= {"min_data_per_group": 5, "force_col_wise": True}
    return lightgbm.train(usual | params, lightgbm.Dataset(X, y, **data), n_rounds)


def imported(theirs, folder):
    """A peer's model as bonsai loads it. It must come through our own file unchanged."""
    theirs.save_model(folder / "theirs.json")
    model = bonsai.load(folder / "theirs.json")
    model.save(folder / "ours.json")
    assert bonsai.load(folder / "ours.json").forest == model.forest
    return model


def assert_float32_close(ours, theirs):
    """XGBoost adds in float32. A row in a wrong leaf is off by thousands of times as much."""
    np.testing.assert_allclose(ours, theirs, rtol=1e-5, atol=1e-5)


def assert_float64_close(ours, theirs):
    np.testing.assert_allclose(ours, theirs, rtol=1e-12, atol=1e-12)
