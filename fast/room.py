"""Where the arrays that have a cell for each row and column go: memory, or else a mapped file."""

import math
import mmap
import os
import re
import tempfile
from dataclasses import dataclass
from numbers import Real
from pathlib import Path
from typing import Any, Final

import numpy as np
from numpy.typing import NDArray

SPARE_SHARE: Final = 0.75  # of the free memory; the rest is for what a fit keeps about each row
CGROUP_FILES: Final = {  # the limit and the usage, by the controllers of version 2 and of version 1
    "": ("memory.max", "memory.stat", "anon"),
    "memory": ("memory.limit_in_bytes", "memory.stat", "total_rss"),
}


@dataclass(frozen=True)
class Room:
    """The bytes of memory that bins may take, and the folder for those that would take more."""

    memory: float | None = math.inf  # None for what is free at the time
    folder: Path | None = None

    def array(self, shape: tuple[int, ...], dtype: Any) -> NDArray[Any]:
        """A new array. It may have half of the memory, since a fit keeps its bins twice."""
        n_bytes = math.prod(shape) * np.dtype(dtype).itemsize
        memory = SPARE_SHARE * free_memory() if self.memory is None else self.memory
        if 2 * n_bytes <= max(0, memory):
            return np.empty(shape, dtype)
        return np.frombuffer(mapped(n_bytes, self.folder or usual_folder()), dtype).reshape(shape)


def usual_folder() -> Path:
    """`TMPDIR`, or else /var/tmp, because /tmp is often memory itself."""
    is_open = "TMPDIR" not in os.environ and os.access("/var/tmp", os.W_OK)
    return Path("/var/tmp" if is_open else tempfile.gettempdir())


def mapped(n_bytes: int, folder: Path) -> mmap.mmap:
    """The memory of a file without a name, which not even a kill can leave behind.

    Its blocks are claimed at once: on a full disk a later write would end the process by SIGBUS.
    """
    try:
        with tempfile.TemporaryFile(prefix="bonsai-", dir=folder) as file:
            os.posix_fallocate(file.fileno(), 0, n_bytes)
            return mmap.mmap(file.fileno(), n_bytes)
    except OSError as problem:
        reason = f"{problem.strerror} for a cache file of {n_bytes:,} bytes; name another cache"
        raise OSError(problem.errno, reason, os.fspath(folder)) from None


def free_memory(root: Path = Path("/")) -> float:
    """The least that the machine, this process's control groups and its own limit have left."""
    left = [
        1024 * number_in(root / "proc/meminfo", "MemAvailable:", math.inf),
        number_in(root / "proc/self/limits", "Max data size", math.inf)
        - 1024 * number_in(root / "proc/self/status", "VmData:", 0),
    ]
    for controller, (limit, usage, key) in CGROUP_FILES.items():
        for folder in control_groups(controller, root):
            left.append(number_in(folder / limit, "", math.inf) - number_in(folder / usage, key, 0))
    return min(left)


def number_in(path: Path, key: str, default: float) -> float:
    """The number after `key` at the start of a line. "max" and "unlimited" give the default."""
    found = re.search(rf"^{key}\s*(\d+)", read(path), re.MULTILINE)
    return int(found[1]) if found else default


def control_groups(controller: str, root: Path) -> list[Path]:
    """The folders of this process's groups and their parents. Version 2 has the controller ''."""
    folders = []
    for line in read(root / "proc/self/cgroup").splitlines():
        _, controllers, name = line.split(":", 2)
        if controller in controllers.split(","):
            mount = root / "sys/fs/cgroup" / controllers
            folders += [mount / x.relative_to("/") for x in [Path(name), *Path(name).parents]]
    return folders


def read(path: Path) -> str:
    """A file's text, or nothing where this system has no such file."""
    try:
        return path.read_text()
    except OSError:
        return ""


def checked_room(memory: Any, cache: Any) -> Room:
    """The user's `memory` and `cache`."""
    if memory is not None and not (isinstance(memory, Real) and float(memory) >= 0):
        raise ValueError(f"memory is {memory!r:.60}, but must be a number of bytes, or None")
    if cache is not None and not (isinstance(cache, str | os.PathLike) and Path(cache).is_dir()):
        raise ValueError(f"cache is {cache!r:.200}, but must be a folder that exists, or None")
    return Room(
        None if memory is None else float(memory), None if cache is None else Path(cache).absolute()
    )
