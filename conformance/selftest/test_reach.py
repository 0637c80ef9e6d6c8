"""The generated cases reach far enough to be worth running."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bonsai.reference import params

from ..harness.backends import REFERENCE
from ..harness.by_hand import Fitted
from ..harness.cases import Run
from ..harness.strategies import OBJECTIVES, PARAMETERS, cases, parameters

pytestmark = pytest.mark.selftest


def test_every_parameter_and_objective_has_a_strategy():
    assert set(PARAMETERS) == set(params.FIELDS)
    assert set(OBJECTIVES) == {*params.OBJECTIVES, *params.SUPPLIED}


def test_every_parameter_is_drawn():
    drawn = set()

    @settings(settings.get_profile("gate"), max_examples=15, derandomize=True)
    @given(data=st.data())
    def survey(objective, data):
        drawn.update(data.draw(parameters(np.eye(8), {"objective.name": objective})))

    for objective in OBJECTIVES:
        survey(objective)
    assert drawn == set(PARAMETERS)


def test_most_cases_split():
    n_splits, n_sets = [], []

    @settings(settings.get_profile("gate"), max_examples=150, derandomize=True)
    @given(cases())
    def survey(case):
        trees = Fitted(Run(REFERENCE, case).model).trees
        n_splits.append(sum(len(tree.splits) for tree in trees))
        n_sets.append(sum(bool(node.categories) for tree in trees for node in tree.splits))

    survey()
    assert np.mean(np.array(n_splits) > 0) > 0.6
    assert np.mean(np.array(n_splits) > 3) > 0.25
    assert np.mean(np.array(n_sets) > 0) > 0.1
