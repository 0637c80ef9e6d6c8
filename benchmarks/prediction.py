"""Every target of prediction and loading, beside the peers.

Each library predicts with its own model of the same number and depth of trees, in a process of its
own, from the array or frame to the predictions. The best of several calls counts, so a layout that
is made once is not timed. The peers are installed as `compare.py` installs them.

    python benchmarks/prediction.py
    python benchmarks/prediction.py --quick
    python benchmarks/prediction.py core rows --peers hessboost catboost
"""

import argparse
import sys
from dataclasses import replace
from pathlib import Path
from statistics import geometric_mean
from tempfile import TemporaryDirectory

import numpy as np
from adapters import ADAPTERS
from cases import CORE, LEAFWISE, OURS, SMALL, TALL, Settings
from environments import Environments
from predicting import Share, Trial
from report import ABSENT, figure, machine, megabytes, table, times
from runner import run_script
from tables import Data

Results = dict[Trial, dict[str, tuple[float, int | None]]]

PREDICTING = Path(__file__).with_name("predicting.py")
PEERS = ("hessboost", "catboost", "xgboost", "bonsai-cpp", "lightgbm", "scikit-learn")
QUICK_PEERS = PEERS[:4]  # the others take several times as long
TRAINING_CELLS = 1_000_000  # enough to fill the trees: the fits are not what is measured
LEVELS = (5, 20, 200, 2000)  # of a frame's first columns

BASE = Trial("tall", TALL.table, TALL.settings, PEERS)
LONG = Trial("", SMALL.table, Settings(trees=1000, rate=0.05), ("xgboost",))
SYMMETRIC = replace(LONG, settings=replace(LONG.settings, grower="oblivious"), peers=("catboost",))

GROUPS = {
    "core": [Trial(case.name, case.table, case.settings, PEERS, 1.3) for case in CORE.cases],
    "growers": [
        Trial("oblivious", BASE.table, Settings("logloss", grower="oblivious"), ("catboost",), 2),
        replace(SYMMETRIC, name="1,000 oblivious trees", target=2),
        replace(SYMMETRIC, name="our default, 1,000 of CatBoost's", way="default", target=1 / 3),
        Trial("255 leaves", BASE.table, replace(LEAFWISE, leaves=255), ("hessboost", "xgboost")),
    ],
    "rows": [
        replace(BASE, name="1 row", rows=1),
        *(
            replace(BASE, name=f"predict_row({way})", rows=1, way=way, peers=("bonsai-cpp",))
            for way in ("array", "list", "dict")
        ),
        replace(BASE, name="10 rows", rows=10),
        replace(BASE, name="100 rows", rows=100),
        replace(BASE, name="1,000 rows", rows=1000),
    ],
    "many": [
        replace(BASE, name="1M rows", rows=1_000_000, peers=QUICK_PEERS),
        replace(BASE, name="10M rows", rows=10_000_000, peers=QUICK_PEERS),
    ],
    "tables": [
        replace(BASE, name="float64", dtype="float64", peers=QUICK_PEERS),
        replace(BASE, name="Fortran order", order="F", peers=QUICK_PEERS),
        Trial("frame with categories", SMALL.table, Settings(frame="pandas"), PEERS),
    ],
    "files": [
        replace(BASE, name="XGBoost's model", peers=("xgboost",), way="import", target=2),
        replace(BASE, name="LightGBM's model", peers=("lightgbm",), way="import", target=2),
        replace(LONG, name="loading 1,000 trees", way="load"),
    ],
}


def data_of(trial: Trial, scale: float) -> Data:
    n_rows = min(trial.table.rows, TRAINING_CELLS // trial.table.columns)
    data = replace(trial.table, rows=n_rows).build(scale)
    return with_categories(data) if trial.settings.frame else data


def with_categories(data: Data) -> Data:
    """The first columns cut into levels, whose codes are in no useful order."""
    data.levels[: len(LEVELS)] = LEVELS
    for X in (data.X, data.X_test, data.X_batch):
        for column, n in zip(X.T, LEVELS, strict=False):
            places = np.clip((column + 2.0) / 4.0 * n, 0, n - 1).astype(int)
            column[:] = np.random.default_rng(n).permutation(n)[places]
    return data


def run(trials: list[Trial], environments: Environments, threads: int, scale: float) -> Results:
    """The peers go first, since we read the files that they write."""
    results: Results = {trial: {} for trial in trials}
    with TemporaryDirectory(prefix="bonsai-benchmark-") as scratch:
        folder = Path(scratch)
        tables = {t: folder / str(hash((t.table, t.settings.frame))) for t in trials}
        for trial, path in tables.items():
            if not path.exists():
                data_of(trial, scale).save(path)
        for library in (*PEERS, OURS):
            if own := [trial for trial in trials if library in (*trial.peers, OURS)]:
                print(f"{library}: {len(own)} trials", file=sys.stderr)
                python = environments.interpreter(ADAPTERS[library].distribution)
                share = Share(library, threads, own, tables, folder)
                measured = run_script(PREDICTING, share, folder, threads, python)
                for trial, result in zip(own, measured, strict=True):
                    results[trial][library] = result
    return results


def ratio(by_library: dict[str, tuple[float, int | None]]) -> float:
    """The fastest peer's time over ours."""
    return min(s for name, (s, _) in by_library.items() if name != OURS) / by_library[OURS][0]


def markdown(results: Results) -> str:
    libraries = [name for name in (OURS, *PEERS) if any(name in one for one in results.values())]
    rows = [
        [
            trial.name,
            *(figure(1e6 * found[name][0]) if name in found else ABSENT for name in libraries),
            times(ratio(found)),
            f"{times(trial.target)}, {'met' if ratio(found) >= trial.target else 'MISSED'}",
        ]
        for trial, found in results.items()
    ]
    lines = [table("Microseconds a call", ["case", *libraries, "lead", "target"], rows), ""]
    if core := [ratio(found) for trial, found in results.items() if trial.target == 1.3]:
        lines.append(f"The core's geometric mean is {times(geometric_mean(core))}; its target 2×.")
    for trial, found in results.items():
        if (extra := found[OURS][1]) is not None:
            lines.append(f"{trial.name}: {megabytes(extra):.1f} MB beyond input and output.")
    return "\n".join(lines)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add = parser.add_argument
    add("groups", nargs="*", metavar="GROUP", help=f"of {', '.join(GROUPS)} (default: all)")
    add("--quick", action="store_true", help="a twentieth of the rows, to see that all runs")
    add("--peers", nargs="+", default=PEERS, choices=PEERS, metavar="PEER", help="%(choices)s")
    add("--threads", type=int, default=2, help="default: %(default)s")
    add("--python", help="the Python 3.12 that the peers' environments are made from")
    for name in ("peers", "peers-cpp"):
        add(f"--{name}-env", dest=f"{name}-env", type=Path, metavar="FOLDER", help="as it is")
    given = parser.parse_args()
    if unknown := sorted(set(given.groups) - set(GROUPS)):
        parser.error(f"no group is named {unknown[0]!r}")
    existing = {name: getattr(given, f"{name}-env") for name in ("peers", "peers-cpp")}
    environments = Environments({k: v for k, v in existing.items() if v}, given.python)

    scale, trials = 0.05 if given.quick else 1.0, []
    for trial in (trial for group in given.groups or GROUPS for trial in GROUPS[group]):
        if peers := tuple(peer for peer in trial.peers if peer in given.peers):
            rows = round(trial.rows * scale) if trial.rows > 1000 else trial.rows
            trials.append(replace(trial, peers=peers, rows=rows))
    results = run(trials, environments, given.threads, scale)
    print(f"# Prediction\n\n{machine()}, {given.threads} threads. A batch has {scale * 1e5:,.0f}")
    print(f"rows, or fewer if it is wide.\n\n{markdown(results)}")


if __name__ == "__main__":
    main()
