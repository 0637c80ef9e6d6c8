# Twin of `reference/binning.py`.
#
# A value's code is 0 if it is missing and else its bin + 1. Each row has one byte in each *slot*. A
# slot holds one feature's code, or is shared by several features of few codes, as the digits of one
# number: a histogram of that number holds the histograms of them all, for one update a row.

cdef enum:
    CODES = 256
    RUN = 16  # cuts that one vector comparison covers


cdef struct Feature:
    int slot  # −1 for a constant feature, which is not stored
    int place  # the value of its digit in the slot's byte
    int n_digits
    int lowest_code  # that of digit 0: 1 if the feature shares a slot and is never missing
    int n_cuts


cdef struct Slot:
    int first_member, n_members  # in `Bins.members`, from the lowest place up
    int n_codes


def quantile_cuts(const real[::1] ordered, i64 max_bin):
    """The cuts of a sorted column's present values."""
    cdef i64 n = len(ordered), size, n_cuts = 0
    cdef double[::1] cuts = np.empty(max_bin)
    if n:
        with nogil:
            size = bin_size(&ordered[0], n, max_bin)
            n_cuts = place_cuts(&ordered[0], n, size, &cuts[0])
    return cuts.base[:n_cuts].copy()


cdef inline i64 run_end(const real* ordered, i64 n, i64 place) noexcept nogil:
    """Where the copies of the value at `place` end, by galloping."""
    cdef i64 step = 1
    cdef real value = ordered[place]
    while place + step < n and ordered[place + step] == value:
        place += step
        step *= 2
    while step > 1:
        step //= 2
        if place + step < n and ordered[place + step] == value:
            place += step
    return place + 1


cdef inline i64 run_start(const real* ordered, i64 floor, i64 place) noexcept nogil:
    """Where the copies of the value at `place` begin, at `floor` or after it."""
    cdef i64 middle
    cdef real value = ordered[place]
    if place == floor or ordered[place - 1] != value:
        return place
    while floor < place:
        middle = (floor + place) // 2
        if ordered[middle] == value:
            place = middle
        else:
            floor = middle + 1
    return place


cdef i64 capped_total(const real* ordered, i64 n, i64 size, i64 enough) noexcept nogil:
    """Σ min(count, size), or any total above `enough`. A longer run cannot slip between probes."""
    cdef i64 done = 0, total = 0, probe, end
    while done < n and total <= enough:
        probe = min(done + size, n) - 1
        end = run_end(ordered, n, probe)
        probe = run_start(ordered, done, probe)
        total += (probe - done) + min(end - probe, size)
        done = end
    return total


cdef i64 bin_size(const real* ordered, i64 n, i64 max_bin) noexcept nogil:
    cdef i64 low = 1, high = ceil_divide(n, max_bin), size = high - 1  # mostly `high` is the answer
    while low < high:
        if capped_total(ordered, n, size, max_bin * size) <= max_bin * size:
            high = size
        else:
            low = size + 1
        size = (low + high) // 2
    return high


cdef i64 place_cuts(const real* ordered, i64 n, i64 size, double* cuts) noexcept nogil:
    """Jump to the value that fills each bin. The runs before it are shorter than a bin."""
    cdef i64 done = 0, filled = 0, n_cuts = 0, probe, start, end
    while done + size - filled <= n:
        probe = done + size - filled - 1
        start, end = run_start(ordered, done, probe), run_end(ordered, n, probe)
        if end == n:
            break
        cuts[n_cuts] = ordered[probe] + 0.0
        n_cuts += 1
        filled += (start - done) + min(end - start, size) - size
        done = end
    return n_cuts


cdef inline void round_down(double cut, real* rounded) noexcept nogil:
    """A float64 model may be continued on float32 values, which this still parts as `cut` does."""
    rounded[0] = <real>cut
    if rounded[0] > cut:
        rounded[0] = nextafterf(<float>cut, -INFINITY)


cdef inline int count_below(const real* numbers, real x) noexcept nogil:
    if real is float:
        return floats_below(numbers, x)
    else:
        return doubles_below(numbers, x)


cdef void add_digits(
    const real* values, i64 stride, i64 n, const double* given_cuts, Feature feature, uint8_t* codes
) noexcept nogil:
    """`bin_of` in two steps: find the run of 16 cuts by their last ones, then the place in it."""
    cdef real cuts[CODES]
    cdef real last_cuts[RUN]
    cdef real value
    cdef i64 row, i, bin, n_runs = feature.n_cuts // RUN + 1
    for i in range(feature.n_cuts):
        round_down(given_cuts[i], &cuts[i])
    for i in range(feature.n_cuts, n_runs * RUN):
        cuts[i] = INFINITY
    for i in range(RUN):
        last_cuts[i] = cuts[min(i, n_runs - 1) * RUN + RUN - 1]
    for row in range(n):
        value = values[row * stride]
        bin = RUN * count_below(last_cuts, value) if n_runs > 1 else 0
        bin += count_below(cuts + bin, value)
        codes[row] += (bin + (value == value) - feature.lowest_code) * feature.place


@cython.final
cdef class Bins:
    """The training table as codes, slot after slot."""

    cdef Arena arena
    cdef i64 n_rows, column_size
    cdef int n_features, n_slots
    cdef Feature* features
    cdef Slot* slots
    cdef int* members
    cdef double* cuts  # those of each feature in turn
    cdef i64* first_cuts
    cdef uint8_t* codes
    cdef object room

    def __init__(self, i64 n_rows, cuts, has_missing, slots, room):
        """`slots` lists the features of each slot, those of the most codes first."""
        cdef int index, feature, n_members = 0, n_codes, lowest, n_cuts
        self.arena, self.room = Arena(), room
        self.n_rows, self.n_features, self.n_slots = n_rows, len(cuts), len(slots)
        self.cuts = <double*>self.arena.keep(np.concatenate(cuts))
        self.first_cuts = <i64*>self.arena.keep(np.cumsum([0, *map(len, cuts)], dtype=np.int64))
        self.features = <Feature*>self.arena.take(self.n_features * sizeof(Feature))
        self.members = <int*>self.arena.take(self.n_features * sizeof(int))
        self.slots = <Slot*>self.arena.take(self.n_slots * sizeof(Slot))
        for feature in range(self.n_features):
            self.features[feature].slot = -1
        for index, members in enumerate(slots):
            n_codes = 1
            for feature in members:
                lowest, n_cuts = len(members) > 1 and not has_missing[feature], len(cuts[feature])
                self.features[feature] = Feature(index, n_codes, n_cuts + 2 - lowest, lowest, n_cuts)
                n_codes *= self.features[feature].n_digits
                self.members[n_members] = feature
                n_members += 1
            self.slots[index] = Slot(n_members - len(members), len(members), n_codes)
        # An odd number of cache lines apart, the columns do not compete for the same cache sets.
        self.column_size = (ceil_divide(n_rows, CACHE_LINE) | 1) * CACHE_LINE
        self.codes = <uint8_t*>self.arena.take_from(room.array, self.n_slots * self.column_size)

    cdef inline uint8_t* column(self, int slot) noexcept nogil:
        return self.codes + slot * self.column_size

    def fill(self, const real[:, :] block, i64 first_row):
        """Store the codes of some consecutive rows."""
        cdef int index
        with nogil:
            for index in range(self.n_slots):
                memset(self.column(index) + first_row, 0, block.shape[0])
            for index in range(self.n_features):
                if self.features[index].slot >= 0:
                    add_digits(
                        &block[0, index],
                        block.strides[0] // <i64>sizeof(real),
                        block.shape[0],
                        self.cuts + self.first_cuts[index],
                        self.features[index],
                        self.column(self.features[index].slot) + first_row,
                    )
