"""Which features and thresholds a node tries: its own draws, and interaction constraints."""

from itertools import islice, product
from math import inf, nan

import pytest

from .harness.by_hand import fit
from .harness.draws import FEATURES, LEFT, NODE_FEATURES, NODES, RIGHT, THRESHOLDS, dealt, draws

SEEDS = [*range(6), 2**64 - 1]
LINE = list(range(10))

# Each flag counts for twice the next, so a node splits on the first that it may and still can.
FLAGS = list(product([0, 1], repeat=5))
BINARY = list(range(32))


def drawn_place(seed, n_places, path=(), feature=0, tree=0):
    """Which of so many thresholds a node draws. Its path is its turns from the root."""
    return int(next(islice(draws(seed, NODES, tree, *path, THRESHOLDS), feature, None)) * n_places)


@pytest.mark.parametrize("seed", SEEDS)
def test_each_node_draws_one_of_the_thresholds_that_part_its_rows(backend, seed):
    root = fit(backend, LINE, LINE, splitter="random", max_depth=2, random_seed=seed).root
    cut = drawn_place(seed, 9)
    left = [drawn_place(seed, cut, [LEFT])] if cut > 0 else []
    right = [cut + 1 + drawn_place(seed, 8 - cut, [RIGHT])] if cut < 8 else []
    assert [node.threshold for node in root.splits] == [*left, cut, *right]


@pytest.mark.parametrize("seed", SEEDS)
def test_each_tree_and_feature_has_its_own_draw_and_the_best_wins(backend, seed):
    # On twin columns the gain grows toward the middle cut, 4. A tie goes to the first.
    settings = {"splitter": "random", "n_iters": 3, "learning_rate": 2**-40, "random_seed": seed}
    trees = fit(backend, [[x, x] for x in LINE], LINE, **settings).trees
    for index, tree in enumerate(trees):
        cuts = [drawn_place(seed, 9, feature=feature, tree=index) for feature in (0, 1)]
        best = min((0, 1), key=lambda feature, cuts=cuts: abs(cuts[feature] - 4))
        assert (tree.feature, tree.threshold) == (best, cuts[best])


@pytest.mark.parametrize("seed", SEEDS)
def test_a_drawn_threshold_that_leaves_too_few_rows_is_not_drawn_again(backend, seed):
    root = fit(backend, LINE, LINE, splitter="random", min_data_in_leaf=4, random_seed=seed).root
    assert root.is_leaf == (drawn_place(seed, 9) not in (3, 4, 5))


@pytest.mark.parametrize("seed", SEEDS)
def test_missing_rows_add_a_threshold_and_try_both_sides_of_the_drawn_one(backend, seed):
    # The missing row is like the lowest, so it goes left of either cut.
    root = fit(backend, [0, 1, 2, nan], [0, 4, 8, 0], splitter="random", random_seed=seed).root
    expected = [(0, True), (1, True), (inf, False)][drawn_place(seed, 3)]
    assert (root.threshold, root.missing_left) == expected


@pytest.mark.parametrize("seed", SEEDS)
def test_of_a_category_column_it_draws_a_place_in_the_ranking(backend, seed):
    # The ranking is b, d, c, a. The set is the smaller side, or of equal ones the later.
    settings = {"categorical": [0], "category_penalty": 0, "random_seed": seed}
    root = fit(backend, list("abcd"), [0, 8, 2, 6], splitter="random", **settings).root
    assert root.categories == [{"b"}, {"a", "c"}, {"a"}][drawn_place(seed, 3)]


@pytest.mark.parametrize("seed", SEEDS)
def test_an_oblivious_level_has_the_draws_of_its_leftmost_node(backend, seed):
    X, y = list(product([0, 1], LINE)), [100 * side + x for side in (0, 1) for x in LINE]
    settings = {"splitter": "random", "grower": "oblivious", "max_depth": 2, "random_seed": seed}
    root = fit(backend, X, y, **settings).root
    assert root.left.threshold == root.right.threshold == drawn_place(seed, 9, [LEFT], feature=1)


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("grower", ["depthwise", "leafwise"])
def test_each_node_is_dealt_its_features_from_those_of_its_tree(backend, seed, grower):
    settings = {"feature_fraction": 0.8, "node_feature_fraction": 0.5, "random_seed": seed}
    root = fit(backend, FLAGS, BINARY, max_depth=2, grower=grower, **settings).root
    of_the_tree = sorted(dealt(draws(seed, FEATURES, 0), 5, 4))

    def offered(*path):
        places = dealt(draws(seed, NODES, 0, *path, NODE_FEATURES), 4, 2)
        return {of_the_tree[place] for place in places}

    assert root.feature == min(offered())
    assert root.left.feature == min(offered(LEFT) - {root.feature})
    assert root.right.feature == min(offered(RIGHT) - {root.feature})


def leftmost_paths(backend, groups, **settings):
    """The features on the way to each tree's first leaf. A tree uses up the flags that it takes."""
    fitted = fit(backend, FLAGS, BINARY, interaction_constraints=groups, max_depth=5, **settings)
    return [[node.feature for node in tree.leftmost_splits] for tree in fitted.trees]


@pytest.mark.parametrize("grower", ["depthwise", "leafwise", "oblivious"])
@pytest.mark.parametrize(
    ("groups", "paths"),
    [
        ([[0, 2], [1, 4], [3]], [[0, 2], [1, 4], [3]]),
        ([[0, 2]], [[0, 2], [1, 3, 4]]),  # those left out are one more group
        ([[0, 2, 4], [0, 1]], [[0, 1], [2, 4], [3]]),  # the second split leaves one group of two
    ],
    ids=str,
)
def test_a_path_stays_within_one_group(backend, grower, groups, paths):
    assert leftmost_paths(backend, groups, n_iters=len(paths), grower=grower) == paths


@pytest.mark.parametrize("seed", SEEDS)
def test_a_node_is_dealt_only_features_that_its_path_allows(backend, seed):
    # Half of the two in a group is one: the root's again, which parts nothing, or its partner.
    groups, settings = [[0, 3], [1, 2]], {"node_feature_fraction": 0.5, "random_seed": seed}
    (path,) = leftmost_paths(backend, groups, **settings)
    first = min(dealt(draws(seed, NODES, 0, NODE_FEATURES), 5, 2))
    group = groups[first in groups[1]]
    (place,) = dealt(draws(seed, NODES, 0, LEFT, NODE_FEATURES), 2, 1)
    assert path == list(dict.fromkeys([first, group[place]]))
