# Twin of `reference/categories.py`. A category's code here is 1 more than in the tree.

@cython.final
cdef class SetFinder:
    """`best_set`, with each worker's room to rank categories and to note its best sets."""

    cdef Arena arena
    cdef Judge judge
    cdef Form form
    cdef i64 room, least_rows
    cdef double penalty
    cdef double* tolls  # of each output of the tree
    cdef Rank* ranks
    cdef uint32_t* ends
    cdef uint8_t* marks
    cdef uint16_t* sets

    def __init__(self, plan, Judge judge, int n_workers):
        self.arena, self.judge, self.form = Arena(), judge, judge.form
        self.room = max([len(column.categories) for column in plan.columns]) + CACHE_LINE
        self.least_rows, self.penalty = plan.least_category_rows, plan.params.category_penalty
        self.tolls = <double*>self.arena.take(self.form.width * sizeof(double))
        self.ranks = <Rank*>self.arena.take(n_workers * 2 * self.room * sizeof(Rank))
        self.ends = <uint32_t*>self.arena.take(n_workers * 2 * self.room * sizeof(uint32_t))
        self.marks = <uint8_t*>self.arena.take(n_workers * self.room)
        self.sets = <uint16_t*>self.arena.take(
            n_workers * 2 * MOST_FAMILIES * self.room * sizeof(uint16_t)
        )

    cdef void scan(self, const Hearing* hearing, Split* best, int worker) noexcept nogil:
        """Offer the best set of the buds' categories. It is noted at `best.set_start` of `sets`."""
        cdef Tallies tallies = self.judge.merge(hearing, worker)
        cdef const Bud* bud = hearing.buds[0]
        cdef int leader = self.leader(tallies, bud) if self.form.width > 1 else 0
        cdef Newton newton = bud.searches[leader].newton
        cdef Rank* ranks = self.ranks + worker * 2 * self.room
        cdef Form form = self.form
        cdef const i64* tally
        cdef Split found
        cdef i64 i, n_ranked = 0
        for i in range(tallies.n):
            ranks[n_ranked].place = i
            n_ranked += self.is_ranked(tallies.first + i * form.stride)
        cdef i64 n_groups = n_ranked + (n_ranked < tallies.n)
        cdef double toll = -after_toll(0.0, self.tolls[leader], n_groups)
        cdef double wanted = (best.gain + toll + bud.score) * (1.0 - 2.0**-30) - UNDERFLOW
        if n_groups < 2 or (
            hearing.n_buds == 1
            and form.width == 1
            and not may_score(bud.searches, <const Tally*>tallies.first, ranks, n_ranked, wanted)
        ):
            return

        for i in range(n_ranked):
            tally = tallies.first + ranks[i].place * form.stride
            ranks[i].ratio = ratio_of(newton, sums_in(tally, form, leader))
        ranks = sort_ranks(ranks, ranks + self.room, n_ranked, self.ends + worker * 2 * self.room)
        for i in range(n_ranked):
            self.judge.desks[worker].steps[i] = tallies.first + ranks[i].place * self.form.stride
        cdef i64 n_low = self.judge.climb(hearing, n_ranked, &found, worker)
        found.gain = after_toll(found.gain, self.tolls[leader], n_groups)
        if n_low and beats(found.gain, hearing.feature, best):
            if found.missing_left:
                found.left = sums_minus(bud.searches[0].node, found.left)
                ranks, n_low = ranks + n_low, n_ranked - n_low
            found.threshold, found.missing_left = 0.0, False
            found.set_start, found.set_size = best.set_start, n_low
            best[0] = found
            self.note_set(tallies, ranks, n_low, self.sets + best.set_start, worker)

    cdef inline bint is_ranked(self, const i64* tally) noexcept nogil:
        return (code_in(tally, self.form) != 0) & (count_in(tally, self.form) >= self.least_rows)

    cdef int leader(self, Tallies tallies, const Bud* bud) noexcept nogil:
        """The first output of the greatest `promise`."""
        cdef int place, leader = 0
        cdef double promise, greatest = -INFINITY
        cdef Newton newton
        cdef Sums sums
        cdef i64 i
        for place in range(self.form.width):
            newton, promise = bud.searches[place].newton, 0.0
            for i in range(tallies.n):
                if self.is_ranked(tallies.first + i * self.form.stride):
                    sums = sums_in(tallies.first + i * self.form.stride, self.form, place)
                    promise += to_float(sums.gradient) * newton.gradient_unit * ratio_of(newton, sums)
            if promise > greatest:
                leader, greatest = place, promise
        return leader

    cdef void note_set(
        self, Tallies tallies, const Rank* members, i64 size, uint16_t* codes, int worker
    ) noexcept nogil:
        """Write the members' codes in ascending order."""
        cdef uint8_t* marks = <uint8_t*>memset(self.marks + worker * self.room, False, tallies.n)
        cdef i64 i
        for i in range(size):
            marks[members[i].place] = True
        for i in range(tallies.n):
            codes[0] = code_in(tallies.first + i * self.form.stride, self.form) - 1
            codes += marks[i]
