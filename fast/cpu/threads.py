"""How many threads a job gets."""

import math
import os
from functools import cache
from pathlib import Path

from bonsai.fast.cpu import machine

os.register_at_fork(before=machine.release_threads)


def threads_for(requested: int | None, worthwhile: int) -> int:
    """As many as were asked for or are allowed, but no more than the job can keep busy."""
    return 1 if worthwhile <= 1 else min(worthwhile, requested or allowed_threads())


def allowed_threads() -> int:
    """The least of the CPU affinity, the container's quota, and OpenMP's own limit."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return math.ceil(min(cores or 1, quota(), machine.openmp_threads()))


@cache
def quota(root: Path = Path("/")) -> float:
    """The tightest CPU limit on this process's control groups and their parents, in cores."""
    mount = root / "sys/fs/cgroup"
    limits = [math.inf]
    for line in read(root / "proc/self/cgroup").splitlines():
        _, controllers, name = line.split(":", 2)
        if controllers and "cpu" not in controllers.split(","):
            continue
        for group in [Path(name), *Path(name).parents]:
            folder = mount / controllers / group.relative_to("/")
            version_1 = f"{read(folder / 'cpu.cfs_quota_us')} {read(folder / 'cpu.cfs_period_us')}"
            match (read(folder / "cpu.max") or version_1).split():
                case [runtime, period] if runtime.isdigit():  # "max" and "-1" mean no limit
                    limits.append(int(runtime) / int(period))
    return min(limits)


def read(path: Path) -> str:
    """A file's text, or nothing where this system has no such file."""
    try:
        return path.read_text()
    except OSError:
        return ""
