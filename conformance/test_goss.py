"""GOSS, on eight rows that no feature parts: a tree's only leaf shows its sample."""

from itertools import islice

import pytest

from .harness.by_hand import about, fit
from .harness.draws import ROWS, SEEDS, draws

# At most 2 rows are kept for their size, and 5 are wanted in all.
RATES = {"sampler": "goss", "top_rate": 2 / 8, "other_rate": 3 / 8}

each_seed = pytest.mark.parametrize("seed", SEEDS)


def emphases(seed, top, chance, round_index=0):
    """How many rows each stands for: 1 in the top, and else 1 / chance if it is drawn."""
    tosses = enumerate(islice(draws(seed, ROWS, round_index), 8))
    return [1 if row in top else (toss < chance) / chance for row, toss in tosses]


def assert_leaf(leaf, y, weights):
    """From a base of 0, it is the weighted mean of the labels."""
    assert leaf.cover == sum(weight > 0 for weight in weights)
    assert leaf.hessian == about(sum(weights))
    total = sum(label * weight for label, weight in zip(y, weights, strict=True))
    assert leaf.value == pytest.approx(total / sum(weights), abs=1e-6)


@each_seed
@pytest.mark.parametrize(
    ("y", "top", "chance"),
    [
        ([-1, 40, -2, -3, -19, -4, -5, -6], {1, 4}, 3 / 6),
        # Rows of equal size are kept all or none, and the others' chance makes up for them.
        ([-1, 40, -2, -3, -12, -4, -12, -6], {1}, 4 / 7),
        ([-5, 5, -5, 5, 5, -5, 5, -5], set(), 5 / 8),
        # Only five leading bits count: 33 is 100001 and equals 32, but 34 is 100010.
        ([-1, 80, -2, -3, -33, -4, -32, -5], {1}, 4 / 7),
        ([-1, 81, -2, -3, -34, -4, -32, -5], {1, 4}, 3 / 6),
    ],
    ids=str,
)
def test_large_gradients_are_kept_and_a_few_rows_stand_for_the_rest(backend, seed, y, top, chance):
    root = fit(backend, [0] * 8, y, random_seed=seed, **RATES).root
    assert_leaf(root, y, emphases(seed, top, chance))


@each_seed
def test_each_round_draws_anew(backend, seed):
    y = [-1, 40, -2, -3, -19, -4, -5, -6]
    fitted = fit(backend, [0] * 8, y, n_iters=3, learning_rate=2**-40, random_seed=seed, **RATES)
    for index, tree in enumerate(fitted.trees):
        assert_leaf(tree, y, emphases(seed, {1, 4}, 3 / 6, index))


@each_seed
def test_a_gradients_size_includes_its_weight(backend, seed):
    y, weights = [-1, 50, -2, -3, -9, -4, -5, -6], [21, 1, 1, 1, 1, 1, 1, 1]
    root = fit(backend, [0] * 8, y, sample_weight=weights, random_seed=seed, **RATES).root
    pairs = zip(weights, emphases(seed, {0, 1}, 3 / 6), strict=True)
    assert_leaf(root, y, [weight * emphasis for weight, emphasis in pairs])


@each_seed
def test_a_renewed_leaf_counts_a_drawn_row_for_those_that_it_stands_for(backend, seed):
    # From the median 0, the two largest gradients are those of 50 and 60.
    y = [-4, 50, -3, -2, 60, -1, 1, 2]
    settings = RATES | {"objective": "huber", "huber_delta": 99, "random_seed": seed}
    assert_leaf(fit(backend, [0] * 8, y, **settings).root, y, emphases(seed, {1, 4}, 3 / 6))


@each_seed
def test_under_vector_leaves_a_size_is_the_sum_over_the_outputs_in_their_own_units(backend, seed):
    # The second target's unit is 64 times smaller, so the sizes are 10, 8, 4, 4, 14, 4, 4, 4.
    first, second = [8, 0, -2, -2, -7, 1, 1, 1], [2, 8, -2, -2, -7, -3, 1, 3]
    y = [[one, other / 64] for one, other in zip(first, second, strict=True)]
    fitted = fit(backend, [0] * 8, y, vector_leaves=True, random_seed=seed, **RATES)
    weights = emphases(seed, {0, 4}, 3 / 6)
    assert fitted.root.hessian == 2 * sum(weights)
    total = sum(label * weight for label, weight in zip(first, weights, strict=True))
    assert fitted.root.value == about(total / sum(weights))


def test_rates_that_add_up_to_one_keep_every_row(backend):
    x, y = list(range(8)), [-1, 40, -2, -3, -19, -4, -5, -6]
    fitted = fit(backend, x, y, sampler="goss", top_rate=0.25, other_rate=0.75, max_depth=8)
    assert fitted.predict(x) == y
