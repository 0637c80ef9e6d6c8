"""`cupy.ndarray`, as far as it holds and moves bytes."""

import numpy as np

from . import _machine as machine
from . import cuda

CUDA_MEMORY = 2  # DLPack's kDLCUDA


class MemoryPointer:
    def __init__(self, values):
        self._values = values
        self.ptr = values.ctypes.data if values.size else 0

    def _first(self, size):
        assert self._values.dtype == np.uint8, "only arrays of bytes are emulated"
        assert 0 <= size <= len(self._values), "past the end of the array"
        return self._values[:size]

    def memset_async(self, value, size):
        target = self._first(size)
        machine.later(lambda: target.fill(value))

    def copy_from_device_async(self, src, size):
        target, source = self._first(size), src._first(size)
        machine.later(lambda: np.copyto(target, source))


class ndarray:
    def __init__(self, values, lease):
        self._values, self._lease = values, lease
        self.shape, self.dtype, self.strides = values.shape, values.dtype, values.strides
        self.nbytes = values.nbytes

    @property
    def data(self):
        return MemoryPointer(self._values)

    @property
    def device(self):
        return cuda.Device(self._lease.memory.device)

    def __len__(self):
        return len(self._values)

    def __array__(self, dtype=None, copy=None):
        raise TypeError("Implicit conversion to a NumPy array is not allowed")

    def __getitem__(self, slices):
        parts = slices if isinstance(slices, tuple) else (slices,)
        assert all(isinstance(part, slice) for part in parts), "only slices are emulated"
        return ndarray(self._values[slices], self._lease)

    def __dlpack_device__(self):
        return CUDA_MEMORY, self.device.id

    def __dlpack__(self, *, stream=None):
        return self

    def view(self, dtype):
        return ndarray(self._values.view(dtype), self._lease)

    def reshape(self, *shape):
        assert self._values.flags.c_contiguous, "this would be a copy"
        return ndarray(self._values.reshape(*shape), self._lease)

    def astype(self, dtype):
        assert self.dtype != np.float32, "CuPy's kernels flush float32 subnormals"
        self._check_device()
        source, result = self._values, empty(self.shape, dtype)
        target = result._values
        machine.later(lambda: np.copyto(target, source, "unsafe"))
        return result

    def copy(self, order):
        assert order == "K"
        source, result = self._values, empty(self.shape, self.dtype)
        target = result._values
        machine.later(lambda: np.copyto(target, source))
        return result

    def cumsum(self, *, out):
        assert self.dtype == out.dtype == np.int64, "only integers add up the same way everywhere"
        self._check_device()
        source, target = self._values, out._values
        machine.later(lambda: source.cumsum(out=target))

    def sort(self):
        assert self.dtype.kind == "i", "only integers sort the same way everywhere"
        assert self._values.flags.c_contiguous, "CuPy sorts only contiguous arrays"
        self._check_device()
        empty(self.nbytes, np.uint8)  # Thrust's scratch memory
        machine.later(self._values.sort)

    def set(self, arr):
        """Pageable memory is copied before this returns, and pinned memory in its turn."""
        assert type(arr) is np.ndarray
        assert (arr.dtype, arr.shape) == (self.dtype, self.shape)
        is_pinned = any(np.may_share_memory(arr, memory) for memory in list(cuda._pinned.values()))
        target, source = self._values, arr if is_pinned else arr.copy()
        machine.later(lambda: np.copyto(target, source))
        machine.bytes_sent += arr.nbytes

    def get(self):
        machine.wait()
        machine.bytes_fetched += self.nbytes
        return self._values.copy()

    def _check_device(self):
        assert self.device.id == machine.current.device, "the array is on another card"


def empty(shape, dtype):
    allocate = machine.current.allocator or _default_pool.malloc
    lease = allocate(int(np.prod(shape)) * np.dtype(dtype).itemsize)
    return ndarray(lease.memory.bytes.view(dtype).reshape(shape), lease)


def asarray(a):
    """Like CuPy's, it keeps Fortran order."""
    is_fortran = a.flags.f_contiguous and not a.flags.c_contiguous
    array = empty(a.shape[::-1] if is_fortran else a.shape, a.dtype)
    array.set(a.T if is_fortran else a)
    return ndarray(array._values.T, array._lease) if is_fortran else array


def from_dlpack(array):
    if array.__dlpack_device__()[0] != CUDA_MEMORY:
        raise TypeError("CPU arrays cannot be directly imported to CuPy")
    return array.__dlpack__(stream=1)


class _OnePoolACard(dict):
    def malloc(self, size):
        return self.setdefault(machine.current.device, cuda.MemoryPool()).malloc(size)


_default_pool = _OnePoolACard()
