# The exact splitter. Twin of `exact_histogram` in `reference/histogram.py`.
#
# Each feature's rows are sorted once. A split divides every feature's list without disturbing its
# order, so a node's rows always lie sorted, at the same place in every list.

cdef struct Entry:
    uint32_t row
    uint32_t rank  # equal for equal values; missing values have rank 0, and come first


@cython.final
cdef class ExactSplitter(Splitter):
    cdef i64 n_rows
    cdef int n_features, n_active
    cdef int* active
    cdef double* values  # column after column
    cdef Entry* ordered  # all rows, for each feature
    cdef Entry* lists  # the sampled rows node by node, for each sampled feature
    cdef Entry* spares

    def __init__(self, plan, WideColumns wide):
        Splitter.__init__(self, plan, wide)
        self.n_rows, self.n_features = wide.n_rows, len(plan.columns)
        self.active = <int*>self.arena.take(self.n_features * sizeof(int))
        self.values = <double*>self.arena.take(self.n_features * self.n_rows * sizeof(double))
        self.ordered = <Entry*>self.arena.take(self.n_features * self.n_rows * sizeof(Entry))
        self.lists = <Entry*>self.arena.take(self.features.size * self.n_rows * sizeof(Entry))
        self.spares = <Entry*>self.arena.take(self.crew.size * self.n_rows * sizeof(Entry))

    def store(self, int feature, const real[::1] column, const i64[::1] order):
        """Take a feature's values, and the order that sorts them with the missing ones last."""
        cdef double* values = self.values + feature * self.n_rows
        cdef Entry* entries = self.ordered + feature * self.n_rows
        cdef i64 i, n_missing = 0
        cdef uint32_t rank = 0
        with nogil:
            for i in range(self.n_rows):
                values[i] = column[i]
                n_missing += isnan(values[i]) != 0
            for i in range(n_missing):
                entries[i] = Entry(order[self.n_rows - n_missing + i], 0)
            for i in range(self.n_rows - n_missing):
                rank += i == 0 or column[order[i]] != column[order[i - 1]]
                entries[n_missing + i] = Entry(order[i], rank)

    cdef int begin(self, i64 tree_index, Newton newton) except -1 nogil:
        cdef int feature
        Splitter.begin(self, tree_index, newton)
        self.n_active = 0
        for feature in range(self.n_features):
            if self.features.includes(feature) and not self.is_category[feature]:
                self.active[self.n_active] = feature
                self.n_active += 1
        return 0

    cdef int scan_families(self) except -1 nogil:
        return self.crew.run(
            <Task>ExactSplitter.scan_family, <void*>self, self.n_active * self.n_families
        )

    cdef void scan_family(self, int task, int worker) noexcept nogil:
        """Divide one feature's list between two siblings, and scan both."""
        cdef int index = task % self.n_families, feature = self.active[task // self.n_families]
        cdef Family family = self.families[index]
        cdef Entry* entries = self.lists + task // self.n_families * self.n_rows
        cdef Entry* spare = self.spares + worker * self.n_rows
        if family.parent:
            divide_entries(
                entries + family.parent.rows_before, family.parent.search.node.count, self.sides, spare
            )
            self.scan_node(feature, entries, family.larger, self.best_of(worker, index, True))
        else:
            memcpy(entries, self.ordered + feature * self.n_rows, self.n_rows * sizeof(Entry))
            if not self.partition.sampler.takes_all:
                divide_entries(entries, self.n_rows, self.partition.sampler.drawn, spare)
        if family.smaller.is_open:
            self.scan_node(feature, entries, family.smaller, self.best_of(worker, index, False))

    cdef void scan_node(
        self, int feature, const Entry* entries, const Bud* bud, Split* best
    ) noexcept nogil:
        """Climb a node's sorted rows, a ladder of distinct values at a time."""
        cdef const Derivative* derivatives = self.derivatives.values
        cdef const double* values = self.values + feature * self.n_rows
        cdef Ladder ladder
        cdef Sums below = Sums(0, 0, 0)
        cdef i64 i = 0, n = bud.search.node.count, n_rungs, last
        cdef int rung
        entries += bud.rows_before
        while i < n and entries[i].rank == 0:
            below = sums_plus(below, row_sums(derivatives[entries[i].row]))
            i += 1
        ladder.missing, below = below, Sums(0, 0, 0)
        while i < n:
            n_rungs = 0
            while i < n and n_rungs < RUNGS:
                below = sums_plus(below, row_sums(derivatives[entries[i].row]))
                set_rung(&ladder, n_rungs, below)
                i += 1
                n_rungs += i == n or entries[i].rank != entries[i - 1].rank
            ladder.n_rungs = n_rungs
            rung = scan(&bud.search, &ladder, feature, self.directions[feature], best)
            if rung >= 0 and holds_all_present(&bud.search, &ladder, rung):
                best.threshold = INFINITY
            elif rung >= 0:
                last = ladder.missing.count + ladder.counts[rung] - 1
                best.threshold = between(values[entries[last].row], values[entries[last + 1].row])

    cdef void mark_sides(self, const Split* split, Span span) noexcept nogil:
        cdef const double* values = self.values + split.feature * self.n_rows
        cdef const uint32_t* order = self.partition.order
        cdef uint8_t* sides = self.sides
        cdef i64 i
        for i in range(span.begin, span.end):
            sides[order[i]] = goes_left(values[order[i]], split.threshold, split.missing_left)


cdef void divide_entries(Entry* entries, i64 n, const uint8_t* is_left, Entry* spare) noexcept nogil:
    """Put the entries of the rows that go left first, keeping the order on both sides."""
    cdef i64 i, n_left = 0
    cdef Entry entry
    for i in range(n):
        entry = entries[i]
        entries[n_left] = spare[i - n_left] = entry
        n_left += is_left[entry.row]
    memcpy(entries + n_left, spare, (n - n_left) * sizeof(Entry))
