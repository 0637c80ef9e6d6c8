"""`test_sizes.py` for the other growers and splitters, vector leaves, wide bins and GOSS."""

from dataclasses import replace

import numpy as np
import pytest

from .test_sizes import (
    BATCH,
    BYTE,
    DENSE,
    FEW_VALUES,
    PACKED,
    PANEL,
    SHARD,
    SHARED_NODE,
    TILE,
    around,
    make_case,
    set_features,
    with_categories,
)

pytestmark = pytest.mark.large

BUDS = 256  # nodes in a block of memory
BUNDLE = 8  # columns of 16-bit codes that one task sums
TALLIED = 128  # rows that a bundle takes at a time
INTERLEAVED = 64  # rows whose derivatives for all outputs are laid side by side at a time
BINS = 65_535

FINE = {"min_data_in_leaf": 2, "lambda_l2": 0, "n_iters": 1}
OBLIVIOUS, RANDOM, GOSS = {"grower": "oblivious"}, {"splitter": "random"}, {"sampler": "goss"}


def with_targets(case, n_targets):
    """The case with vector leaves, and a target that follows each column in turn."""
    X = np.tanh(np.nan_to_num(np.float64(case.X)).clip(-9, 9))
    y = case.y[:, None] / 2 + X[:, np.arange(n_targets) % X.shape[1]] * (1 + np.arange(n_targets))
    return replace(case, y=y).with_params({"tree.vector_leaves": True})


@pytest.mark.parametrize(
    ("max_leaves", "settings"),
    [
        (31, {"objective": "logloss", "n_iters": 2}),
        (BUDS // 2 + 1, {"node_feature_fraction": 0.5}),
        (4 * BATCH + 9, {}),  # a whole batch is split ahead of its turn
        (4 * BATCH + 9, {"objective": "mae", "labels": "whole"}),  # and many gains tie
        (2 * BATCH + 30, {"grower": "depthwise"}),
        (70, {"splitter": "exact", "subsample": 0.8}),
    ],
    ids=str,
)
def test_leaves_run_out_among_nodes_that_were_split_ahead(check, max_leaves, settings):
    settings = FINE | {"grower": "leafwise", "max_depth": 12} | settings
    trees = check(make_case(2_600, 4, [("normal", 0.1)], max_leaves=max_leaves, **settings))
    assert len(trees[0].leaves) == max_leaves


@pytest.mark.parametrize(
    "settings",
    [{}, {"splitter": "exact"}, {"monotone_constraints": {0: 1}, "weights": "uneven"}],
    ids=str,
)
def test_an_oblivious_level_of_more_nodes_than_a_batch(check, settings):
    settings = FINE | OBLIVIOUS | {"max_depth": 9} | settings
    n_rows = 400 if "splitter" in settings else 1_500
    case = make_case(n_rows, 7, [("tenths", 0.05)], **settings | {"min_data_in_leaf": 1})
    level = check(case)
    for _ in range(8):
        level = [child for node in level for child in (node.left, node.right) if not child.is_leaf]
    assert len(level) > BATCH


@pytest.mark.parametrize("n_columns", [TILE + 1, PANEL + 1])
@pytest.mark.parametrize(
    "settings",
    [
        OBLIVIOUS,
        RANDOM | {"objective": "logloss"},
        RANDOM | OBLIVIOUS | {"feature_fraction": 0.8},
        {"grower": "leafwise", "max_leaves": 6, "node_feature_fraction": 0.3},
        {"interaction_constraints": [[0, 4, 8], [1, 8]], "weights": "whole"},
    ],
    ids=str,
)
def test_tiles_and_panels_under_each_way_to_search(check, n_columns, settings):
    check(make_case(22_000 // n_columns + 700, n_columns, DENSE + FEW_VALUES, **settings))


@pytest.mark.parametrize(
    "settings",
    [
        OBLIVIOUS | {"objective": "tweedie"},
        RANDOM,
        {"grower": "leafwise", "max_leaves": 3, "max_bin": 1_000},
        {"objective": "softmax", "vector_leaves": True},
        GOSS | {"top_rate": 0.5, "other_rate": 0.48},
    ],
    ids=str,
)
def test_nodes_of_several_shards_past_the_packed_limit(check, settings):
    (root,) = check(make_case(PACKED + 3_000, 2, n_iters=1, max_depth=2, **settings))
    assert root.cover > PACKED


@pytest.mark.parametrize(
    ("n_rows", "n_columns", "n_targets", "settings"),
    [
        *((n, 3, 2, {}) for n in (*around(INTERLEAVED), *around(2 * TALLIED))),
        *((700, n, 3, {"weights": "uneven"}) for n in around(BUNDLE)),
        *((500, 2, n, {"max_bin": 32}) for n in (4, 5, 8, 9, 26)),
        (SHARED_NODE + 900, 3, 3, {"objective": "mae", "subsample": 0.8}),
        (2_000, 11, 2, OBLIVIOUS | {"max_bin": 32}),
        (2_000, 11, 2, RANDOM | GOSS),
        (2_000, 3, 2, {"splitter": "exact", "monotone_constraints": {0: 1}}),
        (1_500, 3, 2, FINE | {"max_depth": 10, "max_bin": 32}),
    ],
    ids=str,
)
def test_vector_leaves_across_bundles_and_widths(check, n_rows, n_columns, n_targets, settings):
    case = make_case(n_rows, n_columns, DENSE + FEW_VALUES, **settings)
    check(with_targets(case, n_targets))


@pytest.mark.parametrize(
    "settings",
    [
        OBLIVIOUS,
        RANDOM | {"n_iters": 3},
        GOSS | {"grower": "leafwise", "max_leaves": 7},
        {"objective": "softmax", "vector_leaves": True},
    ],
    ids=str,
)
def test_narrow_and_wide_categories_under_each_way_to_search(check, settings):
    case = with_categories([BYTE + 44, 5, 90], 5_100, missing=0.05, **settings)
    assert len(set_features(check(case))) > 1


@pytest.mark.parametrize("missing", [0.0, 0.1])
@pytest.mark.parametrize("max_bin", [*around(BYTE), 2 * BYTE + 1])
def test_every_bin_on_each_side_of_a_byte_wins_a_leaf(check, max_bin, missing):
    case = make_case(4 * max_bin, 1, max_bin=max_bin, **FINE | {"max_depth": 12})
    x = np.float64(np.arange(len(case.y)) % max_bin)
    x = np.append(x, [np.nan] * round(missing * len(x)))
    (root,) = check(replace(case, X=x[:, None], y=np.nan_to_num(x, nan=-9)))
    assert len(root.leaves) == max_bin + (missing > 0)


def test_the_last_of_the_most_bins_is_not_the_missing_one(check):
    case = make_case(BINS + 1, 1, max_bin=BINS, **FINE | {"min_data_in_leaf": 1, "max_depth": 2})
    x = np.append(np.arange(BINS), np.nan)
    y = np.append(np.zeros(BINS - 1), [9, -5])
    (root,) = check(replace(case, X=x[:, None], y=y, queries=((x[-9:, None], {}),)))
    assert root.threshold == BINS - 2


@pytest.mark.parametrize(
    "settings",
    [
        {"objective": "gamma", "weights": "a few heavy"},
        {"objective": "quantile", "quantile_alpha": [0.1, 0.9], "n_iters": 1},
        {"objective": "huber", "labels": "outliers", "top_rate": 0.01, "other_rate": 0.02},
    ],
    ids=str,
)
def test_goss_across_shards(check, settings):
    check(make_case(SHARD + 2_000, 2, max_depth=2, **GOSS | settings))
