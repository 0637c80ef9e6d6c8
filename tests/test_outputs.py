"""Several targets and several quantiles, through every interface."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from sklearn.metrics import d2_pinball_score, r2_score
from sklearn.model_selection import KFold

import bonsai
from bonsai import BonsaiRegressor, auto

from .support import FEW, fitted_bytes, r_squared, table

X, LINE = table(300)
Y = np.column_stack([LINE, 100 * X[:, 2]])
NAMED = pd.DataFrame(Y, columns=["price", "rent\n"])
SWAPPED = NAMED[["rent\n", "price"]]
QUANTILES = {"objective.name": "quantile", "objective.quantile_alpha": [0.1, 0.5, 0.9]}

each_kind = pytest.mark.parametrize(
    ("params", "y", "width"),
    [(FEW, NAMED, 2), (FEW | QUANTILES, LINE, 3)],
    ids=["targets", "quantiles"],
)


@pytest.mark.parametrize("objective", ["mse", "huber", "poisson"])
def test_without_vector_leaves_each_target_gets_the_model_of_its_own_fit(objective):
    params, y = FEW | {"objective.name": objective}, np.abs(Y)
    alone = [bonsai.train(params, X, column).predict(X) for column in y.T]
    assert np.array_equal(bonsai.train(params, X, y).predict(X), np.column_stack(alone))


@pytest.mark.parametrize("y", [Y.tolist(), np.asfortranarray(Y), Y.astype(">f8"), Y.astype(object)])
def test_every_layout_of_targets_gives_the_same_model(y):
    assert fitted_bytes(FEW, X[:40], y[:40]) == bonsai.train(FEW, X[:40], Y[:40]).to_bytes()


@pytest.mark.parametrize("convert", [pd.DataFrame, pl.from_pandas, pa.table])
def test_a_frames_names_stay_with_the_model(convert, tmp_path):
    bonsai.train(FEW, X, convert(NAMED)).save(tmp_path / "m.json")
    model = pickle.loads(pickle.dumps(bonsai.load(tmp_path / "m.json")))
    assert model.target_names == ["price", "rent\n"]
    assert 'tree 1 (target "rent\\n"):' in model.dump().splitlines()
    assert np.array_equal(model.predict(X), bonsai.train(FEW, X, Y).predict(X))


@pytest.mark.parametrize("columns", [None, ["a", "a"]])
def test_names_that_tell_nothing_are_left_out(columns):
    model = bonsai.train(FEW, X, pd.DataFrame(Y, columns=columns))
    assert model.to_bytes() == bonsai.train(FEW, X, Y).to_bytes()
    assert "tree 1 (target 1):" in model.dump()


def test_later_labels_are_matched_by_name_and_an_array_by_position():
    sets = [(X, NAMED), (X, SWAPPED), (X, Y), bonsai.Dataset(X, SWAPPED).subset(range(300))]
    model = bonsai.train(FEW, X, NAMED, eval_set=sets)
    first, *others = model.eval_history.values()
    assert others == [first] * 3
    assert model.evaluate(X, SWAPPED) == {"rmse": first["rmse"][-1]}
    unbroken = bonsai.train(FEW | {"booster.n_iters": 6}, X, NAMED)
    assert bonsai.train(FEW, X, SWAPPED, init_model=model).to_bytes() == unbroken.to_bytes()
    with pytest.raises(ValueError, match="y has no column 'price'"):
        model.evaluate(X, NAMED.rename(columns={"price": "cost"}))


def test_a_datasets_labels_lose_their_names_when_their_columns_move():
    assert bonsai.train(FEW, X, bonsai.Dataset(X, NAMED).y[:, ::-1]).target_names == []


@each_kind
def test_a_dataset_gives_the_model_of_its_rows(params, y, width):
    part = bonsai.Dataset(X, y).subset(range(200))
    model = bonsai.train(params, part)
    assert model.to_bytes() == bonsai.train(params, X[:200], y[:200]).to_bytes()
    assert model.predict(part).shape == (200, width)
    assert model.predict(X[:0]).shape == (0, width)


@each_kind
@pytest.mark.parametrize("folds", [3, KFold(3)])
def test_cv_predicts_every_output_out_of_fold(params, y, width, folds):
    result = bonsai.cv(params, X, y, folds)
    assert result.predictions.shape == (300, width)
    training, held = result.folds[0]
    model = bonsai.train(params, X[training], y.take(training, axis=0))
    assert result.models[0].to_bytes() == model.to_bytes()
    assert np.array_equal(result.predictions[held], model.predict(X[held]))


@each_kind
@pytest.mark.parametrize("vector_leaves", [False, True])
def test_a_killed_fit_goes_on_from_its_checkpoint(params, y, width, vector_leaves, tmp_path):
    def interrupt(progress):
        if progress.n_iters == 2:
            raise KeyboardInterrupt

    params, seen = params | {"tree.vector_leaves": vector_leaves}, []
    options = {"checkpoint": tmp_path / "fit", "eval_set": (X, y)}
    with pytest.raises(KeyboardInterrupt):
        bonsai.train(params, X, y, callbacks=[interrupt], **options)
    resumed = bonsai.train(params, X, y, callbacks=[lambda p: seen.append(p.n_iters)], **options)
    assert seen[0] > 1
    assert len(resumed.forest.trees) == (3 if vector_leaves else 3 * width)
    assert resumed.to_bytes() == bonsai.train(params, X, y).to_bytes()


def test_a_dump_shows_a_vector_in_each_leaf():
    params = FEW | QUANTILES | {"tree.vector_leaves": True, "tree.min_data_in_leaf": 1}
    lines = bonsai.train(params, [[0], [1]], [0, 8]).dump().splitlines()
    assert lines[0] == "tree 0 (quantile 0.1, quantile 0.5, quantile 0.9):"
    assert lines[2] == "    leaf=[0.000000, -4.000000, -8.000000] cover=1"


def test_the_rounds_are_chosen_for_several_targets():
    model = auto.train({"booster.learning_rate": 0.3}, X, NAMED)
    assert model.target_names == list(NAMED)
    assert min(map(r_squared, Y.T, model.predict(X).T)) > 0.95


def test_the_estimator_scores_targets_by_name():
    regressor = BonsaiRegressor(n_iters=20).fit(X, NAMED)
    expected = r2_score(Y, regressor.predict(X))
    assert regressor.score(X, SWAPPED) == regressor.score(X, Y) == pytest.approx(expected)


def test_the_estimator_scores_quantiles_by_their_own_loss():
    regressor = BonsaiRegressor(objective="quantile", quantile_alpha=[0.9, 0.1], learning_rate=0.3)
    low, high = regressor.fit(X, LINE).predict(X).T
    shares = d2_pinball_score(LINE, low, alpha=0.1), d2_pinball_score(LINE, high, alpha=0.9)
    assert regressor.score(X, LINE) == pytest.approx(np.mean(shares))


@pytest.mark.parametrize("vector_leaves", [False, True])
def test_close_quantiles_never_cross_even_far_from_the_training_rows(vector_leaves):
    params = QUANTILES | {"objective.quantile_alpha": [0.48, 0.5, 0.52], "booster.n_iters": 30}
    model = bonsai.train(params | {"tree.vector_leaves": vector_leaves}, X, LINE)
    rows = np.concatenate([X, 3 * X[::-1], np.where(X > 0, X, np.nan)])
    assert vector_leaves or (np.diff(model.predict(rows, raw=True)) < 0).any()
    assert all((np.diff(stage) >= 0).all() for stage in model.staged_predict(rows))
    assert (np.diff(model.predict(rows)) >= 0).all()
