# Memory for the kernels. NumPy allocates it, which brings huge pages and `MemoryError`.

cdef enum:
    CACHE_LINE = 64


@cython.final
cdef class Arena:
    """Owns blocks of memory until it is itself freed."""

    cdef list arrays

    def __cinit__(self):
        self.arrays = []

    cdef void* take(self, i64 n_bytes) except NULL:
        """A new block that starts on a cache line. Its content is undefined."""
        return self.take_from(np.empty, n_bytes)

    cdef void* take_from(self, allocate, i64 n_bytes) except NULL:
        """The same from another maker of arrays."""
        cdef size_t start = <size_t>self.keep(allocate((n_bytes + CACHE_LINE,), np.uint8))
        return <void*>((start + CACHE_LINE - 1) // CACHE_LINE * CACHE_LINE)

    cdef void* zeros(self, i64 n_bytes) except NULL:
        return memset(self.take(n_bytes), 0, n_bytes)

    cdef void* keep(self, array) except? NULL:
        """The data of a contiguous array, which now lives as long as the arena. NULL for None."""
        if array is None:
            return NULL
        self.arrays.append(array)
        return <void*><size_t>array.ctypes.data

    cdef void* enlarge(self, void* block, i64 n_used, i64 n_bytes) except NULL:
        """A larger copy of the block that this arena holds, in its place."""
        old, self.arrays = self.arrays, []
        cdef void* larger = self.take(n_bytes)
        if old:
            memcpy(larger, block, n_used)
        return larger


@cython.final
cdef class Pool:
    """Blocks of a few sizes. The one given back last, which may still be cached, is taken first."""

    cdef Arena arena
    cdef const i64* sizes
    cdef void** idle  # for each size the head of a list, linked through the blocks' first words

    def __init__(self, *sizes):
        self.arena = Arena()
        self.sizes = <i64*>self.arena.keep(np.maximum(np.array(sizes, np.int64), CACHE_LINE))
        self.idle = <void**>self.arena.zeros(len(sizes) * sizeof(void*))

    cdef void* take(self, int size) except NULL nogil:
        cdef void* block = self.idle[size]
        if block:
            self.idle[size] = (<void**>block)[0]
            return block
        with gil:
            return self.arena.take(self.sizes[size])

    cdef void give_back(self, void* block, int size) noexcept nogil:
        if block:
            (<void**>block)[0] = self.idle[size]
            self.idle[size] = block


cdef array_at(const void* start, i64 n, dtype):
    """So many 64-bit numbers as an array, without a copy."""
    return np.asarray(<i64[:max(n, 1)]><i64*>start)[:n].view(dtype)


cdef inline i64 ceil_divide(i64 a, i64 b) noexcept nogil:
    return (a + b - 1) // b


cdef inline i64 share_start(i64 n, i64 n_shares, i64 share) noexcept nogil:
    """Where a share begins when `n` things are divided evenly."""
    return n * share // n_shares
