# The buds that wait to be divided.

cdef inline bint goes_before(const Bud* a, const Bud* b, bint by_depth) noexcept nogil:
    """The order of `Grower.turn`."""
    if by_depth and a.depth != b.depth:
        return a.depth < b.depth
    if a.split.gain != b.split.gain:
        return a.split.gain > b.split.gain
    return a.rows_before < b.rows_before


@cython.final
cdef class Waiting:
    """A list of buds. Through `enter` and `take_first` it is a heap, in the order of their turns."""

    cdef Arena arena
    cdef Bud** buds
    cdef i64 n, capacity
    cdef bint by_depth

    def __init__(self, bint by_depth):
        self.arena, self.by_depth = Arena(), by_depth

    cdef int append(self, Bud* bud) except -1 nogil:
        if self.n == self.capacity:
            self.capacity = 2 * self.capacity + MOST_FAMILIES
            with gil:
                self.buds = <Bud**>self.arena.enlarge(
                    self.buds, self.n * sizeof(Bud*), self.capacity * sizeof(Bud*)
                )
        self.buds[self.n] = bud
        self.n += 1
        return 0

    cdef void drop_front(self, i64 n) noexcept nogil:
        self.n -= n
        memmove(self.buds, self.buds + n, self.n * sizeof(Bud*))

    cdef int enter(self, Bud* bud) except -1 nogil:
        cdef i64 place = self.n
        self.append(bud)
        while place and goes_before(bud, self.buds[(place - 1) // 2], self.by_depth):
            self.buds[place] = self.buds[(place - 1) // 2]
            place = (place - 1) // 2
        self.buds[place] = bud
        return 0

    cdef Bud* take_first(self) noexcept nogil:
        cdef Bud** buds = self.buds
        cdef Bud* first = buds[0]
        cdef i64 place = 0, child
        self.n -= 1
        while (child := 2 * place + 1) < self.n:
            child += child + 1 < self.n and goes_before(buds[child + 1], buds[child], self.by_depth)
            if not goes_before(buds[child], buds[self.n], self.by_depth):
                break
            buds[place], place = buds[child], child
        buds[place] = buds[self.n]
        return first
