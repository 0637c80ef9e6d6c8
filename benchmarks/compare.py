"""Compare bonsai with other boosting libraries: fit time, prediction time, memory and loss.

The peers are installed on first use, into .venv-peers and .venv-peers-cpp. bonsai itself runs
under the interpreter that runs this script. Markdown goes to standard output and progress to
standard error. Linux only.

    python benchmarks/compare.py                     the core suite
    python benchmarks/compare.py all --json out.json
    python benchmarks/compare.py tall mae --libraries bonsai xgboost --scale 0.1
    python benchmarks/compare.py gpu --threads 16    needs a card, and installs .venv-peers-gpu
    python benchmarks/compare.py --data FOLDER
    python benchmarks/compare.py --config configs/california-housing.toml --data housing.csv
"""

import argparse
import json
import math
import sys
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from textwrap import fill

import click
import report
from adapters import ADAPTERS
from cases import CORE, GPU, SUITES, Suite, suites_with
from configured import configured
from environments import PINS, Environments
from gpu import card_names
from runner import Options, entrants, run_suite


def positive(kind: Callable[[str], float]) -> Callable[[str], float]:
    def number(text: str) -> float:
        if not 0 < (value := kind(text)) < math.inf:
            raise argparse.ArgumentTypeError(f"{text} is not a number above 0")
        return value

    return number


def catalogue(suites: Sequence[Suite]) -> str:
    lines = (f"{suite.name}: {' '.join(case.name for case in suite.cases)}" for suite in suites)
    return "suites and their cases:\n" + "\n".join(
        fill(line, 96, initial_indent="  ", subsequent_indent="    ", break_on_hyphens=False)
        for line in lines
    )


def command_line() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        description=__doc__,
        epilog=catalogue(SUITES),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    add = parser.add_argument
    add("names", nargs="*", metavar="NAME", help="suites, cases, or all but gpu (default: core)")
    add(
        "--libraries",
        nargs="+",
        default=[],
        choices=ADAPTERS,
        metavar="LIBRARY",
        help="in place of each case's own list: %(choices)s",
    )
    add("--threads", type=positive(int), default=2, help="default: %(default)s")
    add("--repeats", type=positive(int), default=3, help="processes a fit (default: %(default)s)")
    add(
        "--patience",
        type=positive(float),
        default=1.5,
        metavar="SECONDS",
        help="a process repeats a quick fit for about this long (default: %(default)s)",
    )
    add("--scale", type=positive(float), default=1.0, help="a factor on every table's rows")
    add(
        "--data",
        type=Path,
        metavar="FOLDER",
        help="adds the suite `data`, and makes it the default: NAME.parquet files with a `target`"
        ' column, and an index.json like {"NAME": {"task": "regression"}} (or binary,'
        " multiclass, poisson). It needs pandas and pyarrow",
    )
    add(
        "--config",
        type=Path,
        metavar="FILE",
        help="runs a config of `bonsai fit` instead, on the one data file that --data then names",
    )
    add("--json", type=Path, metavar="FILE", help="also write every measurement here")
    add("--python", help="the Python 3.12 that the peers' environments are made from")
    for name, pins in PINS.items():
        holding = f"an existing virtual environment with {', '.join(pins)}"
        add(f"--{name}-env", dest=name, type=Path, metavar="FOLDER", help=holding)
    return parser


def select(names: Sequence[str], data: Path | None) -> list[Suite]:
    """The named suites whole, and of the others the named cases."""
    suites = suites_with(data) if data else list(SUITES)
    wanted = set(names) or {suites[-1].name if data else CORE.name}
    known = {"all", *(s.name for s in suites), *(case.name for s in suites for case in s.cases)}
    if unknown := sorted(wanted - known):
        raise ValueError(f"no suite or case is named {unknown[0]!r}; {catalogue(suites)}")
    if "all" in wanted:
        wanted |= {suite.name for suite in suites if suite is not GPU}
    chosen = (
        replace(s, cases=tuple(case for case in s.cases if wanted & {s.name, case.name}))
        for s in suites
    )
    return [suite for suite in chosen if suite.cases]


def main() -> int:
    parser = command_line()
    given = parser.parse_args()
    if given.config and (given.names or not given.data):
        parser.error("--config needs --data FILE, and takes no suite or case")
    try:
        if given.config:
            suites = [configured(given.config, given.data)]
        else:
            suites = select(given.names, given.data)
    except (OSError, ValueError, click.ClickException) as problem:
        parser.error(str(problem))
    if given.json and not given.json.parent.is_dir():
        parser.error(f"--json: there is no folder {given.json.parent}")
    if any(suite.name == GPU.name for suite in suites) and not card_names():
        parser.error("the gpu suite needs an NVIDIA card, and nvidia-smi shows none")
    existing = {name: folder for name in PINS if (folder := getattr(given, name))}
    environments = Environments(existing, given.python)
    options = Options(
        environments, given.libraries, given.threads, given.repeats, given.patience, given.scale
    )
    for case in (case for suite in suites for case in suite.cases):
        for library in entrants(case, options):  # install everything before anything is timed
            environments.interpreter(ADAPTERS[library].distribution)

    method, records = report.method(options), []
    print(f"# Benchmarks\n\n{method}")
    for suite in suites:
        outcomes = run_suite(suite, options)
        print(f"\n{report.markdown(suite, outcomes)}", flush=True)
        records += [report.record(suite, outcome) for outcome in outcomes]
        if given.json:
            given.json.write_text(json.dumps({"method": method, "cases": records}, indent=1))
    return int(any(record["failures"] for record in records))


if __name__ == "__main__":
    sys.exit(main())
