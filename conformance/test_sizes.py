"""Tables that cross each tile, chunk and thread split of the tuned kernels.

The oracle is the mypyc build, which is too slow to repeat: each test runs it once, and holds every
backend against it on 1, 2, 3 and 5 threads. The sizes are those of the CPU backend. A backend with
others adds them here.
"""

from dataclasses import replace
from itertools import cycle, islice

import numpy as np
import pytest
from hypothesis import given

from .harness import tables
from .harness.backends import MYPYC, REFERENCE
from .harness.by_hand import KEYS, Fitted
from .harness.cases import Case, Run
from .harness.oracle import assert_all_match
from .harness.strategies import cases, examples

pytestmark = pytest.mark.large

TILE, PANEL = 8, 64  # columns of a histogram
CHUNK = 512  # rows gathered at a time
SHARED_NODE = 8_192  # rows from which a node is split among threads
SHARD = 32_768  # rows
PACKED = 65_535  # the most rows that a packed histogram cell can count
THREADED = 20_000  # cells below which a fit takes one thread
BATCH = 64  # nodes grown together
SCAN = 256  # distinct values that the exact splitter scans at a time
BLOCK = 131_072  # cells binned or predicted at a time
STRIDE = 16  # rows partitioned, and cuts compared, at a time
FEW_RANKS = 24  # categories that are sorted by insertion
BYTE = 256  # categories from which a column has 16-bit codes; also the rungs of one scan
CODES = 65_535  # the most categories of a column
COUNTED = 128  # rows of a query that are sorted without merging
SHIFTED = 2_048  # rows to which DART adds all dropped trees at a time
CLASS_BLOCK = 256  # rows whose normalisers are computed together

# Columns with few values are fused into one byte, if there are 64 rows for each possible leaf.
DENSE = [("normal", 0.0), ("normal", 0.1), ("timestamps", 0.0), ("any exponent", 0.0)]
FEW_VALUES = [
    *(("flag", 0.0), ("codes", 0.0), ("flag", 0.2), ("constant", 0.0), ("normal", 0.0)),
    *(("flag", 0.0), ("normal", 1.0), ("codes", 0.95), ("both zeros", 0.0), ("infinities", 0.1)),
    *(("constant", 0.5), ("extremes", 0.0), ("normal", 0.99)),
]


def around(size):
    return [size - 1, size, size + 1]


def make_case(n_rows, n_columns, kinds=DENSE, *, dtype=np.float32, weights=None, **settings):
    """Two trees of depth 3 on a seeded table, but for `settings`."""
    settings = {"n_iters": 2, "learning_rate": 0.5, "max_depth": 3} | settings
    rng = np.random.default_rng([n_rows, n_columns])
    X = tables.in_precision(tables.features(rng, n_rows, islice(cycle(kinds), n_columns)), dtype)
    label_kinds = tables.LABELS[settings.get("objective", "mse")]
    label_kind = label_kinds[settings.pop("labels", next(iter(label_kinds)))]
    params = {KEYS[name]: value for name, value in settings.items()}
    case = Case(params, X, tables.labels(label_kind, rng, X), queries=((X[-101:], {}),))
    if weights is None:
        return case
    return case.with_arguments(sample_weight=tables.draw(tables.WEIGHTS[weights], rng, n_rows))


@examples(0.25)
@given(case=cases(sizes=(4 * CHUNK + 1, 5_000, SHARED_NODE + 900), widths=(3, 9)))
def test_generated_cases_of_thousands_of_rows(backends, case):
    assert_all_match(Run(MYPYC, case), backends)


def test_over_100_000_rows(check):
    check(make_case(100_003, 2, objective="logloss", max_depth=2, subsample=0.9), REFERENCE)


def test_1_000_columns(check):
    check(make_case(150, 1_000, DENSE + FEW_VALUES, max_depth=2, max_bin=64), REFERENCE)


@pytest.mark.parametrize("weights", [None, "uneven"])
@pytest.mark.parametrize(
    "n_columns", [*range(1, TILE + 2), *around(2 * TILE), *around(PANEL), 2 * PANEL + 1]
)
def test_tiles_and_panels_of_columns(check, n_columns, weights):
    # The first and the last column matter most, so that an error at either edge shows.
    case = make_case(THREADED // max(n_columns, 4) + 300, n_columns, weights=weights)
    edges = case.X[:, [0, -1]]
    trees = check(replace(case, y=case.y + (edges > np.nanmedian(edges, axis=0)) @ [2, 3]))
    assert {node.feature for node in trees[0].splits} >= {0, n_columns - 1}


@pytest.mark.parametrize("n_columns", [2 * TILE + 1, 2 * PANEL + 1])
@pytest.mark.parametrize("weights", [None, "whole"])
def test_every_column_of_a_tile_or_panel_wins_a_split(check, n_columns, weights):
    # Each column is zero but in its own eight rows, which have their own label.
    settings = {"max_depth": 64, "min_data_in_leaf": 8, "lambda_l2": 0, "learning_rate": 1}
    settings |= {"n_iters": n_columns // 32 + 1, "weights": weights}
    case = make_case(8 * n_columns + 40, n_columns, [("tenths", 0.0)], **settings)
    owner = np.arange(len(case.y)) // 8
    X = (case.X + 20) * (owner[:, None] == np.arange(n_columns))
    y = np.where(owner < n_columns, 1.1**owner, 0)
    trees = check(replace(case, X=X, y=y))
    assert len({node.feature for tree in trees for node in tree.splits}) == n_columns


@pytest.mark.parametrize(
    ("n_rows", "n_columns"),
    [
        *((n, 11) for n in (*around(CHUNK), *around(4 * CHUNK))),
        *((n, 4) for n in around(THREADED // 4)),
        *((n, 3) for n in (*around(SHARED_NODE), 2 * SHARED_NODE + 1, *around(SHARD))),
    ],
)
def test_chunks_and_shards_of_rows(check, n_rows, n_columns):
    check(make_case(n_rows, n_columns, objective="logloss" if n_rows % 2 else "mse"))


def in_groups(case, sizes, levels):
    """The case with groups of these sizes in its first column, and labels near these levels."""
    group = np.random.default_rng(0).permutation(np.repeat(np.arange(len(sizes)), sizes))
    X = np.column_stack([group.astype(case.X.dtype), case.X[:, 1:]])
    return replace(case, X=X, y=np.take(levels, group) + np.tanh(case.y) / 20)


@pytest.mark.parametrize("size", [CHUNK, SHARED_NODE])
@pytest.mark.parametrize("objective", ["mse", "poisson"])
def test_children_on_each_side_of_a_chunk_or_a_thread_split(check, size, objective):
    case = make_case(3 * size, 4, max_depth=4, lambda_l2=0, objective=objective)
    trees = check(in_groups(case, around(size), [0.1, 0.6, 0.9]))
    assert {node.cover for node in trees[0].splits} >= set(around(size))


@pytest.mark.parametrize(
    "settings",
    [{}, {"weights": "whole"}, {"objective": "logloss"}],
    ids=["mse", "weights", "logloss"],
)
def test_parents_and_children_on_each_side_of_the_packed_limit(check, settings):
    sizes = [PACKED, PACKED + 1, PACKED + 1]
    case = make_case(sum(sizes), 3, n_iters=1, max_depth=4, **settings)
    (root,) = check(in_groups(case, sizes, [0.1, 0.6, 0.9]))
    nodes = (root.left, root.right.left, root.right.right)
    assert [node.cover for node in nodes if not node.is_leaf] == sizes


@pytest.mark.parametrize(
    ("n_rows", "sign", "is_weighted"),
    [
        *((PACKED, 1, False), (PACKED, -1, False), (PACKED, 1, True), (PACKED, -1, True)),
        *((PACKED + 2, 1, False), (PACKED + 2, -1, True), (2 * PACKED + 9, -1, False)),
    ],
)
def test_a_bin_full_of_the_largest_gradient(check, n_rows, sign, is_weighted):
    # From a score of 0, all rows but one have a gradient, and a weight, that rounds to 2^30 units.
    almost_two = 2.0 - 2.0**-40
    X = np.float32(np.arange(n_rows) == 7)[:, None]
    params = {"booster.n_iters": 1, "tree.min_data_in_leaf": 1, "tree.lambda_l2": 0.0}
    from_zero = Case(params, X[:1], np.zeros(1))
    case = Case(params, X, np.where(X[:, 0], 0.0, sign * almost_two), earlier=from_zero)
    check(case.with_arguments(sample_weight=np.full(n_rows, almost_two)) if is_weighted else case)


@pytest.mark.parametrize(
    ("n_rows", "n_columns", "settings"),
    [
        *((n, 26, {"max_depth": 4}) for n in around(64 * 2**4)),
        (9_000, 13, {"objective": "logloss", "dtype": np.float64}),
        (9_000, 13, {"max_bin": 4, "subsample": 0.7, "weights": "some zero"}),
        (3_000, 30, {"feature_fraction": 0.4, "n_iters": 6, "max_depth": 4}),
        (3_000, 30, {"monotone_constraints": [1, -1, 0] * 10, "max_depth": 5}),
        (3_000, 30, {"objective": "mae", "monotone_constraints": [0, 1] * 15}),
        (3_000, 13, {"cuts": {0: [], 1: [-1, 0.5, 2, 9], 4: [0]}, "max_depth": 5}),
        (600, 400, {"feature_fraction": 0.9}),
    ],
    ids=str,
)
def test_columns_with_few_values(check, n_rows, n_columns, settings):
    check(make_case(n_rows, n_columns, FEW_VALUES, **settings))


@pytest.mark.parametrize(
    "settings",
    [
        {"max_depth": 11},
        {"max_depth": 64, "objective": "logloss", "min_child_hess": 0, "labels": "probabilities"},
        {"max_depth": 12, "objective": "huber", "huber_delta": 9, "subsample": 0.8},
        {"max_depth": 12, "monotone_constraints": [0, 0, 0, 0, 1], "weights": "uneven"},
        {"max_depth": 11, "splitter": "exact"},
    ],
    ids=str,
)
def test_levels_of_more_nodes_than_a_batch(check, settings):
    level = check(make_case(4_500, 5, min_data_in_leaf=1, lambda_l2=0, **settings))[:1]
    for _ in range(9):
        level = [child for node in level for child in (node.left, node.right) if not child.is_leaf]
    assert len(level) > 2 * BATCH


@pytest.mark.parametrize("n_distinct", [*around(SCAN), *around(2 * SCAN), 2 * SCAN + 2])
def test_the_exact_splitter_at_the_end_of_a_scan(check, n_distinct):
    # The best threshold is the last, and the next best lie where one scan hands over to the next.
    case = make_case(3 * n_distinct, 2, splitter="exact", min_data_in_leaf=1, max_depth=4)
    x = np.arange(len(case.y)) % n_distinct
    y = case.y / 10 + 200 * (x == n_distinct - 1) + 4 * (x >= SCAN) + 2 * (x >= SCAN - 1)
    check(replace(case, X=np.column_stack([x, case.X[:, 1]]), y=y))


@pytest.mark.parametrize(
    ("n_rows", "n_columns", "settings"),
    [
        (SHARD + 1, 2, {"dtype": np.float64}),
        (PACKED + 2, 1, {"objective": "logloss", "n_iters": 1}),
        (9_000, 4, {"objective": "quantile", "subsample": 0.7, "weights": "uneven"}),
        (2_000, 17, {"feature_fraction": 0.6, "monotone_constraints": {0: 1, 1: -1, 5: 1}}),
    ],
    ids=str,
)
def test_the_exact_splitter_on_many_rows(check, n_rows, n_columns, settings):
    check(make_case(n_rows, n_columns, DENSE + FEW_VALUES, splitter="exact", **settings))


@pytest.mark.parametrize(
    ("n_rows", "n_columns", "dtype", "order"),
    [
        (BLOCK // 32 + 1, 32, np.float32, "C"),
        (2 * BLOCK // 70 + 3, 70, np.float64, "F"),
        (BLOCK + 1, 1, np.float64, "C"),
    ],
)
def test_blocks_of_binning_and_prediction(check, n_rows, n_columns, dtype, order):
    case = make_case(n_rows, n_columns, DENSE + FEW_VALUES, dtype=dtype, objective="poisson")
    X = np.asarray(case.X, order=order)
    other = tables.in_precision(X, np.float64 if dtype == np.float32 else np.float32)
    queries = ((X, {"offset": np.linspace(-1, 1, n_rows)}), (other, {"raw": True}))
    check(replace(case, X=X, queries=queries))


@pytest.mark.parametrize("max_bin", [16, 255])
def test_cuts_of_long_columns_of_every_kind(check, max_bin):
    kinds = [(name, 0.05) for name in tables.COLUMNS]
    for dtype in (np.float32, np.float64):
        settings = {"max_bin": max_bin, "feature_fraction": 0.3, "n_iters": 8, "max_depth": 4}
        check(make_case(5_000, len(kinds), kinds, dtype=dtype, **settings))


def test_a_forest_of_many_trees(check):
    case = make_case(300, 3, n_iters=300, learning_rate=0.05, max_bin=16, min_data_in_leaf=2)
    check(replace(case, queries=((case.X, {}), (case.X[:1], {}), (case.X, {"n_iters": 257}))))


@pytest.mark.parametrize("weights", [None, "whole", "a few heavy"])
@pytest.mark.parametrize(
    "settings",
    [
        {"objective": "mae", "labels": "whole"},
        {"objective": "huber", "labels": "outliers", "subsample": 0.8},
        {"objective": "quantile", "labels": "mostly zero", "quantile_alpha": 0.9},
    ],
    ids=lambda settings: settings["objective"],
)
def test_renewal_of_leaves_with_thousands_of_rows_and_many_ties(check, settings, weights):
    check(make_case(20_000, 2, max_depth=2, weights=weights, **settings))


@pytest.mark.parametrize(
    ("objective", "sampler"),
    [
        ("mse", "fisher_yates"),
        ("logloss", "bernoulli"),
        ("poisson", "bernoulli"),
        ("mae", "bernoulli"),
    ],
)
def test_sampling_offsets_metrics_and_init_model_across_shards(check, objective, sampler):
    settings = {"objective": objective, "sampler": sampler, "subsample": 0.6, "max_depth": 2}
    case = make_case(SHARD + 5_000, 1, weights="uneven", **settings)
    offsets = np.sin(np.arange(len(case.y))) / 2
    held_out = (case.X.astype(np.float64), case.y, case.arguments["sample_weight"], -offsets)
    case = case.with_arguments(offset=offsets, eval_set=[held_out])
    earlier = case.with_rows(slice(500)).with_arguments(eval_set=None)
    check(replace(case, earlier=earlier) if objective in ("mse", "mae") else case)


def test_children_of_every_length_around_a_stride_of_the_partition(check):
    sizes = [*range(1, 3 * STRIDE + 2)]
    settings = {"max_depth": 9, "min_data_in_leaf": 1, "lambda_l2": 0, "min_gain_to_split": 0.4}
    for declared in (None, [0]):
        case = make_case(sum(sizes), 2, categorical=declared, category_penalty=0, **settings)
        root = check(in_groups(case, sizes, sizes))[0]
        covers = {child.cover for node in root.splits for child in (node.left, node.right)}
        assert covers >= set(sizes)


@pytest.mark.parametrize(
    "n_cuts", [*around(STRIDE), *around(2 * STRIDE), *around(15 * STRIDE), 254]
)
def test_every_bin_of_each_run_of_cuts_wins_a_leaf(check, n_cuts):
    settings = {"n_iters": 1, "max_depth": 9, "min_data_in_leaf": 1, "lambda_l2": 0}
    case = make_case(2 * (n_cuts + 1), 1, **settings)
    x = np.arange(len(case.y)) % (n_cuts + 1)
    for dtype in (np.float32, np.float64):
        (root,) = check(replace(case, X=dtype(x[:, None]), y=np.float64(x)))
        assert len(root.leaves) == n_cuts + 1


EFFECTS = {
    "spread": lambda rng, n: rng.normal(size=n),
    "equal": lambda rng, n: rng.integers(0, 3, n),
    "clustered": lambda rng, n: rng.normal(size=n) / 1e3 + rng.integers(0, 2, n),
    "one outlier": lambda rng, n: np.append(rng.normal(size=n - 1), 1e4),
    "all but one equal": lambda rng, n: np.arange(n) == n // 2,
}


def with_categories(counts, n_rows, effects="spread", missing=0.0, **settings):
    """A category column of each count, with rows dealt evenly, and then a column of numbers."""
    n_sets, rng = len(counts), np.random.default_rng([n_rows, *counts])
    defaults = {"categorical": list(range(n_sets)), "min_data_per_category": 1}
    case = make_case(n_rows, n_sets + 1, **defaults | {"category_penalty": 0.1} | settings)
    X, signal = case.X.copy(), np.zeros(n_rows)
    for column, count in enumerate(counts):
        codes = rng.permutation(n_rows) % count
        is_missing = (rng.random(n_rows) < missing) & (count < n_rows)
        X[:, column] = np.where(is_missing, np.nan, 3 * codes - 7)
        signal += np.where(is_missing, 0.5, tables.draw(EFFECTS[effects], rng, count)[codes])
    if effects == "spread":
        signal += X[:, -1] > 0.5
    label_kind = next(iter(tables.LABELS[settings.get("objective", "mse")].values()))
    asked = np.concatenate([X[-300:], X[:9] + 1])  # the last are unseen
    return replace(case, X=X, y=np.float64(label_kind(rng, signal)), queries=((asked, {}),))


def set_features(trees):
    return {node.feature for tree in trees for node in tree.splits if node.categories}


@pytest.mark.parametrize("missing", [0.0, 0.1])
@pytest.mark.parametrize(
    "count", [2, FEW_RANKS, FEW_RANKS + 1, BYTE - 2, *around(BYTE), 2 * BYTE, 2 * BYTE + 1]
)
def test_columns_of_each_number_of_categories(check, count, missing):
    assert set_features(check(with_categories([count], 8 * count + 200, missing=missing))) == {0}


@pytest.mark.parametrize("splitter", ["histogram", "exact"])
def test_one_category_against_the_missing_rows_and_a_column_with_none(check, splitter):
    case = with_categories([1, 300], 300, missing=0.4, min_data_per_category=2, splitter=splitter)
    assert set_features(check(replace(case, y=case.y + 3 * np.isnan(case.X[:, 0])))) == {0}


@pytest.mark.parametrize("effects", list(EFFECTS)[1:])
@pytest.mark.parametrize("count", [FEW_RANKS + 2, 200, 1_100])
def test_ratios_that_are_equal_or_crowd_into_one_bucket(check, count, effects):
    # So large a leaf forces each split to pass through a crowd, where the order of ties shows.
    case = with_categories([count], 2 * count, effects, min_data_in_leaf=count // 3)
    assert 0 in set_features(check(case.with_params({"tree.category_penalty": 0})))


@pytest.mark.parametrize("n_high", [*around(BYTE), 2 * BYTE, 2 * BYTE + 1])
def test_the_best_set_ends_where_one_scan_hands_over_to_the_next(check, n_high):
    case = with_categories([1_100], 1_100, n_iters=1)
    (root,) = check(replace(case, y=case.y / 99 + (np.arange(1_100) < n_high)))
    assert len(root.categories) == n_high


def test_categories_that_share_a_byte_with_each_other_and_with_numbers(check):
    counts = [2, 3, 2, 5, 4, 7, 2]
    case = with_categories(counts, 4_100, missing=0.05, n_iters=6, categorical=[0, 1, 3, 4, 5])
    assert set_features(check(case)) >= {1, 3, 4, 5}


@pytest.mark.parametrize(
    "settings",
    [
        {"splitter": "exact", "subsample": 0.7},
        {"feature_fraction": 0.5, "n_iters": 5, "subsample": 0.6, "sampler": "fisher_yates"},
        {"objective": "logloss", "weights": "uneven", "min_data_per_category": 3},
        {"objective": "mae", "monotone_constraints": {4: 1}, "dtype": np.float64},
        {"objective": "softmax", "n_iters": 1, "feature_fraction": 0.8, "category_penalty": 0.75},
        {"max_depth": 10, "n_iters": 1, "min_data_in_leaf": 2, "lambda_l2": 0, "lambda_l1": 0.1},
    ],
    ids=str,
)
def test_narrow_and_wide_category_columns_together(check, settings):
    case = with_categories([3_000, 5, 300, 90], SHARED_NODE + 900, missing=0.05, **settings)
    assert len(set_features(check(case))) > 1


def test_categories_in_nodes_past_the_packed_limit(check):
    case = with_categories([40, 700], 2 * PACKED + 9_000, n_iters=1, max_depth=2)
    trees = check(case)
    assert set_features(trees) == {0, 1}
    assert max(trees[0].left.cover, trees[0].right.cover) > PACKED


def test_past_the_most_categories_the_rarest_are_missing(check):
    # The 500 greatest values have two rows. Of the others, the greatest 200 find no room.
    case = with_categories([CODES + 200], CODES + 700, n_iters=1, max_depth=2)
    values = -case.X[:, 0]
    X = np.column_stack([values, case.X[:, 1]])
    (root,) = check(replace(case, X=X, queries=((X[np.argsort(values)[-900:]], {}),)))
    members = set().union(*(node.categories for node in root.splits))
    assert len(members) > CODES // 3
    assert not members & set(np.unique(values)[-700:-500].tolist())


def test_a_continued_model_whose_column_outgrows_a_byte(check):
    case = with_categories([BYTE + 44], 3_000)
    earlier = case.with_rows(case.X[:, 0] > 200)
    assert len(Fitted(Run(MYPYC, earlier).model).columns[0]["categories"]) < BYTE
    check(replace(case, earlier=earlier).with_arguments(eval_set=[(case.X[:500], case.y[:500])]))


@pytest.mark.parametrize(
    ("n_classes", "n_rows", "settings"),
    [
        *((3, n, {}) for n in around(CLASS_BLOCK)),
        (26, 2 * CLASS_BLOCK + 1, {"feature_fraction": 0.5, "min_data_in_leaf": 5}),
        (26, 4_100, {"n_iters": 1, "max_depth": 2, "weights": "uneven"}),
        (3, SHARD + CLASS_BLOCK + 1, {"max_depth": 1, "subsample": 0.7}),
        (3, 5_000, {"splitter": "exact"}),
    ],
    ids=str,
)
def test_classes_across_blocks_and_shards(check, n_classes, n_rows, settings):
    case = make_case(n_rows, 2, **settings)
    y = case.y.argsort().argsort() * n_classes // n_rows
    case = replace(case, y=y, queries=((case.X[:2_100], {}), (case.X[:257], {"raw": True})))
    case = case.with_params({"objective.name": "softmax", "booster.metrics": "logloss,accuracy"})
    check(case.with_arguments(eval_set=[(case.X, y)]))


@pytest.mark.parametrize(
    ("objective", "metrics", "weights"),
    [
        ("logloss", "auc,accuracy,logloss,rmse", None),
        ("logloss", "auc,accuracy", "any exponent"),
        ("poisson", "poisson_deviance,mae,pinball,huber", "uneven"),
    ],
)
def test_metrics_of_a_set_of_several_shards(check, objective, metrics, weights):
    # Offsets part most scores under `auc`, and leave thousands of rows tied.
    case = make_case(SHARD + 5_000, 2, objective=objective, metrics=metrics, weights=weights)
    offsets = np.maximum(np.sin(np.arange(len(case.y))), 0.0)
    held_out = (case.X, case.y, case.arguments.get("sample_weight"), offsets)
    small = replace(case, X=case.X[:500], y=case.y[:500], arguments={"eval_set": [held_out]})
    check(small)


def test_queries_of_every_size_up_to_10_000_rows(check):
    sizes = [*range(1, 36), *around(COUNTED), *around(2 * COUNTED), 3 * COUNTED + 1, 10_000]
    group = np.random.default_rng(0).permutation(np.repeat(np.arange(len(sizes)), sizes))
    settings = {"objective": "lambdarank", "metrics": "ndcg,map@200", "top_ranks": 9}
    case = make_case(len(group), 3, **settings)
    offset = np.nan_to_num(case.X[:, 1]).round(1)  # hundreds of scores, each of them tied
    held_out = case.X, case.y, None, offset, group
    check(case.with_arguments(group=group, offset=offset, eval_set=[held_out]))


@pytest.mark.parametrize("objective", ["mse", "softmax"])
def test_dart_with_leaves_of_one_byte_and_of_two(check, objective):
    settings = {"dart_drop_rate": 0.9, "dart_skip_rate": 0.0, "n_iters": 8, "objective": objective}
    case = make_case(SHIFTED + 1, 4, vector_leaves=objective == "softmax", **settings)
    large = {"tree.max_depth": 10, "tree.min_data_in_leaf": 2, "booster.n_iters": 1}
    case = case.with_arguments(eval_set=[(case.X[:99].astype(np.float64), case.y[:99])])
    assert len(check(replace(case, earlier=case.with_params(large)))[0].leaves) > BYTE // 2
