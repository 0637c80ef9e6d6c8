"""`bonsai demo`: train on generated data, then compare the backends' bytes."""

import hashlib
import sys
import time
from typing import Final

import numpy as np

from bonsai import fast, reference
from bonsai.fast.backends import cpu_variants
from bonsai.fast.data import Floats

N_ROWS: Final = 200_000
N_HELD_OUT: Final = 50_000
N_COLUMNS: Final = 20
NOISE: Final = 0.5
N_COMPARED_ROWS: Final = 1_000
N_COMPARED_TREES: Final = 10


def generated(n_rows: int, seed: int, n_columns: int = N_COLUMNS) -> tuple[Floats, Floats]:
    """A noisy target that is curved in some columns and ignores most. One column has gaps."""
    random = np.random.default_rng(seed)
    X = random.normal(size=(n_rows, n_columns))
    y = 3 * np.sin(X[:, 0]) + np.abs(X[:, 1]) + (X[:, 2] > 0.5) + 0.2 * X[:, 3]
    X[random.random(n_rows) < 0.1, 3] = np.nan
    return X, y + random.normal(scale=NOISE, size=n_rows)


def show_a_fit() -> None:
    """Train with the default settings, and measure on rows that the fit has not seen."""
    X, y = generated(N_ROWS, seed=0)
    began = time.perf_counter()
    model = fast.train({}, X, y, backend="cpu")
    seconds = time.perf_counter() - began
    print(
        f"Trained {model.n_iters} trees on {N_ROWS:,} rows of {N_COLUMNS} columns "
        f"in {seconds:.2f} s ({cpu_variants()[-1]})."
    )
    X, y = generated(N_HELD_OUT, seed=1)
    error = np.sqrt(np.mean((model.predict(X) - y) ** 2))
    print(f"Held-out RMSE {error:.3f}; the mean gives {y.std():.3f}, and the noise is {NOISE}.")


def show_the_backends() -> bool:
    """Train one model with each backend, and say whether all gave the same bytes."""
    print(f"\n{N_COMPARED_TREES} trees on {N_COMPARED_ROWS:,} rows, by each backend:")
    X, y = generated(N_COMPARED_ROWS, seed=2)
    params = {"booster.n_iters": N_COMPARED_TREES}
    files = {"reference": reference.train(params, X, y).to_bytes()}
    for backend in ("mypyc", "cpu"):
        files[backend] = fast.train(params, X, y, backend=backend).to_bytes()
    for backend, content in files.items():
        print(f"  {backend:<10} {len(content):,} bytes  {hashlib.sha256(content).hexdigest()}")
    return len(set(files.values())) == 1


def run() -> None:
    """Run the demonstration. It fails if a backend differs from the reference."""
    show_a_fit()
    if not show_the_backends():
        sys.exit("The models differ, which is a fault in this build of bonsai.")
    print("Every backend gives the same bytes as the reference.")
