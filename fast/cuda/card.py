"""A card for the length of one fit or prediction: its memory, and launches on it.

Everything is queued on CuPy's current stream, in order. The host waits only to read a result.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, Final
from weakref import WeakSet

import numpy as np
from numpy.typing import DTypeLike, NDArray

from bonsai.fast.cuda import driver
from bonsai.fast.cuda.arguments import Pointer, argument
from bonsai.fast.cuda.source import KERNELS, SIZES

THREADS_A_PROCESSOR: Final = 2048


class Buffer(Pointer):
    """Memory for `size` items of one of the source's types."""

    def __init__(self, type: str, size: int, array: Any) -> None:
        super().__init__(type, array.data.ptr, None)
        self.size = size
        self.array = array  # of bytes, and the only reference to it

    def zero(self, size: int | None = None) -> None:
        """Clear the first items, or all."""
        self.array.data.memset_async(0, (self.size if size is None else size) * SIZES[self.type])

    def write(self, values: NDArray[Any], first_byte: int = 0) -> None:
        """Queue a copy from the host. Unless `values` is pinned, it is free again on return."""
        content = np.ascontiguousarray(values).reshape(-1).view(np.uint8)
        self.array[first_byte : first_byte + len(content)].set(content)

    def read(self, dtype: DTypeLike, size: int | None = None) -> NDArray[Any]:
        """Wait for all that is queued, and fetch the first `size` values of `dtype`, or all."""
        n_bytes = None if size is None else size * np.dtype(dtype).itemsize
        content: NDArray[np.uint8] = self.array[:n_bytes].get()
        return content.view(dtype)


class Card:
    """It has a memory pool of its own, so that it can return all it took and nothing else."""

    def __init__(self, cupy: Any, device: Any) -> None:
        self.cupy = cupy
        self.device = device
        self.kernels = driver.compiled_kernels(cupy, device.id)
        self.n_processors: int = device.attributes["MultiProcessorCount"]
        self.n_threads = THREADS_A_PROCESSOR * self.n_processors  # that keep all of it busy
        self.stream = cupy.cuda.get_current_stream()
        self.pool = cupy.cuda.MemoryPool()
        self.buffers: WeakSet[Buffer] = WeakSet()

    def empty(self, type: str, size: int) -> Buffer:
        with self.allocating():
            buffer = Buffer(type, size, self.cupy.empty(size * SIZES[type], np.uint8))
        self.buffers.add(buffer)
        return buffer

    def zeros(self, type: str, size: int) -> Buffer:
        buffer = self.empty(type, size)
        buffer.zero()
        return buffer

    def copy_of(self, type: str, values: NDArray[Any]) -> Buffer:
        """Host values whose bytes are those of `type`."""
        buffer = self.empty(type, values.nbytes // SIZES[type])
        if buffer.size:
            buffer.write(values)
        return buffer

    def enlarged(self, buffer: Buffer, size: int) -> Buffer:
        """The buffer if it holds `size` items, or else a copy that does."""
        if size <= buffer.size:
            return buffer
        larger = self.empty(buffer.type, size)
        larger.array.data.copy_from_device_async(buffer.array.data, buffer.array.nbytes)
        return larger

    def sort(self, buffer: Buffer, dtype: DTypeLike, first: int, shape: tuple[int, ...]) -> None:
        """Sort each row of the integers that begin at number `first`."""
        with self.allocating():
            buffer.array.view(dtype)[first : first + int(np.prod(shape))].reshape(shape).sort()

    def running_sums(self, buffer: Buffer) -> Buffer:
        """For each of a buffer's `i64`s, the sum up to it."""
        sums = self.empty("i64", buffer.size)
        with self.allocating():
            buffer.array.view(np.int64).cumsum(out=sums.array.view(np.int64))
        return sums

    def launch(self, name: str, n_blocks: int, *values: Any, shared_bytes: int = 0) -> None:
        """Queue a kernel, with blocks of the size that it declares."""
        if n_blocks:
            threads, parameters = KERNELS[name]
            arguments = tuple(argument(*pair) for pair in zip(parameters, values, strict=True))
            self.kernels[name]((n_blocks,), (threads,), arguments, shared_mem=shared_bytes)

    def spread(self, name: str, n_threads: int, *values: Any, shared_bytes: int = 0) -> None:
        """Queue a kernel with at least so many threads."""
        n_blocks = pieces_in(n_threads, KERNELS[name].threads)
        self.launch(name, n_blocks, *values, shared_bytes=shared_bytes)

    @contextmanager
    def allocating(self) -> Iterator[None]:
        try:
            with self.cupy.cuda.using_allocator(self.pool.malloc):
                yield
        except MemoryError as problem:
            raise too_little_memory(self.device.id) from problem

    def free_bytes(self) -> int:
        """The memory that nobody is using."""
        return int(self.device.mem_info[0] + self.pool.free_bytes())

    def trim(self) -> None:
        """Wait for all that is queued, and return the memory of the buffers that are gone."""
        self.stream.synchronize()
        self.pool.free_all_blocks()

    def close(self) -> None:
        """Return all memory, even of the buffers that a traceback still refers to."""
        for buffer in self.buffers:
            buffer.array = None
        self.trim()


class Scratch:
    """Buffers by name, each kept for its next use, and made anew only when that needs more."""

    def __init__(self, card: Card) -> None:
        self.card = card
        self.buffers: dict[str, Buffer] = {}

    def take(self, name: str, type: str, size: int) -> Buffer:
        if name in self.buffers and self.buffers[name].size < size:
            del self.buffers[name]
            self.card.trim()
        if name not in self.buffers:
            self.buffers[name] = self.card.empty(type, size)
        return self.buffers[name]


@contextmanager
def open_card(index: int | None) -> Iterator[Card]:
    """The card of that number, or else CuPy's current one."""
    cupy = driver.load_cupy()
    device = driver.find_device(cupy, index)
    try:
        with device:
            card = Card(cupy, device)
            try:
                yield card
            finally:
                card.close()
    except (cupy.cuda.runtime.CUDARuntimeError, cupy.cuda.driver.CUDADriverError) as problem:
        if problem.status == driver.OUT_OF_MEMORY:
            raise too_little_memory(device.id) from problem
        raise


def too_little_memory(index: int) -> MemoryError:
    return MemoryError(
        f"card {index} has too little free memory: a fit needs a byte a cell, with the columns "
        "rounded up to a multiple of 32, 30 to 120 bytes a row, and about 0.5 GB of histograms. "
        f'Free some, choose another card with backend="cuda:N", {driver.OR_CPU}'
    )


def pieces_in(total: int, size: int) -> int:
    """How many pieces of at most `size` make up the total."""
    return -(-total // size)
