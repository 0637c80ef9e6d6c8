"""`pred_contribs`. A backend whose models lack it is not asked."""

from itertools import product

import numpy as np
import pytest
from hypothesis import given

from bonsai.reference.predict import as_asked, as_trained

from .harness import tables
from .harness.backends import MYPYC, REFERENCE
from .harness.by_hand import about, call, fit, table
from .harness.cases import Case, Run
from .harness.difference import differ
from .harness.shapley import rounding_of, shapley_values
from .harness.strategies import cases, examples

BAND = 32  # rows that the CPU backend takes through a tree together


def contribs(fitted, x):
    return np.asarray(call(fitted, "pred_contribs", table(x)))


def test_a_stump_credits_its_column_with_the_leaf_less_the_mean(backend):
    fitted = fit(backend, [[0, 5], [1, 5], [1, 5], [1, 5]], [0, 8, 8, 8])
    mean = (1 * 0 + 3 * 8) / 4
    assert contribs(fitted, [[0, 5], [1, 5]]).tolist() == [[0 - mean, 0, mean], [8 - mean, 0, mean]]


def test_two_columns_get_their_gains_averaged_over_both_orders(backend):
    fitted = fit(backend, list(product([0, 1], [0, 1])), [0, 4, 8, 16], max_depth=2)
    # What one expects of the row (1, 1) who knows no column, the first, the second, or both.
    none, first, second, both = (0 + 4 + 8 + 16) / 4, (8 + 16) / 2, (4 + 16) / 2, 16
    assert contribs(fitted, [[1, 1]])[0] == about(
        [((first - none) + (both - second)) / 2, ((second - none) + (both - first)) / 2, none]
    )


def test_an_unknown_column_is_guessed_from_the_rows_of_the_node_and_not_of_the_table(backend):
    X = [[0, 0], [0, 0], [0, 0], [0, 1], [1, 0], [1, 1], [1, 1], [1, 1]]
    fitted = fit(backend, X, [0, 0, 0, 4, 16, 24, 24, 24], max_depth=2)
    none, first, second, both = (4 + 16 + 3 * 24) / 8, (16 + 3 * 24) / 4, (0 + 16) / 2, 16
    assert contribs(fitted, [[1, 0]])[0] == about(
        [((first - none) + (both - second)) / 2, ((second - none) + (both - first)) / 2, none]
    )


def test_a_column_that_is_asked_twice_is_one_player(backend):
    X = [[0, 0], [0, 0], [0, 1], [0, 1], [1, 0], [1, 1], [2, 0], [2, 1]]
    fitted = fit(backend, X, [0, 0, 4, 4, 32, 32, 40, 48], max_depth=3)
    assert [split.feature for split in fitted.root.splits] == [1, 0, 0, 1]
    none, first, second, both = 160 / 8, (40 + 48) / 2, (2 * 4 + 32 + 48) / 4, 48
    assert contribs(fitted, [[2, 1]])[0] == about(
        [((first - none) + (both - second)) / 2, ((second - none) + (both - first)) / 2, none]
    )


def test_trees_count_at_their_rate_and_a_missing_value_goes_its_way(backend):
    fitted = fit(backend, [0, np.nan], [0, 8], n_iters=2, learning_rate=0.25)
    assert contribs(fitted, [np.nan]).tolist() == [[0.25 * 4 + 0.25 * 3, 4]]


def test_a_column_of_categories_is_one_player(backend):
    fitted = fit(backend, [0, 1, 2, 3] * 4, [8, 0, 8, 8] * 4, categorical=[0])
    assert contribs(fitted, [1, 2]).tolist() == [[0 - 6, 6], [8 - 6, 6]]


@examples(0.5)
@given(case=cases(widths=(1, 4)))
def test_the_reference_gives_the_shapley_values_of_brute_force(case):
    model, (X, _) = Run(REFERENCE, case).model, case.queries[0]
    forest, rows = model.forest, model.read(np.asarray(X)[-10::3], None)[0]
    forest = forest.with_trees(as_asked(tree, forest.columns, rows) for tree in forest.trees)
    expected = np.array([shapley_values(forest, row) for row in as_trained(rows, forest.columns)])
    actual = np.reshape(model.pred_contribs(np.asarray(X)[-10::3]), expected.shape)
    assert np.abs(actual - expected).max() <= rounding_of(forest)


def explanations(run):
    options = run.predict_options if hasattr(run.model, "pred_contribs") else {}
    found = (call(run, "pred_contribs", X, **options) for X, _ in run.case.queries)
    return [np.asarray(totals).tolist() for totals in found]


def assert_all_explain_alike(oracle, backends):
    expected = explanations(oracle)
    for backend in backends:
        if backend is not oracle.backend and backend.accepts(oracle.case.params):
            run = Run(backend, oracle.case)
            assert differ(f"{backend}: query, row", expected, explanations(run)) is None
    return expected


@examples(0.6)
@given(case=cases())
def test_any_contributions_have_the_bits_of_the_reference_and_add_up_to_the_score(backends, case):
    run = Run(REFERENCE, case)
    for (X, _), totals in zip(case.queries, assert_all_explain_alike(run, backends), strict=True):
        excess = np.sum(totals, axis=-1) - run.model.predict(X, raw=True)
        assert np.abs(excess).max() <= rounding_of(run.model.forest)


@pytest.mark.large
def test_so_have_they_across_bands_of_rows_blocks_and_threads(backends):
    rng = np.random.default_rng(0)
    X = tables.features(rng, 1500, [("normal", 0.1), ("codes", 0.0), *[("normal", 0.0)] * 10])
    y = np.sin(3 * np.nan_to_num(X)).sum(axis=1)
    params = {"booster.n_iters": 3, "tree.max_depth": 12, "tree.min_data_in_leaf": 3}
    sizes = [1, BAND - 1, BAND, BAND + 1, 15 * BAND + 1]
    case = Case(params | {"data.categorical": [1]}, X, y, queries=[(X[:n], {}) for n in sizes])
    tuned = [backend for backend in backends if backend not in (REFERENCE, MYPYC)]
    threaded = [each for backend in tuned for each in backend.at_each_thread_count()]
    assert_all_explain_alike(Run(MYPYC, case), threaded)
