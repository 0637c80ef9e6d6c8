# Which rows are in which node. Twin of `partition` in `reference/grow.py`.
#
# Rows never leave their shard. Within it, `order` lists them node by node, ascending within a node,
# so shards are divided independently and nothing is merged. Rows outside the sample follow the same
# splits in spans of their own, since their scores advance too.

cdef struct Span:
    uint32_t begin, end


cdef struct Route:
    # A split, as the partition sees it: a byte for each row, and the side that each byte takes.
    const uint8_t* codes
    uint8_t goes_left[256]


cdef i64 divide_rows(uint32_t* rows, i64 n, const Route* route, uint32_t* spare) noexcept nogil:
    """Put the rows that go left first, keeping their order, and return how many they are."""
    cdef const uint8_t* codes = route.codes
    cdef i64 i, group, first, n_left = 0
    cdef uint32_t row
    cdef unsigned marks
    for group in range(n // (2 * WIDTH)):
        first, marks = group * 2 * WIDTH, 0
        for i in range(2 * WIDTH):
            marks = 2 * marks + route.goes_left[codes[rows[first + 2 * WIDTH - 1 - i]]]
        keep_marked(rows + first, ~marks, spare + first - n_left)
        keep_marked(rows + first, marks, rows + n_left)
        n_left += count_marks(marks)
    for i in range(n - n % (2 * WIDTH), n):
        row = rows[i]
        rows[n_left] = spare[i - n_left] = row
        n_left += route.goes_left[codes[row]]
    memcpy(rows + n_left, spare, (n - n_left) * sizeof(uint32_t))
    return n_left


@cython.final
cdef class Partition:
    """The rows of each node of the growing tree, as one span of `order` for each part.

    Part `s` is the sampled rows of shard `s`; part `n_shards + s`, if any, is its other rows.
    """

    cdef ScoredSet rows
    cdef Derivatives derivatives
    cdef Sampler sampler
    cdef Arena arena, span_arena
    cdef int n_shards, n_parts
    cdef i64 spare_size
    cdef uint32_t* order
    cdef uint32_t* spares
    cdef Span* spans
    cdef Sums* sampled_sums
    cdef Route sample_route

    def __init__(self, Derivatives derivatives, Sampler sampler):
        self.rows, self.derivatives, self.sampler = derivatives.rows, derivatives, sampler
        self.arena, self.span_arena = Arena(), Arena()
        self.n_shards = self.rows.n_shards
        self.n_parts = self.n_shards * (1 if sampler.takes_all else 2)
        self.spare_size = self.rows.n_rows // self.n_shards + CACHE_LINE
        self.order = <uint32_t*>self.arena.take(self.rows.n_rows * sizeof(uint32_t))
        self.spares = <uint32_t*>self.arena.take(
            self.rows.crew.size * self.spare_size * sizeof(uint32_t)
        )
        self.sampled_sums = <Sums*>self.arena.take(self.n_shards * sizeof(Sums))
        self.sample_route.codes = sampler.drawn
        self.sample_route.goes_left[1] = True

    cdef int reserve(self, i64 n_used, i64 n_nodes) except -1:
        cdef i64 size = self.n_parts * sizeof(Span)
        self.spans = <Span*>self.span_arena.enlarge(self.spans, n_used * size, n_nodes * size)
        return 0

    cdef inline Span* spans_of(self, i64 node) noexcept nogil:
        return self.spans + node * self.n_parts

    cdef inline uint32_t* spare(self, int worker) noexcept nogil:
        """Room for a number for each row of a shard."""
        return self.spares + worker * self.spare_size

    cdef int deal(self, i64 round_index, Sums* sums) except -1 nogil:
        """Put every row into the root, and give the sums of this round's sample."""
        cdef int shard
        self.sampler.begin(round_index, self.order)
        self.rows.crew.run(<Task>Partition.deal_shard, <void*>self, self.n_shards)
        sums[0] = Sums(0, 0, 0)
        for shard in range(self.n_shards):
            sums[0] = sums_plus(sums[0], self.sampled_sums[shard])
        return 0

    cdef void deal_shard(self, int shard, int worker) noexcept nogil:
        cdef i64 first = self.rows.first_row(shard), end = self.rows.first_row(shard + 1)
        cdef i64 row, n_drawn, gradient = 0, hessian = 0
        cdef uint32_t* order = self.order
        cdef const Derivative* derivatives = self.derivatives.values
        cdef const uint8_t* drawn = self.sampler.drawn
        for row in range(first, end):
            order[row] = row
        if self.sampler.takes_all:
            self.spans[shard] = Span(first, end)
            self.sampled_sums[shard] = self.derivatives.sums[shard]
            return
        self.sampler.finish(first, end)
        for row in range(first, end):
            gradient += gradient_in(derivatives[row] & -<i64>drawn[row])
            hessian += hessian_in(derivatives[row] & -<i64>drawn[row])
        n_drawn = divide_rows(order + first, end - first, &self.sample_route, self.spare(worker))
        self.spans[shard] = Span(first, first + n_drawn)
        self.spans[self.n_shards + shard] = Span(first + n_drawn, end)
        self.sampled_sums[shard] = Sums(gradient, hessian, n_drawn)

    cdef void divide(
        self, i64 node, i64 left, int part, const Route* route, int worker
    ) noexcept nogil:
        """Share one part of a node's rows between its children, `left` and `left + 1`."""
        cdef Span span = self.spans_of(node)[part]
        cdef uint32_t middle = span.begin + divide_rows(
            self.order + span.begin, span.end - span.begin, route, self.spare(worker)
        )
        self.spans_of(left)[part] = Span(span.begin, middle)
        self.spans_of(left + 1)[part] = Span(middle, span.end)


cdef struct Cursor:
    # A place in a node's sampled rows, taken shard after shard.
    const uint32_t* order
    const Span* span
    i64 passed  # rows of that span and beyond
    i64 remaining


cdef i64 read_rows(Cursor* cursor, uint32_t* rows, i64 most) noexcept nogil:
    """Copy the next rows, and return how many there were."""
    cdef i64 wanted = min(most, cursor.remaining), n = 0, size, taken
    while n < wanted:
        size = cursor.span.end - cursor.span.begin
        if cursor.passed >= size:
            cursor.passed -= size
            cursor.span += 1
            continue
        taken = min(wanted - n, size - cursor.passed)
        memcpy(rows + n, cursor.order + cursor.span.begin + cursor.passed, taken * sizeof(uint32_t))
        cursor.passed += taken
        n += taken
    cursor.remaining -= n
    return n
