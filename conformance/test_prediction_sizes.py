"""The CPU predictors against the mypyc build, on both sides of each of their sizes."""

import math

import numpy as np
import pytest

from bonsai import Model
from bonsai.fast.cpu import layouts, predict
from bonsai.fast.data import Loaded, read_table
from bonsai.reference.forest import Objective

from .harness.forests import Nursery, chain, full, ragged

pytestmark = pytest.mark.large

BAND = 512  # rows that a sieve takes at once, in runs of 64
CUTS = np.linspace(-2.0, 2.0, 41)
PRECISIONS = ("float32", "float64")
THREE_CLASSES = Objective("softmax", classes=(0, 1, 2))


@pytest.fixture
def variants(backends):
    if names := [backend.name for backend in backends if backend.name.startswith("cpu-")]:
        return names
    pytest.skip("these are the sizes of the CPU backend")


@pytest.fixture
def check(variants, monkeypatch):
    """Predicts on each instruction set by the sieve, by the walker and by the short path."""
    monkeypatch.setattr(layouts, "CYCLES_A_STEP", 1000)

    def check(forest, X, **options):
        expected = Model(forest, {}, "mypyc").predict(X, **options)
        for variant in variants:
            model = Model(forest, {}, variant)
            for least_sifted_rows in (1, math.inf):
                monkeypatch.setattr(layouts, "LEAST_SIFTED_ROWS", least_sifted_rows)
                predicted = model.predict(
                    Loaded(read_table(X)), **options
                )  # this has no short path
                assert predicted.shape == expected.shape
                assert predicted.tobytes() == expected.tobytes(), (variant, least_sifted_rows)
            if "offset" not in options:
                assert model.predict(X[:5], **options).tobytes() == expected[:5].tobytes()
                assert (
                    np.array(model.predict_row(X[-1], **options)).tobytes()
                    == expected[-1].tobytes()
                )

    return check


def numbers(n_columns=6, precision="float32"):
    return Nursery([CUTS.astype(precision)] * n_columns, precision)


@pytest.mark.parametrize(
    "n_rows", [1, 7, 8, 9, 15, 16, 17, 63, 64, 65, BAND - 1, BAND, BAND + 1, 1100]
)
@pytest.mark.parametrize("precision", PRECISIONS)
def test_runs_and_bands_of_rows(check, n_rows, precision):
    nursery = Nursery([CUTS, CUTS[:3], 5, CUTS, CUTS], precision)
    trees = [nursery.tree(shape) for shape in (full(7), chain(12), full(0), full(2))]
    check(nursery.forest(trees), nursery.rows(n_rows))


@pytest.mark.parametrize("depth", [*range(11), 12, 13])
def test_full_trees_by_clusters_of_three_levels(check, depth):
    nursery = numbers()
    check(nursery.forest([nursery.tree(full(depth))]), nursery.rows(600))


@pytest.mark.parametrize("depth", [1, 2, 6, 8, 9, 12])
def test_oblivious_trees_whole_and_pruned(check, depth):
    nursery = Nursery([CUTS, CUTS, 9, CUTS])
    pruned = ragged(nursery.rng, 2 ** (depth - 1) + 1, depth)
    trees = [nursery.oblivious(shape, depth) for shape in (full(depth), pruned, chain(depth))]
    check(nursery.forest(trees), nursery.rows(600))


def test_a_level_that_differs_only_in_its_missing_rows_is_not_oblivious(check):
    nursery = Nursery([[0.0]] * 2)
    levels = [nursery.question(0), nursery.question(1)]
    tree = nursery.tree(full(2), levels=levels)
    nodes = [node._replace(missing_left=index == 4) for index, node in enumerate(tree.nodes)]
    check(nursery.forest([tree.with_nodes(nodes)]), nursery.rows(100, missing=0.4))


@pytest.mark.parametrize("n_leaves", [3, 16, 17, 31, 128, 129, 255, 256, 257, 1000])
def test_ragged_trees_whose_codes_fill_a_byte_or_need_two(check, n_leaves):
    nursery = numbers(40)
    least = (n_leaves - 1).bit_length()
    shapes = [ragged(nursery.rng, n_leaves, depth) for depth in (least, least + 1, least + 2, 64)]
    check(nursery.forest(map(nursery.tree, shapes)), nursery.rows(530))


@pytest.mark.parametrize("depth", [8, 9, 16, 17, 64])
def test_chains_are_followed_to_their_ends(check, depth):
    nursery = Nursery([[0.0]] * depth)
    questions = [nursery.question(feature) for feature in range(depth)]
    onward = np.where(np.arange(depth, 0, -1) % 2, 1.0, -1.0)
    X = np.where(np.eye(depth + 1, depth), -onward, onward)  # row k leaves at level k
    check(nursery.forest([nursery.tree(chain(depth), levels=questions)]), X)


@pytest.mark.parametrize("shape", [full(16), (full(16), None)], ids=["65536", "65537"])
def test_the_most_leaves_that_a_sieve_takes(check, shape):
    nursery = numbers(30)
    tree = nursery.tree(shape, levels=[nursery.question() for _ in range(17)])
    check(nursery.forest([tree]), nursery.rows(200))


@pytest.mark.parametrize(
    "n", [1, 12, 13, 24, 25, 31, 32, 33, 64, 128, 248, 254, 255, 256, 510, 600]
)
@pytest.mark.parametrize("precision", PRECISIONS)
def test_ladders_of_thresholds(check, n, precision):
    nursery = Nursery([np.linspace(-1.0, 1.0, n, dtype=precision)], precision)
    check(nursery.forest(nursery.stumps(0)), nursery.rows(300))


def test_thresholds_that_float32_cannot_tell_apart(check):
    nursery = Nursery([1.7e9 + np.arange(300)], "float64")
    check(nursery.forest(nursery.stumps(0)), nursery.rows(300))


@pytest.mark.parametrize("trained", PRECISIONS)
@pytest.mark.parametrize("given", PRECISIONS)
@pytest.mark.parametrize("n_plain", [0, 41])
def test_thresholds_that_float32_cannot_hold(check, trained, given, n_plain):
    odd = [0.0, 0.1, 1 + 2**-24, 1e-45, 1e-320, 3.4028235e38, 1e39, 1e300, math.inf]
    nursery = Nursery([[*odd, *(-x for x in odd), *CUTS[:n_plain]]], trained)
    check(nursery.forest(nursery.stumps(0)), nursery.rows(520, given))


@pytest.mark.parametrize("n_categories", [1, 8, 9, 255, 256, 257, 65_535])
@pytest.mark.parametrize("n_sets", [1, 8, 9, 70])
def test_tables_of_sets(check, n_categories, n_sets):
    nursery = Nursery([n_categories])
    check(nursery.forest([nursery.tree(full(1)) for _ in range(n_sets)]), nursery.rows(520))


def test_bands_with_and_without_missing_values_take_turns(check):
    nursery = numbers()
    X = nursery.rows(4 * BAND, missing=0.0)
    X[BAND + 3, 2] = X[4 * BAND - 1] = math.nan
    check(nursery.forest([nursery.tree(full(5)), nursery.tree(chain(9))]), X)


def unaligned(X):
    buffer = np.empty(X.nbytes + 1, np.uint8)[1:].view(X.dtype).reshape(X.shape)
    buffer[:] = X
    return buffer


LAYOUTS = {
    "C": np.ascontiguousarray,
    "Fortran": np.asfortranarray,
    "backwards": lambda X: X[::-1, ::-1],
    "rows backwards": lambda X: X[::-1],
    "every other column": lambda X: X.repeat(2, axis=1)[:, ::2],
    "one row repeated": lambda X: np.broadcast_to(X[0], X.shape),
    "unaligned": unaligned,
    "other byte order": lambda X: X.astype(X.dtype.newbyteorder()),
}


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("n_columns", [1, 3, 4, 5, 19])
@pytest.mark.parametrize("precision", PRECISIONS)
def test_layouts_in_memory(check, layout, n_columns, precision):
    nursery = numbers(n_columns, precision)
    forest = nursery.forest([nursery.tree(full(4))])
    for n_rows in (1, 3, BAND + 11):
        check(forest, LAYOUTS[layout](nursery.rows(n_rows)))


@pytest.mark.parametrize("n_trees", [0, 1, 7, 8, 9, 17, 900])
def test_a_few_rows_walk_eight_trees_at_a_time(check, n_trees):
    nursery = Nursery([CUTS] * 30 + [4])
    trees = [nursery.tree(ragged(nursery.rng, 1 + index % 29)) for index in range(n_trees)]
    check(nursery.forest(trees), nursery.rows(5))


@pytest.mark.parametrize("n_rows", [1, 5, 600])
@pytest.mark.parametrize("options", [{}, {"raw": True}, {"n_iters": 0}, {"n_iters": 2}], ids=str)
def test_rounds_of_vector_leaves_and_of_one_tree_an_output(check, n_rows, options):
    nursery = Nursery([CUTS, 7, CUTS])
    trees = []
    for shape in (full(3), ragged(nursery.rng, 300), full(0)):
        trees.append(nursery.tree(shape, width=3))
        trees += [nursery.tree(shape, output=output) for output in range(3)]
    check(nursery.forest(trees, THREE_CLASSES), nursery.rows(n_rows), **options)


@pytest.mark.parametrize("n_threads", [1, 2, 3, 5])
@pytest.mark.parametrize("name", ["logloss", "poisson"])
def test_blocks_and_threads_keep_each_row_with_its_offset(check, monkeypatch, n_threads, name):
    monkeypatch.setattr(predict, "CYCLES_A_THREAD", 1)
    monkeypatch.setattr(predict, "CYCLES_A_TASK", 1)
    nursery = numbers()
    forest = nursery.forest([nursery.tree(full(3))], Objective(name))
    check(forest, nursery.rows(2100), offset=nursery.rng.random(2100), n_threads=n_threads)


@pytest.mark.parametrize("n_rows", [4095, 4700])
def test_a_long_table_is_evaluated_through_a_sieve(variants, n_rows):
    nursery = Nursery([CUTS, 7, CUTS])
    forest = nursery.forest([nursery.tree(full(5), output=i % 3) for i in range(9)], THREE_CLASSES)
    X, y = nursery.rows(n_rows), nursery.rng.integers(0, 3, n_rows)
    expected = Model(forest, {}, "mypyc").evaluate(X, y)
    for variant in variants:
        assert Model(forest, {}, variant).evaluate(X, y, n_threads=2) == expected
