"""Several targets or quantiles in one model, and trees whose leaves are vectors."""

from math import log, sqrt

import numpy as np
import pytest

from .harness.by_hand import about, fit
from .harness.draws import FEATURES, SEEDS, dealt, draws
from .test_metrics import measured

FOUR, PAIRS = [1, 2, 3, 4], [0, 0, 1, 1]

# The first target's gradients are 6, 0, −2, −4, so its three thresholds gain 48, 36 and 21⅓.
# The second is its mirror image, and the middle threshold has the greatest sum.
MIRRORED = [[0, 10], [6, 8], [8, 6], [10, 0]]
QUARTILES = {"objective": "quantile", "quantile_alpha": [0.75, 0.25]}

either_leaves = pytest.mark.parametrize("vector_leaves", [False, True])


def test_each_target_has_its_own_tree(backend):
    fitted = fit(backend, FOUR, MIRRORED)
    assert fitted.bases == [6, 6]
    assert [tree["outputs"] for tree in fitted.document["trees"]] == [[0], [1]]
    assert [(tree.threshold, tree.gain) for tree in fitted.trees] == [(1, 48), (3, 48)]
    assert fitted.predict(FOUR) == [[0, 8], [8, 8], [8, 8], [8, 0]]


@pytest.mark.parametrize("splitter", ["histogram", "exact"])
def test_a_vector_tree_takes_the_greatest_sum_of_gains(backend, splitter):
    fitted = fit(backend, FOUR, MIRRORED, vector_leaves=True, splitter=splitter)
    (tree,) = fitted.document["trees"]
    assert (tree["outputs"], tree["gain"][0]) == ([0, 1], 36 + 36)
    assert tree["value"] == [[0, -3, 3], [0, 3, -3]]
    assert (tree["cover"], tree["hessian"]) == ([4, 2, 2], [2 * 4, 2 * 2, 2 * 2])
    assert fitted.predict(FOUR) == [[3, 9], [3, 9], [9, 3], [9, 3]]


def test_of_equal_sums_the_lowest_threshold_wins(backend):
    y = [[0, 0], [6, 0], [6, 6]]  # the first threshold gains 24 + 6, and the second 6 + 24
    root = fit(backend, [1, 2, 3], y, vector_leaves=True).root
    assert (root.threshold, root.gain) == (1, 24 + 6)


def test_the_minimums_are_asked_of_the_sums_over_the_outputs(backend):
    def splits(**settings):
        return not fit(backend, FOUR, MIRRORED, vector_leaves=True, **settings).root.is_leaf

    assert [splits(min_child_hess=least) for least in (2 + 2, 4.5)] == [True, False]
    assert [splits(min_gain_to_split=least) for least in (71, 36 + 36)] == [True, False]
    assert [splits(min_data_in_leaf=least) for least in (2, 3)] == [True, False]


def test_each_output_has_its_own_penalties_bound_and_units(backend):
    # G is ±8 and ±2: (8 − 1) / (2 + 2) passes the bound of 1, and (2 − 1) / (2 + 2) does not.
    settings = {"vector_leaves": True, "lambda_l1": 1, "lambda_l2": 2, "max_delta_step": 1}
    fitted = fit(backend, PAIRS, [[0, 0], [0, 0], [8, 2], [8, 2]], **settings)
    assert fitted.predict([0, 1]) == [[4 - 1, 1 - 1 / 4], [4 + 1, 1 + 1 / 4]]
    y = [[0, 0], [8, 2**-60]]
    assert fit(backend, [0, 1], y, vector_leaves=True).predict([0, 1]) == y


def test_a_monotone_constraint_needs_every_output_in_order(backend):
    settings = {"vector_leaves": True, "monotone_constraints": [1]}
    assert fit(backend, FOUR, MIRRORED, **settings).root.is_leaf
    assert fit(backend, [0, 1], [[0, 5], [8, 5]], **settings).root.gain == 8**2 / 2 + 0


@either_leaves
def test_each_output_is_bounded_by_its_own_midpoint(backend, vector_leaves):
    # The root's children are worth ∓4 and ∓8 from the means 0 and 10, so both midpoints are 0.
    X, y = [[0, 0], [0, 1], [1, 0], [1, 1]], [[-10, -10], [2, 14], [4, 18], [4, 18]]
    settings = {"max_depth": 2, "monotone_constraints": [1, 0], "vector_leaves": vector_leaves}
    assert fit(backend, X, y, **settings).predict(X) == [[-10, -10], [0, 10], [4, 18], [4, 18]]


def test_the_classes_of_softmax_in_one_tree(backend):
    # The probabilities are 1/2, 1/4, 1/4, and a row's hessians 3/2 · p(1 − p). On the left:
    gradients, hessians = np.array([-1, 0.5, 0.5]), np.array([3 / 4, 9 / 16, 9 / 16])
    fitted = fit(backend, PAIRS, [0, 0, 1, 2], objective="softmax", vector_leaves=True)
    (root,) = fitted.trees
    assert root.gain == about(2 * sum(gradients**2 / hessians))
    assert root.left.hessian == about(sum(hessians))
    left, right = fitted.predict([0, 1], raw=True)
    assert left == about(np.log([1 / 2, 1 / 4, 1 / 4]) - gradients / hessians)
    assert right == about(np.log([1 / 2, 1 / 4, 1 / 4]) + gradients / hessians)


@pytest.mark.parametrize(
    ("y", "expected"),
    [
        # The first output promises 3² + 3² = 18 and the others 13½, so b is never at an end.
        ([[-3, 1.5, 1.5], [0, -3, -3], [3, 1.5, 1.5]], {"c"}),
        # Now the second promises 24, and ranks b last.
        ([[-3, 2], [0, -4], [3, 2]], {"b"}),
        # Of equal promises the first ranks. Either end gains the same, and its first one wins.
        ([[-3, 3], [0, 0], [3, -3]], {"c"}),
        ([[3, -3], [0, 0], [-3, 3]], {"a"}),
    ],
)
def test_the_output_that_promises_most_ranks_the_categories(backend, y, expected):
    settings = {"vector_leaves": True, "categorical": [0], "category_penalty": 0}
    assert fit(backend, list("abc"), y, **settings).root.categories == expected


def test_and_its_noise_sets_the_toll(backend):
    settings = {"vector_leaves": True, "categorical": [0], "category_penalty": 0.5}
    root = fit(backend, list("abc"), [[-3, 2], [0, -4], [3, 2]], **settings).root
    assert root.gain == about(3 / 2 * 4**2 - 0.5 * 24 / 3)


@pytest.mark.parametrize("seed", SEEDS)
def test_a_vector_tree_has_the_draws_of_its_rounds_first_output(backend, seed):
    X, y = [[0] * 5, [1] * 5], [[0, 0, 0], [1, 2, 3]]
    settings = {"n_iters": 3, "learning_rate": 0.5, "feature_fraction": 0.2, "random_seed": seed}
    trees = fit(backend, X, y, vector_leaves=True, **settings).trees
    assert [{t.feature} for t in trees] == [
        dealt(draws(seed, FEATURES, n), 5, 1) for n in (0, 3, 6)
    ]


@either_leaves
def test_targets_share_a_rows_weight_and_offset(backend, vector_leaves):
    settings = {"sample_weight": [3, 1, 2, 2], "offset": [1, 1, 0, 2]}
    y = [[1, 9], [5, 5], [8, 0], [10, 6]]  # less the offsets: 0, 4 | 8, 8 and 8, 4 | 0, 4
    fitted = fit(backend, PAIRS, y, vector_leaves=vector_leaves, **settings)
    assert fitted.bases == [(4 + 32) / 8, (28 + 8) / 8]
    assert fitted.predict([0, 1], offset=[0, 10]) == [[1, 7], [10 + 8, 10 + 2]]


@either_leaves
def test_each_quantile_starts_from_its_own_and_renews_its_own_leaves(backend, vector_leaves):
    x, y = [0, 0, 0, 1, 1, 1], [1, 2, 4, 10, 20, 100]
    fitted = fit(backend, x, y, vector_leaves=vector_leaves, **QUARTILES)
    assert fitted.bases == [2, 20]
    assert fitted.predict([0, 1]) == [[1, 4], [10, 100]]


@either_leaves
def test_quantiles_that_cross_are_sorted_but_raw_scores_are_not(backend, vector_leaves):
    # From 0 and 8, the leaves are 0 and −8 on the left and 8 and 0 on the right, each taken twice.
    settings = QUARTILES | {"learning_rate": 2, "vector_leaves": vector_leaves}
    fitted = fit(backend, PAIRS, [0, 0, 8, 8], **settings)
    assert fitted.predict([0, 1], raw=True) == [[0, -8], [16, 8]]
    assert fitted.predict([0, 1]) == [[-8, 0], [8, 16]]
    pinball = measured(backend, PAIRS, [0, 0, 8, 8], ([0], [2]), ["pinball"], **settings)
    assert pinball == [(0.25 * 10 + 0.75 * 2) / 2]


def test_targets_are_never_sorted(backend):
    y = [[8, 0], [8, 0], [0, 8], [0, 8]]
    assert fit(backend, PAIRS, y, objective="quantile").predict([0, 1]) == [[8, 0], [0, 8]]


def test_a_metric_is_the_mean_over_the_targets(backend):
    # The predictions are 0, 2 and 8, 6, so the errors are 1, 3 with weight 3, and 0, 2.
    held_out, y = ([0, 1], [[1, 5], [8, 4]], [3, 1]), [[0, 2], [8, 6]]
    values = measured(backend, [0, 1], y, held_out, ["mae", "rmse"])
    assert values == about([(3 * 4 + 2) / 8, sqrt((3 * 10 + 4) / 8)])


def test_each_target_has_the_link(backend):
    fitted = fit(backend, [0, 0], [[1, 4], [3, 12]], objective="poisson")
    assert fitted.bases == about([log(2), log(8)])
    assert fitted.predict([0])[0] == about([2, 8])
