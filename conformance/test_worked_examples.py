"""The examples of the guide: eight rows, four deliveries and the flat interface."""

import numpy as np
import pytest

import bonsai

from .harness.by_hand import Fitted, about, fit

EIGHT_X = np.array([[0.2], [0.5], [0.9], [1.4], [2.1], [2.6], [3.3], [3.8]], dtype=np.float32)
EIGHT_Y = np.array([1.0, 1.2, 0.9, 1.1, 3.0, 3.2, 2.9, 3.1], dtype=np.float32)
EIGHT_PARAMS = [
    ("booster.n_iters", "20"),
    ("booster.learning_rate", "0.3"),
    ("tree.max_depth", "2"),
    ("tree.min_data_in_leaf", "1"),
]
EIGHT_CUTS = [0.5, 0.9, 1.4, 2.1, 2.6, 3.3, 3.8]

KILOMETRES = [1.0, 2.0, 3.0, 4.0]
MINUTES = [2.0, 8.0, 10.0, 12.0]


def eight_rows(backend, *more):
    return Fitted(backend.train([*EIGHT_PARAMS, *more], EIGHT_X, EIGHT_Y))


def two_decimals(expected):
    return pytest.approx(expected, abs=0.005)


class TestEightRows:
    def test_the_base_score_is_2_05(self, backend):
        assert eight_rows(backend).base == about(16.4 / 8)

    def test_the_gradients_are_the_base_less_the_labels(self, backend):
        # With a leaf for each row and no penalty, a leaf is minus its row's gradient.
        leaves = fit(backend, EIGHT_X, EIGHT_Y, max_depth=7).root.leaves
        gradients = [1.05, 0.85, 1.15, 0.95, -0.95, -1.15, -0.85, -1.05]
        assert [-leaf for leaf in leaves] == pytest.approx(gradients, abs=1e-6)

    def test_the_first_split_gains_6_40(self, backend):
        root = eight_rows(backend).root
        assert root.gain == about(4.0**2 / (4 + 1) + (-4.0) ** 2 / (4 + 1) - 0)
        assert root.leaves == about([-4.0 / (4 + 1), 4.0 / (4 + 1)])

    def test_the_dump_begins_with_that_tree(self, backend):
        assert eight_rows(backend).model.dump().splitlines()[:5] == [
            "tree 0:",
            "  f0 <= 1.400000 [nan->left] gain=6.400000 cover=8",
            "    leaf=-0.800000 cover=4",
            "    leaf=0.800000 cover=4",
            "tree 1:",
        ]

    def test_one_round_predicts_1_81_and_2_29(self, backend):
        predictions = eight_rows(backend).predict(EIGHT_X, n_iters=1)
        assert predictions == about([2.05 - 0.3 * 0.8] * 4 + [2.05 + 0.3 * 0.8] * 4)
        assert predictions == two_decimals([1.81] * 4 + [2.29] * 4)

    @pytest.mark.parametrize(
        ("after_bin", "gradient", "hessian", "gain"),
        [
            (0, 1.90, 2, 1.72),
            (1, 3.05, 3, 3.88),
            (2, 4.00, 4, 6.40),
            (3, 3.05, 5, 3.88),
            (4, 1.90, 6, 1.72),
            (5, 1.05, 7, 0.69),
        ],
    )
    def test_each_step_of_the_scan(self, backend, after_bin, gradient, hessian, gain):
        # Given one cut alone, the root must take it, and so shows what the scan reads there.
        root = eight_rows(backend, ("bins.cuts", {0: [EIGHT_CUTS[after_bin]]})).root
        assert root.left.hessian == hessian
        assert -root.left.value * (hessian + 1) == two_decimals(gradient)
        assert root.gain == two_decimals(gain)
        assert root.gain == pytest.approx(
            gradient**2 / (hessian + 1) + gradient**2 / (8 - hessian + 1)
        )

    def test_the_given_cuts_and_the_default_ones_grow_the_same_first_tree(self, backend):
        assert eight_rows(backend, ("bins.cuts", {0: EIGHT_CUTS})).root == eight_rows(backend).root

    def test_only_the_default_cuts_part_the_first_two_rows(self, backend):
        default = fit(backend, EIGHT_X, EIGHT_Y, max_depth=7).root
        given = fit(backend, EIGHT_X, EIGHT_Y, max_depth=7, cuts={0: EIGHT_CUTS}).root
        assert [node.threshold for node in default.splits] == about([0.2, *EIGHT_CUTS[:-1]])
        assert [node.threshold for node in given.splits] == about(EIGHT_CUTS[:-1])


class TestFourDeliveries:
    def test_two_rounds_take_the_error_from_14_to_5_to_2(self, backend):
        fitted = fit(backend, KILOMETRES, MINUTES, splitter="exact", n_iters=2, learning_rate=0.5)
        assert fitted.base == (2 + 8 + 10 + 12) / 4
        assert [tree.threshold for tree in fitted.trees] == [1.5, 2.5]
        assert [tree.leaves for tree in fitted.trees] == [[-6, 2], [-2, 2]]
        stages = [fitted.predict(KILOMETRES, n_iters=n) for n in range(3)]
        assert stages == [[8, 8, 8, 8], [5, 9, 9, 9], [4, 8, 10, 10]]
        assert np.mean((np.array(stages) - MINUTES) ** 2, axis=1).tolist() == [14, 5, 2]

    @pytest.mark.parametrize(("threshold", "error"), [(1.5, 8), (2.5, 20), (3.5, 104 / 3)])
    def test_a_gain_is_the_fall_of_the_squared_error_from_56(self, backend, threshold, error):
        assert fit(backend, KILOMETRES, MINUTES, cuts={0: [threshold]}).root.gain == about(
            56 - error
        )


def flat_fit(backend, *arguments, **keywords):
    return bonsai.gbdt.gbdt_fit(*arguments, **keywords, backend=backend.train)


def flat_predict(model, X, n_cols=1):
    return list(bonsai.gbdt.gbdt_predict_batch(model, X, n_cols))


def plane():
    """200 rows, flat, of y = x0 + 2·x1."""
    X = np.random.default_rng(0).random((200, 2))
    return X.ravel().tolist(), (X[:, 0] + 2 * X[:, 1]).tolist()


class TestFlatInterface:
    @pytest.mark.parametrize(("rate", "low", "high"), [(1.0, 0.0, 10.0), (0.5, 2.5, 7.5)])
    def test_a_step_is_split_at_0_65(self, backend, rate, low, high):
        x = [0.0, 0.1, 0.2, 0.3, 1.0, 1.1, 1.2, 1.3]
        model = flat_fit(backend, x, [0.0] * 4 + [10.0] * 4, 1, 1, 1, rate)
        assert model.split_value[model.tree_root[0]] == 0.3 / 2 + 1.0 / 2 == 0.65
        assert flat_predict(model, x) == [low] * 4 + [high] * 4
        assert bonsai.gbdt.gbdt_predict(model, [1.2]) == high

    def test_a_line_is_split_in_the_middle(self, backend):
        model = flat_fit(backend, KILOMETRES, KILOMETRES, 1, 1, 1, 1.0)
        assert model.split_value[model.tree_root[0]] == 2.5
        assert flat_predict(model, KILOMETRES) == pytest.approx([1.5, 1.5, 3.5, 3.5], abs=1e-12)

    def test_the_gains_along_that_line_are_3_4_3(self, backend):
        roots = [fit(backend, KILOMETRES, KILOMETRES, cuts={0: [c]}).root for c in (1.5, 2.5, 3.5)]
        assert [root.gain for root in roots] == [1.5**2 + 1.5**2 / 3, 2**2 / 2 + 2**2 / 2, 3]

    @pytest.mark.parametrize(("min_leaf", "threshold"), [(1, 1.5), (2, 2.5)])
    def test_min_leaf_moves_the_split(self, backend, min_leaf, threshold):
        model = flat_fit(backend, KILOMETRES, MINUTES, 1, 1, 1, 1.0, min_leaf=min_leaf)
        assert model.split_value[model.tree_root[0]] == threshold

    def test_min_leaf_3_leaves_the_mean(self, backend):
        model = flat_fit(backend, KILOMETRES, MINUTES, 1, 1, 1, 1.0, min_leaf=3)
        assert bonsai.gbdt.gbdt_n_nodes(model) == 1
        assert flat_predict(model, KILOMETRES) == [8, 8, 8, 8]

    def test_a_seed_repeats_a_subsampled_fit(self, backend):
        X, y = plane()
        one, two = (flat_fit(backend, X, y, 2, 5, 3, 0.1, subsample=0.6, seed=42) for _ in range(2))
        assert bonsai.gbdt.gbdt_n_nodes(one) == bonsai.gbdt.gbdt_n_nodes(two) > 5
        assert flat_predict(one, X, 2) == flat_predict(two, X, 2)

    @pytest.mark.parametrize(("subsample", "least_r2"), [(1.0, 0.9), (0.6, 0.5)])
    def test_120_trees_learn_a_plane(self, backend, subsample, least_r2):
        X, y = plane()
        model = flat_fit(backend, X, y, 2, 120, 3, 0.1, subsample=subsample, seed=42)
        assert 1 - np.mean(np.subtract(flat_predict(model, X, 2), y) ** 2) / np.var(y) > least_r2

    @pytest.mark.parametrize(
        ("X", "y", "n_cols", "n_trees"),
        [
            pytest.param([], [], 1, 3, id="no labels"),
            pytest.param(KILOMETRES, MINUTES, 0, 3, id="no columns"),
            pytest.param(KILOMETRES, MINUTES, -1, 3, id="negative columns"),
            pytest.param(KILOMETRES[:3], MINUTES, 1, 3, id="X too short"),
            pytest.param(KILOMETRES, MINUTES, 1, 0, id="no trees"),
            pytest.param(KILOMETRES, MINUTES, 1, -1, id="negative trees"),
        ],
    )
    def test_nothing_to_fit_gives_a_base_score_and_no_tree(self, backend, X, y, n_cols, n_trees):
        model = flat_fit(backend, X, y, n_cols, n_trees, 2, 0.1)
        assert (len(model.tree_root), bonsai.gbdt.gbdt_n_nodes(model)) == (0, 0)
        assert bonsai.gbdt.gbdt_predict(model, [1.0]) == model.base_score
