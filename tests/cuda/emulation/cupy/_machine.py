"""The state of the emulated machine, which tests may set and inspect."""

import ctypes
import mmap
import threading
from collections import deque

import numpy as np

GARBAGE = 0xA5
ALIGNMENT = 16
PROT_NONE = 0

n_cards = 2
compute_capability = "75"
status = 0  # the cudaError_t with which the runtime fails to start
memory_limit = 1 << 32

allocated = [0] * n_cards  # bytes
peak = 0
bytes_sent = 0
bytes_fetched = 0
n_waits = 0

lock = threading.RLock()
queue = deque()
libc = ctypes.CDLL(None)


class PerThread(threading.local):
    device = 0
    allocator = None


current = PerThread()


def wait(last=None):
    """Do the queued work, all of it or up to `last`."""
    global n_waits
    with lock:
        n_waits += 1
        while queue and (last is None or last in queue):
            queue.popleft()()


def later(work):
    with lock:
        queue.append(work)


class Memory:
    """Garbage that ends where a page begins whose use stops the process."""

    def __init__(self, size):
        global peak
        self.device, self.bytes = current.device, ()
        if allocated[current.device] + size > memory_limit:
            raise MemoryError(f"Out of memory allocating {size:,} bytes")
        room = -(-size // mmap.PAGESIZE) * mmap.PAGESIZE
        pages = np.frombuffer(mmap.mmap(-1, room + mmap.PAGESIZE), np.uint8)
        libc.mprotect(ctypes.c_void_p(pages.ctypes.data + room), mmap.PAGESIZE, PROT_NONE)
        first = (room - size) // ALIGNMENT * ALIGNMENT
        self.bytes = pages[first : first + size]
        self.bytes.fill(GARBAGE)
        allocated[self.device] += size
        peak = max(peak, allocated[self.device])

    def __del__(self):
        """As cudaFree does, this waits for the card."""
        if queue:
            wait()
        allocated[self.device] -= len(self.bytes)


class Lease:
    """Memory in use. When the last array on it is gone, it joins its pool's spare blocks."""

    def __init__(self, memory, spare):
        self.memory = memory
        self._spare = spare

    def __del__(self):
        self._spare.append(self.memory)
