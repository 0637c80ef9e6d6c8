"""The emulation accepts no more than CuPy does, and notices the faults that it is there for."""

import inspect
from functools import reduce
from types import SimpleNamespace

import numpy as np
import pytest

from bonsai.fast.cuda.arguments import by_value
from bonsai.fast.cuda.source import OPTIONS

from .emulation import cupy as emulated

NOT_CONSTRUCTED_BY_BONSAI = ("ndarray", "RawKernel", "MemoryPointer", "Error")


def members(path, item):
    """Each public name of the emulation, by its path in CuPy."""
    yield path, item
    if inspect.isclass(item) or inspect.ismodule(item) or isinstance(item, SimpleNamespace):
        for name, member in vars(item).items():
            is_public = not name.startswith("_") or name.startswith("__dlpack")
            if is_public and name in getattr(item, "__all__", [name]):
                yield from members(f"{path}.{name}", member)


EMULATED = {
    **dict(members("cupy", emulated)),
    **dict(members("cupy.cuda.MemoryPointer", emulated._arrays.MemoryPointer)),
}


def test_each_name_and_signature_is_in_the_real_cupy():
    real = pytest.importorskip("cupy", reason="needs the `cuda` extra")
    compared = []
    for path, item in EMULATED.items():
        twin = reduce(getattr, path.split(".")[1:], real)
        assert callable(twin) == callable(item), path
        if callable(item) and not path.endswith(NOT_CONSTRUCTED_BY_BONSAI):
            ours, theirs = inspect.signature(item).parameters, signature_of(twin)
            by_name = {name: 0 for name, p in ours.items() if p.kind is p.KEYWORD_ONLY}
            by_place = [name for name in ours if name not in by_name]
            theirs.bind(*by_place, **by_name)
            compared.append(path.removeprefix("cupy."))
    assert {"ndarray.set", "RawModule", "cuda.MemoryPool.malloc", "cuda.runtime.getDevice"} < {
        *compared
    }


def signature_of(function):
    """Cython writes the signatures of its classes into their docstrings alone."""
    try:
        return inspect.signature(function)
    except ValueError:
        declared = function.__doc__.splitlines()[0].partition("(")[2].rpartition(")")[0]
        names = [part.partition("=")[0].split()[-1] for part in declared.split(",") if part]
        defaults = ", ".join(name if "*" in name else f"{name}=None" for name in names)
        return inspect.signature(eval(f"lambda {defaults}: None"))


FAULTY = """
#define KERNEL(threads) extern "C" __global__ void
KERNEL(64) reverse(int* out, long long has_barrier) {
    __shared__ int values[64];
    values[threadIdx.x] = threadIdx.x;
    if (has_barrier) __syncthreads();
    out[threadIdx.x] = values[63 - threadIdx.x];
}
KERNEL(64) queue_up(int* out, long long) { out[1 + atomicAdd(out, 1)] = threadIdx.x; }
KERNEL(64) leave_early(int* out, long long) {
    if (threadIdx.x != 5) out[0] = __ballot_sync(0xFFFFFFFF, 1);
}
KERNEL(64) wait_apart(int*, long long) {
    if (threadIdx.x < 32) __syncthreads();
    else __syncthreads();
}
"""


def run(name, flag=0, flag_bytes=8):
    out = emulated.asarray(np.zeros(65, np.int32))
    arguments = (by_value(out.data.ptr.to_bytes(8, "little")), by_value(bytes([flag]) * flag_bytes))
    emulated.RawModule(code=FAULTY, options=OPTIONS).get_function(name)((1,), (64,), arguments)
    return out.get().tolist()


def test_a_missing_barrier_gives_a_wrong_result():
    assert run("reverse", 1)[:64] == list(reversed(range(64)))
    assert run("reverse", 0)[:64] != list(reversed(range(64)))


def test_threads_run_in_another_order_each_time():
    first, second = run("queue_up")[1:], run("queue_up")[1:]
    assert first != second
    assert sorted(first) == sorted(second) == list(range(64))


@pytest.mark.parametrize(
    ("name", "fault"), [("leave_early", "have returned"), ("wait_apart", "different places")]
)
def test_threads_that_do_not_all_meet_are_an_error(name, fault):
    with pytest.raises(AssertionError, match=fault):
        run(name)


def test_an_argument_of_another_size_is_an_error():
    with pytest.raises(AssertionError, match="the arguments of reverse"):
        run("reverse", flag_bytes=4)


def test_pinned_memory_is_read_only_when_the_host_waits():
    pinned = np.frombuffer(emulated.cuda.alloc_pinned_memory(4), np.uint8)
    array = emulated.empty(4, np.uint8)
    array.set(pinned)
    pinned[:] = 7
    assert array.get().tolist() == [7] * 4
