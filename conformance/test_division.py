"""However the rows are divided among workers, the CPU backend's model is the same."""

import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from .harness.backends import Backend
from .harness.cases import Case, Run
from .harness.difference import assert_same
from .harness.strategies import SEEDS, cases, examples


@pytest.fixture(scope="session")
def cpu(backends):
    """The fastest build. No other backend divides its rows."""
    builds = [backend for backend in backends if backend.name.startswith("cpu-")]
    return builds[-1] if builds else pytest.skip("only the CPU backend divides rows")


def assert_division_changes_nothing(cpu, case, **options):
    __tracebackhide__ = True
    divided = Backend("divided", "conformance.harness.divided", cpu.options | options)
    expected, actual = Run(cpu, case), Run(divided, case)
    assert_same(expected, actual)
    assert expected.model.eval_history == actual.model.eval_history


@examples(0.6)
@given(data=st.data(), seed=SEEDS)
def test_the_division_of_the_rows_changes_nothing(cpu, data, seed):
    case = data.draw(cases())
    assume(case.params.get("tree.splitter") != "exact")
    assume(not callable(case.params.get("objective.name")))
    assert_division_changes_nothing(cpu, case, seed=seed)


@pytest.mark.large
@pytest.mark.parametrize(
    ("seed", "params"),
    list(
        enumerate(
            [
                {"objective.name": "mse", "tree.feature_fraction": 0.7},
                {"objective.name": "huber", "sampler.name": "goss", "tree.grower": "leafwise"},
                {"objective.name": "logloss", "sampler.subsample": 0.9, "bins.max_bin": 900},
                {"objective.name": "logloss", "tree.grower": "oblivious"},
            ]
        )
    ),
)
def test_nor_where_a_node_outgrows_packed_counts_only_with_all_its_shares(cpu, seed, params):
    random = np.random.default_rng(seed)
    X = random.normal(size=(150_000, 10)).astype(np.float32)
    X[:, 1], X[:, 2], X[:, 3] = np.sort(X[:, 1]), X[:, 2] > 2, np.round(X[:, 3] * 90)
    y = 1.0 * (X[:, :3].sum(axis=1) + X[:, 3] % 2 > 0)
    case = Case(params | {"booster.n_iters": 2, "data.categorical": [3]}, X, y)
    assert_division_changes_nothing(cpu, case, seed=seed, n_threads=1 + seed % 2)
