# `scan` in `reference/split.py` in full: any number of buds and of outputs, from their tallies.

cdef struct Hearing:
    # One feature, before the buds that choose together.
    int feature
    i64 n_codes
    double direction
    double draw  # of the random splitter, or else negative
    Bud** buds
    const Tallies* tallies  # of each bud
    i64 n_buds


cdef struct Desk:
    # One worker's room.
    const i64** steps  # the tally of all buds together that each rung adds
    const i64** own_steps  # and that of one bud
    double* gains[2]  # of each rung, with the missing rows on the right and on the left
    i64* below
    i64* present
    int32_t* rung_of  # for each code
    i64* merged


cdef struct Weighings:
    double children[RUNGS]
    double left_hessians[RUNGS]
    double right_hessians[RUNGS]
    double orders[RUNGS]


cdef inline Weighing weighing_at(const Weighings* weighings, i64 rung) noexcept nogil:
    return Weighing(
        weighings.children[rung],
        weighings.left_hessians[rung],
        weighings.right_hessians[rung],
        weighings.orders[rung],
    )


cdef inline void set_weighing(Weighings* weighings, i64 rung, Weighing one) noexcept nogil:
    weighings.children[rung], weighings.orders[rung] = one.children, one.order
    weighings.left_hessians[rung], weighings.right_hessians[rung] = one.left_hessian, one.right_hessian


@cython.final
cdef class Judge:
    cdef Arena arena
    cdef Form form
    cdef Desk* desks
    cdef const i64* no_rows

    def __init__(self, Partition partition, i64 most_codes, bint by_levels):
        cdef Arena arena = Arena()
        cdef Desk* desk
        self.arena, self.form = arena, form_of(partition.derivatives)
        tally_bytes = self.form.stride * sizeof(i64)
        self.no_rows = <i64*>arena.zeros(tally_bytes)
        self.desks = <Desk*>arena.zeros(partition.rows.crew.size * sizeof(Desk))
        for worker in range(partition.rows.crew.size):
            desk = &self.desks[worker]
            desk.steps = <const i64**>arena.take(most_codes * sizeof(i64*))
            desk.gains[0] = <double*>arena.take(most_codes * sizeof(double))
            desk.gains[1] = <double*>arena.take(most_codes * sizeof(double))
            desk.below, desk.present = <i64*>arena.take(tally_bytes), <i64*>arena.take(tally_bytes)
            if by_levels:
                desk.own_steps = <const i64**>arena.take(most_codes * sizeof(i64*))
                desk.rung_of = <int32_t*>arena.take(most_codes * sizeof(int32_t))
                desk.merged = <i64*>arena.take(most_codes * tally_bytes)

    cdef Tallies merge(self, const Hearing* hearing, int worker) noexcept nogil:
        """The tallies of all the buds together."""
        cdef Form form = self.form
        cdef i64* merged = self.desks[worker].merged
        cdef const i64* tally
        cdef i64 index, i, n = 0
        if hearing.n_buds == 1:
            return hearing.tallies[0]
        memset(merged, 0, hearing.n_codes * form.stride * sizeof(i64))
        for index in range(hearing.n_buds):
            for i in range(hearing.tallies[index].n):
                tally = hearing.tallies[index].first + i * form.stride
                add_tally(merged + code_in(tally, form) * form.stride, tally, form)
        for i in range(hearing.n_codes):
            memmove(merged + n * form.stride, merged + i * form.stride, form.stride * sizeof(i64))
            set_code(merged + n * form.stride, form, i)
            n += count_in(merged + n * form.stride, form) > 0
        return Tallies(merged, n)

    cdef i64 scan_numbers(self, const Hearing* hearing, Split* found, int worker) noexcept nogil:
        """Find the best split but for its threshold, and return the first code on its right."""
        cdef Tallies merged = self.merge(hearing, worker)
        cdef const i64** steps = self.desks[worker].steps
        cdef i64 i, n = 0
        for i in range(merged.n):
            steps[n] = merged.first + i * self.form.stride
            n += code_in(steps[n], self.form) > 0
        cdef i64 n_low = self.climb(hearing, n, found, worker)
        found.last_left_code = code_in(steps[n_low - 1], self.form) if 0 < n_low < n else ALL_CODES
        return code_in(steps[n_low], self.form) if n_low < n else ALL_CODES

    cdef i64 climb(self, const Hearing* hearing, i64 n_rungs, Split* found, int worker) noexcept nogil:
        """Scan the desk's `steps`. Return how many lie below the best split, or 0 if none gains."""
        cdef Desk* desk = &self.desks[worker]
        cdef i64 index, n_rows = 0, n_present = 0, first = 0, end = n_rungs
        cdef int side
        for index in range(hearing.n_buds):
            n_rows += hearing.buds[index].n_rows
        for index in range(n_rungs):
            n_present += count_in(desk.steps[index], self.form)
        cdef int n_sides = 1 + (n_present < n_rows)
        found.gain, found.feature, found.set_size = 0.0, hearing.feature, 0
        if n_rungs + n_sides <= 2:
            return 0
        if hearing.draw >= 0.0:
            first = drawn_rung(hearing.draw, n_rungs, n_sides == 2)
            end = first + 1
        for side in range(n_sides):
            memset(desk.gains[side] + first, 0, (end - first) * sizeof(double))
        if hearing.n_buds > 1:
            memset(desk.rung_of, -1, hearing.n_codes * sizeof(int32_t))
            for index in range(n_rungs):
                desk.rung_of[code_in(desk.steps[index], self.form)] = index
        for index in range(hearing.n_buds):
            self.add_gains(
                hearing.buds[index],
                self.steps_of(hearing, index, n_rungs, desk),
                n_rungs,
                first,
                end,
                n_sides,
                hearing.direction,
                desk,
            )
        return self.choose(desk, first, end, n_sides, n_rungs, n_rows, hearing.buds[0], found)

    cdef const i64** steps_of(
        self, const Hearing* hearing, i64 index, i64 n_rungs, Desk* desk
    ) noexcept nogil:
        """What each rung adds in one of the buds."""
        cdef const i64* tally
        cdef i64 i, rung
        if hearing.n_buds == 1:
            return desk.steps
        for i in range(n_rungs):
            desk.own_steps[i] = self.no_rows
        for i in range(hearing.tallies[index].n):
            tally = hearing.tallies[index].first + i * self.form.stride
            if (rung := desk.rung_of[code_in(tally, self.form)]) >= 0:
                desk.own_steps[rung] = tally
        return desk.own_steps

    cdef void sum_steps(self, const i64** steps, i64 n, i64* total) noexcept nogil:
        cdef i64 i
        memset(total, 0, self.form.stride * sizeof(i64))
        if self.form.width == 1:
            for i in range(n):
                add_tally(total, steps[i], Form(1, 4))
        else:
            for i in range(n):
                add_tally(total, steps[i], self.form)

    cdef void add_gains(
        self,
        const Bud* bud,
        const i64** steps,
        i64 n_rungs,
        i64 first,
        i64 end,
        int n_sides,
        double direction,
        Desk* desk,
    ) noexcept nogil:
        """Add one bud's gain at the rungs from `first` to `end`, a ladder of them at a time."""
        cdef double gains[2][RUNGS]
        cdef i64 n, rung
        cdef int side
        self.sum_steps(steps, first, desk.below)
        self.sum_steps(steps, n_rungs if n_sides == 2 else 0, desk.present)
        while (n := min(end - first, RUNGS)) > 0:
            if self.form.width == 1:
                fill_single_gains(bud, steps + first, n, n_sides, direction, desk, gains)
            else:
                fill_vector_gains(bud, steps + first, n, n_sides, direction, desk, self.form, gains)
            for side in range(n_sides):
                for rung in range(n):
                    desk.gains[side][first + rung] += gains[side][rung]
            first += n

    cdef i64 choose(
        self,
        Desk* desk,
        i64 first,
        i64 end,
        int n_sides,
        i64 n_rungs,
        i64 n_rows,
        const Bud* bud,
        Split* found,
    ) noexcept nogil:
        """Take the earliest of the greatest gains. Those are 0 or more, so their bits sort."""
        cdef const i64* to_right = <const i64*>desk.gains[0]
        cdef const i64* to_left = <const i64*>desk.gains[n_sides - 1]
        cdef i64 rung, greatest = 0
        for rung in range(first, end):
            greatest = max(greatest, to_right[rung], to_left[rung])
        if not greatest:
            return 0
        while to_right[first] != greatest and to_left[first] != greatest:
            first += 1
        self.sum_steps(desk.steps, first + 1, desk.below)
        found.gain, found.left = from_bits(greatest), sums_in(desk.below, self.form, 0)
        if n_sides == 1:
            found.missing_left = 2 * found.left.count >= n_rows
        else:
            found.missing_left = to_left[first] == greatest
            if found.missing_left:
                found.left = sums_plus(found.left, missing_from(bud, desk, self.form, 0))
        return first + 1


cdef inline Sums missing_from(const Bud* bud, const Desk* desk, Form form, int place) noexcept nogil:
    return sums_minus(bud.searches[place].node, sums_in(desk.present, form, place))


cdef inline Sums fill_ladder(
    Ladder* ladder, const Bud* bud, const i64** steps, i64 n, const Desk* desk, Form form, int place
) noexcept nogil:
    """One output's running sums, going on from `desk.below`. Returns the last of them."""
    cdef Sums below = sums_in(desk.below, form, place)
    cdef i64 rung
    for rung in range(n):
        below = sums_plus(below, sums_in(steps[rung], form, place))
        set_rung(ladder, rung, below)
    ladder.n_rungs, ladder.missing = n, missing_from(bud, desk, form, place)
    pad(ladder, bud.searches[place].node)
    desk.below[2 * place], desk.below[2 * place + 1] = below.gradient, below.hessian
    return below


cdef void fill_single_gains(
    const Bud* bud, const i64** steps, i64 n, int n_sides, double direction, Desk* desk, double[RUNGS]* gains
) noexcept nogil:
    cdef Ladder ladder
    desk.below[2] = fill_ladder(&ladder, bud, steps, n, desk, Form(1, 4), 0).count
    fill_gains(bud.searches[0], &ladder, Sums(0, 0, 0), direction, <i64*>gains[0])
    if n_sides == 2:
        fill_gains(bud.searches[0], &ladder, ladder.missing, direction, <i64*>gains[1])


cdef void fill_vector_gains(
    const Bud* bud,
    const i64** steps,
    i64 n,
    int n_sides,
    double direction,
    Desk* desk,
    Form form,
    double[RUNGS]* gains,
) noexcept nogil:
    cdef Ladder ladder
    cdef Weighings weighings[2]
    cdef Weighing one
    cdef Search search = bud.searches[0]
    cdef Sums also_left
    cdef i64 rung, n_also, n_padded = (n + WIDTH - 1) & -WIDTH
    cdef int side, place
    cdef double score = bud.score
    for side in range(n_sides):
        for rung in range(n_padded):
            set_weighing(&weighings[side], rung, Weighing(0.0, 0.0, 0.0, 0.0))
    for place in range(form.width):
        fill_ladder(&ladder, bud, steps, n, desk, form, place)
        search = bud.searches[place]
        for side in range(n_sides):
            also_left = ladder.missing if side else Sums(0, 0, 0)
            for rung in range(n_padded):
                one = weigh(search, sums_plus(rung_at(&ladder, rung), also_left), direction)
                set_weighing(&weighings[side], rung, weighings_plus(weighing_at(&weighings[side], rung), one))
    desk.below[2 * form.width] = ladder.counts[n - 1]
    for side in range(n_sides):
        n_also = side * (bud.n_rows - count_in(desk.present, form))
        for rung in range(n_padded):
            one = weighing_at(&weighings[side], rung)
            gains[side][rung] = gain_of(search, one, score, ladder.counts[rung] + n_also)
