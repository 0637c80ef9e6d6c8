"""Small tables and shortcuts that the tests share."""

import os
import subprocess
import sys
import textwrap
from pathlib import Path

import numpy as np
import pytest

import bonsai

ROOT = Path(__file__).resolve().parent.parent
FEW = {"booster.n_iters": 3, "tree.min_data_in_leaf": 2}
REGRESSIONS = ["mse", "mae", "huber", "quantile"]

only_on_linux = pytest.mark.skipif(sys.platform != "linux", reason="uses Linux's own interfaces")


def table(n_rows=60, n_columns=3, seed=0):
    """Normal features, and a noisy label that depends on the first two."""
    random = np.random.default_rng(seed)
    X = random.normal(size=(n_rows, n_columns))
    return X, 2 * X[:, 0] + np.sin(3 * X[:, 1]) + random.normal(scale=0.1, size=n_rows)


def houses(n_rows=300):
    """A frame with every kind of column, under names that could be taken for markup."""
    import pandas as pd

    random = np.random.default_rng(0)
    size, days = random.normal(size=n_rows), random.integers(0, 900, n_rows)
    columns = {
        "$x$": np.where(random.random(n_rows) < 0.1, np.nan, size),
        "<script>": random.choice(["$a$", "</svg><img src=x>", "_c"], n_rows),
        "built": pd.Timestamp("2020-01-01") + pd.to_timedelta(days, "D"),
        "waited": pd.to_timedelta(random.integers(0, 40, n_rows), "D"),
        "$\\frac$ & 北": random.normal(size=n_rows).astype(np.float32),
    }
    y = 2 * size + 4 * (columns["<script>"] == "$a$") + days / 300 + columns["waited"].days / 20
    return pd.DataFrame(columns), np.asarray(y)


def labels_for(objective, y):
    """Labels that the objective accepts, in the order of `y`."""
    if objective == "logloss":
        return (y > 0).astype(float)
    if objective == "softmax":
        return np.digitize(y, [-1, 1])
    if objective in ("poisson", "tweedie"):
        return np.round(np.exp(y / 2))
    return np.exp(y / 2) if objective == "gamma" else y


def r_squared(y, predicted):
    return 1 - np.mean((y - predicted) ** 2) / np.var(y)


def fitted_bytes(*arguments, **options):
    """The model file, on which the reference and the default backend must agree."""
    content = bonsai.train(*arguments, **options).to_bytes()
    assert content == bonsai.reference.train(*arguments, **options).to_bytes()
    return content


def refusal(*arguments, **options):
    """The message with which both the reference and the default backend refuse a fit."""
    messages = []
    for train in (bonsai.train, bonsai.reference.train):
        with pytest.raises(ValueError, match=r"\w") as caught:
            train(*arguments, **options)
        messages.append(str(caught.value))
    assert messages[0] == messages[1]
    return messages[0]


def run_python(script, *arguments, status=0, **environment):
    """What a script prints in a new interpreter. It can import `tests.support`."""
    inherited = {name: value for name, value in os.environ.items() if not name.startswith("OMP_")}
    done = subprocess.run(
        [sys.executable, "-c", textwrap.dedent(script), *map(str, arguments)],
        env=inherited | environment,
        cwd=ROOT,
        capture_output=True,
        text=True,
        timeout=120,
    )
    assert done.returncode == status, done.stderr
    return done.stdout.strip()
