"""Training from disk and on Dask: under a memory cap, beside the peers, and the bytes of a tree.

Times include reading the file or binning the partitions. Dask's workers hold the rows beforehand.

    python benchmarks/large.py
    python benchmarks/large.py disk dask --trees 100
"""

import argparse
import json
import os
import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pyarrow as pa
from measure import timed
from pyarrow import parquet
from report import table
from tables import Generated

import bonsai

BATCH_ROWS = 250_000
CAPPED = """
import json, resource, sys
resource.setrlimit(resource.RLIMIT_DATA, (int(sys.argv[1]),) * 2)
import bonsai
bonsai.train(json.loads(sys.argv[2]), bonsai.Dataset.from_files(sys.argv[3], "target"), n_threads=2)
"""


class Contest:
    """One table of binary labels, and the same trees in each library's words."""

    def __init__(self, rows: int, columns: int, trees: int, folder: Path) -> None:
        data = Generated(rows, columns, "binary").build(1.0)
        self.X, self.y, self.trees, self.folder = data.X, data.y, trees, folder
        self.ours = {
            "objective.name": "logloss",
            "booster.n_iters": trees,
            "booster.learning_rate": 0.1,
        }
        self.xgboost = {"objective": "binary:logistic", "eta": 0.1, "max_depth": 6, "max_bin": 255}
        self.lightgbm = {"n_estimators": trees, "max_depth": 6, "num_leaves": 64, "verbosity": -1}
        self.lines: list[list[str]] = []
        self.in_memory: tuple[float, Any] | None = None

    def note(self, what: str, ours: float, other: str, theirs: float) -> None:
        self.lines.append([what, f"{ours:.4g}", other, f"{theirs:.4g}", f"{ours / theirs:.2f}"])

    def against_array(self, what: str, seconds: float, model: Any) -> None:
        fit = partial(bonsai.train, self.ours, self.X, self.y, n_threads=2)
        self.in_memory = self.in_memory or timed(fit)
        if model.to_bytes() != self.in_memory[1].to_bytes():
            raise SystemExit(f"{what}: the model is not the one trained in memory")
        self.note(what, seconds, "bonsai from an array, on two threads", self.in_memory[0])

    def write(self, name: str, repeats: int) -> Path:
        """The table as Parquet, with its columns so many times over."""
        columns = {f"f{i}": x for i, x in enumerate([*self.X.T.copy()] * repeats)}
        whole = pa.table(columns | {"target": self.y})
        parquet.write_table(whole, self.folder / name, BATCH_ROWS, use_dictionary=False)
        return self.folder / name

    def cap(self) -> None:
        """The cap is on private memory, so mapped files do not count, as under a container's."""
        path = self.write("wide.parquet", 3)
        size, params = path.stat().st_size, json.dumps(self.ours | {"booster.n_iters": 5})
        command = [sys.executable, "-c", CAPPED, str(size // 4), params, str(path)]
        lean = {"ARROW_DEFAULT_MEMORY_POOL": "system", "OPENBLAS_NUM_THREADS": "1"}
        seconds, _ = timed(lambda: subprocess.run(command, check=True, env=os.environ | lean))
        what = f"5 trees in {seconds:.1f} s under a cap of, MB"
        self.note(what, size / 4e6, "the Parquet file", size / 1e6)
        path.unlink()

    def disk(self) -> None:
        path = self.write("table.parquet", 1)
        pa.set_cpu_count(2)
        seconds, model = timed(
            lambda: bonsai.train(self.ours, bonsai.Dataset.from_files(path, "target"), n_threads=2)
        )
        self.against_array("from Parquet, s", seconds, model)
        theirs, _ = timed(lambda: self.external_xgboost(path))
        self.note("from Parquet, s", seconds, "XGBoost's external memory", theirs)

    def external_xgboost(self, path: Path) -> None:
        import xgboost

        class Batches(xgboost.DataIter):
            file, group = parquet.ParquetFile(path), 0

            def reset(self) -> None:
                self.group = 0

            def next(self, input_data: Callable[..., None]) -> bool:
                if self.group == self.file.num_row_groups:
                    return False
                rows = self.file.read_row_group(self.group).to_pandas()
                input_data(label=rows.pop("target"), data=rows)
                self.group += 1
                return True

        batches = Batches(cache_prefix=str(self.folder / "xgboost"))
        matrix = xgboost.ExtMemQuantileDMatrix(batches, max_bin=255, nthread=2)
        xgboost.train(self.xgboost | {"nthread": 2}, matrix, self.trees)

    @contextmanager
    def cluster(self) -> Iterator[tuple[Any, Any, Any]]:
        """Two workers of one thread, each with half of the rows."""
        import dask.array as da
        from distributed import Client, LocalCluster

        import bonsai.dask

        options = {"host": "127.0.0.1", "dashboard_address": None, "memory_limit": 0}
        with (
            LocalCluster(n_workers=2, threads_per_worker=1, **options) as cluster,
            Client(cluster) as client,
        ):
            workers = list(client.nthreads())

            def spread(name: str, values: Any) -> Any:
                parts, graph = np.array_split(values, 8), {}
                for i, part in enumerate(parts):
                    graph |= client.scatter({(name, i, 0)[: part.ndim + 1]: part}, workers[i // 4])
                chunks = tuple(map(len, parts)), *((size,) for size in values.shape[1:])
                return da.Array(graph, name, chunks, values.dtype)

            X, y = spread("X", self.X), spread("y", self.y)
            bonsai.dask.train(client, self.ours | {"booster.n_iters": 1}, X[::1000], y[::1000])
            yield client, X, y

    def dask(self) -> None:
        with self.cluster() as (client, X, y):
            seconds, model = timed(lambda: bonsai.dask.train(client, self.ours, X, y))
        self.against_array("on two workers, s", seconds, model)

    def peers(self) -> None:
        from lightgbm import DaskLGBMClassifier
        from xgboost import collective, dask

        with self.cluster() as (client, X, y):
            client.run(lambda: [__import__(name) and None for name in ("xgboost.dask", "lightgbm")])

            def xgboost() -> None:
                matrix = dask.DaskQuantileDMatrix(client, X, y, max_bin=255)
                tracker = collective.Config(tracker_host_ip="127.0.0.1")
                dask.train(client, self.xgboost, matrix, self.trees, coll_cfg=tracker)

            lightgbm = partial(DaskLGBMClassifier(client=client, **self.lightgbm).fit, X, y)
            seconds, _ = timed(lambda: bonsai.dask.train(client, self.ours, X, y))
            for name, fit in (("XGBoost on Dask", xgboost), ("LightGBM on Dask", lightgbm)):
                self.note("on two workers, s", seconds, name, timed(fit)[0])

    def traffic(self) -> None:
        """What a worker sends for four more trees, on all rows and on a quarter of them."""

        def megabytes(client: Any, X: Any, y: Any) -> float:
            for n_iters in (1, 5):
                bonsai.dask.train(client, self.ours | {"booster.n_iters": n_iters}, X, y)
            sent = {event["fit"]: event["bytes_sent"] for _, event in client.get_events("bonsai")}
            *_, one, five = sent.values()
            return float(five - one) / 4e6

        with self.cluster() as (client, X, y):
            on_all, on_fewer = megabytes(client, X, y), megabytes(client, X[::4], y[::4])
        self.note("sent for a tree, MB", on_all, "on a quarter of the rows", on_fewer)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    targets = ["cap", "disk", "dask", "peers", "traffic"]
    parser.add_argument("targets", nargs="*", help=f"of {', '.join(targets)} (default: all)")
    parser.add_argument("--rows", type=int, default=4_000_000)
    parser.add_argument("--columns", type=int, default=50)
    parser.add_argument("--trees", type=int, default=30)
    given = parser.parse_args()
    with TemporaryDirectory() as scratch:
        contest = Contest(given.rows, given.columns, given.trees, Path(scratch))
        for target in given.targets or targets:
            getattr(contest, target)()
    title = f"{given.rows:,} rows of {given.columns} columns, {given.trees} trees"
    print(table(title, ["what", "bonsai", "against", "its figure", "ratio"], contest.lines))


if __name__ == "__main__":
    main()
