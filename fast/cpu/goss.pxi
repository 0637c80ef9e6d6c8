# Twin of `reference/goss.py`.

cdef enum:
    GRADES = 1024  # 16 for each bit of a size


cdef inline i64 grade_of(i64 size) noexcept nogil:
    """A number that sorts as `size_of` does: the exponent and 4 bits of the size as a float."""
    return max(0, (bits_of(to_float(size)) >> 48) - (1022 << 4))


@cython.final
cdef class OneSideSampler(Sampler):
    """`sample_one_side`."""

    cdef object params
    cdef ScoredSet rows
    cdef Derivatives derivatives
    cdef uint16_t* grades
    cdef i64* counts  # of each worker, for each grade
    cdef i64 bar
    cdef double chance

    def __init__(self, params, Derivatives derivatives, numbers):
        self.params, self.rows, self.derivatives = params, derivatives.rows, derivatives
        Sampler.__init__(self, params.random_seed, sampling.ROW_PURPOSE, self.rows.n_all_rows, 0.0, False, numbers)
        self.emphasises = True
        self.grades = <uint16_t*>self.arena.take(self.rows.n_rows * sizeof(uint16_t))
        self.counts = <i64*>self.arena.take(self.rows.crew.size * GRADES * sizeof(i64))

    cdef int begin(self, i64 round_index, uint32_t* deck) except -1 nogil:
        Sampler.begin(self, round_index, deck)
        memset(self.counts, 0, self.rows.crew.size * GRADES * sizeof(i64))
        self.rows.crew.run(<Task>OneSideSampler.grade_shard, <void*>self, self.rows.n_shards)
        with gil:
            return self.set_bar()

    cdef void grade_shard(self, int shard, int worker) noexcept nogil:
        cdef i64 sizes[LINK_ROWS]
        cdef i64 first = self.rows.first_row(shard), end = self.rows.first_row(shard + 1), i, n
        cdef i64* counts = self.counts + worker * GRADES
        cdef const Derivative* values
        cdef uint16_t* grades
        cdef int place
        while (n := min(end - first, LINK_ROWS)) > 0:
            memset(sizes, 0, sizeof(sizes))
            for place in range(self.derivatives.width):
                values = self.derivatives.values_of(place) + first
                for i in range(n):
                    sizes[i] += max(gradient_in(values[i]), -gradient_in(values[i]))
            grades = self.grades + first
            for i in range(n):
                grades[i] = grade_of(sizes[i])
            for i in range(n):
                counts[grades[i]] += 1
            first += n

    cdef int set_bar(self) except -1:
        cdef i64 most = goss.top_rows(self.params, self.population), n_top = 0, n_reached = 0
        counts = array_at(self.counts, self.rows.crew.size * GRADES, np.int64).reshape(-1, GRADES)
        cdef const i64[::1] totals = self.rows.crew.peers.merge(counts.sum(axis=0), np.add)
        self.bar = GRADES
        while n_reached <= most:
            n_top = n_reached
            self.bar -= 1
            n_reached += totals[self.bar]
        self.chance = goss.chance_of_the_rest(self.params, self.population, n_top)
        self.headroom = goss.headroom_for(self.chance)
        return 0

    cdef void finish(self, i64 begin, i64 end) noexcept nogil:
        """Draw the rows and emphasise their derivatives. Those of the others become 0."""
        cdef double factors[LINK_ROWS]
        cdef double top = 1.0 / self.headroom, rest = 1.0 / self.chance / self.headroom
        cdef const uint16_t* grades = self.grades
        cdef uint8_t* drawn = self.drawn
        cdef Derivative* values
        cdef i64 i, n
        cdef int place, bar = self.bar
        self.bernoulli(self.chance, begin, end)
        while (n := min(end - begin, LINK_ROWS)) > 0:
            for i in range(begin, begin + n):
                drawn[i] |= grades[i] > bar
            for i in range(n):
                factors[i] = (top if grades[begin + i] > bar else rest) * drawn[begin + i]
            for place in range(self.derivatives.width):
                values = self.derivatives.values_of(place) + begin
                for i in range(n):
                    values[i] = derivative_of(
                        nearest_units(<int32_t>gradient_in(values[i]), factors[i]),
                        units_above(<int32_t>hessian_in(values[i]), factors[i]),
                    )
            begin += n

    cdef double emphasis(self, i64 row) noexcept nogil:
        return 1.0 if self.grades[row] > self.bar else 1.0 / self.chance
