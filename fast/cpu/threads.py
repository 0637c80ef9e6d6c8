"""How many threads a job gets."""

import math
import os
from functools import cache
from pathlib import Path

from bonsai.fast.cpu import machine
from bonsai.fast.room import control_groups, read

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
    limits = [math.inf]
    for folder in control_groups("", root) + control_groups("cpu", root):
        version_1 = f"{read(folder / 'cpu.cfs_quota_us')} {read(folder / 'cpu.cfs_period_us')}"
        match (read(folder / "cpu.max") or version_1).split():
            case [runtime, period] if runtime.isdigit():  # "max" and "-1" mean no limit
                limits.append(int(runtime) / int(period))
    return min(limits)
