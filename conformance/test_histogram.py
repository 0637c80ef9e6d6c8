"""The thresholds that each splitter offers a node."""

from math import inf

import pytest

from .harness.by_hand import fit

# The first column parts the rows whose second is 1 and 7 from those where it is 2 and 4.
INTERLEAVED = [[0, 1], [0, 7], [1, 2], [1, 4]]
LABELS = [0, 2, 100, 102]


def test_the_histogram_splitter_takes_the_lowest_cut_that_parts_a_node(backend):
    root = fit(backend, INTERLEAVED, LABELS, max_depth=2).root
    assert (root.left.threshold, root.right.threshold) == (1, 2)


def test_the_exact_splitter_halves_the_gap_within_the_node(backend):
    root = fit(backend, INTERLEAVED, LABELS, max_depth=2, splitter="exact").root
    assert (root.left.threshold, root.right.threshold) == ((1 + 7) / 2, (2 + 4) / 2)


@pytest.mark.parametrize(
    ("low", "high", "threshold"),
    [
        pytest.param(2.0**1023, 1.5 * 2.0**1023, 1.25 * 2.0**1023, id="the sum overflows"),
        pytest.param(1 + 2.0**-52, 1 + 2.0**-51, 1 + 2.0**-52, id="the midpoint rounds up"),
        pytest.param(1.0, inf, 1.0, id="the midpoint is inf"),
        pytest.param(-inf, 1.0, -inf, id="the midpoint is -inf"),
        pytest.param(-inf, inf, -inf, id="the midpoint is nan"),
    ],
)
def test_an_exact_threshold_always_parts_its_neighbours(backend, low, high, threshold):
    fitted = fit(backend, [low, high], [0, 1], splitter="exact")
    assert fitted.root.threshold == threshold
    assert fitted.predict([low, high]) == [0, 1]
