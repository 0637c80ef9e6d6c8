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
    cdef Arena arena
    cdef int n_shards, n_parts
    cdef i64 spare_size
    cdef uint32_t* order
    cdef uint32_t* spares
    cdef Span* spans  # the root's
    cdef Sums* sampled_sums  # of each output of the tree, in each shard
    cdef Route sample_route

    def __init__(self, Derivatives derivatives, Sampler sampler):
        self.rows, self.derivatives, self.sampler = derivatives.rows, derivatives, sampler
        self.arena = Arena()
        self.n_shards = self.rows.n_shards
        self.n_parts = self.n_shards * (1 if sampler.takes_all else 2)
        self.spare_size = self.rows.n_rows // self.n_shards + CACHE_LINE
        self.order = <uint32_t*>self.arena.take(self.rows.n_rows * sizeof(uint32_t))
        self.spares = <uint32_t*>self.arena.take(
            self.rows.crew.size * self.spare_size * sizeof(uint32_t)
        )
        self.sampled_sums = <Sums*>self.arena.take(derivatives.width * self.n_shards * sizeof(Sums))
        self.sample_route.codes = sampler.drawn
        self.sample_route.goes_left[1] = True

    cdef inline uint32_t* spare(self, int worker) noexcept nogil:
        """Room for a number for each row of a shard."""
        return self.spares + worker * self.spare_size

    cdef int deal(self, i64 round_index, Span* spans) except -1 nogil:
        """Draw this round's sample, and put every row into the root's spans."""
        self.spans = spans
        self.sampler.begin(round_index, self.order)
        return self.rows.crew.run(<Task>Partition.deal_shard, <void*>self, self.n_shards)

    cdef void deal_shard(self, int shard, int worker) noexcept nogil:
        cdef i64 row, first = self.rows.first_row(shard), end = self.rows.first_row(shard + 1)
        cdef uint32_t* order = self.order
        cdef int place
        for row in range(first, end):
            order[row] = row
        self.spans[shard] = Span(first, end)
        if not self.sampler.takes_all:
            self.sampler.finish(first, end)
            self.divide(
                Span(first, end), &self.spans[shard], &self.spans[self.n_shards + shard], &self.sample_route, worker
            )
        for place in range(self.derivatives.width):
            self.sampled_sums[place * self.n_shards + shard] = self.sum_sample(shard, place)
        self.derivatives.interleave(first, end)

    cdef Sums sum_sample(self, int shard, int place) noexcept nogil:
        cdef const Derivative* derivatives = self.derivatives.values_of(place)
        cdef const uint8_t* drawn = self.sampler.drawn
        cdef i64 row, gradient = 0, hessian = 0
        if self.sampler.takes_all:
            return self.derivatives.sums[place * self.n_shards + shard]
        for row in range(self.rows.first_row(shard), self.rows.first_row(shard + 1)):
            gradient += gradient_in(derivatives[row] & -<i64>drawn[row])
            hessian += hessian_in(derivatives[row] & -<i64>drawn[row])
        return Sums(gradient, hessian, self.spans[shard].end - self.spans[shard].begin)

    cdef int total_of_sample(self, int place, Sums* sums) except -1 nogil:
        """The sums of one output of the tree, once the rows have been dealt."""
        cdef int shard
        sums[0] = Sums(0, 0, 0)
        for shard in range(self.n_shards):
            sums[0] = sums_plus(sums[0], self.sampled_sums[place * self.n_shards + shard])
        return self.rows.crew.merge(sums, 3, SUMS)

    cdef inline i64 own_rows(self, const Span* spans, i64 n_all) noexcept nogil:
        """How many of a node's sampled rows this process holds."""
        cdef i64 shard, n = 0
        if not self.rows.crew.is_shared:
            return n_all
        for shard in range(self.n_shards):
            n += spans[shard].end - spans[shard].begin
        return n

    cdef inline void divide(
        self, Span span, Span* left, Span* right, const Route* route, int worker
    ) noexcept nogil:
        """Share one part of a node's rows between its children."""
        cdef uint32_t middle = span.begin + divide_rows(
            self.order + span.begin, span.end - span.begin, route, self.spare(worker)
        )
        left[0], right[0] = Span(span.begin, middle), Span(middle, span.end)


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
