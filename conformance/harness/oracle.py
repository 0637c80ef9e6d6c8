"""Large cases, on which the oracle runs once for all backends and numbers of threads."""

import pytest

from .backends import MYPYC, REFERENCE
from .by_hand import Fitted
from .cases import Run
from .difference import assert_same


def assert_all_match(expected, backends):
    __tracebackhide__ = True
    for backend in backends:
        if backend not in (REFERENCE, expected.backend) and backend.accepts(expected.case.params):
            for threaded in backend.at_each_thread_count():
                assert_same(expected, Run(threaded, expected.case))


def against_oracle(backends, case, oracle=MYPYC):
    """Hold every backend against the oracle, and return the oracle's trees."""
    __tracebackhide__ = True
    if not any(backend.accepts(case.params) for backend in backends):
        pytest.skip("every backend under test declares that it refuses this splitter")
    expected = Run(oracle, case)
    assert_all_match(expected, backends)
    trees = Fitted(expected.model).trees
    assert not trees[-1].is_leaf, "this case is too tame to test anything"
    return trees
