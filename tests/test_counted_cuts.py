"""Cuts found by counting in passes are the reference's, whatever the values and their order."""

import numpy as np
import pytest

from bonsai.fast import counted_cuts, streamed
from bonsai.fast.room import Room
from bonsai.fast.table import Grid
from bonsai.reference.binning import quantile_cuts

N = 6000


def columns(random, dtype):
    tiny = np.finfo(dtype).smallest_subnormal
    odd = [-np.inf, np.inf, 0.0, -0.0, tiny, -tiny, np.finfo(dtype).max, np.nan, 1.0]
    normal = random.normal(size=N)
    return {
        "normal": normal,
        "ascending": np.sort(normal),
        "descending": np.sort(normal)[::-1],
        "mostly zero": np.where(random.random(N) < 0.9, 0, normal),
        "common late": np.where(np.arange(N) > N // 2, 0.25, normal),
        "geometric": random.geometric(0.02, N),
        "geometric, sorted": np.sort(random.geometric(0.02, N)),
        "zipf": random.zipf(1.3, N),
        "extremes": random.choice(odd, N),
        "extremes among others": np.where(random.random(N) < 0.3, random.choice(odd, N), normal),
        "neighbours": 1 + np.finfo(dtype).eps * random.integers(0, 300, N),
        "missing at first": np.where(np.arange(N) < N // 2, np.nan, normal),
        "missing": np.full(N, np.nan),
        "constant": np.ones(N),
    }


def cuts_and_passes(X, max_bin, is_in_memory=False):
    passes = []

    def read(positions):
        passes.append(positions)
        return (Grid(part[:, positions], X.dtype.name) for part in np.array_split(X, 23))

    table = streamed.Streamed(read, Grid(X, X.dtype.name).fields, len(X), Room())
    table.is_in_memory = is_in_memory
    features = list(range(X.shape[1]))
    found = counted_cuts.counted_cuts(table, features, max_bin, lambda f, n: [*map(f, range(n))])
    return found, passes[1:]  # the first call looks at the first rows only


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("max_bin", [2, 16, 255, 4000])
@pytest.mark.parametrize(("rows_held", "is_in_memory"), [(16, False), (700, False), (16, True)])
def test_the_cuts_are_the_references(dtype, max_bin, rows_held, is_in_memory, monkeypatch):
    monkeypatch.setattr(streamed, "PIECE_ROWS", range(rows_held, rows_held))
    named = columns(np.random.default_rng(max_bin), dtype)
    X = np.column_stack(list(named.values())).astype(dtype)
    found, _ = cuts_and_passes(X, max_bin, is_in_memory)
    for place, name in enumerate(named):
        expected = quantile_cuts((X[:, place] + 0.0).tolist(), max_bin)
        assert found[place].values.tobytes() == np.array(expected).tobytes(), name
        assert found[place].has_missing == np.isnan(X[:, place]).any(), name


def test_two_passes_are_usual_and_a_sorted_column_alone_takes_two_more():
    X = np.random.default_rng(0).normal(size=(600_000, 2)).astype(np.float32)
    X[:, 1].sort()
    assert cuts_and_passes(X, 255)[1] == [[0, 1], [0, 1], [1], [1]]
