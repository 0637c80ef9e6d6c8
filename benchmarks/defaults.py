"""Held-out loss and processor time of each library's estimator, with nothing set.

    python benchmarks/defaults.py --data FOLDER [--splits 3] [TABLE ...]

The folder has a Parquet file for each table, with a `target` column, and an `index.json` that gives
each one's `task`: regression, poisson, binary or multiclass. A split holds out a random fifth. The
loss is RMSE, Poisson deviance or log loss. Times are the process's, summed over its threads, so a
busy machine changes them little. The peers' results are kept, and measured only once.
"""

import argparse
import json
import statistics
import time
from collections.abc import Callable
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

OURS, YARDSTICK = "bonsai", "catboost"
CLASSIFYING = ("binary", "multiclass")
BATCH_ROWS = 20_000


@dataclass(frozen=True)
class Split:
    task: str
    X: Any
    y: Any
    X_test: Any
    y_test: Any


class Result(NamedTuple):
    loss: float
    fit_seconds: float
    predict_seconds: float


def split_of(path: Path, task: str, seed: int) -> Split:
    """A table's rows, shuffled and parted. Missing text is a category, which CatBoost needs."""
    X = import_module("pandas").read_parquet(path)
    X = X.iloc[np.random.default_rng(seed).permutation(len(X))]
    y = X.pop("target").to_numpy()
    if task in CLASSIFYING:
        y = np.unique(y, return_inverse=True)[1]
    for name in categories_of(X):
        X[name] = X[name].astype(object).fillna("missing").astype(str).astype("category")
    size = len(X) * 4 // 5
    return Split(task, X.iloc[:size], y[:size], X.iloc[size:], y[size:])


def categories_of(X: Any) -> list[str]:
    return list(X.select_dtypes("category"))


def estimator(library: str, split: Split, threads: int) -> Any:
    """The library's own, told only the objective, the threads, and to keep quiet."""
    prefix, poisson, options = {
        "bonsai": ("Bonsai", "poisson", {"n_jobs": threads}),
        "catboost": (
            "CatBoost",
            "Poisson",
            {
                "thread_count": threads,
                "cat_features": categories_of(split.X),
                "verbose": False,
                "allow_writing_files": False,
            },
        ),
        "lightgbm": ("LGBM", "poisson", {"n_jobs": threads, "verbose": -1}),
        "xgboost": ("XGB", "count:poisson", {"n_jobs": threads, "enable_categorical": True}),
    }[library]
    kind = "Classifier" if split.task in CLASSIFYING else "Regressor"
    objective = {"objective": poisson} if split.task == "poisson" else {}
    return getattr(import_module(library), prefix + kind)(**options, **objective)


def loss_of(split: Split, predictions: Any) -> float:
    metrics = import_module("sklearn.metrics")
    if split.task in CLASSIFYING:
        return float(metrics.log_loss(split.y_test, predictions, labels=np.unique(split.y)))
    if split.task == "poisson":
        return float(metrics.mean_poisson_deviance(split.y_test, predictions))
    return float(metrics.root_mean_squared_error(split.y_test, predictions))


def seconds(call: Callable[[], Any]) -> float:
    began = time.process_time()
    call()
    return time.process_time() - began


def measure(library: str, split: Split, threads: int) -> Result:
    """Fit, judge, and then time the prediction of a batch of the held-out rows, repeated."""
    model = estimator(library, split, threads)
    fit_seconds = seconds(lambda: model.fit(split.X, split.y))
    predict = model.predict_proba if split.task in CLASSIFYING else model.predict
    options = {"thread_count": threads} if library == "catboost" else {}
    loss = loss_of(split, predict(split.X_test, **options))
    batch = split.X_test.iloc[np.arange(BATCH_ROWS) % len(split.X_test)]
    return Result(loss, fit_seconds, seconds(lambda: predict(batch, **options)))


def result_of(library: str, table: str, task: str, seed: int, arguments: Any) -> Result:
    """`measure`, or what it gave before for this release of a peer."""
    version = import_module(library).__version__
    kept = arguments.cache / f"{library}-{version}-{table}-{seed}-{arguments.threads}.json"
    if library != OURS and kept.exists():
        return Result(*json.loads(kept.read_text()))
    split = split_of(arguments.data / f"{table}.parquet", task, seed)
    result = measure(library, split, arguments.threads)
    if library != OURS:
        kept.parent.mkdir(parents=True, exist_ok=True)
        kept.write_text(json.dumps(result))
    return result


def show(name: str, cells: list[str]) -> None:
    print(f"| {name} | {' | '.join(cells)} |", flush=True)


def summarise(ours: list[Result], theirs: list[Result]) -> dict[str, float]:
    """One library's figures over all tables, as shares of the yardstick's."""
    losses = [own.loss / other.loss for own, other in zip(ours, theirs, strict=True)]
    totals = Result(*np.sum(ours, axis=0) / np.sum(theirs, axis=0))
    return {
        "loss, geometric mean": statistics.geometric_mean(losses),
        "loss, median table": statistics.median(losses),
        "loss, worst table": max(losses),
        "total fit time": totals.fit_seconds,
        "total prediction time": totals.predict_seconds,
    }


def parse_arguments() -> Any:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("tables", nargs="*", help="by default all but those for ranking")
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--splits", type=int, default=3)
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--libraries", default="bonsai,lightgbm,xgboost", help="beside CatBoost")
    parser.add_argument("--cache", type=Path, default=Path.home() / ".cache/bonsai/defaults")
    return parser.parse_args()


def main() -> None:
    arguments = parse_arguments()
    index = json.loads((arguments.data / "index.json").read_text())
    tasks = {name: facts["task"] for name, facts in index.items() if facts["task"] != "ranking"}
    if unknown := set(arguments.tables) - set(tasks):
        raise SystemExit(f"there is no table {min(unknown)!r}; there are {', '.join(tasks)}")
    results: dict[str, list[Result]] = {x: [] for x in (YARDSTICK, *arguments.libraries.split(","))}
    show("loss (÷ CatBoost's), fit s, prediction ms", list(results))
    show("---", ["---"] * len(results))
    for table in arguments.tables or tasks:
        cells = []
        for library, means in results.items():
            seeds = range(arguments.splits)
            runs = [result_of(library, table, tasks[table], seed, arguments) for seed in seeds]
            means.append(mean := Result(*np.mean(runs, axis=0)))
            share = mean.loss / results[YARDSTICK][-1].loss
            times = f"{mean.fit_seconds:.2f}, {mean.predict_seconds * 1000:.0f}"
            cells.append(f"{mean.loss:.5g} ({share:.3f}), {times}")
        show(table, cells)
    summaries = [summarise(means, results[YARDSTICK]) for means in results.values()]
    for figure in summaries[0]:
        show(figure, [f"{summary[figure]:.3f}" for summary in summaries])


if __name__ == "__main__":
    main()
