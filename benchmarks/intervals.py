"""Coverage and width of `predict_interval` on real tables, beside an interval of constant width.

    python benchmarks/intervals.py FOLDER

FOLDER is what `compare.py --data` takes. Each row of each regression table is held out once. The
constant width is, in hindsight, the least that has the asked coverage around the same predictions.
"""

import argparse
import json
from functools import partial
from pathlib import Path

import numpy as np
from measure import timed
from pyarrow import parquet
from report import figure, table

from bonsai import BonsaiRegressor
from bonsai.folds import row_folds


def measured(path: Path, coverage: float, n_folds: int, threads: int) -> list[str]:
    rows = parquet.read_table(path)
    X, y = rows.drop_columns("target"), rows["target"].to_numpy()
    predicted, intervals, seconds = np.empty(len(y)), np.empty((len(y), 2)), 0.0
    for training, held in row_folds(len(y), n_folds, seed=1):
        regressor = BonsaiRegressor(intervals=True, n_jobs=threads)
        seconds += timed(partial(regressor.fit, X.take(training), y[training]))[0]
        predicted[held] = regressor.predict(X.take(held))
        intervals[held] = regressor.predict_interval(X.take(held), coverage)
    low, high = intervals.T
    share, width = np.mean((low <= y) & (y <= high)), np.mean(high - low)
    constant = 2.0 * np.quantile(np.abs(y - predicted), coverage)
    figures = map(figure, (width, constant, width / constant, seconds / n_folds))
    return [path.stem, f"{len(y):,}", f"{share:.1%}", *figures]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--coverage", type=float, default=0.9)
    parser.add_argument("--folds", type=int, default=3)
    parser.add_argument("--threads", type=int, default=2)
    given = parser.parse_args()
    index = json.loads((given.folder / "index.json").read_text())
    rows = [
        measured(given.folder / f"{name}.parquet", given.coverage, given.folds, given.threads)
        for name, entry in index.items()
        if entry["task"] == "regression"
    ]
    header = ["table", "rows", "covered", "mean width", "constant width", "ratio", "seconds a fit"]
    print(table(f"Intervals for a coverage of {given.coverage:.0%}", header, rows))


if __name__ == "__main__":
    main()
