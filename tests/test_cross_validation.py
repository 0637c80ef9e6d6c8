"""`bonsai.cv` against fits that are made one by one, and the folds that it deals."""

import numpy as np
import pandas as pd
import pytest
from sklearn.model_selection import GroupKFold, StratifiedKFold, TimeSeriesSplit

import bonsai
from bonsai import folds
from bonsai.reference.sampling import mix, stream

from .support import FEW, table

X, y = table(200)
CLASSES = np.array(["a", "b", "c"])[np.digitize(y, [-2, 2])]
SOFTMAX = FEW | {"objective.name": "softmax"}


def test_the_shuffle_is_the_order_of_the_counter_hash():
    key = stream(7, folds.FOLD_PURPOSE, 0)
    assert folds.shuffled(50, 7).tolist() == sorted(range(50), key=lambda row: mix(key, row))


def test_stratified_folds_share_out_the_rows_and_each_class():
    held = [rows for _, rows in bonsai.cv(SOFTMAX, X, CLASSES, 7).folds]
    assert sorted(np.concatenate(held)) == list(range(200))
    assert np.ptp(list(map(len, held))) == 1
    for label in "abc":
        assert np.ptp([(CLASSES[rows] == label).sum() for rows in held]) <= 1


def test_grouped_folds_keep_groups_whole_and_are_even():
    groups = pd.Series(np.repeat(list("abcdef"), [100, 20, 20, 20, 20, 20]))
    for training, held in bonsai.cv(FEW, X, y, 2, groups=groups).folds:
        assert len(held) == 100
        assert set(groups[training]).isdisjoint(groups[held])


def test_the_seed_is_the_booster_s_unless_given():
    def first_fold(params, **options):
        return bonsai.cv(FEW | params, X, y, 2, **options).folds[0][1].tolist()

    assert first_fold({"booster.random_seed": 3}) == first_fold({}, seed=3) != first_fold({})


def test_a_holdout_takes_its_share_and_leaves_every_class():
    classes = np.repeat([0, 1, 2], [80, 19, 1])
    training, held = folds.holdout(100, 0.2, 1, classes)
    assert np.bincount(classes[held], minlength=3).tolist() == [16, 4, 0]
    assert sorted([*training, *held]) == list(range(100))
    assert [len(folds.holdout(n, 0.1)[1]) for n in (1, 2, 50)] == [0, 1, 5]


@pytest.mark.parametrize("backend", ["cpu", "reference"])
def test_each_fold_is_the_plain_fit_on_its_rows(backend):
    frame = pd.DataFrame({"x": X[:, 0], "kind": CLASSES})
    weights, offset = np.arange(200) % 3, X[:, 2]
    params = FEW | {"booster.metrics": "mae,rmse"}
    found = bonsai.cv(params, frame, y, 3, sample_weight=weights, offset=offset, backend=backend)
    curves = []
    for model, (a, b) in zip(found.models, found.folds, strict=True):
        held = bonsai.EvalSet(frame.iloc[b], y[b], weights[b], offset[b])
        plain = bonsai.train(
            params, frame.iloc[a], y[a], sample_weight=weights[a], offset=offset[a], eval_set=held
        )
        assert (model.to_bytes(), model.eval_history) == (plain.to_bytes(), plain.eval_history)
        assert np.array_equal(found.predictions[b], plain.predict(held.X, offset=held.offset))
        curves.append(plain.eval_history["valid_0"]["rmse"])
    assert found.mean["rmse"] == pytest.approx(np.mean(curves, axis=0))
    assert found.std["rmse"] == pytest.approx(np.std(curves, axis=0))


@pytest.mark.parametrize(
    ("objective", "metric", "sign"), [("mse", "mae", 1), ("logloss", "auc", -1)]
)
def test_early_stopping_follows_the_mean(objective, metric, sign):
    labels = y + np.random.default_rng(1).normal(size=200) > 0
    params = {"objective.name": objective, "booster.metrics": metric, "sampler.subsample": 0.8}
    params |= {"booster.n_iters": 150, "booster.learning_rate": 0.2}
    full = bonsai.cv(params, X, labels, 3)
    curve = sign * np.array(full.mean[metric])
    stop = next(n for n in range(1, 150) if n - (curve[:n].argmin() + 1) == 4)
    found = bonsai.cv(params | {"booster.early_stopping_rounds": 4}, X, labels, 3)
    assert found.n_iters == stop - 4 > 1
    assert found.mean[metric] == full.mean[metric][:stop]
    best = bonsai.cv(params | {"booster.n_iters": found.n_iters}, X, labels, 3)
    assert [m.to_bytes() for m in found.models] == [m.to_bytes() for m in best.models]
    assert np.array_equal(found.predictions, best.predictions)


@pytest.mark.parametrize("labels", [["z", *CLASSES[1:]], [3, *np.digitize(y[1:], [-2, 2])]])
def test_a_class_may_be_missing_from_a_fold(labels):
    found = bonsai.cv(SOFTMAX, bonsai.Dataset(X, labels), folds=3)
    assert [model.classes for model in found.models] == [sorted(set(labels))] * 3
    assert found.predictions.sum(axis=1) == pytest.approx(np.ones(200))


@pytest.mark.parametrize("splitter", [StratifiedKFold(3), GroupKFold(3)])
def test_a_splitter_gives_its_own_folds(splitter):
    groups = np.arange(200) // 9 if isinstance(splitter, GroupKFold) else None
    expected = [held.tolist() for _, held in splitter.split(X, CLASSES, groups)]
    for features in (X, bonsai.Dataset(X)):
        found = bonsai.cv(SOFTMAX, features, CLASSES, splitter, groups=groups)
        assert [held.tolist() for _, held in found.folds] == expected


def test_a_row_is_predicted_by_the_mean_of_the_folds_that_hold_it_out():
    assert np.isnan(bonsai.cv(FEW, X, y, TimeSeriesSplit(3).split(X)).predictions).sum() == 50
    found = bonsai.cv(FEW, X, y, [(range(1, 99), [0]), (range(99, 200), [0])])
    assert found.predictions[0] == sum(model.predict(X[:1])[0] for model in found.models) / 2


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"folds": 1}, "from 2 to the 200 rows"),
        ({"folds": 2.5}, "folds must be a number"),
        ({"groups": np.arange(200) % 3}, "from 2 to the 3 groups"),
        ({"groups": ["a"] * 199 + [None]}, "missing value in row 199"),
        ({"groups": [1, 2]}, "shape of groups"),
        ({"stratified": True}, "needs classes"),
        ({"folds": [([0, 1], [1])]}, "fold 0: row 1 is both"),
        ({"folds": [([0, 1], [200])]}, "fold 0: rows must be positions"),
        ({"folds": [([0, 1], [])]}, "fold 0: its held-out rows: X is empty"),
        ({"folds": [([0], [1])], "seed": 1}, "no effect"),
        ({"y": [*y[:150], np.nan, *y[151:]]}, "^y holds NaN in row 150"),
    ],
)
def test_mistakes_are_named(options, message):
    with pytest.raises(ValueError, match=message):
        bonsai.cv(FEW, X, **{"y": y} | options)
