# Columns as 16-bit codes: those with too many bins or categories for a byte, categories under the
# exact splitter, and all binned columns where leaves are vectors.
#
# A node keeps a list of the tallies that it has, so a small node costs little however many codes
# there are. As with histograms, only the smaller of two siblings is summed.

cdef enum:
    TALLY_CLASSES = 17  # a node of class c has room for 2^c tallies of each column
    BUNDLE_BYTES = 128 << 10  # of the tables of the columns that one task sums
    BUNDLE_COLUMNS = 8
    TALLY_ROWS = 128  # whose derivatives stay cached while each column of a bundle takes them


cdef inline i64 code_among(const double* cuts, i64 n, double value) noexcept nogil:
    """`bin_of` + 1, or 0 for a missing value."""
    cdef i64 below = 0
    while n > 1:
        below += (cuts[below + n // 2 - 1] < value) * (n // 2)
        n -= n // 2
    return below + (n > 0 and cuts[below] < value) + (value == value)


cdef struct Bundle:
    # The sampled columns among those that one task sums, each with its table.
    int columns[BUNDLE_COLUMNS]
    i64* tables[BUNDLE_COLUMNS]
    int n


def encode_wide(const real[::1] values, const double[::1] cuts, uint16_t[::1] codes):
    """Store the values' codes. Without cuts, the values are categories."""
    cdef i64 row, n_cuts = -1 if cuts is None else len(cuts)
    with nogil:
        for row in range(values.shape[0]):
            if n_cuts < 0:
                codes[row] = <uint16_t>(values[row] + 1 if values[row] == values[row] else 0)
            else:
                codes[row] = code_among(&cuts[0], n_cuts, values[row])


@cython.final
cdef class WideColumns:
    cdef Arena arena
    cdef Partition partition
    cdef Pool pool
    cdef Form form
    cdef int n_columns, n_bundles
    cdef i64 n_rows, most_codes, table_words, node_bytes
    cdef const i64* features
    cdef const i64* code_starts  # the running total of the columns' numbers of codes
    cdef const i64* list_starts  # for each class, of each column's list among a node's
    cdef const i64* bundle_starts
    cdef const uint16_t* codes
    cdef i64* tables  # for each worker, a tally for every code of a bundle; all zero between tasks
    cdef Arena shared_arena
    cdef i64* shared_tables  # with peers, each family of a batch has them for all columns instead
    cdef int n_shared_tables, n_families
    cdef const Family* families
    cdef Sampler sampled

    def __init__(self, Partition partition, features, n_codes, codes):
        """`codes` has a row for each of the `features`, whose codes are below their `n_codes`."""
        self.arena, self.partition, self.form = Arena(), partition, form_of(partition.derivatives)
        self.n_columns, self.n_rows = len(features), partition.rows.n_rows
        self.most_codes = max(n_codes, default=0)
        self.features = <i64*>self.arena.keep(np.array(features, np.int64))
        self.codes = <uint16_t*>self.arena.keep(codes)
        code_starts = np.cumsum([0, *n_codes], dtype=np.int64)
        self.code_starts = <i64*>self.arena.keep(code_starts)

        # A list begins with its length, and ends with room for one tally that may be overwritten.
        sizes = np.minimum.outer(2 ** np.arange(TALLY_CLASSES), np.array(n_codes, np.int64)) + 2
        ends = sizes.cumsum(axis=1) * self.form.stride
        self.list_starts = <i64*>self.arena.keep(ends - sizes * self.form.stride)
        self.pool = Pool(*sizes.sum(axis=1) * self.form.stride * sizeof(i64))
        self.node_bytes = self.pool.sizes[TALLY_CLASSES - 1]

        starts = self.bundles(n_codes)
        self.n_bundles, self.bundle_starts = len(starts) - 1, <i64*>self.arena.keep(starts)
        self.table_words = np.diff(code_starts[starts]).max(initial=0) * self.form.stride + CACHE_LINE
        self.tables = <i64*>self.arena.zeros(partition.rows.crew.size * self.table_words * sizeof(i64))

    cdef bundles(self, n_codes):
        """Where each run of columns begins that are summed together, and where the last ends."""
        most = max(1, min(BUNDLE_COLUMNS, self.n_columns // (2 * self.partition.rows.crew.size)))
        starts, n_bytes = [], 0
        for column, size in enumerate(n_codes):
            size *= self.form.stride * sizeof(i64)
            if not starts or column - starts[len(starts) - 1] == most or n_bytes + size > BUNDLE_BYTES:
                starts.append(column)
                n_bytes = 0
            n_bytes += size
        return np.array([*starts, self.n_columns], np.int64)

    cdef inline i64 n_codes(self, int column) noexcept nogil:
        return self.code_starts[column + 1] - self.code_starts[column]

    cdef inline i64* list_of(self, const Bud* bud, int column) noexcept nogil:
        return bud.tallies + self.list_starts[bud.tally_class * self.n_columns + column]

    cdef inline Tallies tallies_of(self, const Bud* bud, int column) noexcept nogil:
        return Tallies(self.list_of(bud, column) + self.form.stride, self.list_of(bud, column)[0])

    cdef int provide(self, Family family) except -1 nogil:
        """Give the smaller sibling new lists, and the larger one its parent's."""
        cdef Bud* bud = family.smaller
        while bud.tally_class < TALLY_CLASSES - 1 and 1 << bud.tally_class < bud.n_rows:
            bud.tally_class += 1
        bud.tallies = <i64*>self.pool.take(bud.tally_class)
        if family.parent:
            family.larger.tally_class = family.parent.tally_class
            family.larger.tallies, family.parent.tallies = family.parent.tallies, NULL
        return 0

    cdef void release(self, Bud* bud) noexcept nogil:
        self.pool.give_back(bud.tallies, bud.tally_class)
        bud.tallies = NULL

    cdef void tally(
        self, int bundle, const Family* families, int family, Sampler features, int worker
    ) noexcept nogil:
        """Make both siblings' lists, for the sampled features of a bundle."""
        cdef Bundle chosen = self.choose(bundle, family, features, worker)
        cdef int i
        if not self.shared_tables:
            self.sum_bundle(families[family].smaller, &chosen)
        for i in range(chosen.n):
            if self.form.width == 1:
                self.make_lists(families[family], chosen.columns[i], chosen.tables[i], Form(1, 4))
            else:
                self.make_lists(families[family], chosen.columns[i], chosen.tables[i], self.form)

    cdef inline Bundle choose(self, int bundle, int family, Sampler features, int worker) noexcept nogil:
        cdef Bundle chosen
        cdef i64 column, first = self.bundle_starts[bundle]
        cdef i64* table = self.tables + worker * self.table_words
        if self.shared_tables:
            table = self.shared_tables + family * self.words_before(self.n_columns) + self.words_before(first)
        chosen.n = 0
        for column in range(first, self.bundle_starts[bundle + 1]):
            chosen.columns[chosen.n] = column
            chosen.tables[chosen.n] = table + self.words_before(column) - self.words_before(first)
            chosen.n += features.includes(self.features[column])
        return chosen

    cdef inline i64 words_before(self, i64 column) noexcept nogil:
        return self.code_starts[column] * self.form.stride

    cdef int sum_with_peers(self, const Family* families, int n_families, Sampler features) except -1 nogil:
        """Fill the shared tables with the sums of all processes' rows, for `tally` to empty."""
        cdef i64 n_words = n_families * self.words_before(self.n_columns)
        self.families, self.n_families = families, n_families
        with gil:
            self.sampled = features
            if n_families > self.n_shared_tables:
                self.shared_arena, self.n_shared_tables = Arena(), n_families
                self.shared_tables = <i64*>self.shared_arena.zeros(n_words * sizeof(i64))
        self.partition.rows.crew.run(<Task>WideColumns.sum_own_rows, <void*>self, self.n_bundles * n_families)
        return self.partition.rows.crew.merge(self.shared_tables, n_words, SUMS)

    cdef void sum_own_rows(self, int task, int worker) noexcept nogil:
        cdef int family = task % self.n_families
        cdef Bundle chosen = self.choose(task // self.n_families, family, self.sampled, worker)
        self.sum_bundle(self.families[family].smaller, &chosen)

    cdef void sum_bundle(self, const Bud* bud, Bundle* chosen) noexcept nogil:
        if self.form.width == 1:
            self.sum_rows(bud, chosen.columns, chosen.tables, chosen.n, Form(1, 4))
        else:
            self.sum_rows(bud, chosen.columns, chosen.tables, chosen.n, self.form)

    cdef inline void sum_rows(
        self, const Bud* bud, const int* columns, i64** tables, int n_columns, Form form
    ) noexcept nogil:
        cdef const Derivative* by_row = self.partition.derivatives.by_row
        cdef Cursor cursor = Cursor(self.partition.order, bud.spans, 0, self.partition.own_rows(bud.spans, bud.n_rows))
        cdef uint32_t rows[TALLY_ROWS]
        cdef const uint16_t* codes
        cdef i64* table
        cdef i64 i, n
        cdef int index
        while n_columns and (n := read_rows(&cursor, rows, TALLY_ROWS)):
            for index in range(n_columns):
                codes, table = self.codes + columns[index] * self.n_rows, tables[index]
                for i in range(n):
                    add_row(table + <i64>codes[rows[i]] * form.stride, by_row, rows[i], form)

    cdef inline void make_lists(self, Family family, int column, i64* table, Form form) noexcept nogil:
        """Empty the table into the smaller sibling's list, and take it from the larger one's."""
        cdef i64* small = self.list_of(family.smaller, column)
        cdef i64* large = self.list_of(family.larger, column) if family.larger else NULL
        cdef i64 i, word, code, n = large[0] if large else self.n_codes(column), n_small = 0, n_large = 0
        cdef i64* cell
        cdef i64* own
        cdef i64* other
        for i in range(n):
            code = code_in(large + (1 + i) * form.stride, form) if large else i
            cell, own = table + code * form.stride, small + (1 + n_small) * form.stride
            if large:
                other = large + (1 + n_large) * form.stride
                for word in range(form.stride):
                    other[word] = large[(1 + i) * form.stride + word] - cell[word]
                n_large += count_in(other, form) > 0
            n_small += count_in(cell, form) > 0
            memcpy(own, cell, form.stride * sizeof(i64))
            memset(cell, 0, form.stride * sizeof(i64))
            set_code(own, form, code)
        small[0] = n_small
        if large:
            large[0] = n_large
