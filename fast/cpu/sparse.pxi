# The splitter of a sparse table, whether its bins are quantiles or every distinct value.
#
# The rows whose entry is absent are never summed: they are the node less all its other rows.

cdef enum:
    SPARSE_FAMILIES = 16  # in one batch, since each has a byte for every row
    ENTRIES_A_SEARCH = 4  # so many of a column are marked in the time of a search in one row


@cython.final
cdef class SparseSplitter(Splitter):
    cdef SparseBins bins
    cdef Ledgers ledgers
    cdef bint is_exact
    cdef uint8_t* left_codes  # for each node of a batch, whether each code of its feature goes left
    cdef uint8_t* strays  # and whether each row takes the other side than an absent entry does
    cdef i64 marked[SPARSE_FAMILIES]  # the feature by which those are marked, or −1

    def __init__(self, plan, WideColumns wide, SparseBins bins):
        Splitter.__init__(self, plan, wide, bins.most_codes)
        self.bins, self.ledgers = bins, Ledgers(self.partition, bins, self.features)
        self.is_exact, self.batch_size = plan.params.splitter == "exact", SPARSE_FAMILIES
        self.left_codes = <uint8_t*>self.arena.take(SPARSE_FAMILIES * bins.most_codes)
        self.strays = <uint8_t*>self.arena.zeros(SPARSE_FAMILIES * bins.n_rows)
        memset(self.marked, -1, sizeof(self.marked))

    cdef void release(self, Bud* bud) noexcept nogil:
        self.ledgers.release(bud)

    # ---- Searching

    cdef int visit_families(self) except -1 nogil:
        cdef int n_tasks = 0 if self.by_levels else self.n_families * self.ledgers.n_ranges
        self.ledgers.sum_families(self.families, self.n_families)
        return self.crew.run(<Task>SparseSplitter.scan_family, <void*>self, n_tasks)

    cdef void scan_family(self, int task, int worker) noexcept nogil:
        cdef int family = task % self.n_families, is_larger
        cdef const i64* features = self.ledgers.range_starts + task // self.n_families
        cdef Bud* bud
        for is_larger in range(2):
            bud = member_of(self.families[family], is_larger)
            if may_split(bud):
                self.scan_range(bud, features[0], features[1], self.best_of(worker, family, is_larger), worker)

    cdef void scan_range(self, Bud* bud, i64 feature, i64 end, Split* best, int worker) noexcept nogil:
        """Hear those of some features that the bud lists, and that may beat its best split."""
        cdef const i64* first_cells = self.bins.first_cells
        cdef Form form = self.form
        cdef Tallies ledger = self.ledgers.of(bud), own
        cdef i64 place = find_cell(ledger, form, 0, first_cells[feature]), cell
        while place < ledger.n:
            own.first = ledger.first + place * form.stride
            if (cell := code_in(own.first, form)) >= first_cells[end]:
                return
            feature = gallop(first_cells, 1, feature + 1, end, cell + 1) - 1
            own.n = find_cell(ledger, form, place + 1, first_cells[feature + 1]) - place
            if bud.offered[feature] != 0 and self.may_beat(bud, feature, own, best.gain):
                self.hear(feature, &bud, 1, best, worker)
            place += own.n

    cdef inline bint may_beat(self, const Bud* bud, i64 feature, Tallies own, double gain) noexcept nogil:
        """One side of any split has stored entries alone, and so lies wholly below or above 0."""
        cdef i64 absent = self.bins.first_cells[feature] + self.bins.absent_codes[feature], i, n_stored = 0
        cdef const Tally* tallies = <const Tally*>own.first
        cdef Sums side = Sums(0, 0, 0)
        for i in range(own.n):
            n_stored += count_in(own.first + i * self.form.stride, self.form)
        if n_stored < bud.searches.min_data_in_leaf:
            return False
        if self.form.width > 1 or self.is_category[feature]:
            return True
        if tallies[0].code == self.bins.first_cells[feature] and tallies[0].sums.count:
            return True  # missing rows may join either side
        for i in range(own.n):
            if tallies[i].code >= absent:
                break
            side = sums_plus(side, tallies[i].sums)
            if may_gain(bud.searches, side, gain):
                return True
        side = Sums(0, 0, 0)
        for i in range(own.n - 1, -1, -1):
            if tallies[i].code <= absent:
                break
            side = sums_plus(side, tallies[i].sums)
            if may_gain(bud.searches, side, gain):
                return True
        return False

    cdef int scan_level(self) except -1 nogil:
        return self.crew.run(<Task>SparseSplitter.scan_level_range, <void*>self, self.ledgers.n_ranges)

    cdef void scan_level_range(self, int task, int worker) noexcept nogil:
        cdef i64 feature
        for feature in range(self.ledgers.range_starts[task], self.ledgers.range_starts[task + 1]):
            if self.bins.n_entries(feature) >= self.level[0].searches.min_data_in_leaf:
                self.hear_level(feature, worker)

    cdef i64 n_codes(self, int feature) noexcept nogil:
        return self.bins.n_codes(feature)

    cdef i64 write_tallies(self, const Bud* bud, int feature, i64* room) noexcept nogil:
        cdef Form form = self.form
        cdef Tallies ledger = self.ledgers.of(bud)
        cdef i64 first_cell = self.bins.first_cells[feature], absent = self.bins.absent_codes[feature]
        cdef i64 first = find_cell(ledger, form, 0, first_cell), i, code, n = 0, n_below = 0
        cdef i64 size = form.stride * sizeof(i64)
        cdef i64* rest = <i64*>memset(room, 0, size)
        cdef const i64* tally
        for i in range(form.width):  # each count but the last is overwritten by the next gradient
            (<Sums*>(rest + 2 * i))[0] = bud.searches[i].node
        set_code(rest, form, absent)
        for i in range(first, find_cell(ledger, form, first, self.bins.first_cells[feature + 1])):
            tally = ledger.first + i * form.stride
            if count_in(tally, form) and (code := code_in(tally, form) - first_cell) != absent:
                n, n_below = n + 1, n_below + (code < absent)
                set_code(<i64*>memcpy(room + n * form.stride, tally, size), form, code)
                subtract_tally(rest, tally, form)
        if not count_in(rest, form):
            memmove(room, room + form.stride, n * size)
            return n
        rest = <i64*>memcpy(room + (n + 1) * form.stride, rest, size)
        memmove(room, room + form.stride, n_below * size)
        memcpy(room + n_below * form.stride, rest, size)
        return n + 1

    # ---- Following a split

    cdef double threshold_between(self, int feature, i64 low, i64 high) noexcept nogil:
        cdef const double* tops = self.bins.tops_of(feature)
        return between(tops[low], tops[high]) if self.is_exact else tops[low]

    cdef void plan_route(self, const Bud* bud, int index, Route* route) noexcept nogil:
        """Mark the strays by their column, unless it is quicker to look in each of the bud's rows."""
        cdef Split split = bud.split
        cdef uint8_t* is_left = self.left_codes + index * self.bins.most_codes
        cdef bint absent_left
        if self.is_exact and not split.set_size:  # rows outside the sample may lie between the two
            while split.last_left_code + 1 < self.bins.n_codes(split.feature) and (
                self.bins.tops_of(split.feature)[split.last_left_code + 1] <= split.threshold
            ):
                split.last_left_code += 1
        if self.marked[index] >= 0:
            self.mark_strays(index, False)
        self.mark_left(&split, is_left, self.bins.n_codes(split.feature))
        absent_left = is_left[self.bins.absent_codes[split.feature]]
        if self.bins.n_entries(split.feature) > ENTRIES_A_SEARCH * bud.n_rows:
            self.marked[index] = -1
            Splitter.plan_route(self, bud, index, route)
            return
        self.marked[index] = split.feature
        self.mark_strays(index, True)
        route.codes = self.strays + index * self.bins.n_rows
        route.goes_left[0], route.goes_left[1] = absent_left, not absent_left

    cdef void mark_strays(self, int index, bint mark) noexcept nogil:
        cdef i64 feature = self.marked[index], code, i
        cdef const uint8_t* is_left = self.left_codes + index * self.bins.most_codes
        cdef const i64* starts = self.bins.cell_starts + self.bins.first_cells[feature]
        cdef uint8_t* strays = self.strays + index * self.bins.n_rows
        for code in range(self.bins.n_codes(feature)):
            if is_left[code] != is_left[self.bins.absent_codes[feature]]:
                for i in range(starts[code], starts[code + 1]):
                    strays[self.bins.cell_rows[i]] = mark

    cdef void prepare_route(self, const Split* split, int index, Span span) noexcept nogil:
        cdef const uint8_t* is_left = self.left_codes + index * self.bins.most_codes
        cdef const uint32_t* order = self.partition.order
        cdef i64 i
        if self.marked[index] < 0:
            for i in range(span.begin, span.end):
                self.sides[order[i]] = is_left[self.bins.code_in_row(order[i], split.feature)]


cdef inline bint may_gain(const Search* search, Sums side, double gain) noexcept nogil:
    """Whether parting these rows from the others may gain so much, by the ceiling of `screen.pxi`."""
    if side.count < search.min_data_in_leaf:
        return False
    cdef Newton newton = search.newton
    cdef Sums others = sums_minus(search.node, side)
    cdef double ceiling = (
        <double>side.gradient * newton.gradient_unit * ratio_of(newton, side)
        + <double>others.gradient * newton.gradient_unit * ratio_of(newton, others)
    )
    return not ceiling * SCREEN_SLACK + UNDERFLOW - search.parent_score < gain
