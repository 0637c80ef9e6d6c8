"""Cuts. A deep tree on labels that rise with the feature splits at every one of them."""

from math import inf, nan

import numpy as np
import pytest

from .harness.by_hand import fit


def cuts_of(backend, x, **settings):
    _, ranks = np.unique(x, return_inverse=True)
    root = fit(backend, x, ranks, max_depth=16, **settings).root
    return sorted({node.threshold for node in root.splits} - {inf})


def test_few_distinct_values_have_a_bin_each(backend):
    assert cuts_of(backend, [5, 1, 1, 1, 1, 3, 9], max_bin=4) == [1, 3, 5]


def test_cuts_lie_at_the_multiples_of_the_bin_size(backend):
    # 3 is the least size with 12 ≤ 4 · size, and also with 10 ≤ 4 · size.
    assert cuts_of(backend, np.arange(1, 13), max_bin=4) == [3, 6, 9]
    assert cuts_of(backend, np.arange(1, 11), max_bin=4) == [3, 6, 9]


def test_a_value_that_passes_a_multiple_is_a_cut_too(backend):
    # The size is 2, and the running totals are 1, 3, 4, 5, 6.
    assert cuts_of(backend, [1, 2, 2, 3, 4, 5], max_bin=3) == [2, 3]


def test_a_common_value_counts_for_one_bin_only(backend):
    # Capped at 2, the counts total 2 + 6 = 4 · 2, and run 2, 3, 4, 5, 6, 7, 8.
    assert cuts_of(backend, [0] * 100 + [1, 2, 3, 4, 5, 6], max_bin=4) == [0, 2, 4]


def test_the_default_is_255_bins(backend):
    assert cuts_of(backend, np.arange(1, 256)) == list(range(1, 255))
    assert cuts_of(backend, np.arange(1, 257)) == list(range(2, 256, 2))


def test_neither_weights_nor_missing_values_move_a_cut(backend):
    assert cuts_of(backend, [1, 2, 3, 4], max_bin=2, sample_weight=[9, 1, 1, 1]) == [2]
    assert cuts_of(backend, [1, 2, 3, 4, nan, nan, nan, nan], max_bin=2) == [2]


@pytest.mark.parametrize(
    "x",
    [
        pytest.param([-inf, -1e308, 1e308, inf], id="infinities"),
        pytest.param([1.7e9, 1.7e9 + 1, 1.7e9 + 2], id="timestamps"),
        pytest.param([-5e-324, 0.0, 5e-324, 1e-323], id="float64 subnormals"),
        pytest.param(np.float32([1e-40, 2e-40, 3e-40]), id="float32 subnormals"),
    ],
)
def test_any_two_values_are_told_apart(backend, x):
    assert cuts_of(backend, x) == [float(value) for value in x[:-1]]


def test_given_cuts_replace_the_quantiles_and_hold_their_own_value(backend):
    root = fit(backend, [1, 2, 3, 4], [1, 2, 3, 4], max_depth=2, cuts={0: [3.5, 2, 2]}).root
    assert [(node.threshold, node.left.cover) for node in root.splits] == [(2, 2), (3.5, 1)]


def test_given_cuts_leave_the_other_columns_alone(backend):
    root = fit(backend, [[1, 1], [2, 2]], [0, 1], cuts={0: []}).root
    assert (root.feature, root.threshold) == (1, 1)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_a_given_cut_is_rounded_to_its_column(backend, dtype):
    # The float32 0.1 is above the float64 0.1, and would fall on the wrong side of it.
    assert cuts_of(backend, dtype([0.1, 0.2]), cuts={0: [0.1]}) == [float(dtype(0.1))]


@pytest.mark.parametrize(("max_bin", "cut"), [(300, 399), (599, 399), (600, 400), (65_535, 400)])
def test_a_column_may_have_more_bins_than_a_byte_can_count(backend, max_bin, cut):
    # The label steps after 400. Below 600 bins it shares one with 401, and the cuts are odd.
    # Then 399 gains 199² · 400 / (200 · 600) = 132.003, and 401 only 132.001.
    x = list(range(600))
    assert fit(backend, x, [value > 400 for value in x], max_bin=max_bin).root.threshold == cut
