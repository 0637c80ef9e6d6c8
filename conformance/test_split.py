"""Which split a node takes: missing values, ties, the three minimums and rounding noise."""

from math import inf, nan

import pytest

from .harness.by_hand import fit

# The gradients are 6, 0, −2, −4. After 1, 2 and 3 rows, the gains are 48, 36 and 64/3.
X, Y = [1, 2, 3, 4], [2, 8, 10, 12]


@pytest.fixture(params=["histogram", "exact"])
def stump(request, backend):
    """Both splitters scan alike. They differ in a threshold's value, not in the rows it parts."""
    return lambda x, y, **settings: fit(backend, x, y, splitter=request.param, **settings)


@pytest.mark.parametrize(("label", "goes_left"), [(0, True), (6, False)])
def test_missing_rows_join_the_side_that_they_resemble(stump, label, goes_left):
    fitted = stump([1, 2, nan], [0, 6, label])
    assert fitted.root.missing_left is goes_left
    assert fitted.root.gain == 4**2 / 1 + 4**2 / 2
    assert fitted.predict([1, 2, nan]) == [0, 6, label]


def test_missing_against_the_rest_is_a_split_at_infinity(stump):
    fitted = stump([1, inf, nan, nan], [0, 0, 6, 6])
    assert (fitted.root.threshold, fitted.root.missing_left) == (inf, False)
    assert fitted.predict([-inf, inf, nan]) == [0, 0, 6]


@pytest.mark.parametrize("value", [3.0, nan])
def test_a_column_of_one_value_is_not_split(stump, value):
    assert stump([value] * 4, Y).root.is_leaf


@pytest.mark.parametrize(
    ("y", "goes_left"), [([0, 4, 4, 4], False), ([0, 0, 4, 4], True), ([0, 0, 0, 4], True)]
)
def test_a_node_without_missing_rows_sends_them_to_its_larger_child(stump, y, goes_left):
    fitted = stump(X, y)
    assert fitted.root.missing_left is goes_left
    assert fitted.predict([nan]) == [0 if goes_left else 4]


def test_the_larger_child_is_that_of_more_rows_not_more_weight(stump):
    assert not stump([1, 2, 3], [0, 4, 4], sample_weight=[6, 1, 1]).root.missing_left


def test_a_tie_goes_to_the_lowest_feature_even_at_a_higher_threshold(stump):
    assert stump([[0, 9, 1], [0, 8, 2], [0, 7, 3]], [0, 3, 3]).root.feature == 1


def test_then_to_the_lowest_threshold(stump):
    # Parting either end row gains 0.5² / 1 + 0.5² / 3.
    assert stump(X, [0, 1, 1, 0]).root.left.cover == 1


def test_the_lowest_threshold_comes_before_missing_left(stump):
    # {−1} against the rest and the rest against {1} both gain 1 + 1/3.
    root = stump([1, 2, 3, nan], [-1, 0, 1, 0]).root
    assert (root.left.cover, root.missing_left) == (1, False)


def test_and_last_to_missing_left(stump):
    # The missing row's gradient is 0, so the gain is 1/2 + 1 with it on either side.
    root = stump([1, 2, nan], [-1, 1, 0]).root
    assert (root.gain, root.missing_left) == (1.5, True)


@pytest.mark.parametrize("x", [X, X[::-1]], ids=["short left", "short right"])
@pytest.mark.parametrize(
    ("minimum", "value", "gain"),
    [
        ("min_data_in_leaf", 1, 48),
        ("min_data_in_leaf", 2, 36),
        ("min_data_in_leaf", 3, 0),
        ("min_child_hess", 1, 48),
        ("min_child_hess", 1.001, 36),
        ("min_child_hess", 2.001, 0),
        ("min_gain_to_split", 47.999, 48),
        ("min_gain_to_split", 48, 0),
    ],
)
def test_a_child_may_equal_its_minimum_but_a_gain_must_pass_it(stump, x, minimum, value, gain):
    assert stump(x, Y, **{minimum: value}).root.gain == gain


def test_weights_count_toward_the_hessian_but_not_toward_the_rows(stump):
    assert stump(X, Y, sample_weight=[2] * 4, min_child_hess=2).root.gain == 2 * 48
    assert stump(X, Y, sample_weight=[2] * 4, min_data_in_leaf=2).root.gain == 2 * 36


@pytest.mark.parametrize("scale", [1.0, 2.0**-300, 2.0**300])
@pytest.mark.parametrize(("gap", "is_split"), [(2.0**-21, False), (1.25 * 2.0**-21, True)])
def test_a_gain_must_pass_rounding_noise_at_any_scale(stump, scale, gap, is_split):
    # Parting the labels 1 and 1 + gap gains gap² / 2, and the children score 1 + (1 + gap)².
    assert (gap**2 / 2 > 2.0**-44 * (1 + (1 + gap) ** 2)) is is_split
    y = [label * scale for label in (-1 - gap, -1, 1, 1 + gap)]
    assert stump(X, y, max_depth=2).root.right.gain == (gap * scale) ** 2 / 2 * is_split
