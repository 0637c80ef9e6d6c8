"""The kernels as NVIDIA's compiler sees them, which needs no card."""

import re
from functools import cache
from typing import NamedTuple

import numpy as np
import pytest

from bonsai.fast.cuda.driver import TAKE_SHARED_MEMORY
from bonsai.fast.cuda.source import CONSTANTS, KERNELS, OPTIONS, SIZES, SOURCE, STRUCTS, dtype_of
from bonsai.fast.nodes import NODE
from bonsai.reference import goss, limits
from bonsai.reference.forest import NODE_LAYOUT, Node

ADDED_BY_CUPY = ("-ftz=true", "--device-as-default-execution-space")
OLDEST, NEWEST = "sm_70", "sm_120"
on_old_and_new = pytest.mark.parametrize("architecture", [OLDEST, NEWEST])


class Compiled(NamedTuple):
    log: str
    ptx: str


@cache
def compiled(architecture, source=SOURCE, options=OPTIONS):
    """Compiles to machine code, as CuPy does."""
    nvrtc = pytest.importorskip("cuda.bindings.nvrtc", reason="needs the `cuda` extra")
    extra = (f"-arch={architecture}", "--ptxas-options=-v")
    flags = [flag.encode() for flag in (*options, *ADDED_BY_CUPY, *extra)]
    _, program = nvrtc.nvrtcCreateProgram(source.encode("ascii"), b"kernels.cu", 0, [], [])
    (status,) = nvrtc.nvrtcCompileProgram(program, len(flags), flags)

    def text(size_of, fetch):
        content = bytearray(size_of(program)[1])
        fetch(program, content)
        return content.decode()

    log = text(nvrtc.nvrtcGetProgramLogSize, nvrtc.nvrtcGetProgramLog)
    assert status == nvrtc.nvrtcResult.NVRTC_SUCCESS, log
    return Compiled(log, text(nvrtc.nvrtcGetPTXSize, nvrtc.nvrtcGetPTX))


def inexact_instructions(ptx):
    """Those that are fused, that the assembler may fuse, that approximate, or that may flush."""
    instructions = set(re.findall(r"^\s+(?:@!?%\w+ )?([a-z][\w.]+)\s", ptx, re.M))
    pattern = r"^fma|^mad.*f64|^(add|sub|mul)\.f64|approx|\.ftz|\.f32"
    return {name for name in instructions if re.search(pattern, name)}


@on_old_and_new
def test_the_kernels_compile_to_exact_instructions(architecture):
    log, ptx = compiled(architecture)
    assert not re.search(r"\(\d+\): warning", log)
    assert "mul.rn.f64" in ptx
    assert inexact_instructions(ptx) == set()

    # Each kernel has the block size and the parameters that the host reads from the source.
    entries = re.findall(r"\.entry (\w+)\((.*?)\)\s*\.maxntid (\d+)", ptx, re.S)
    assert {name for name, _, _ in entries} == set(KERNELS)
    for name, parameters, threads in entries:
        sizes = [int(size or 8) for size in re.findall(r"_param_\d+(?:\[(\d+)\])?", parameters)]
        assert not re.search(r"\.[a-z](16|32) ", parameters)
        assert (int(threads), sizes) == (
            KERNELS[name].threads,
            list(map(size_of, KERNELS[name].parameters)),
        )

    assert " 0 bytes spill stores" in resources("build_histograms", log)
    for name in TAKE_SHARED_MEMORY:  # static shared memory on top of theirs would pass the limit
        assert "smem" not in resources(name, log)


def resources(kernel, log):
    return re.search(rf"function '{kernel}'.*?Used[^\n]*", log, re.S)[0]


def size_of(parameter):
    is_struct = parameter.type in STRUCTS and not parameter.is_pointer
    return 8 * len(STRUCTS[parameter.type]) if is_struct else 8


@pytest.mark.parametrize(
    ("statement", "options", "expected"),
    [
        ("x[0] = x[1] * x[2] + x[3]", (), "fma.rn.f64"),
        ("x[0] = *(float*)(x + 1)", OPTIONS, "cvt.ftz.f64.f32"),
    ],
)
def test_an_inexact_instruction_would_be_found(statement, options, expected):
    source = f"__global__ void kernel(double* x) {{ {statement}; }}"
    assert expected in inexact_instructions(compiled(OLDEST, source, options).ptx)


def test_the_layouts_and_limits_are_the_references():
    node = Node(1.0, 2.0, 3.0, 4.0, 5, 6, 7, 8, 9, True)
    assert np.frombuffer(NODE_LAYOUT.pack(*node), NODE).tolist() == [tuple(node)]
    assert CONSTANTS["LEVELS"] == limits.DEPTH + 2
    assert CONSTANTS["MISSING"] == limits.BINS == limits.CATEGORIES
    assert CONSTANTS["LEADING_BITS"] == goss.LEADING_BITS
    n_dropped = (limits.CLASSES << 30).bit_length() - goss.LEADING_BITS
    assert CONSTANTS["GRADES"] >= (n_dropped + 2) << (goss.LEADING_BITS - 1)
    for name in ("Bud", "Feature", "Stem"):
        assert dtype_of(name).itemsize == SIZES[name]
