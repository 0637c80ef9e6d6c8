"""Seeded columns, labels and weights of every awkward kind. A new kind is one more entry."""

import numpy as np

F32, F64 = np.finfo(np.float32), np.finfo(np.float64)
MAGNITUDES = [
    *(0.0, 1.0, np.inf, 1e-40, 1e39),
    *(F32.smallest_subnormal, F32.smallest_normal, F32.max),
    *(F64.smallest_subnormal, 2 * F64.smallest_subnormal, F64.smallest_normal, F64.max),
]
EXTREMES = np.array([sign * float(value) for value in MAGNITUDES for sign in (1, -1)])

COLUMNS = {
    "normal": lambda rng, n: rng.normal(size=n),
    "codes": lambda rng, n: rng.integers(0, 5, n),
    "skewed codes": lambda rng, n: rng.geometric(0.25, n) * 37 % 101,
    "flag": lambda rng, n: rng.random(n) < 0.3,
    "tenths": lambda rng, n: rng.normal(size=n).round(1),
    "sorted": lambda rng, n: np.arange(n),
    "mostly zero": lambda rng, n: rng.exponential(size=n) * (rng.random(n) < 0.3),
    "both zeros": lambda rng, n: rng.choice([-0.0, 0.0, -1.0, 1.0], n),
    "infinities": lambda rng, n: rng.choice([-np.inf, np.inf, 0.5, 2.0], n),
    "extremes": lambda rng, n: rng.choice(EXTREMES, n),
    "any exponent": lambda rng, n: np.ldexp(rng.normal(size=n), rng.integers(-160, 140, n)),
    "float32 neighbours": lambda rng, n: 1.0 + rng.integers(0, 12, n) * 2.0**-24,
    "float64 neighbours": lambda rng, n: 1.0 + rng.integers(0, 6, n) * 2.0**-52,
    "timestamps": lambda rng, n: 1.7e9 + rng.integers(0, 300, n),
    "constant": lambda rng, n: np.full(n, 3.0),
}

# Each turns a signal of about unit size into labels. Those of `EXTREME_LABELS` strain the range.
REAL_LABELS = {
    "smooth": lambda rng, signal: signal,
    "whole": lambda rng, signal: np.round(2.0 * signal),
    "mostly zero": lambda rng, signal: np.maximum(signal - 0.5, 0.0),
    "outliers": lambda rng, signal: signal * np.where(rng.random(len(signal)) < 0.1, 1e3, 1.0),
}
EXTREME_LABELS = {
    "far from zero": lambda rng, signal: signal + 1e9,
    "tiny": lambda rng, signal: signal * 1e-140,
    "subnormal": lambda rng, signal: signal * 1e-310,
    "huge": lambda rng, signal: signal * 1e128,
}
LABELS = {
    "mse": REAL_LABELS | EXTREME_LABELS,
    "logloss": {
        "classes": lambda rng, signal: both_classes(signal > 0.0),
        "rare class": lambda rng, signal: both_classes(signal > 1.2),
        "probabilities": lambda rng, signal: both_classes(1.0 / (1.0 + np.exp(-signal))),
    },
    "poisson": {
        "counts": lambda rng, signal: rng.poisson(np.exp(signal)),
        "rates": lambda rng, signal: np.exp(signal) / 100.0,
        "huge counts": lambda rng, signal: np.minimum(np.exp(25.0 + 3.0 * signal), 1e13),
    },
    "gamma": {
        "amounts": lambda rng, signal: rng.gamma(2.0, np.exp(signal)),
        "any exponent": lambda rng, signal: np.exp(np.minimum(60.0 * signal, 29.0).clip(-600.0)),
    },
    "tweedie": {
        "claims": lambda rng, signal: rng.gamma(rng.poisson(np.exp(signal)), 300.0),
        "tiny claims": lambda rng, signal: np.maximum(signal, 0.0) / 1e6,
        "huge claims": lambda rng, signal: np.clip(signal * 1e13, 0.0, 1e13),
    },
    "softmax": {
        "three classes": lambda rng, signal: graded(signal, [-0.4, 0.4]),
        "two classes": lambda rng, signal: graded(signal, [0.0]),
        "a rare and an absent class": lambda rng, signal: graded(signal, [-1.2, 0.0, 0.0, 0.5]),
    },
    **dict.fromkeys(("mae", "huber", "quantile"), REAL_LABELS | EXTREME_LABELS),
    "lambdarank": {
        "five grades": lambda rng, signal: graded(signal, [-0.5, 0.0, 0.5, 1.0]),
        "few relevant": lambda rng, signal: graded(signal, [0.8]),
        "all grades": lambda rng, signal: graded(signal, np.linspace(-1.5, 1.5, 31)),
    },
    "custom": REAL_LABELS | EXTREME_LABELS,
}

GROUPS = {
    "one query": lambda rng, n: np.zeros(n),
    "runs": lambda rng, n: np.arange(n) // 7,
    "scattered": lambda rng, n: rng.integers(-2, 2, n) / 2,
    "many of one row": lambda rng, n: rng.geometric(0.2, n),
}

WEIGHTS = {
    "whole": lambda rng, n: rng.integers(1, 4, n),
    "uneven": lambda rng, n: rng.lognormal(size=n),
    "sum to one": lambda rng, n: rng.dirichlet(np.ones(n)),
    "some zero": lambda rng, n: np.where(np.arange(n) < 2, 1, rng.integers(0, 3, n)),
    "a few heavy": lambda rng, n: np.where(rng.random(n) < 0.2, 1e10, 1.0),
    "any exponent": lambda rng, n: 10.0 ** rng.uniform(-120, 19, n),
    "subnormal": lambda rng, n: rng.integers(1, 9, n) * 5e-324,
}

OFFSETS = {
    "small": lambda rng, n: rng.normal(size=n) / 4.0,
    "whole": lambda rng, n: rng.integers(-1, 2, n),
    "past the links": lambda rng, n: rng.choice([0.0, 0.0, 0.0, 0.0, 40.0, -40.0, 800, -800], n),
}


def both_classes(labels):
    """The first two rows, whose weights are never zero, hold one class each."""
    return np.concatenate([[0.0, 1.0], labels[2:]])


def graded(signal, limits):
    """Classes from 0 up, of which the first two rows hold the least and the greatest."""
    return np.concatenate([[0, len(limits)], np.digitize(signal[2:], limits)])


def draw(kind, rng, n_rows):
    """One kind of column, weights or offsets, as float64."""
    return np.asarray(kind(rng, n_rows), np.float64)


def features(rng, n_rows, kinds):
    """A float64 table. Each of `kinds` is a name in `COLUMNS` and a share of missing values."""
    columns = [
        np.where(rng.random(n_rows) < missing, np.nan, draw(COLUMNS[name], rng, n_rows))
        for name, missing in kinds
    ]
    return np.column_stack(columns)


def in_precision(X, dtype):
    """The table rounded. What is beyond float32 becomes infinite."""
    with np.errstate(over="ignore", under="ignore"):
        return X.astype(dtype)


def labels(kind, rng, X):
    """Labels that follow the rank of every column, and whether it is missing, with some noise."""
    signal = rng.normal(size=len(X)) / 3.0
    for column in X.T:
        distinct, rank = np.unique(column, return_inverse=True)
        effect = np.where(np.isnan(column), rng.normal(), 3.0 * (rank + 0.5) / len(distinct) - 1.5)
        signal += rng.choice([-1.0, 1.0]) * effect / np.sqrt(X.shape[1])
    return np.asarray(kind(rng, signal), np.float64)


def targets(kind, rng, X, n_targets):
    """`labels`, or a column of them for each of several targets."""
    columns = [labels(kind, rng, X) for _ in range(n_targets)]
    return columns[0] if n_targets == 1 else np.column_stack(columns)
