"""Leaf values and gains under the penalties and `max_delta_step`."""

import pytest

from .harness.by_hand import about, fit

X, Y = [0, 0, 1, 1], [0, 0, 8, 8]  # G = ±8 and H = 2 on each side; G = 0 in the parent


def test_l2_adds_to_the_hessian(backend):
    root = fit(backend, X, Y, lambda_l2=2).root
    assert root.leaves == [-8 / (2 + 2), 8 / (2 + 2)]
    assert root.gain == 2 * 8**2 / (2 + 2)


def test_l1_shrinks_the_gradient(backend):
    root = fit(backend, X, Y, lambda_l1=2).root
    assert root.leaves == [-(8 - 2) / 2, (8 - 2) / 2]
    assert root.gain == 2 * (8 - 2) ** 2 / 2


def test_l1_shrinks_no_further_than_zero(backend):
    assert fit(backend, X, Y, lambda_l1=9).root.leaves == [0]


def test_the_gain_is_less_the_score_of_the_parent(backend):
    node = fit(backend, [1, 2, 3, 4], [-8, -8, 6, 10], max_depth=2).root.right
    assert node.gain == (6**2 + 10**2) - 16**2 / 2


@pytest.mark.parametrize(("l1", "l2"), [(0, 0), (2, 1)])
def test_a_clamped_leaf_scores_twice_its_fall_in_loss(backend, l1, l2):
    root = fit(backend, X, Y, max_delta_step=1.5, lambda_l1=l1, lambda_l2=l2).root
    assert root.leaves == [-1.5, 1.5]
    fall = 8 * 1.5 - (2 + l2) * 1.5**2 / 2 - l1 * 1.5
    assert root.gain == 2 * fall + 2 * fall


@pytest.mark.parametrize(
    ("objective", "label", "step", "by_default"),
    [
        ("logloss", 1, 0.9 / (0.1 * 0.9), 4),
        ("poisson", 10, (10 - 1) / 1, 4),
        ("mse", 10, 10 - 1, 9),
    ],
)
def test_only_a_link_limits_the_step_by_default(backend, objective, label, step, by_default):
    x, y = [0] * 9 + [1], [0] * 9 + [label]
    assert fit(backend, x, y, objective=objective).root.right.value == by_default
    assert fit(backend, x, y, objective=objective, max_delta_step=0).root.right.value == about(step)


def test_a_leaf_without_curvature_has_no_value_and_no_score(backend):
    # The last row's probability is 1, so G = 1 and H = 0. The others' is 1/3: G = −1, H = 2/3.
    fitted = fit(backend, [0, 0, 0, 1], [0, 1, 1, 0], objective="logloss", offset=[0, 0, 0, 100])
    assert fitted.root.leaves == about([1 / (2 / 3), 0])
    assert fitted.root.gain == about((-1) ** 2 / (2 / 3) + 0 - 0)
