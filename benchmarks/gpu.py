"""What `nvidia-smi` tells of the cards, which is the same for every library."""

import shutil
import subprocess
from collections.abc import Callable
from tempfile import TemporaryFile
from typing import TypeVar

T = TypeVar("T")

MIB = 1 << 20
SAMPLE_MILLISECONDS = 5


def query(fields: str) -> list[str]:
    return ["nvidia-smi", f"--query-gpu={fields}", "--format=csv,noheader,nounits"]


def card_names() -> list[str]:
    if not shutil.which("nvidia-smi"):
        return []
    answer = subprocess.run(query("name"), capture_output=True, text=True)
    return [] if answer.returncode else answer.stdout.splitlines()


def used_memory(report: str) -> list[tuple[str, int]]:
    """Each whole line's card and bytes."""
    lines = (line.split(",") for line in report.split("\n")[:-1])
    return [(card, MIB * int(used)) for card, used in lines]


def watching_memory(call: Callable[[], T]) -> tuple[T, int | None]:
    """A call's value, and the most by which it raised the memory in use on a card.

    The figure is sampled, so it can miss a brief peak, and it counts every program on the card.
    """
    command = query("index,memory.used")
    before = dict(used_memory(subprocess.check_output(command, text=True)))
    with TemporaryFile("w+") as log:
        with subprocess.Popen([*command, f"--loop-ms={SAMPLE_MILLISECONDS}"], stdout=log) as watch:
            try:
                value = call()
            finally:
                watch.terminate()
        log.seek(0)
        samples = used_memory(log.read())
    return value, max((used - before[card] for card, used in samples), default=None)
