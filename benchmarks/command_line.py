"""The command line's three targets: fit from a CSV, memory in prediction, and start-up.

Every figure is that of a whole process, imports included. The peers read the file with pandas.

    python benchmarks/command_line.py
    python benchmarks/command_line.py --rows 100000 --libraries hessboost lightgbm
"""

import argparse
import os
import shutil
import subprocess
import sys
import time
from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

import pyarrow as pa
from adapters import ADAPTERS
from environments import Environments
from measure import timed
from pyarrow import csv
from report import table
from tables import Generated

BONSAI = (sys.executable, "-m", "bonsai")
SETTINGS = ("--set", "booster.n_iters=100", "--set", "booster.learning_rate=0.1")
PEER = """
import sys, numpy, pandas
from adapters import ADAPTERS
from cases import Settings
from tables import Data
frame = pandas.read_csv(sys.argv[1])
y = frame.pop("target").to_numpy(numpy.float32)
X = numpy.ascontiguousarray(frame.to_numpy(numpy.float32))
X.flags.writeable = False
data = Data(X, y, None, None, None, None, numpy.zeros(X.shape[1], int))
ADAPTERS[sys.argv[2]](Settings("logloss"), int(sys.argv[3])).fit(data)
"""


def started(command: Sequence[object]) -> subprocess.Popen[bytes]:
    words = list(map(str, command))
    return subprocess.Popen(words, stdout=subprocess.DEVNULL, cwd=Path(__file__).parent)


def finish(process: subprocess.Popen[bytes]) -> None:
    if process.wait():
        raise SystemExit(f"{process.args!r:.200} failed")


def seconds_of(command: Sequence[object], repeats: int) -> float:
    """The quickest run of a process."""
    return min(timed(lambda: finish(started(command)))[0] for _ in range(repeats))


def megabytes_of(command: Sequence[object]) -> float:
    """A process's peak memory. It is sampled, since `wait4` counts ours too."""
    process, peak = started(command), 0
    while process.poll() is None:
        status = Path(f"/proc/{process.pid}/status").read_text()
        peak = int(status.partition("VmHWM:")[2].split()[0]) if "VmHWM" in status else peak
        time.sleep(0.01)
    finish(process)
    return peak / 1024


def write_csv(path: Path, rows: int, columns: int) -> None:
    data = Generated(rows, columns, "binary").build(1.0)
    features = {f"x{index}": column for index, column in enumerate(data.X.T)}
    csv.write_csv(pa.table(features | {"target": data.y}), path)


def write_tenfold(path: Path, source: Path) -> None:
    with path.open("wb") as longer:
        for copy in range(10):
            with source.open("rb") as file:
                if copy:
                    file.readline()
                shutil.copyfileobj(file, longer)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add = parser.add_argument
    add("targets", nargs="*", help="fit, memory or help (default: all)")
    add("--rows", type=int, default=1_000_000)
    add("--columns", type=int, default=30)
    add("--threads", type=int, default=2)
    add("--repeats", type=int, default=3)
    add("--libraries", nargs="+", default=["hessboost", "lightgbm-quantized"], choices=ADAPTERS)
    add("--peers-env", type=Path, metavar="FOLDER", help="as for compare.py")
    given = parser.parse_args()
    targets = given.targets or ["fit", "memory", "help"]
    environments = Environments({"peers": given.peers_env} if given.peers_env else {}, None)
    threads, rows = ("--threads", given.threads), []

    def compare(what: str, ours: float, other: str, theirs: float) -> None:
        rows.append([what, f"{ours:.3g}", other, f"{theirs:.3g}", f"{ours / theirs:.2f}"])

    with TemporaryDirectory() as scratch:
        data, longer, model = (Path(scratch, name) for name in ("1.csv", "10.csv", "m.json"))
        write_csv(data, given.rows, given.columns)
        fit = [*BONSAI, "fit", "--data", data, "--model", model, *SETTINGS, *threads]
        seconds = seconds_of(fit, given.repeats if "fit" in targets else 1)
        for library in given.libraries if "fit" in targets else ():
            python = environments.interpreter(ADAPTERS[library].distribution)
            peer = seconds_of([python, "-c", PEER, data, library, given.threads], given.repeats)
            compare("`fit`, seconds", seconds, f"pandas and {library}", peer)
        if "memory" in targets:
            write_tenfold(longer, data)
            predict = [*BONSAI, "predict", "--model", model, "--out", os.devnull, *threads]
            ten, one = (megabytes_of([*predict, "--data", x]) for x in (longer, data))
            compare("`predict` on ten times the rows, MB", ten, "on the file itself", one)
    if "help" in targets:
        ours, numpy = [*BONSAI, "--help"], [sys.executable, "-c", "import numpy"]
        compare("`--help`, seconds", seconds_of(ours, 9), "`import numpy`", seconds_of(numpy, 9))
    title = f"{given.rows:,} rows of {given.columns} columns, on {given.threads} threads"
    print(table(title, ["what", "bonsai", "against", "its figure", "ratio"], rows))


if __name__ == "__main__":
    main()
