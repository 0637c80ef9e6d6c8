# Twin of `raw_scores` in `reference/predict.py`, for many rows.
#
# No row walks. A tree combines the planes of its questions into the binary digits of a code, which
# says for each row where in a table its leaf is. `recipes.pxi` tells each tree how.

cdef inline Bits* plane_at(const Bits* planes, size_t word) noexcept nogil:
    return <Bits*>(<const char*>planes + word)


cdef inline void digits_by_level(
    const Recipe* recipe, const uint32_t* words, const Bits* planes, Bits* digits
) noexcept nogil:
    """Where a level has one question, the answer is the digit."""
    cdef int level, part, last = recipe.n_digits - 1
    for level in range(recipe.n_digits):
        for part in range(PLANE_PARTS):
            digits[(last - level) * PLANE_PARTS + part] = plane_at(planes, words[level])[part]


cdef inline void pass_clusters(
    const uint32_t* words, int n, const Bits* planes, const Bits* reaches, Bits* exits, Bits* digits,
    bint is_last,
) noexcept nogil:
    """The three digits of a stage. Unless it is the last, also the rows that reach each exit."""
    cdef Bits turns[3 * PLANE_PARTS]
    cdef Bits rows[16]  # by heap order, from 1
    cdef int cluster, part, level, node
    for node in range(3 * PLANE_PARTS):
        turns[node] = all_bits(0)
    for cluster in range(n):
        for part in range(PLANE_PARTS):
            rows[1] = plane_at(reaches, words[0])[part]
            for node in range(1, 8):
                level = (node >= 2) + (node >= 4)
                rows[2 * node + 1] = rows[node] & plane_at(planes, words[node])[part]
                rows[2 * node] = rows[node] ^ rows[2 * node + 1]
                turns[(2 - level) * PLANE_PARTS + part] |= rows[2 * node + 1]
            for node in range(0 if is_last else 8):
                exits[(8 * cluster + node) * PLANE_PARTS + part] = rows[8 + node]
        words += 8
    for node in range(3 * PLANE_PARTS):
        digits[node] = turns[node]


cdef void digits_by_cluster(
    const Recipe* recipe, const uint32_t* words, const Bits* planes, Bits* reaches, Bits* digits
) noexcept nogil:
    """A code is the path from the root. Three levels at a time stay in registers."""
    cdef Bits* exits = reaches + PLANE_PARTS
    cdef int stage, n, last = ceil_divide(recipe.n_digits, 3) - 1
    for stage in range(last):
        n = recipe.n_clusters[stage]
        pass_clusters(
            words, n, planes, reaches, exits, digits + 3 * (last - stage) * PLANE_PARTS, False
        )
        words, exits = words + 8 * n, exits + 8 * n * PLANE_PARTS
    pass_clusters(words, recipe.n_clusters[last], planes, reaches, exits, digits, True)


cdef void digits_by_boundary(
    const Recipe* recipe, const uint32_t* words, const Bits* planes, Bits* beyond, Bits* digits
) noexcept nogil:
    """A code is the Gray code of a leaf's place from the left, which suits a tree of any shape.

    `beyond[i]` has the rows whose leaf is at place i or later. Passing place i flips one digit.
    """
    cdef Bits flips[PLANE_PARTS]
    cdef size_t n_leaves = recipe.n_leaves, split, place
    cdef int digit, part
    for part in range(PLANE_PARTS):
        beyond[n_leaves * PLANE_PARTS + part] = all_bits(0)
    for split in range(n_leaves - 1):
        for part in range(PLANE_PARTS):
            flips[part] = plane_at(beyond, words[1])[part] & plane_at(planes, words[0])[part]
            flips[part] |= plane_at(beyond, words[3])[part]
        for part in range(PLANE_PARTS):
            plane_at(beyond, words[2])[part] = flips[part]
        words += 4
    for digit in range(recipe.n_digits):
        for part in range(PLANE_PARTS):
            flips[part] = all_bits(0)
        place = 1 << digit
        while place < n_leaves:
            for part in range(PLANE_PARTS):
                flips[part] ^= beyond[place * PLANE_PARTS + part]
            place += 2 << digit
        for part in range(PLANE_PARTS):
            digits[digit * PLANE_PARTS + part] = flips[part]


cdef inline size_t code_of(const uint32_t* four, int place, bint is_long) noexcept nogil:
    """Of one of four rows. The high bytes of long codes lie after the band's low ones."""
    return byte_of(four[0], place) | (byte_of(four[PLANE_ROWS // 4], place) << 8 if is_long else 0)


cdef inline void add_by_code(
    const Bits* codes, bint is_long, const double* table, i64 n_rows, double* sums
) noexcept nogil:
    cdef const uint32_t* four
    cdef i64 sixteen, quarter
    for sixteen in range(ceil_divide(n_rows, 16)):
        for quarter in range(4):
            four = <const uint32_t*>codes + 4 * sixteen + quarter
            add_four(
                sums + 16 * sixteen + 4 * quarter,
                table[code_of(four, 0, is_long)],
                table[code_of(four, 1, is_long)],
                table[code_of(four, 2, is_long)],
                table[code_of(four, 3, is_long)],
            )


cdef void sift(
    const Recipe* recipe, bint has_gaps, const Bits* planes, Bits* spare, i64 n_rows, double* sums
) noexcept nogil:
    """Add a tree to a band's sums. `spare` begins with a plane of all rows."""
    cdef Bits digits[MOST_DIGITS * PLANE_PARTS]
    cdef const uint32_t* words = recipe.words[has_gaps]
    cdef bint is_long = recipe.n_digits > 8
    cdef int place
    for place in range(recipe.n_digits * PLANE_PARTS, (16 if is_long else 8) * PLANE_PARTS):
        digits[place] = all_bits(0)
    if recipe.method == BY_LEVEL:
        digits_by_level(recipe, words, planes, digits)
    elif recipe.method == BY_CLUSTER:
        digits_by_cluster(recipe, words, planes, spare, digits)
    else:
        digits_by_boundary(recipe, words, planes, spare, digits)
    transpose_bits(digits, digits)
    if is_long:
        transpose_bits(digits + 8 * PLANE_PARTS, digits + 8 * PLANE_PARTS)
    sums += <i64>recipe.output * PLANE_ROWS
    for place in range(recipe.width):
        if is_long:
            add_by_code(digits, True, recipe.table + (<i64>place << recipe.n_digits), n_rows, sums)
        else:
            add_by_code(digits, False, recipe.table + (place << recipe.n_digits), n_rows, sums)
        sums += PLANE_ROWS


@cython.final
cdef class Workspace:
    """What one thread writes to while it sifts."""

    cdef Arena arena
    cdef Bits* planes  # the first stays empty
    cdef Bits* spare
    cdef double* sums
    cdef void* strip

    def __init__(self, i64 n_planes, i64 n_spare, i64 n_outputs):
        self.arena = Arena()
        self.planes = <Bits*>self.arena.zeros(n_planes * CACHE_LINE)
        self.spare = <Bits*>memset(self.arena.take(n_spare * CACHE_LINE), 255, CACHE_LINE)
        self.sums = <double*>self.arena.zeros(n_outputs * PLANE_ROWS * sizeof(double))
        self.strip = self.arena.zeros(STRIP_COLUMNS * STRIP_PITCH * sizeof(double))


@cython.final
cdef class Sieve:
    """Trees laid out for many rows of one precision."""

    cdef Arena arena
    cdef Quiz quiz
    cdef Recipes recipes
    cdef i64 n_planes
    cdef list idle  # workspaces

    def __init__(self, trees, questions):
        self.arena, self.idle, self.n_planes = Arena(), [], questions.n_planes
        self.recipes = Recipes(trees, questions.planes)
        cdef i64 n_bytes = questions.ladders.nbytes  # copied so that they begin on a cache line
        self.quiz = Quiz(
            <const Probe*>self.arena.keep(questions.probes),
            <const Merger*>self.arena.keep(questions.mergers),
            self.arena.keep(questions.thresholds),
            <const float*>memcpy(self.arena.take(n_bytes), self.arena.keep(questions.ladders), n_bytes),
            <const uint8_t*>self.arena.keep(questions.tables),
            len(questions.probes),
            len(questions.mergers),
        )

    def cycles_a_row(self, i64 n_rows, i64 n_trees):
        """About what the first trees take, in a band of so many rows."""
        cdef const Recipe* last = &self.recipes.each[n_trees - 1]
        cdef double shared = 4 * self.n_planes + 80 * n_trees + 2 * last.words_so_far
        return shared / n_rows + 3 * self.quiz.n_probes + last.outputs_so_far

    def add_scores(self, const real[:, :] block, double[:, :] scores, i64 n_trees):
        """Advance the scores, which lie output after output, by the first trees."""
        cdef i64 n_outputs = scores.shape[0], size = sizeof(real), first = 0, tree, output, n_bytes
        cdef Workspace own = (
            self.idle.pop() if self.idle else Workspace(self.n_planes, self.recipes.n_spare, n_outputs)
        )
        cdef Strip strip = Strip(
            0, block.shape[1], block.strides[0] // size, block.strides[1] // size, own.strip, 0
        )
        cdef bint has_gaps
        with nogil:
            while first < block.shape[0]:
                strip.n_rows = min(PLANE_ROWS, block.shape[0] - first)
                n_bytes = strip.n_rows * sizeof(double)
                has_gaps = answer(&self.quiz, &strip, &block[first, 0], own.planes)
                for output in range(n_outputs):
                    memcpy(own.sums + output * PLANE_ROWS, &scores[output, first], n_bytes)
                for tree in range(n_trees):
                    sift(
                        &self.recipes.each[tree], has_gaps, own.planes, own.spare,
                        strip.n_rows, own.sums,
                    )
                for output in range(n_outputs):
                    memcpy(&scores[output, first], own.sums + output * PLANE_ROWS, n_bytes)
                first += PLANE_ROWS
        self.idle.append(own)
