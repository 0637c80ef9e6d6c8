# The exact splitter. Twin of `exact_axis` in `reference/histogram.py`.
#
# Each feature's rows are sorted once. A split divides every feature's list without disturbing its
# order, so a node's rows always lie sorted, at the same place in every list.

cdef struct Entry:
    uint32_t row
    uint32_t rank  # 1 + the place of the value's first row in `ordered`; 0 if missing, which is first


@cython.final
cdef class ExactSplitter(Splitter):
    cdef i64 n_rows
    cdef int n_features, n_active
    cdef int* active
    cdef Entry** list_of  # for each active feature
    cdef double* values  # column after column
    cdef Entry* ordered  # all rows, for each feature
    cdef Entry* lists  # the sampled rows node by node, for each sampled feature
    cdef Entry* spares

    def __init__(self, plan, WideColumns wide):
        Splitter.__init__(self, plan, wide, wide.n_rows + 1)
        self.n_rows, self.n_features = wide.n_rows, len(plan.columns)
        self.active = <int*>self.arena.take(self.n_features * sizeof(int))
        self.list_of = <Entry**>self.arena.take(self.n_features * sizeof(Entry*))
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
                rank = n_missing + i + 1 if i == 0 or column[order[i]] != column[order[i - 1]] else rank
                entries[n_missing + i] = Entry(order[i], rank)

    cdef int begin(self, i64 tree_index, const Bud* root) except -1 nogil:
        cdef int feature
        Splitter.begin(self, tree_index, root)
        self.n_active = 0
        for feature in range(self.n_features):
            if self.features.includes(feature) and not self.is_category[feature]:
                self.active[self.n_active] = feature
                self.list_of[feature] = self.lists + self.n_active * self.n_rows
                self.n_active += 1
        return 0

    cdef int visit_families(self) except -1 nogil:
        return self.crew.run(
            <Task>ExactSplitter.visit_family, <void*>self, self.n_active * self.n_families
        )

    cdef void visit_family(self, int task, int worker) noexcept nogil:
        """Divide one feature's list between two siblings, and scan those that choose alone."""
        cdef int index = task % self.n_families, feature = self.active[task // self.n_families], is_larger
        cdef Family family = self.families[index]
        cdef Entry* entries = self.list_of[feature]
        cdef Entry* spare = self.spares + worker * self.n_rows
        cdef Bud* bud
        if family.parent:
            divide_entries(entries + family.parent.rows_before, family.parent.n_rows, self.sides, spare)
        else:
            memcpy(entries, self.ordered + feature * self.n_rows, self.n_rows * sizeof(Entry))
            if not self.partition.sampler.takes_all:
                divide_entries(entries, self.n_rows, self.partition.sampler.drawn, spare)
        for is_larger in range(0 if self.by_levels else 2):
            bud = member_of(family, is_larger)
            if not (may_split(bud) and bud.offered[feature] != 0):
                continue
            if self.form.width == 1:
                self.scan_node(feature, entries, bud, self.best_of(worker, index, is_larger))
            else:
                self.hear(feature, &bud, 1, self.best_of(worker, index, is_larger), worker)

    cdef void scan_node(
        self, int feature, const Entry* entries, const Bud* bud, Split* best
    ) noexcept nogil:
        """Climb a node's sorted rows, a ladder of distinct values at a time."""
        cdef const Derivative* derivatives = self.derivatives.values
        cdef const double* values = self.values + feature * self.n_rows
        cdef Ladder ladder
        cdef Sums below = Sums(0, 0, 0)
        cdef i64 i = 0, n = bud.n_rows, n_rungs, last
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
            rung = scan(bud.searches, &ladder, feature, self.directions[feature], best)
            if rung >= 0 and holds_all_present(bud.searches, &ladder, rung):
                best.threshold = INFINITY
            elif rung >= 0:
                last = ladder.missing.count + ladder.counts[rung] - 1
                best.threshold = between(values[entries[last].row], values[entries[last + 1].row])

    cdef int scan_level(self) except -1 nogil:
        return self.crew.run(<Task>ExactSplitter.scan_level_feature, <void*>self, self.n_active)

    cdef void scan_level_feature(self, int task, int worker) noexcept nogil:
        self.hear_level(self.active[task], worker)

    cdef i64 n_codes(self, int feature) noexcept nogil:
        return self.n_rows + 1

    cdef i64 write_tallies(self, const Bud* bud, int feature, i64* room) noexcept nogil:
        cdef const Entry* entries = self.list_of[feature] + bud.rows_before
        cdef i64* tally = NULL
        cdef i64 i, n = 0
        for i in range(bud.n_rows):
            if i == 0 or entries[i].rank != entries[i - 1].rank:
                tally = <i64*>memset(room + n * self.form.stride, 0, self.form.stride * sizeof(i64))
                set_code(tally, self.form, entries[i].rank)
                n += 1
            add_row(tally, self.derivatives.by_row, entries[i].row, self.form)
        return n

    cdef double threshold_between(self, int feature, i64 low, i64 high) noexcept nogil:
        cdef const double* values = self.values + feature * self.n_rows
        cdef const Entry* ordered = self.ordered + feature * self.n_rows
        return between(values[ordered[low - 1].row], values[ordered[high - 1].row])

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
