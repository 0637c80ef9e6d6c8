# Twin of `reference/categories.py`.

@cython.final
cdef class SetFinder:
    """`best_set`, with each worker's room to rank categories and to note its best sets."""

    cdef Arena arena
    cdef i64 room, least_rows
    cdef double penalty, toll
    cdef Rank* ranks
    cdef uint32_t* ends
    cdef uint8_t* marks
    cdef uint16_t* sets

    def __init__(self, plan, int n_workers):
        self.arena = Arena()
        self.room = max([len(column.categories) for column in plan.columns]) + CACHE_LINE
        self.least_rows, self.penalty = plan.least_category_rows, plan.params.category_penalty
        self.ranks = <Rank*>self.arena.take(n_workers * 2 * self.room * sizeof(Rank))
        self.ends = <uint32_t*>self.arena.take(n_workers * 2 * self.room * sizeof(uint32_t))
        self.marks = <uint8_t*>self.arena.take(n_workers * self.room)
        self.sets = <uint16_t*>self.arena.take(
            n_workers * 2 * MOST_FAMILIES * self.room * sizeof(uint16_t)
        )

    cdef void scan(
        self, const Search* search, const Tally* tallies, i64 n, int feature, Split* best, int worker
    ) noexcept nogil:
        """Offer the best set of a node's categories. It is noted at `best.set_start` of `sets`."""
        cdef Rank* ranks = self.ranks + worker * 2 * self.room
        cdef Ladder ladder
        cdef Split found
        cdef i64 place, n_ranked = 0
        cdef double ceiling = 0.0
        ladder.missing = search.node
        for place in range(n):
            if tallies[place].code and tallies[place].sums.count >= self.least_rows:
                ranks[n_ranked] = Rank(ratio_of(search.newton, tallies[place].sums), place)
                ladder.missing = sums_minus(ladder.missing, tallies[place].sums)
                ceiling += score_alone(search.newton, tallies[place].sums)
                n_ranked += 1
        cdef i64 n_groups = n_ranked + (ladder.missing.count > 0)
        if ladder.missing.count:
            ceiling += score_alone(search.newton, ladder.missing)
        # No two sides score more than all groups would apart, so most rankings need not be made.
        ceiling = ceiling * (1.0 + 2.0**-30) + UNDERFLOW - search.parent_score
        if n_groups < 2 or after_toll(ceiling, self.toll, n_groups) < best.gain:
            return

        ranks = sort_ranks(ranks, ranks + self.room, n_ranked, self.ends + worker * 2 * self.room)
        cdef i64 n_low = climb_ranks(search, tallies, ranks, n_ranked, &ladder, feature, &found)
        found.gain = after_toll(found.gain, self.toll, n_groups)
        if n_low and beats(found.gain, feature, best):
            if found.missing_left:
                found.left = sums_minus(search.node, found.left)
                ranks, n_low = ranks + n_low, n_ranked - n_low
            found.threshold, found.missing_left = 0.0, False
            found.set_start, found.set_size = best.set_start, n_low
            best[0] = found
            self.note_set(tallies, n, ranks, n_low, self.sets + best.set_start, worker)

    cdef void note_set(
        self, const Tally* tallies, i64 n, const Rank* members, i64 size, uint16_t* codes, int worker
    ) noexcept nogil:
        """Write the members' codes in ascending order."""
        cdef uint8_t* marks = <uint8_t*>memset(self.marks + worker * self.room, False, n)
        cdef i64 i
        for i in range(size):
            marks[members[i].place] = True
        for i in range(n):
            codes[0] = tallies[i].code - 1
            codes += marks[i]


cdef inline double score_alone(Newton newton, Sums sums) noexcept nogil:
    """G² / H. Without curvature it is infinite or NaN, and either lets the ranking go ahead."""
    cdef double gradient = to_float(sums.gradient) * newton.gradient_unit
    return gradient * (gradient / hessian_sum(newton, sums))


cdef i64 climb_ranks(
    const Search* search,
    const Tally* tallies,
    const Rank* ranks,
    i64 n,
    Ladder* ladder,
    int feature,
    Split* found,
) noexcept nogil:
    """Scan the ranked categories, and return how many lie below the best split, or 0."""
    cdef Sums below = Sums(0, 0, 0)
    cdef i64 first = 0, n_low = 0, i
    cdef int rung
    found.gain, found.feature = 0.0, -1
    while first < n:
        ladder.n_rungs = min(RUNGS, n - first)
        for i in range(ladder.n_rungs):
            below = sums_plus(below, tallies[ranks[first + i].place].sums)
            set_rung(ladder, i, below)
        rung = scan(search, ladder, feature, 0.0, found)
        n_low = first + rung + 1 if rung >= 0 else n_low
        first += RUNGS
    return n_low


@cython.final
cdef class WideColumns:
    """Category columns as 16-bit codes: those too many for a byte, or all under the exact splitter.

    A node keeps a list of the tallies that it has, so a small node costs little however many
    categories there are. As with histograms, only the smaller of two siblings is summed.
    """

    cdef Arena arena
    cdef Partition partition
    cdef Pool pool
    cdef int n_columns
    cdef i64 n_rows, room
    cdef const i64* features
    cdef const i64* starts  # of each column's list among a node's; its first entry holds its length
    cdef uint16_t* codes
    cdef Sums* tables  # for each worker, the sums of every code; all zero between tasks

    def __init__(self, plan, Partition partition, features):
        sizes = [len(plan.columns[feature].categories) + 2 for feature in features]
        self.arena, self.partition, self.pool = Arena(), partition, Pool(sum(sizes) * sizeof(Tally))
        self.n_columns, self.n_rows = len(features), partition.rows.n_rows
        self.room = max(sizes, default=0) + CACHE_LINE
        self.features = <i64*>self.arena.keep(np.array(features, np.int64))
        self.starts = <i64*>self.arena.keep(np.cumsum([0, *sizes], dtype=np.int64))
        self.codes = <uint16_t*>self.arena.take(self.n_columns * self.n_rows * sizeof(uint16_t))
        self.tables = <Sums*>self.arena.zeros(partition.rows.crew.size * self.room * sizeof(Sums))

    def store(self, int column, const real[::1] values):
        cdef uint16_t* codes = self.codes + column * self.n_rows
        cdef i64 row
        with nogil:
            for row in range(self.n_rows):
                codes[row] = <uint16_t>(values[row] + 1 if values[row] == values[row] else 0)

    cdef void tally(self, int column, Family family, int worker) noexcept nogil:
        """Make the lists of both siblings, the larger one's in the place of its parent's."""
        cdef Sums* table = self.tables + worker * self.room
        cdef Tally* small = family.smaller.tallies + self.starts[column]
        cdef Tally* large = family.larger.tallies + self.starts[column] if family.larger else NULL
        cdef i64 n = large.code if large else self.starts[column + 1] - self.starts[column] - 1
        cdef i64 i, code, n_small = 0, n_large = 0
        cdef Sums sums
        self.sum_rows(column, family.smaller, table)
        for i in range(n):
            code = large[1 + i].code if large else i
            sums, table[code] = table[code], Sums(0, 0, 0)
            small[1 + n_small] = Tally(sums, code)
            n_small += sums.count > 0
            if large:
                sums = sums_minus(large[1 + i].sums, sums)
                large[1 + n_large] = Tally(sums, code)
                n_large += sums.count > 0
        small.code = n_small
        if large:
            large.code = n_large

    cdef void sum_rows(self, int column, const Bud* bud, Sums* table) noexcept nogil:
        cdef const uint16_t* codes = self.codes + column * self.n_rows
        cdef const Derivative* derivatives = self.partition.derivatives.values
        cdef const uint32_t* order = self.partition.order
        cdef i64 shard, i, row
        cdef Span span
        for shard in range(self.partition.n_shards):
            span = self.partition.spans_of(bud.index)[shard]
            for i in range(span.begin, span.end):
                row = order[i]
                table[codes[row]] = sums_plus(table[codes[row]], row_sums(derivatives[row]))
