"""SHAP values beside XGBoost's, for forests of the same number and depth of trees.

Each library explains its own model, from the array to the values. Run it where XGBoost is
installed, in the version that `environments.py` pins.

    python benchmarks/explanations.py
    python benchmarks/explanations.py --depths 6 8 10 --rows 100000
"""

import argparse
import time
from collections.abc import Callable
from importlib import import_module

import numpy as np
from adapters import ADAPTERS
from cases import Settings
from report import machine, table
from tables import Array, Data, Generated


def seconds_of(explain: Callable[[], Array], scores: Array) -> float:
    """One call, whose values must add up to the raw scores."""
    began = time.perf_counter()
    values = explain()
    seconds = time.perf_counter() - began
    if not np.allclose(values.sum(axis=-1), scores, atol=1e-3):
        raise SystemExit("the SHAP values do not add up to the raw scores")
    return seconds


def compare(data: Data, settings: Settings, threads: int, repeats: int) -> list[str]:
    """A line of the table. The libraries take turns, and the best time of each counts."""
    matrix_of, X = import_module("xgboost").DMatrix, data.X_batch
    ours, theirs = (ADAPTERS[name](settings, threads).fit(data) for name in ("bonsai", "xgboost"))
    runs = [
        (lambda: ours.pred_contribs(X, n_threads=threads), ours.predict(X, raw=True)),
        (
            lambda: theirs.predict(matrix_of(X, nthread=threads), pred_contribs=True),
            theirs.predict(matrix_of(X), output_margin=True),
        ),
    ]
    mine, peer = np.min([[seconds_of(*run) for run in runs] for _ in range(repeats)], axis=0)
    splits = ours.feature_importance("splits").sum(), sum(theirs.get_fscore().values())
    return [
        str(settings.depth),
        *(f"{count:,.0f}" for count in splits),
        *(f"{seconds:.3f}" for seconds in (mine, peer)),
        f"{peer / mine:.1f}×",
    ]


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add = parser.add_argument
    add("--rows", type=int, default=10_000, help="to explain")
    add("--columns", type=int, default=30)
    add("--trees", type=int, default=100)
    add("--depths", type=int, nargs="+", default=[6, 8])
    add("--threads", type=int, default=2)
    add("--repeats", type=int, default=3)
    given = parser.parse_args()
    data = Generated(100_000, given.columns, held_out=given.rows).build(1.0)
    lines = [
        compare(data, Settings(trees=given.trees, depth=depth), given.threads, given.repeats)
        for depth in given.depths
    ]
    title = f"SHAP values of {given.rows:,} rows, {given.trees} trees, {given.threads} threads"
    header = ["depth", "our splits", "XGBoost's", "our seconds", "XGBoost's", "speed-up"]
    print(table(title, header, lines), machine(), sep="\n\n")


if __name__ == "__main__":
    main()
