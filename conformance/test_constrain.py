"""Monotone constraints, while a tree grows and after its leaves are renewed."""

import pytest

from .harness.by_hand import fit


@pytest.fixture(params=[1, -1], ids=["rising", "falling"])
def sign(request):
    """Each case is written for a rising constraint, and mirrored for a falling one."""
    return request.param


def times(sign, values):
    return [sign * value for value in values]


def test_a_split_in_the_wrong_order_gives_way_to_a_lesser_one(backend, sign):
    y = times(sign, [8, -8, 2, -2])
    assert fit(backend, [1, 2, 3, 4], y).root.threshold == 1  # 8 against −8/3
    assert fit(backend, [1, 2, 3, 4], y, monotone_constraints=[sign]).root.is_leaf
    y = times(sign, [8, -8, -2, 2])
    root = fit(backend, [1, 2, 3, 4], y, monotone_constraints=[sign]).root
    assert (root.threshold, root.leaves) == (3, times(sign, [-2 / 3, 2]))


def test_the_midpoint_of_a_split_bounds_all_beneath_it(backend, sign):
    X, y = [[0, 0], [0, 1], [1, 0], [1, 1]], times(sign, [-10, 2, 4, 4])
    root = fit(backend, X, y, max_depth=2, monotone_constraints=[sign, 0]).root
    # The root's children are worth −4 and 4, so the leaf that would be 2 stops at 0.
    assert root.leaves == times(sign, [-10, 0, 4])
    assert root.left.gain == (10**2 + 0) - 8**2 / 2


@pytest.mark.parametrize(
    ("outlier", "step", "leaves"),
    [
        # The left child is worth (3 · −6 + 24) / 4 = 1.5, and (1.5 + 6) / 2 = 3.75.
        (20, 0, [-6, 3.75, 6]),
        # It is worth (3 · −6 + 104) / 4 = 21.5, above the right one: both meet at 13.75.
        (100, 0, [-6, 13.75, 13.75]),
        # That midpoint is first clamped to the root's own bounds.
        (100, 5, [-5, 5, 5]),
    ],
)
def test_bounds_are_derived_again_from_renewed_leaves(backend, sign, outlier, step, leaves):
    X = [[0, 0], [0, 0], [0, 0], [0, 1], [1, 0], [1, 0]]
    y = times(sign, [-10, -10, -10, outlier, 2, 2])  # from the median −4: −6, outlier + 4, 6
    settings = {"monotone_constraints": [sign, 0], "max_delta_step": step}
    root = fit(backend, X, y, objective="mae", max_depth=2, **settings).root
    assert root.leaves == times(sign, leaves)


def test_max_delta_step_alone_bounds_renewed_leaves(backend):
    assert fit(backend, [0, 1], [-9, 9], objective="mae", max_delta_step=3).root.leaves == [-3, 3]
