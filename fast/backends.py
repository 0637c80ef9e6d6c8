"""The backends by name. Each is imported when it is first asked for."""

import re
from functools import cache
from typing import Any, Final

from bonsai.fast.listed import ListBackend
from bonsai.fast.protocol import Backend
from bonsai.reference.parsing import integer, suggestion

NAMES: Final = ("auto", "cpu", "cuda", "mypyc", "reference")
VARIANTS: Final = re.compile(r"cpu-.*|cuda:[0-9]{1,4}")  # an instruction set, or a card
MOST_THREADS: Final = 1024


def cpu_variants() -> list[str]:
    """The builds of the CPU backend that this processor can run, the fastest last."""
    from bonsai.fast.cpu import machine

    return [f"cpu-{name}" for name in machine.instruction_sets()]


def backend_named(name: str) -> Backend:
    """The backend, or an error that says why it cannot run."""
    if not isinstance(name, str) or not (name in NAMES or VARIANTS.fullmatch(name)):
        hint = suggestion("cuda" if str(name).lower() == "gpu" else name, NAMES)
        raise ValueError(f"backend is {name!r}, but must be one of {', '.join(NAMES)}{hint}")
    try:
        return imported(name)
    except ImportError as problem:
        raise ImportError(
            f"the {name} backend cannot run: {problem}. It is compiled when bonsai-boost is "
            "installed, so install that again, with a C compiler and OpenMP at hand"
        ) from problem


@cache
def imported(name: str) -> Backend:
    if name == "reference":
        return ListBackend("bonsai.reference")
    if name == "mypyc":
        return ListBackend("bonsai.fast.compiled")
    if name.startswith("cuda"):  # `auto` does not take it until it has passed the gate on a card
        from bonsai.fast.cuda.backend import CudaBackend

        return CudaBackend(None if name == "cuda" else int(name.removeprefix("cuda:")))

    from bonsai.fast.cpu.backend import CpuBackend

    variants = cpu_variants()
    variant = variants[-1] if name in ("auto", "cpu") else name
    if variant not in variants:
        raise ValueError(f"backend is {name!r}, but this processor runs {', '.join(variants)}")
    return CpuBackend(variant.removeprefix("cpu-"))


def checked_threads(n_threads: Any) -> int | None:
    """A thread count, or None for as many as the machine allows."""
    if n_threads is None or (type(n_threads) is int and 0 < n_threads <= MOST_THREADS):
        return n_threads  # the usual case, which a prediction of one row cannot wait for
    try:
        return integer(1, MOST_THREADS)(n_threads)
    except ValueError as problem:
        raise ValueError(f"n_threads is {n_threads!r}, but {problem}, or None for all") from None
