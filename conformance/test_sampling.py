"""Which rows and features a tree sees."""

from itertools import islice, product

import pytest

from .harness.by_hand import fit
from .harness.draws import FEATURES, ROWS, SEEDS, dealt, draws


def sampled_rows(backend, **settings):
    """Row i has the label 2^i, so the sum of the labels in a tree's only leaf spells its rows."""
    fitted = fit(backend, [0] * 16, [2**row for row in range(16)], n_iters=3, **settings)
    means = [fitted.predict([0], n_iters=n)[0] for n in (1, 2, 3)]
    sums = [round(mean * tree.cover) for mean, tree in zip(means, fitted.trees, strict=True)]
    return [{row for row in range(16) if total >> row & 1} for total in sums]


@pytest.mark.parametrize("seed", SEEDS)
def test_bernoulli_keeps_a_row_whose_draw_is_below_the_fraction(backend, seed):
    tosses = [enumerate(islice(draws(seed, ROWS, n), 16)) for n in range(3)]
    expected = [{row for row, draw in toss if draw < 0.6} for toss in tosses]
    assert sampled_rows(backend, subsample=0.6, random_seed=seed) == expected


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize(("fraction", "size"), [(0.6, 10), (4.5 / 16, 4), (5.5 / 16, 6), (0.01, 1)])
def test_fisher_yates_deals_the_nearest_number_of_rows_and_at_least_one(
    backend, seed, fraction, size
):
    rows = sampled_rows(backend, sampler="fisher_yates", subsample=fraction, random_seed=seed)
    assert rows == [dealt(draws(seed, ROWS, n), 16, size) for n in range(3)]


@pytest.mark.parametrize("objective", ["mse", "mae"])
def test_a_tree_that_draws_no_row_adds_nothing(backend, objective):
    root = fit(backend, [0, 1, 2], [0, 1, 8], objective=objective, subsample=1e-12).root
    assert (root.cover, root.leaves) == (0, [0])


def test_rows_that_a_tree_did_not_see_advance_all_the_same(backend):
    # Any 12 of these rows hold both groups, and each round halves every row's residual.
    settings = {"sampler": "fisher_yates", "subsample": 0.75, "n_iters": 3, "learning_rate": 0.5}
    fitted = fit(backend, [0, 1] * 8, [0, 8] * 8, **settings)
    assert [tree.leaves for tree in fitted.trees] == [[-4, 4], [-2, 2], [-1, 1]]


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize(("fraction", "size"), [(0.6, 3), (0.5, 2), (0.01, 1)])
def test_each_tree_is_dealt_its_features(backend, seed, fraction, size):
    # The label counts five flags, so a deep tree uses every one that it may.
    X = list(product([0, 1], repeat=5))
    settings = {"n_iters": 3, "learning_rate": 0.5, "max_depth": 5, "random_seed": seed}
    fitted = fit(backend, X, [sum(row) for row in X], feature_fraction=fraction, **settings)
    used = [{node.feature for node in tree.splits} for tree in fitted.trees]
    assert used == [dealt(draws(seed, FEATURES, n), 5, size) for n in range(3)]


@pytest.mark.parametrize("seed", SEEDS)
def test_the_trees_of_a_round_share_their_rows_but_not_their_features(backend, seed):
    # Every flag tells something of every class, so a tree splits on the one that it is dealt.
    X = list(product([0, 1], repeat=5)) * 4
    settings = {"objective": "softmax", "n_iters": 2, "learning_rate": 0.1, "random_seed": seed}
    y = [min(sum(row), 2) for row in X]
    trees = fit(backend, X, y, feature_fraction=0.2, subsample=0.9, **settings).trees
    covers = [sum(draw < 0.9 for draw in islice(draws(seed, ROWS, n), len(X))) for n in range(2)]
    assert [tree.cover for tree in trees] == [covers[n // 3] for n in range(6)]
    assert [{t.feature} for t in trees] == [dealt(draws(seed, FEATURES, n), 5, 1) for n in range(6)]
