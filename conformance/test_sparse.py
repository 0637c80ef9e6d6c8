"""A sparse matrix gives the model, the metrics and the predictions of its dense twin."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

from .harness.backends import MYPYC
from .harness.by_hand import Fitted
from .harness.cases import Run
from .harness.difference import assert_same
from .harness.strategies import SEEDS, cases, examples
from .test_learner_sizes import with_targets
from .test_sizes import DENSE, FEW_VALUES, SHARD, around, make_case

DENSITY = 1 / 8  # above which a table is binned as a dense one is
FAMILIES = 16  # pairs of siblings in a batch
ENCODED = 4_096  # rows that a task encodes
FORMATS = (sparse.csr_array, sparse.csc_matrix, sparse.coo_array)
FINE = {"min_data_in_leaf": 2, "n_iters": 1}


def with_tables(case, change):
    """The case with each of its tables changed."""
    sets = [(change(X), *rest) for X, *rest in case.arguments.get("eval_set", ())]
    queries = tuple((change(X), keywords) for X, keywords in case.queries)
    earlier = case.earlier and with_tables(case.earlier, change)
    case = replace(case, X=change(case.X), queries=queries, earlier=earlier)
    return case.with_arguments(eval_set=sets) if sets else case


def thinned(case, shares, seed=0):
    """The case with zeros for all but some shares of its cells, which the columns take in turn."""
    rng = np.random.default_rng(seed)

    def thin(X):
        X = np.asarray(X)
        return np.where(rng.random(X.shape) < np.resize(shares, X.shape[1]), X, 0)

    return with_tables(case, thin)


def assert_twins_match(backends, dense, kind=sparse.csr_array):
    __tracebackhide__ = True
    expected, case = Run(MYPYC, dense), with_tables(dense, kind)
    for backend in backends:
        if backend.accepts(case.params) and "reference" not in backend.module:
            for threaded in backend.at_each_thread_count():
                assert_same(expected, Run(threaded, case))
    return Fitted(expected.model).trees


@pytest.fixture
def check(backends):
    """Hold a case that is left sparse against its twin, and return the trees."""

    def check_twins(dense):
        assert np.count_nonzero(dense.X) <= DENSITY * dense.X.size
        trees = assert_twins_match([b for b in backends if b != MYPYC], dense)
        assert not trees[-1].is_leaf, "this case is too tame to test anything"
        return trees

    return check_twins


@pytest.mark.parametrize("kind", FORMATS)
def test_an_absent_entry_is_zero_and_not_missing(backend, kind):
    # The base score is 30 / 6 = 5. Only x ≤ 0, with the missing rows on the right, parts 0 from 10.
    X, y = [[-1.0], [0.0], [0.0], [np.nan], [np.nan], [2.0]], [0, 0, 0, 10, 10, 10]
    params = {"booster.n_iters": 1, "booster.learning_rate": 1, "tree.max_depth": 1}
    params |= {"tree.min_data_in_leaf": 1, "tree.lambda_l2": 0}
    model = backend.train(params, kind(np.array(X)), y)
    assert list(model.predict(kind(np.array(X)))) == y


@pytest.mark.parametrize("shares", [(0.1,), (0.3, 0.02, 0.0), (0.9, 0.3)], ids=str)
@examples(0.1)
@given(data=st.data(), seed=SEEDS, kind=st.sampled_from(FORMATS))
def test_generated_cases(backends, shares, data, seed, kind):
    case = data.draw(cases(sizes=(80, 200), widths=(3, 6)))
    assert_twins_match(backends, thinned(case, shares, seed), kind)


def sparse_case(n_rows, n_columns, shares, **settings):
    """A case whose labels follow what is left of its cells."""
    case = thinned(make_case(n_rows, n_columns, DENSE + FEW_VALUES, **settings), shares)
    effects = np.tanh(np.nan_to_num(np.float64(case.X)).clip(-9, 9))
    return replace(case, y=case.y / 9 + effects @ np.linspace(2, 1, n_columns))


@pytest.mark.large
@pytest.mark.parametrize("n_rows", [*around(ENCODED), SHARD + 300])
def test_tasks_and_shards_of_rows(check, n_rows):
    check(sparse_case(n_rows, 6, [0.3, 0.05, 0.01], n_iters=1, subsample=0.9))


@pytest.mark.large
@pytest.mark.parametrize("n_apart", around(2_400 // 8))
def test_a_node_with_an_eighth_of_the_rows_is_summed_by_cell(check, n_apart):
    case = sparse_case(2_400, 9, [0.1])
    case.X[:, 0] = np.arange(2_400) < n_apart
    root = check(replace(case, y=case.y + 50 * case.X[:, 0]))[0]
    assert (root.feature, root.right.cover) == (0, n_apart)


@pytest.mark.large
@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"splitter": "exact", "subsample": 0.7},
        {"splitter": "random", "sampler": "goss"},
        {"grower": "leafwise", "max_leaves": 150, "max_bin": 1_000},
        {"grower": "oblivious", "max_depth": 6},
        {"weights": "uneven", "feature_fraction": 0.7},
        {"targets": 3},
    ],
    ids=str,
)
def test_batches_of_families_that_are_routed_by_column_and_by_row(check, settings):
    # A full column has over four times the rows of a deep node, and a thin one has not.
    settings = FINE | {"max_depth": 7} | settings
    n_targets = settings.pop("targets", 1)
    case = sparse_case(1_500, 20, [1, 0.9, *[0.02] * 18], **settings)
    trees = check(with_targets(case, n_targets) if n_targets > 1 else case)
    assert len(trees[0].leaves) > 2 * FAMILIES


@pytest.mark.large
@pytest.mark.parametrize("entry", [1.0, -2.5])
@pytest.mark.parametrize("settings", [{}, {"max_bin": 2}, {"feature_fraction": 0.5}], ids=str)
def test_entries_that_are_all_alike(check, entry, settings):
    case = sparse_case(2_000, 12, [0.7, 0.1, 0.0, 0.01, 0.05, 0.02, 0.02, 0.1], **settings)
    check(with_tables(case, lambda X: np.where(X > 0, entry, 0.0)))
