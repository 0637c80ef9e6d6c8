"""Runs a suite: a process for each measurement, the libraries taking turns."""

import json
import os
import pickle
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, field, replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from adapters import ADAPTERS
from cases import Case, Suite
from environments import Environments
from measure import Job, Result
from tables import Table

MEASURE = Path(__file__).with_name("measure.py")


@dataclass(frozen=True)
class Options:
    environments: Environments
    libraries: list[str]  # none leaves the choice to each case
    threads: int
    repeats: int
    patience: float
    scale: float


@dataclass(frozen=True)
class Stored:
    """A table on disk, from which every process reads the same arrays."""

    folder: Path
    rows: int
    columns: int
    batch_rows: int
    category_columns: int


@dataclass
class Outcome:
    """Every measurement of one case, by library."""

    case: Case
    data: Stored
    threads: int
    runs: dict[str, list[Result]] = field(default_factory=dict)
    failures: dict[str, str] = field(default_factory=dict)

    def best(self) -> dict[str, Result]:
        """The least times, since noise only adds to them, with the highest memory."""
        return {
            library: replace(
                min(runs, key=lambda run: run.fit_seconds),
                predict_seconds=min(run.predict_seconds for run in runs),
                peak_bytes=max((run.peak_bytes for run in runs), key=lambda peak: peak or 0),
                first_fit_seconds=min(
                    (run.first_fit_seconds for run in runs), key=lambda s: s or 0
                ),
                device_bytes=max((run.device_bytes for run in runs), key=lambda peak: peak or 0),
            )
            for library, runs in self.runs.items()
        }


def entrants(case: Case, options: Options) -> list[str]:
    chosen = options.libraries or case.libraries
    return [library for library in chosen if ADAPTERS[library].can(case.settings_of(library))]


def store(table: Table, scale: float, folder: Path) -> Stored:
    data = table.build(scale)
    data.save(folder)
    return Stored(folder, *data.X.shape, data.X_batch.shape[0], sum(map(bool, data.levels)))


@contextmanager
def busy(core: int) -> Iterator[None]:
    """Another program that spins on one core, and ends by itself should this one be killed."""
    spin = f"import os\nwhile os.getppid() == {os.getpid()}: sum(range(100_000))"
    with subprocess.Popen([sys.executable, "-c", spin]) as spinner:
        try:
            os.sched_setaffinity(spinner.pid, {core})
            yield
        finally:
            spinner.kill()


def run_job(job: Job, python: Path) -> Result:
    with busy(job.cores[0]) if job.cores else nullcontext():
        return Result(**run_script(MEASURE, job, job.data, job.threads, python))


def run_script(script: Path, job: object, folder: Path, threads: int, python: Path) -> Any:
    """Measure in a fresh process. Raises ChildProcessError with its last words if it fails."""
    job_file, result_file = folder / "job.pickle", folder / "result.json"
    job_file.write_bytes(pickle.dumps(job))
    # NumPy's linear algebra is not used, and its idle threads must not compete.
    pools = {"OMP": threads, "RAYON": threads, "OPENBLAS": 1}
    variables = os.environ | {f"{pool}_NUM_THREADS": str(size) for pool, size in pools.items()}
    if python != Path(sys.executable):
        variables.pop("PYTHONPATH", None)  # it could lead C++ bonsai's `import bonsai` to us
    process = subprocess.run(
        [python, script, job_file, result_file], env=variables, capture_output=True, text=True
    )
    if process.returncode:
        print(process.stderr, end="", file=sys.stderr)
        last_words = process.stderr.strip().rpartition("\n")[2]
        raise ChildProcessError(f"exit status {process.returncode}: {last_words}")
    return json.loads(result_file.read_text())


def take_turn(outcome: Outcome, library: str, options: Options) -> str:
    """Add one measurement to the outcome, and say how it went."""
    case, threads = outcome.case, outcome.threads
    # Beside a busy core the fit gets no spare one to move to.
    cores = tuple(sorted(os.sched_getaffinity(0))[:threads]) if case.busy_core else ()
    settings = case.settings_of(library)
    job = Job(library, settings, outcome.data.folder, threads, options.patience, cores)
    try:
        result = run_job(job, options.environments.interpreter(ADAPTERS[library].distribution))
    except ChildProcessError as failure:
        outcome.failures[library] = str(failure)
        return "failed"
    outcome.runs.setdefault(library, []).append(result)
    return f"{result.fit_seconds:.3f} s"


def run_suite(suite: Suite, options: Options) -> list[Outcome]:
    """Each repeat goes through the whole suite, so that a slow spell costs nobody their best."""
    with TemporaryDirectory(prefix="bonsai-benchmark-") as scratch:
        tables = dict.fromkeys(case.table for case in suite.cases)
        stored = {
            table: store(table, options.scale, Path(scratch, str(index)))
            for index, table in enumerate(tables)
        }
        outcomes = [
            Outcome(case, stored[case.table], case.threads or options.threads)
            for case in suite.cases
        ]
        for repeat in range(1, options.repeats + 1):
            for outcome in outcomes:
                for library in entrants(outcome.case, options):
                    if library not in outcome.failures:
                        news = take_turn(outcome, library, options)
                        turn = f"[{repeat}/{options.repeats}] {outcome.case.name}, {library}"
                        print(f"{turn}: {news}", file=sys.stderr)
    return outcomes
