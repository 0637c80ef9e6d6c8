"""Each size at which the CUDA backend divides its work. Those too large to emulate are lowered."""

import numpy as np
import pytest

import bonsai
from bonsai.fast.cuda import binning, grow, predict, renewal, splitter, table
from bonsai.fast.cuda.source import CONSTANTS

from ..support import labels_for
from .support import assert_same_as_cpu, awkward_table

pytestmark = pytest.mark.usefixtures("cupy")

DEEP = {"tree.min_data_in_leaf": 1, "tree.lambda_l2": 0, "booster.n_iters": 1}
BOTH = ("cpu", "cuda")


@pytest.mark.parametrize("objective", ["mse", "logloss"])
@pytest.mark.parametrize("n_columns", [31, 32, 33, 65])
def test_tiles(n_columns, objective):
    X, y = awkward_table(300, n_columns)
    model = assert_same_as_cpu({"objective.name": objective}, X, labels_for(objective, y))
    assert {node.feature for node in model.forest.trees[0].nodes} >= {0, n_columns - 1}


@pytest.mark.parametrize("size", ["PARTITION_PIECE", "SUMMED_PIECE"])
@pytest.mark.parametrize("more", [-1, 0, 1])
def test_pieces_of_rows(size, more):
    X, y = awkward_table(CONSTANTS[size] + more, 2)
    weights = np.linspace(0.1, 3, len(y))
    assert_same_as_cpu({"objective.name": "huber"}, X, y, sample_weight=weights, eval_set=(X, y))


@pytest.mark.parametrize("sampler", ["bernoulli", "fisher_yates"])
@pytest.mark.parametrize("fraction", [0.02, 0.6, 0.9999])
def test_samples_of_several_pieces(sampler, fraction):
    params = {"sampler.name": sampler, "sampler.subsample": fraction, "objective.name": "mae"}
    assert_same_as_cpu(params, *awkward_table(20_000, 2))


@pytest.mark.parametrize("sign", [1, -1])
def test_the_longest_piece_full_of_the_largest_gradient_and_hessian(monkeypatch, sign):
    monkeypatch.setattr(splitter, "SHORTEST_PIECE", splitter.LONGEST_PIECE)
    n_rows, almost_two = 2 * splitter.LONGEST_PIECE + 1, 2.0 - 2.0**-40  # which is 2^30 units
    X = np.float32(np.arange(n_rows) == 7)[:, None]
    from_zero = bonsai.train({"booster.n_iters": 1}, X[:1], [0.0])
    y, weights = np.where(X[:, 0], 0.0, sign * 1.0), np.full(n_rows, almost_two)
    assert_same_as_cpu(DEEP, X, y, sample_weight=weights, init_model=from_zero)


@pytest.mark.parametrize("objective", ["mse", "huber"])
@pytest.mark.parametrize("n_slots", [1, 5, 16, 1000])
def test_levels_wider_than_the_room_for_histograms_or_than_a_guess(monkeypatch, n_slots, objective):
    monkeypatch.setattr(
        splitter, "LEVEL_BYTES", n_slots * 2 * 8 * 420
    )  # the table has 420 bins or so
    monkeypatch.setattr(grow, "WIDEST_GUESS", 32)
    monkeypatch.setattr(renewal, "LEAVES_AT_ONCE", 50)
    params = DEEP | {"tree.max_depth": 64, "objective.name": objective}
    model = assert_same_as_cpu(params, *awkward_table(200, 3))
    assert model.forest.trees[0].n_nodes > 140


@pytest.mark.parametrize("grower", ["leafwise", "depthwise"])
@pytest.mark.parametrize("n_slots", [3, 1000])
def test_splits_that_max_leaves_undoes(monkeypatch, n_slots, grower):
    monkeypatch.setattr(splitter, "LEVEL_BYTES", n_slots * 2 * 8 * 600)
    params = DEEP | {"tree.grower": grower, "tree.max_depth": 64, "tree.max_leaves": 45}
    X, y = awkward_table(400, 3)
    model = assert_same_as_cpu(params | {"objective.name": "huber"}, X, y)
    assert model.forest.trees[0].n_nodes == 2 * 45 - 1


def test_an_oblivious_level_is_never_divided_into_batches(monkeypatch):
    monkeypatch.setattr(splitter, "LEVEL_BYTES", 1)
    params = DEEP | {"tree.grower": "oblivious", "tree.max_depth": 9}
    model = assert_same_as_cpu(params, *awkward_table(300, 3))
    assert model.forest.trees[0].n_nodes > 4 * CONSTANTS["WARP"]


@pytest.mark.parametrize("max_bin", [255, 256, 8192, 8193, 65535])
def test_features_of_a_byte_of_one_window_and_of_several(max_bin):
    assert CONSTANTS["SHARED_CELLS"] == 8192
    n_values = np.arange(max_bin + 9.0)
    X = np.column_stack([n_values % 3, np.where(n_values < max_bin, n_values, np.nan)])
    y = 9.0 * (n_values == max_bin - 1) + 2.0 * (n_values < 1) + n_values % 3 / 9999
    model = assert_same_as_cpu(DEEP | {"bins.max_bin": max_bin}, X, y, eval_set=(X[-20:], y[-20:]))
    assert {0, max_bin - 2} <= {node.threshold for node in model.forest.trees[0].nodes}


@pytest.mark.parametrize("splitter_name", ["histogram", "random"])
@pytest.mark.parametrize("n_categories", [32, 33, 129, 255, 256, 1000])
def test_sets_of_several_words_and_rankings_longer_than_a_block(n_categories, splitter_name):
    X, y = awkward_table(3 * n_categories, 2)
    X[:, 1] = np.arange(len(y)) % n_categories
    params = DEEP | {"data.categorical": [1], "tree.category_penalty": 0}
    params |= {"tree.splitter": splitter_name}
    model = assert_same_as_cpu(params, X, y + 9 * np.sin(X[:, 1] ** 2), eval_set=(X, y))
    assert model.forest.trees[0].sets


def test_more_outputs_than_the_lanes_of_a_warp():
    X, y = awkward_table(140, 2)
    X[:, 1] = np.arange(len(y)) % 7
    params = DEEP | {"objective.name": "softmax", "tree.vector_leaves": True, "tree.max_depth": 2}
    params |= {"data.categorical": [1], "sampler.name": "goss"}
    assert_same_as_cpu(params, X, np.arange(len(y)) % 35)


@pytest.mark.parametrize("top_ranks", [3, 1000])
def test_queries_shorter_and_longer_than_a_block(top_ranks):
    sizes = [1, 2, 31, 64, 65, 300]
    X, y = awkward_table(sum(sizes), 2)
    group, grades = np.repeat(range(len(sizes)), sizes), np.abs(y).round()
    params = {"objective.name": "lambdarank", "objective.top_ranks": top_ranks}
    params |= {"booster.metrics": ["ndcg", "map@70"]}
    held_out = bonsai.EvalSet(X, grades, np.abs(y), group=group)
    assert_same_as_cpu(params, X, grades, group=group, eval_set=held_out)


def test_dart_drops_trees_whose_thresholds_are_no_cuts():
    X, y = awkward_table(300, 3)
    earlier = bonsai.train({"booster.n_iters": 2}, X * np.float32(1.1), y)
    params = {"booster.dart_drop_rate": 0.9, "booster.n_iters": 3}
    assert_same_as_cpu(params, X, y, init_model=earlier, eval_set=(X[:50], y[:50]))


@pytest.mark.parametrize("is_resident", [False, True])
def test_stages_and_leaves_in_several_runs(monkeypatch, cupy, is_resident):
    monkeypatch.setattr(predict, "RUN_BYTES", 1_500)
    monkeypatch.setattr(predict, "STAGED_SCORES", 2 * 3 * 200)
    X, y = awkward_table(200, 4)
    params = {"objective.name": "softmax", "booster.n_iters": 5, "tree.max_depth": 2}
    expected, model = (
        bonsai.train(params, X, np.abs(y).round() % 3, backend=name) for name in BOTH
    )
    rows = cupy.asarray(X) if is_resident else X
    assert np.array_equal(model.predict_leaf(rows), expected.predict_leaf(X))
    assert np.array_equal(list(model.staged_predict(rows)), list(expected.staged_predict(X)))


def test_a_tree_of_the_greatest_depth():
    X = np.eye(70)
    model = assert_same_as_cpu(
        DEEP | {"tree.max_depth": 64}, X, 1.2 ** np.arange(70.0) * (-1) ** np.arange(70)
    )
    assert model.forest.trees[0].n_nodes == 2 * 64 + 1


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("order", ["C", "F"])
def test_host_tables_sent_in_groups_stages_and_runs(monkeypatch, dtype, order):
    monkeypatch.setattr(binning, "LEAST_GROUP_BYTES", 1)
    monkeypatch.setattr(binning, "LONG_COLUMN", 400)
    monkeypatch.setattr(table, "STAGE_BYTES", 5_000)
    monkeypatch.setattr(table, "BYTES_A_THREAD", 1_000)
    monkeypatch.setattr(predict, "RUN_BYTES", 30_000)
    X, y = awkward_table(700, 37, dtype)
    X, weights = np.asarray(X, order=order), np.arange(len(y)) % 5
    params = {"bins.cuts": {0: [-1, 0.5], 17: []}}
    held_out = (X.astype(np.float32), y)
    assert_same_as_cpu(params, X, y, sample_weight=weights, eval_set=held_out, n_threads=3)


@pytest.mark.parametrize("max_bin", [2, 7, 255])
def test_bin_sizes_that_take_several_rounds_of_the_search(max_bin):
    random = np.random.default_rng(max_bin)
    n_rows = 140_000
    common = random.random(n_rows)
    X = np.column_stack([common, np.maximum(common, 0.9), np.round(random.pareto(0.7, n_rows))])
    y = np.sin(40 * common) + np.sin(X[:, 2])
    for feature in range(3):
        assert_same_as_cpu({"bins.max_bin": max_bin, "booster.n_iters": 1}, X[:, [feature]], y)


@pytest.mark.parametrize(("n_columns", "dtype"), [(128, "f4"), (129, "f4"), (64, "f8"), (65, "f8")])
def test_rows_that_just_fit_shared_memory_and_just_do_not(n_columns, dtype):
    params = {"booster.n_iters": CONSTANTS["ABREAST"] + 1, "tree.max_depth": 2}
    assert_same_as_cpu(params, *awkward_table(130, n_columns, np.dtype(dtype).type))


def test_of_equal_columns_in_several_tiles_the_first_wins():
    X, y = awkward_table(500, 1)
    model = assert_same_as_cpu({"tree.max_depth": 5}, np.repeat(X, 70, axis=1), y)
    assert {node.feature for node in model.forest.trees[0].nodes} == {-1, 0}
