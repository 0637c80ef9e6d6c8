# A node's stored entries, summed by cell: a list of tallies whose codes are cells.
#
# A large node lists every cell, and is summed cell by cell. A small one lists the cells that it has,
# and is summed row by row. The larger of two siblings keeps their parent's list, less the smaller's.

cdef enum:
    LARGE_SHARE = 8  # a node is large if it has one in so many of all rows
    LEDGER_CLASSES = 33  # a node of class c has room for 2^c cells, or for all
    WORD_BITS = 64


cdef inline i64 gallop(const i64* keys, i64 stride, i64 place, i64 n, i64 wanted) noexcept nogil:
    """The first place, from this one on, whose key is at least `wanted`."""
    cdef i64 step = 1
    while place + step <= n and keys[(place + step - 1) * stride] < wanted:
        place, step = place + step, 2 * step
    while step > 1:
        step //= 2
        if place + step <= n and keys[(place + step - 1) * stride] < wanted:
            place += step
    return place


cdef inline i64 find_cell(Tallies ledger, Form form, i64 place, i64 cell) noexcept nogil:
    return gallop(ledger.first + 2 * form.width + 1, form.stride, place, ledger.n, cell)


cdef inline void subtract_tally(i64* total, const i64* tally, Form form) noexcept nogil:
    """The total keeps its code."""
    cdef int word
    for word in range(2 * form.width + 1):
        total[word] -= tally[word]


@cython.final
cdef class Ledgers:
    cdef Arena arena
    cdef Partition partition
    cdef SparseBins bins
    cdef Sampler features
    cdef Pool pool
    cdef Form form
    cdef int n_ranges, full_class
    cdef const i64* range_starts  # features, which divide the work on a large node evenly
    cdef i64 n_words
    cdef u64* marks  # for each worker, a bit for each cell; all zero between tasks
    cdef uint32_t* n_marked  # and how many are set before each word
    cdef Family* families
    cdef Family family  # the large one that is being summed
    cdef uint8_t* flags
    cdef const uint8_t* is_member  # NULL if all rows are
    cdef int32_t* gradients  # alone, where all hessians are alike: twice as many fit the cache

    def __init__(self, Partition partition, SparseBins bins, Sampler features):
        cdef int n_workers = partition.rows.crew.size
        self.arena, self.partition, self.bins, self.features = Arena(), partition, bins, features
        self.form, self.full_class = form_of(partition.derivatives), int(bins.n_cells).bit_length()
        sizes = np.minimum(2 ** np.arange(LEDGER_CLASSES), bins.n_cells) + 1
        self.pool = Pool(*sizes * self.form.stride * sizeof(i64))
        first_cells = np.asarray(<const i64[: bins.n_features + 1]>bins.first_cells)
        work = first_cells + np.asarray(<const i64[: bins.n_cells + 1]>bins.cell_starts)[first_cells]
        self.n_ranges = n_workers * TASKS_A_THREAD if n_workers > 1 else 1
        shares = np.arange(self.n_ranges + 1) * work[bins.n_features] // self.n_ranges
        self.range_starts = <i64*>self.arena.keep(work.searchsorted(shares).astype(np.int64))
        self.n_words = bins.n_cells // WORD_BITS + CACHE_LINE
        self.marks = <u64*>self.arena.zeros(n_workers * self.n_words * sizeof(u64))
        self.n_marked = <uint32_t*>self.arena.take(n_workers * self.n_words * sizeof(uint32_t))
        self.flags = <uint8_t*>self.arena.take(bins.n_rows)
        if partition.derivatives.has_unit_hessian and self.form.width == 1:
            self.gradients = <int32_t*>self.arena.take(bins.n_rows * sizeof(int32_t))

    cdef inline Tallies of(self, const Bud* bud) noexcept nogil:
        return Tallies(bud.histogram + self.form.stride, bud.histogram[0])

    cdef inline bint is_large(self, const Bud* bud) noexcept nogil:
        return bud.n_rows * LARGE_SHARE >= self.bins.n_rows

    cdef void release(self, Bud* bud) noexcept nogil:
        self.pool.give_back(bud.histogram, bud.tally_class)
        bud.histogram = NULL

    cdef int sum_families(self, Family* families, int n_families) except -1 nogil:
        cdef int index
        cdef Family family
        for index in range(n_families):
            family = families[index]
            if family.parent:
                family.larger.tally_class = family.parent.tally_class
                family.larger.histogram, family.parent.histogram = family.parent.histogram, NULL
            family.smaller.tally_class = self.class_of(family.smaller)
            family.smaller.histogram = <i64*>self.pool.take(family.smaller.tally_class)
            if self.is_large(family.smaller):
                self.sum_large(family)
        self.families = families
        return self.partition.rows.crew.run(<Task>Ledgers.sum_if_small, <void*>self, n_families)

    cdef int class_of(self, const Bud* bud) noexcept nogil:
        cdef const uint32_t* order = self.partition.order
        cdef i64 shard, i, n_entries = 0
        cdef int size_class = 0
        if self.is_large(bud):
            return self.full_class
        for shard in range(self.partition.n_shards):
            for i in range(bud.spans[shard].begin, bud.spans[shard].end):
                n_entries += self.bins.row_starts[order[i] + 1] - self.bins.row_starts[order[i]]
        while size_class < self.full_class and 1LL << size_class < n_entries:
            size_class += 1
        return size_class

    cdef int sum_large(self, Family family) except -1 nogil:
        cdef const Derivative* by_row = self.partition.derivatives.by_row
        cdef const Span* spans = family.smaller.spans
        cdef i64 shard, i
        self.family, self.is_member = family, self.partition.sampler.drawn
        if family.parent:
            self.is_member = <uint8_t*>memset(self.flags, False, self.bins.n_rows)
            for shard in range(self.partition.n_shards):
                for i in range(spans[shard].begin, spans[shard].end):
                    self.flags[self.partition.order[i]] = True
        if self.gradients and not self.is_member:
            for i in range(self.bins.n_rows):
                self.gradients[i] = gradient_in(by_row[i])
        family.smaller.histogram[0] = self.bins.n_cells
        return self.partition.rows.crew.run(<Task>Ledgers.sum_range, <void*>self, self.n_ranges)

    cdef void sum_range(self, int task, int worker) noexcept nogil:
        cdef i64 feature
        for feature in range(self.range_starts[task], self.range_starts[task + 1]):
            if self.form.width > 1:
                self.sum_cells(feature, self.is_member != NULL, self.form)
            elif self.is_member:
                self.sum_cells(feature, True, Form(1, 4))
            else:
                self.sum_cells(feature, False, Form(1, 4))

    cdef inline void sum_cells(self, i64 feature, bint is_masked, Form form) noexcept nogil:
        """The sums of a feature that the tree does not try are wrong, and are never read."""
        cdef const Derivative* by_row = self.partition.derivatives.by_row
        cdef const uint32_t* rows = self.bins.cell_rows
        cdef const i64* starts = self.bins.cell_starts
        cdef const uint8_t* is_member = self.is_member
        cdef const int32_t* gradients = self.gradients
        cdef bint is_tried = self.features.includes(feature)
        cdef i64 cell, i, end, counts
        cdef i64* tally
        cdef Sums sums
        for cell in range(self.bins.first_cells[feature], self.bins.first_cells[feature + 1]):
            tally = self.family.smaller.histogram + (1 + cell) * form.stride
            end, sums = starts[cell + is_tried], Sums(0, 0, 0)
            if gradients and not is_masked:
                for i in range(starts[cell], end):
                    sums.gradient += gradients[rows[i]]
                counts = end - starts[cell]
                (<Sums*>tally)[0] = Sums(sums.gradient, counts * hessian_in(by_row[0]), counts)
            elif form.width == 1:
                for i in range(starts[cell], end):
                    counts = is_member[rows[i]] if is_masked else 1
                    sums.gradient += gradient_in(by_row[rows[i]] & -counts)
                    sums.hessian += hessian_in(by_row[rows[i]] & -counts)
                    sums.count += counts
                (<Sums*>tally)[0] = sums
            else:
                memset(tally, 0, form.stride * sizeof(i64))
                for i in range(starts[cell], end):
                    if not is_masked or is_member[rows[i]]:
                        add_row(tally, by_row, rows[i], form)
            set_code(tally, form, cell)
            if self.family.larger:
                subtract_tally(self.family.larger.histogram + (1 + cell) * form.stride, tally, form)

    cdef void sum_if_small(self, int index, int worker) noexcept nogil:
        if self.is_large(self.families[index].smaller):
            return
        if self.form.width == 1:
            self.sum_small(self.families[index], worker, Form(1, 4))
        else:
            self.sum_small(self.families[index], worker, self.form)

    cdef inline void sum_small(self, Family family, int worker, Form form) noexcept nogil:
        """Mark the cells that the node has. A cell's place in the list is its rank among those."""
        cdef u64* marks = self.marks + worker * self.n_words
        cdef uint32_t* n_marked = self.n_marked + worker * self.n_words
        cdef i64* tallies = family.smaller.histogram + form.stride
        cdef i64 word, n = 0, i, place = 0
        cdef u64 bits
        self.visit_entries(family.smaller, marks, n_marked, NULL, form)
        for word in range(self.n_words):
            n_marked[word], bits = n, marks[word]
            while bits:
                memset(tallies + n * form.stride, 0, form.stride * sizeof(i64))
                set_code(tallies + n * form.stride, form, word * WORD_BITS + lowest_bit(bits))
                n, bits = n + 1, bits & (bits - 1)
        family.smaller.histogram[0] = n
        self.visit_entries(family.smaller, marks, n_marked, tallies, form)
        memset(marks, 0, self.n_words * sizeof(u64))
        if not family.larger:
            return
        cdef Tallies ledger = self.of(family.larger)
        for i in range(n):
            word = code_in(tallies + i * form.stride, form)
            place = word if ledger.n == self.bins.n_cells else find_cell(ledger, form, place, word)
            subtract_tally(<i64*>ledger.first + place * form.stride, tallies + i * form.stride, form)

    cdef inline void visit_entries(
        self, const Bud* bud, u64* marks, const uint32_t* n_marked, i64* tallies, Form form
    ) noexcept nogil:
        """Mark the cells of a node's entries, or given `tallies`, add the entries to those."""
        cdef const Derivative* by_row = self.partition.derivatives.by_row
        cdef const uint32_t* order = self.partition.order
        cdef const uint32_t* cells = self.bins.row_cells
        cdef const i64* starts = self.bins.row_starts
        cdef i64 shard, i, row, entry, place
        cdef u64 word, bit
        for shard in range(self.partition.n_shards):
            for i in range(bud.spans[shard].begin, bud.spans[shard].end):
                row = order[i]
                prefetch(cells + starts[order[min(i + 4, bud.spans[shard].end - 1)]])
                for entry in range(starts[row], starts[row + 1]):
                    word, bit = cells[entry] // WORD_BITS, 1ULL << cells[entry] % WORD_BITS
                    if tallies:
                        place = n_marked[word] + count_bits(marks[word] & (bit - 1))
                        add_row(tallies + place * form.stride, by_row, row, form)
                    else:
                        marks[word] |= bit
