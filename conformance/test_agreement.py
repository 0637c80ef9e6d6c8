"""Every backend against the reference, on generated cases: bytes, metrics and predictions."""

from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from .harness.backends import REFERENCE
from .harness.cases import Run
from .harness.difference import assert_same
from .harness.strategies import OBJECTIVES, cases, examples, tied_categories
from .harness.tables import in_precision


def assert_all_agree(backends, case):
    expected = Run(REFERENCE, case)
    for backend in backends:
        if not backend.accepts(case.params):
            backend.check_refusal(case.params, case.X, case.y, **case.arguments)
        elif backend is not REFERENCE:
            assert_same(expected, Run(backend, case))


@pytest.mark.parametrize("objective", OBJECTIVES)
@examples(1.5)
@given(data=st.data())
def test_any_fit_has_the_bits_of_the_reference(backends, objective, data):
    assert_all_agree(backends, data.draw(cases({"objective.name": objective})))


@examples()
@given(case=cases(), precision=st.sampled_from(["float64", "float32"]))
def test_so_has_a_fit_that_continues_one_on_other_rows_in_either_precision(
    backends, case, precision
):
    earlier = case.with_rows(slice(2 + len(case.y) // 2))
    earlier = replace(earlier, X=in_precision(earlier.X, precision))
    assert_all_agree(backends, replace(case, earlier=earlier))


@examples(0.6)
@given(case=tied_categories())
def test_so_has_a_fit_whose_categories_tie(backends, case):
    assert_all_agree(backends, case)


def test_a_backend_refuses_nothing_but_the_exact_splitter_and_callables(backend):
    assert not backend.refuses_too_much
