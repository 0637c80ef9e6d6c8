# Twin of `reference/binning.py` for a sparse table.
#
# A *cell* is one code of one feature, and the cells of all features are numbered in a row. A stored
# entry is kept twice: as a cell among those of its row, and as a row among those of its cell.

cdef enum:
    ENCODED_ROWS = 4096

ctypedef fused column_index:
    int32_t
    i64


def sparse_tops(const real[::1] stored, double fill, i64 n_absent, i64 max_bin):
    """The cuts and the greatest value of a column that has these sorted entries, and else `fill`.

    No bin counts a value more often than all others together, so that many copies stand for all.
    """
    cdef i64 n = len(stored), n_below = 0, n_cuts = 0, i
    while n and isnan(stored[n - 1]):
        n -= 1
    while n_below < n and stored[n_below] < fill:
        n_below += 1
    cdef i64 n_copies = 0 if isnan(fill) else min(n_absent, max(n, 1)), size = n + n_copies
    room = np.zeros(size + min(n + 1, max_bin))
    cdef double[::1] numbers = room
    cdef double* ordered = &numbers[0]
    for i in range(n):
        ordered[i + n_copies * (i >= n_below)] = stored[i]
    for i in range(n_copies):
        ordered[n_below + i] = fill
    if size:
        n_cuts = place_cuts(ordered, size, bin_size(ordered, size, max_bin), ordered + size)
        ordered[size + n_cuts] = ordered[size - 1]
    return room[size : size + n_cuts + 1].copy()


@cython.final
cdef class SparseBins:
    cdef Arena arena
    cdef i64 n_rows, n_features, n_cells, most_codes
    cdef const i64* first_cells  # of each feature
    cdef const double* tops  # of each feature in turn, for its codes from 1 on
    cdef i64* absent_codes  # of each feature
    cdef const i64* row_starts
    cdef uint32_t* row_cells
    cdef i64* cell_starts
    cdef uint32_t* cell_rows

    def __init__(self, list tops):
        self.arena, self.n_features = Arena(), len(tops)
        n_codes = np.array([len(own) + 1 for own in tops], np.int64)
        self.first_cells = <i64*>self.arena.keep(np.concatenate([[0], n_codes.cumsum()]))
        self.tops = <double*>self.arena.keep(np.concatenate(tops))
        self.n_cells, self.most_codes = n_codes.sum(), n_codes.max()
        if self.n_cells >> 32:
            raise ValueError(f"X has {self.n_cells:,} bins in all; the limit for a sparse matrix is 2^32")

    cdef inline i64 n_codes(self, i64 feature) noexcept nogil:
        return self.first_cells[feature + 1] - self.first_cells[feature]

    cdef inline const double* tops_of(self, i64 feature) noexcept nogil:
        """Indexed by code."""
        return self.tops + self.first_cells[feature] - feature - 1

    cdef inline i64 code_of(self, i64 feature, double value) noexcept nogil:
        return code_among(self.tops_of(feature) + 1, self.n_codes(feature) - 2, value)

    cdef inline i64 n_entries(self, i64 feature) noexcept nogil:
        return self.cell_starts[self.first_cells[feature + 1]] - self.cell_starts[self.first_cells[feature]]

    def fill(self, Crew crew, row_starts, columns, values, fills):
        """Take the arrays of a CSR matrix, and what its absent entries are."""
        cdef const double[::1] absent = fills.astype(np.float64)
        cdef i64 feature
        self.n_rows, self.row_starts = len(row_starts) - 1, <i64*>self.arena.keep(row_starts)
        self.absent_codes = <i64*>self.arena.take(self.n_features * sizeof(i64))
        for feature in range(self.n_features):
            self.absent_codes[feature] = self.code_of(feature, absent[feature])
        self.row_cells = <uint32_t*>self.arena.take(len(values) * sizeof(uint32_t))
        self.cell_rows = <uint32_t*>self.arena.take(len(values) * sizeof(uint32_t))
        self.cell_starts = <i64*>self.arena.zeros((self.n_cells + 2) * sizeof(i64))
        crew.each(
            lambda task: self.encode(task * ENCODED_ROWS, columns, values),
            ceil_divide(self.n_rows, ENCODED_ROWS),
        )
        self.sort_by_cell(crew)

    def encode(self, i64 first_row, const column_index[:] columns, const real[:] values):
        cdef i64 i, end_row = min(first_row + ENCODED_ROWS, self.n_rows)
        with nogil:
            for i in range(self.row_starts[first_row], self.row_starts[end_row]):
                self.row_cells[i] = self.first_cells[columns[i]] + self.code_of(columns[i], values[i])

    def sort_by_cell(self, Crew crew):
        """A counting sort, in which each thread has a range of the cells."""
        starts = np.asarray(<i64[: self.n_cells + 2]>self.cell_starts)
        edges = np.arange(crew.size + 1) * self.n_cells // crew.size
        crew.each(lambda task: self.visit_cells(edges[task], edges[task + 1], True), crew.size)
        starts.cumsum(out=starts)
        edges = starts[1:].searchsorted(np.arange(crew.size + 1) * starts[self.n_cells + 1] // crew.size)
        crew.each(lambda task: self.visit_cells(edges[task], edges[task + 1], False), crew.size)

    def visit_cells(self, i64 low, i64 high, bint counts):
        """Count the entries of some cells, or else put their rows in place."""
        cdef const uint32_t* cells = self.row_cells
        cdef i64* ends = self.cell_starts + 1 + counts
        cdef i64 i, end, row
        with nogil:
            for row in range(self.n_rows):
                i, end = self.row_starts[row], self.row_starts[row + 1]
                while i < end and cells[i] < low:
                    i += 1
                while i < end and cells[i] < high:
                    if not counts:
                        self.cell_rows[ends[cells[i]]] = row
                    ends[cells[i]] += 1
                    i += 1

    cdef i64 code_in_row(self, i64 row, i64 feature) noexcept nogil:
        cdef i64 low = self.row_starts[row], high = self.row_starts[row + 1], middle
        while low < high:
            middle = (low + high) // 2
            if self.row_cells[middle] < self.first_cells[feature]:
                low = middle + 1
            elif self.row_cells[middle] >= self.first_cells[feature + 1]:
                high = middle
            else:
                return self.row_cells[middle] - self.first_cells[feature]
        return self.absent_codes[feature]
