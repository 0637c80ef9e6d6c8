"""`cupy.RawModule`: the source is compiled by the host's C++ compiler, with `cuda_on_host.h`."""

import ctypes
import hashlib
import itertools
import os
import re
import subprocess
import tempfile
from functools import cache
from pathlib import Path

import numpy as np

from . import _machine as machine

HEADER = Path(__file__).with_name("cuda_on_host.h")
CACHE = Path(__file__).parents[4] / "build" / "cuda-emulation"
# A misaligned access is a fault on a card, and so it is here.
FLAGS = ["-std=c++17", "-O2", "-shared", "-fPIC", "-fno-strict-aliasing", "-fcf-protection=none"]
FLAGS += ["-fsanitize=alignment,bounds,shift-exponent", "-fsanitize-undefined-trap-on-error"]
DEFAULT_SHARED_BYTES = 48 * 1024
MOST_SHARED_BYTES = 64 * 1024

seeds = itertools.count(1)


@cache
def library(code, options):
    assert code.isascii(), "CuPy writes the source to a file in the locale's encoding"
    assert "--fmad=false" in options, "only unfused arithmetic is emulated"
    dynamic = r"extern __shared__ (\w+) (\w+)\[\];"
    code = re.sub(dynamic, r"static \1* const \2 = (\1*)host::dynamic_memory;", code)
    exports = "".join(
        f"EXPORT({name})\n" for name in re.findall(r"^KERNEL\(\w+\) (\w+)", code, re.M)
    )
    source = "\n".join([HEADER.read_text(), code, exports])
    command = [os.environ.get("CXX", "c++"), *FLAGS, "-ffp-contract=off", "-x", "c++", "-"]
    built = CACHE / f"{hashlib.sha256(repr((source, command)).encode()).hexdigest()[:20]}.so"
    if not built.exists():
        CACHE.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=CACHE) as scratch:
            subprocess.run(
                [*command, "-o", f"{scratch}/kernels.so"], input=source.encode(), check=True
            )
            Path(scratch, "kernels.so").replace(built)
    return ctypes.CDLL(str(built))


class RawModule:
    def __init__(self, *, code, options):
        assert type(options) is tuple
        self._library = library(code, options)

    def get_function(self, name):
        return RawKernel(self._library, name)


class RawKernel:
    def __init__(self, library, name):
        self._name, self._device = name, machine.current.device
        self._launch, sizes_of = library[f"launch_{name}"], library[f"sizes_of_{name}"]
        self._launch.restype, sizes_of.restype = ctypes.c_char_p, ctypes.POINTER(ctypes.c_int)
        self._sizes = list(itertools.takewhile(bool, sizes_of()))
        self.max_dynamic_shared_size_bytes = DEFAULT_SHARED_BYTES

    def __call__(self, grid, block, args, *, shared_mem=0):
        (n_blocks,), (n_threads,) = grid, block
        assert type(grid) is type(block) is type(args) is tuple
        assert 0 < n_blocks < 2**31
        assert n_threads in range(32, 1025, 32)
        assert shared_mem <= self.max_dynamic_shared_size_bytes <= MOST_SHARED_BYTES
        assert self._device == machine.current.device, "the kernel was loaded for another card"
        assert all(type(value) is np.ndarray and value.size == 1 for value in args)
        assert [value.nbytes for value in args] == self._sizes, f"the arguments of {self._name}"
        values = (ctypes.c_char_p * len(args))(*(value.tobytes() for value in args))
        seed = ctypes.c_uint64(next(seeds))

        def run():
            if fault := self._launch(values, n_blocks, n_threads, shared_mem, seed):
                raise AssertionError(f"{self._name}: {fault.decode()}")

        machine.later(run)
