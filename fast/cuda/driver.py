"""Finding CuPy, a driver and a card, or saying which of them is lacking and what to do."""

from functools import cache
from importlib import import_module
from typing import Any, Final

from bonsai.fast.cuda.source import CONSTANTS, KERNELS, OPTIONS, SOURCE

INSTALL: Final = 'pip install "bonsai-boost[cuda]"'
OR_CPU: Final = 'or pass backend="cpu", which gives the same model'
LEAST_CAPABILITY: Final = 70
TAKE_SHARED_MEMORY: Final = (
    "build_histograms",
    "build_wide_histograms",
    "add_trees",
    "find_leaves",
)

OUT_OF_MEMORY: Final = 2  # the runtime's status, and the driver's
NO_DRIVER: Final = (
    "there is no NVIDIA driver, or it is older than CuPy's CUDA; install a recent one"
)
CAUSES: Final = {  # by cudaError_t
    3: "CUDA does not start, as in a process forked after its parent used the card; "
    'start processes with the "spawn" method',
    34: NO_DRIVER,
    35: NO_DRIVER,
    100: "the driver shows no card; check `nvidia-smi` and CUDA_VISIBLE_DEVICES",
}


def cannot_run(cause: str) -> str:
    return f"the cuda backend cannot run: {cause}, {OR_CPU}"


def load_cupy() -> Any:
    """CuPy, which is imported no sooner than this."""
    try:
        return import_module("cupy")
    except ImportError as problem:
        cause = "is not installed" if problem.name == "cupy" else "fails to load"
        raise ImportError(cannot_run(f"CuPy {cause}; run `{INSTALL}`")) from problem


def find_device(cupy: Any, index: int | None) -> Any:
    """The card of that number, or else CuPy's current one."""
    runtime = cupy.cuda.runtime
    try:
        n_cards = runtime.getDeviceCount()
        index = runtime.getDevice() if index is None else index
    except runtime.CUDARuntimeError as problem:
        cause = CAUSES.get(problem.status, f"{problem}; check `nvidia-smi`")
        raise RuntimeError(cannot_run(cause)) from problem
    if index >= n_cards:
        raise ValueError(f"backend is 'cuda:{index}', but the last card is 'cuda:{n_cards - 1}'")
    device = cupy.cuda.Device(index)
    if int(device.compute_capability) < LEAST_CAPABILITY:
        found = int(device.compute_capability) / 10
        cause = f"card {index} has compute capability {found}; use one of 7.0 or later"
        raise RuntimeError(cannot_run(cause))
    return device


def obstacle() -> str | None:
    """Why the backend cannot run here, or None if it can. Asking starts CUDA."""
    try:
        find_device(load_cupy(), None)
    except (ImportError, RuntimeError) as problem:
        return str(problem)
    return None


@cache
def compiled_kernels(cupy: Any, index: int) -> dict[str, Any]:
    """The kernels for the current card, whose number is `index`. CuPy caches their code on disk."""
    module = cupy.RawModule(code=SOURCE, options=OPTIONS)
    try:
        kernels = {name: module.get_function(name) for name in KERNELS}
    except (RuntimeError, OSError) as problem:
        if getattr(problem, "status", None) == OUT_OF_MEMORY:
            raise
        cause = f"its kernels do not load ({problem}); `{INSTALL}` brings NVRTC and its headers"
        raise RuntimeError(cannot_run(cause)) from problem
    for name in TAKE_SHARED_MEMORY:  # more than 48 KiB has to be asked for
        kernels[name].max_dynamic_shared_size_bytes = CONSTANTS["MOST_SHARED_BYTES"]
    return kernels
