"""`cupy.cuda`: cards, the stream, and memory."""

import weakref
from contextlib import contextmanager
from functools import partial
from types import SimpleNamespace

import numpy as np

from . import _machine as machine

__all__ = ["Device", "Event", "MemoryPool", "Stream", "alloc_pinned_memory", "driver"]
__all__ += ["get_current_stream", "runtime", "using_allocator"]


class CUDARuntimeError(RuntimeError):
    def __init__(self, status):
        super().__init__(f"cudaError {status}")
        self.status = status


class CUDADriverError(CUDARuntimeError):
    pass


def _device_count():
    if machine.status:
        raise CUDARuntimeError(machine.status)
    return machine.n_cards


runtime = SimpleNamespace(
    CUDARuntimeError=CUDARuntimeError,
    getDeviceCount=_device_count,
    getDevice=lambda: machine.current.device,
)
driver = SimpleNamespace(CUDADriverError=CUDADriverError)


class Device:
    def __init__(self, device):
        self.id = device

    @property
    def compute_capability(self):
        return machine.compute_capability

    @property
    def attributes(self):
        return {"MultiProcessorCount": 2}

    @property
    def mem_info(self):
        return machine.memory_limit - machine.allocated[self.id], machine.memory_limit

    def __enter__(self):
        self._outer, machine.current.device = machine.current.device, self.id
        return self

    def __exit__(self, *args):
        machine.current.device = self._outer


class Event:
    def __call__(self):
        """Its turn in the queue."""

    def synchronize(self):
        machine.wait(self)


class Stream:
    def record(self):
        machine.later(event := Event())
        return event

    def synchronize(self):
        machine.wait()


def get_current_stream():
    return Stream()


class MemoryPool:
    """Freed blocks stay allocated, and turn to garbage in their turn before they are used again."""

    def __init__(self):
        self._spare = []

    def malloc(self, size):
        memory = next((one for one in self._spare if len(one.bytes) == size), None)
        if memory is None:
            if machine.allocated[machine.current.device] + size > machine.memory_limit:
                self.free_all_blocks()
            return machine.Lease(machine.Memory(size), self._spare)
        self._spare.remove(memory)
        machine.later(partial(memory.bytes.fill, machine.GARBAGE))
        return machine.Lease(memory, self._spare)

    def free_all_blocks(self):
        self._spare.clear()

    def free_bytes(self):
        return sum(len(memory.bytes) for memory in self._spare)


@contextmanager
def using_allocator(allocator):
    outer, machine.current.allocator = machine.current.allocator, allocator
    try:
        yield
    finally:
        machine.current.allocator = outer


_pinned = weakref.WeakValueDictionary()


def alloc_pinned_memory(size):
    memory = np.full(size, machine.GARBAGE, np.uint8)
    _pinned[id(memory)] = memory
    return memory.data
