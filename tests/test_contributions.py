"""SHAP values of forests that are built by hand, of every objective, and of frames."""

import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from fractions import Fraction
from math import comb

import numpy as np
import pandas as pd
import pytest

import bonsai
from bonsai.fast.backends import cpu_variants
from bonsai.reference import limits
from bonsai.reference.dump import dump
from bonsai.reference.forest import Column, Forest, Node, Objective, Tree
from bonsai.reference.monitor import SUITABLE
from bonsai.reference.quadrature import gauss_points
from conformance.harness.shapley import rounding_of, shapley_values

from .support import FEW, houses, labels_for, table


def contribs(forest, X):
    """The reference's, which every other backend must match."""
    found = [
        bonsai.Model(forest, {}, name).pred_contribs(X)
        for name in ("reference", "mypyc", *cpu_variants())
    ]
    assert len({(totals.shape, totals.tobytes()) for totals in found}) == 1
    return found[0]


def forest_of(trees, n_columns, base_scores=(0.0,)):
    columns = tuple(Column(f"f{i}", "float64") for i in range(n_columns))
    return Forest(Objective("mse", n_targets=len(base_scores)), columns, base_scores, tuple(trees))


def random_nodes(random, depth, n_columns, first=0):
    """A ragged subtree in preorder. Half of its leaves had no rows, and so some splits had none."""
    if depth == 0 or (first and random.random() < 0.25):
        return [Node(value=random.normal(), cover=int(random.choice([0, 0, 3, 1000])))]
    left = random_nodes(random, depth - 1, n_columns, first + 1)
    right = random_nodes(random, depth - 1, n_columns, first + 1 + len(left))
    split = Node(
        threshold=random.normal(),
        cover=left[0].cover + right[0].cover,
        feature=int(random.integers(n_columns)),
        left=first + 1,
        right=first + 1 + len(left),
        missing_left=random.random() < 0.5,
    )
    return [split, *left, *right]


def chain(features, last):
    """Each split sends one of its rows left to a leaf of 0. One row goes right to the end."""
    nodes = []
    for depth, feature in enumerate(features):
        cover, place = len(features) + 1 - depth, len(nodes)
        nodes += [
            Node(cover=cover, feature=feature, left=place + 1, right=place + 2),
            Node(cover=1),
        ]
    return Tree.of([*nodes, Node(value=last, cover=1)], 1.0, 0, [])


@pytest.mark.parametrize("n", range(1, limits.DEPTH // 2 + 1))
def test_n_points_integrate_every_power_below_2n(n):
    for power in range(2 * n):
        integral = sum(weight * t**power for t, weight in gauss_points(n))
        assert integral == pytest.approx(1 / (power + 1), rel=2e-14, abs=0)


@pytest.mark.parametrize("seed", range(6))
def test_vector_leaves_own_rates_and_any_covers_give_the_values_of_brute_force(seed):
    random = np.random.default_rng(seed)
    trees = [
        Tree.of(random_nodes(random, depth, 5), random.random(), output, [])
        for depth, output in [(7, 0), (0, 1), (4, 2), (5, 0)]
    ]
    imported = (node._replace(cover=0, hessian=node.cover**0.3 / 7) for node in trees[0].nodes)
    trees.append(trees[0].with_nodes(imported))
    trees[3] = trees[3].with_values(random.normal(size=(3, trees[3].n_nodes)).tolist())
    forest = forest_of(trees, 5, (1.0, 2.0, 3.0))
    X = np.where(random.random((4, 5)) < 0.2, np.nan, random.normal(size=(4, 5)))
    expected = [shapley_values(forest, row) for row in X.tolist()]
    assert np.abs(contribs(forest, X) - expected).max() <= rounding_of(forest)


def test_below_a_split_that_no_row_reached_both_sides_count_alike():
    nodes = [
        Node(cover=4, feature=0, left=1, right=2),
        Node(value=2.0, cover=4),
        Node(cover=0, feature=1, left=3, right=4),
        Node(value=8.0),
        Node(value=16.0),
    ]
    none, first, second, both = 2, (8 + 16) / 2, 2, 16
    totals = contribs(forest_of([Tree.of(nodes, 1.0, 0, [])], 2), np.array([[1.0, 1.0], [0, 1]]))
    assert totals.tolist() == [
        [((first - none) + (both - second)) / 2, ((second - none) + (both - first)) / 2, none],
        [0, 0, none],
    ]


@pytest.mark.parametrize(
    "settings",
    [
        {"tree.grower": "oblivious", "tree.max_depth": 7},
        {"tree.grower": "leafwise", "tree.max_leaves": 60},
    ],
    ids=["oblivious", "leafwise"],
)
def test_trees_with_empty_leaves_or_long_paths_give_the_values_of_brute_force(settings):
    X, y = table(80, 4)
    params = {"booster.n_iters": 1, "tree.min_data_in_leaf": 1, "tree.lambda_l2": 0} | settings
    forest = bonsai.train(params, X, np.exp(2 * y), backend="mypyc").forest
    nodes, rows = forest.trees[0].nodes, table(3, 4, seed=1)[0]
    is_deep = "\n" + "  " * 15 in dump(forest)
    assert is_deep or any(node.cover == 0 for node in nodes)
    expected = np.array([shapley_values(forest, row)[0] for row in rows.tolist()])
    assert np.abs(contribs(forest, rows) - expected).max() <= rounding_of(forest)


@pytest.mark.parametrize(
    ("objective", "settings", "n_targets", "outputs"),
    [
        *((name, {}, 1, ()) for name in SUITABLE if name not in ("softmax", "custom")),
        (lambda y, scores: (scores - y, np.ones(len(y))), {}, 1, ()),
        ("mse", {"booster.dart_drop_rate": 0.9}, 1, ()),
        ("softmax", {}, 1, (3,)),
        ("softmax", {"tree.vector_leaves": True}, 1, (3,)),
        ("quantile", {"objective.quantile_alpha": [0.1, 0.9]}, 1, (2,)),
        ("mse", {}, 2, (2,)),
        ("mse", {"tree.vector_leaves": True}, 2, (2,)),
    ],
)
def test_every_output_is_its_mean_plus_its_contributions(objective, settings, n_targets, outputs):
    X, y = table()
    labels = np.exp(y) if objective in ("gamma", "tweedie") else labels_for(objective, y)
    labels = np.column_stack([y, X[:, 2]]) if n_targets == 2 else labels
    params = FEW | {"objective.name": objective} | settings
    labels, group = (y > 0, np.arange(60) // 6) if objective == "lambdarank" else (labels, None)
    forest = bonsai.train(params, X, labels, group=group, backend="mypyc").forest
    totals, scores = contribs(forest, X), bonsai.Model(forest, {}).predict(X, raw=True)
    assert totals.shape == (len(X), *outputs, 4)
    assert np.abs(totals.sum(axis=-1) - scores).max() <= rounding_of(forest)
    assert np.abs(totals[..., -1] - scores.mean(axis=0)).max() <= rounding_of(forest)


def test_an_estimator_left_alone_is_explained_by_the_columns_of_its_frame():
    X, y = houses()
    X = X.assign(constant=1.0)
    estimator = bonsai.BonsaiRegressor().fit(X, y)
    shuffled = X[X.columns[::-1]].assign(unrelated="text")
    totals = pd.DataFrame(estimator.model_.pred_contribs(shuffled), columns=[*X, "expected"])
    assert totals.sum(axis=1).to_numpy() == pytest.approx(estimator.predict(X), abs=1e-9)
    assert not totals["constant"].any()
    assert np.corrcoef(totals["<script>"], X["<script>"] == "$a$")[0, 1] > 0.95


def test_a_path_of_64_columns_is_as_exact_as_a_short_one():
    n = limits.DEPTH
    shares = [Fraction(n - depth, n + 1 - depth) for depth in range(n)]

    def value_of(column):
        """A set of columns is worth the product of the shares of those outside it."""
        products = [Fraction(1)]  # summed over all sets of other unknown columns, by their size
        for share in shares[:column] + shares[column + 1 :]:
            products = [a + share * b for a, b in zip([*products, 0], [0, *products], strict=True)]
        means = (product / (n * comb(n - 1, size)) for size, product in enumerate(products))
        return float((1 - shares[column]) * sum(means))

    totals = contribs(forest_of([chain(range(n), 1.0)], n), np.ones((1, n)))[0]
    assert totals == pytest.approx([*map(value_of, range(n)), 1 / (n + 1)], rel=1e-12, abs=0)


def test_memory_beyond_the_result_grows_with_neither_rows_nor_depth_times_nodes():
    model = bonsai.Model(forest_of([chain(range(64), 1.0)] * 50, 64), {})
    X = np.random.default_rng(0).normal(size=(2000, 64))
    model.pred_contribs(X[:1])
    tracemalloc.start()
    try:
        size = model.pred_contribs(X, n_threads=1).nbytes
        assert tracemalloc.get_traced_memory()[1] < size + 2_000_000
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize(("objective", "shape"), [("logloss", (4,)), ("softmax", (3, 4))])
def test_no_rows_give_no_values_in_the_usual_shape(objective, shape):
    X, y = table()
    model = bonsai.train(FEW | {"objective.name": objective}, X, labels_for(objective, y))
    assert model.pred_contribs(X[:2]).shape == (2, *shape)
    assert model.pred_contribs(X[:0]).shape == (0, *shape)


def test_threads_can_share_a_model():
    X, y = table(500)
    model = bonsai.train(FEW, X, y)
    with ThreadPoolExecutor(4) as pool:
        parts = list(pool.map(model.pred_contribs, np.split(X, 20)))
    assert np.array_equal(np.concatenate(parts), model.pred_contribs(X))
