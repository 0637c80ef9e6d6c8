# Each distinct question of a forest, answered for a band of rows: a plane of those that go right.

cdef enum:
    STRIP_COLUMNS = 4  # that are taken from row-major input together
    STRIP_PITCH = PLANE_ROWS + 16  # keeps a strip's columns out of each other's cache sets
    FEW_THRESHOLDS = 32  # are compared with every value. With more, a search for its rank is faster


cdef struct Probe:
    # `questions.PROBE`: some questions about one column, whose planes are adjacent.
    int32_t feature
    int32_t first_plane
    int32_t n_questions
    int32_t gaps_plane  # gets the rows that are missing. −1 if the questions are sets
    i64 start  # of its ladder, or of its tables of sets
    i64 table_length


cdef struct Merger:
    # `questions.MERGER`: the plane of a threshold whose missing rows go right.
    int32_t plane, above, gaps


cdef struct Strip:
    # A band of the input, and some of its columns with their rows adjacent. Strides count numbers.
    i64 n_rows, n_columns, row_stride, column_stride
    void* held
    i64 first_held


cdef inline const real* column_of(Strip* strip, const real* cells, i64 column) noexcept nogil:
    """A column's values, for a whole plane: past the band's last row they are arbitrary."""
    cdef real* held = <real*>strip.held
    cdef i64 row
    if strip.row_stride == 1 and strip.n_rows == PLANE_ROWS:
        return cells + column * strip.column_stride
    if strip.column_stride != 1 or strip.n_columns < STRIP_COLUMNS:
        for row in range(strip.n_rows):
            held[row] = cells[row * strip.row_stride + column * strip.column_stride]
        return held
    if column >= strip.first_held + STRIP_COLUMNS:
        strip.first_held = min(column, strip.n_columns - STRIP_COLUMNS)
        turn_columns(cells + strip.first_held, strip.row_stride, strip.n_rows, held)
    return held + (column - strip.first_held) * STRIP_PITCH


cdef inline void turn_columns(const real* cells, i64 stride, i64 n_rows, real* held) noexcept nogil:
    cdef i64 row = 0, column
    while row + BIT_LANES <= n_rows:
        if real is float:
            turn_floats(cells + row * stride, stride, held + row, STRIP_PITCH)
        else:
            turn_doubles(cells + row * stride, stride, held + row, STRIP_PITCH)
        row += BIT_LANES
    for row in range(n_rows - n_rows % BIT_LANES, n_rows):
        for column in range(STRIP_COLUMNS):
            held[column * STRIP_PITCH + row] = cells[row * stride + column]


cdef inline void mark_rows(
    const real* values, int n_runs, const real* thresholds, int n, Bits* planes
) noexcept nogil:
    """A plane of the rows above each of `n` thresholds. Without any, one of the missing rows."""
    cdef Bits marks[2 * PLANE_PARTS]
    cdef Bits marked
    cdef const real* run = values + n_runs * PLANE_WORDS
    cdef int i, part
    for i in range(max(n, 1) * PLANE_PARTS):
        marks[i] = all_bits(0)
    while run > values:
        run -= PLANE_WORDS
        for i in range(max(n, 1)):
            for part in range(PLANE_PARTS):
                if real is float:
                    marked = (
                        floats_above(run + part * BIT_LANES, thresholds[i])
                        if n else floats_missing(run + part * BIT_LANES)
                    )
                else:
                    marked = (
                        doubles_above(run + part * BIT_LANES, thresholds[i])
                        if n else doubles_missing(run + part * BIT_LANES)
                    )
                marks[i * PLANE_PARTS + part] = (marks[i * PLANE_PARTS + part] << 1) - marked
    for i in range(max(n, 1) * PLANE_PARTS):
        planes[i] = marks[i]


cdef inline void compare_with_each(
    const real* values, int n_runs, const real* thresholds, int n, Bits* planes
) noexcept nogil:
    cdef int pair
    for pair in range(n // 2):
        mark_rows(values, n_runs, thresholds + 2 * pair, 2, planes + 2 * pair * PLANE_PARTS)
    if n % 2:
        mark_rows(values, n_runs, thresholds + n - 1, 1, planes + (n - 1) * PLANE_PARTS)


cdef inline size_t rank_in(const real* ladder, real value) noexcept nogil:
    """How many of a ladder's thresholds are below the value. None is below NaN."""
    cdef size_t passed
    if real is float:
        passed = 16 * floats_below(ladder, value)
        return passed + floats_below(ladder + 16 + passed, value)
    else:
        passed = 16 * doubles_below(ladder, value)
        return passed + doubles_below(ladder + 16 + passed, value)


cdef inline void compare_by_rank(
    const real* values, int n_runs, const real* ladder, int n, Bits* planes
) noexcept nogil:
    cdef Bits digits[8 * PLANE_PARTS]
    cdef uint8_t* ranks
    cdef int run, word
    memset(digits, 0, sizeof(digits))
    for run in range(n_runs):
        ranks = bytes_of_run(digits, run)
        for word in range(PLANE_WORDS):
            ranks[4 * word] = rank_in(ladder, values[run * PLANE_WORDS + word])
    transpose_bits(digits, digits)
    spread_ranks(digits, n, planes)


cdef void spread_ranks(const Bits* digits, int n, Bits* planes) noexcept nogil:
    """Make plane k that of the ranks above k, taking in one binary digit after another."""
    cdef int weight = 1, k, part
    cdef Bits digit[PLANE_PARTS]
    while weight <= n:
        for part in range(PLANE_PARTS):
            digit[part] = planes[(weight - 1) * PLANE_PARTS + part] = digits[part]
        for k in range(min(weight - 1, n - weight)):
            for part in range(PLANE_PARTS):
                planes[(weight + k) * PLANE_PARTS + part] = planes[k * PLANE_PARTS + part] & digit[part]
        for k in range(weight - 1):
            for part in range(PLANE_PARTS):
                planes[k * PLANE_PARTS + part] |= digit[part]
        weight, digits = 2 * weight, digits + PLANE_PARTS


cdef inline void look_up_sets(
    const real* values, int n_runs, const uint8_t* tables, const Probe* probe, Bits* planes
) noexcept nogil:
    """A table has a byte for each code, with its answers to eight sets. The last is for all others."""
    cdef uint16_t codes[PLANE_ROWS]
    cdef uint8_t* answers
    cdef int row, group, run, word
    for row in range(n_runs * PLANE_WORDS):
        codes[row] = min(whole_or_huge(values[row]), <size_t>probe.table_length - 1)
    for group in range(probe.n_questions // 8):
        for run in range(n_runs):
            answers = bytes_of_run(planes, run)
            for word in range(PLANE_WORDS):
                answers[4 * word] = tables[codes[run * PLANE_WORDS + word]]
        transpose_bits(planes, planes)
        tables, planes = tables + probe.table_length, planes + 8 * PLANE_PARTS


cdef inline bint is_any_set(const Bits* plane) noexcept nogil:
    cdef uint32_t marks = 0
    cdef int word
    for word in range(PLANE_WORDS):
        marks |= (<const uint32_t*>plane)[word]
    return marks != 0


cdef struct Quiz:
    # `questions.Questions`
    const Probe* probes
    const Merger* mergers
    const void* ladders
    const uint8_t* tables
    i64 n_probes, n_mergers


cdef bint answer(const Quiz* quiz, Strip* strip, const real* cells, Bits* planes) noexcept nogil:
    """Fill the planes. Returns whether a number was missing; only then are the mergers' filled."""
    cdef int n_runs = ceil_divide(strip.n_rows, PLANE_WORDS), part
    cdef bint has_gaps = False
    cdef const Probe* probe
    cdef const real* values
    cdef const real* ladder
    cdef Bits* answers
    cdef Merger merger
    cdef i64 index
    strip.first_held = -STRIP_COLUMNS
    for index in range(quiz.n_probes):
        probe = &quiz.probes[index]
        values, answers = column_of(strip, cells, probe.feature), planes + <i64>probe.first_plane * PLANE_PARTS
        if probe.gaps_plane < 0:
            look_up_sets(values, n_runs, quiz.tables + probe.start, probe, answers)
            continue
        ladder = <const real*>quiz.ladders + probe.start
        if probe.n_questions <= FEW_THRESHOLDS:
            compare_with_each(values, n_runs, ladder + 16, probe.n_questions, answers)
        else:
            compare_by_rank(values, n_runs, ladder, probe.n_questions, answers)
        answers = planes + <i64>probe.gaps_plane * PLANE_PARTS
        mark_rows(values, n_runs, ladder, 0, answers)
        has_gaps |= is_any_set(answers)
    for index in range(quiz.n_mergers if has_gaps else 0):
        merger = quiz.mergers[index]
        for part in range(PLANE_PARTS):
            planes[<i64>merger.plane * PLANE_PARTS + part] = (
                planes[<i64>merger.above * PLANE_PARTS + part] | planes[<i64>merger.gaps * PLANE_PARTS + part]
            )
    return has_gaps
