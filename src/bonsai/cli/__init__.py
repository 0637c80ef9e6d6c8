"""The `bonsai` command. `commands` declares it, and imports the other modules only to run them."""

import os
import signal
import sys
import warnings
from collections.abc import Sequence
from typing import Any, Final, NoReturn

import click

from bonsai.cli.commands import bonsai
from bonsai.cli.messages import say

MISTAKE: Final = 2
SIGNALLED: Final = 128  # plus the signal's number, as shells report it


def run(arguments: Sequence[str] | None = None) -> int:
    """Run a command, and give its exit status. A mistake is one line on standard error."""
    said: set[str] = set()

    def show_once(message: Warning | str, *_: Any, **__: Any) -> None:
        if str(message) not in said:
            said.add(str(message))
            say(f"note: {message}")

    with warnings.catch_warnings():
        warnings.simplefilter("always", UserWarning)
        warnings.showwarning = show_once
        try:
            bonsai.main(arguments, "bonsai", standalone_mode=False)
            sys.stdout.flush()
            return 0
        except (click.Abort, KeyboardInterrupt):
            return SIGNALLED + signal.SIGINT
        except BrokenPipeError:  # Python flushes once more as it exits
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            return 1
        except (click.ClickException, ValueError, OSError, ImportError, MemoryError) as problem:
            say(f"error: {explanation(problem)}")
            return MISTAKE


def explanation(problem: Exception) -> str:
    if isinstance(problem, click.ClickException):
        return problem.format_message()
    if isinstance(problem, OSError) and problem.filename:
        return f"{problem.filename}: {problem.strerror}"
    return f"out of memory {problem}" if isinstance(problem, MemoryError) else str(problem)


class WithoutPandas:
    """Arrow imports pandas wherever it is installed, which would double a small command's time."""

    def find_spec(self, name: str, path: object, target: object = None) -> None:
        if name == "pandas":
            raise ModuleNotFoundError("the command line does not load pandas", name=name)


def main() -> NoReturn:
    """The program. Output is UTF-8 in any locale, and a `kill` leaves no scratch file behind."""
    sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")  # type: ignore[union-attr]
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(SIGNALLED + number))
    sys.meta_path.insert(0, WithoutPandas())
    sys.exit(run())
