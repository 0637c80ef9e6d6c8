# Each distinct question of a forest, answered for a band of rows: a plane of those that go right.

cdef enum:
    STRIP_COLUMNS = 4  # that are taken from row-major input together
    STRIP_PITCH = PLANE_ROWS + 16  # keeps a strip's columns out of each other's cache sets
    FEW_THRESHOLDS = 24  # are compared with every float32. With more, finding its rank is faster
    PIVOTS = 32  # the room that they take, at the start of a ladder


cdef struct Probe:
    # `questions.PROBE`: some questions about one column, whose planes are adjacent.
    int32_t feature
    int32_t first_plane
    int32_t n_questions
    int32_t gaps_plane  # gets the rows that are missing. −1 if the questions are sets
    i64 start  # of its thresholds, or of its tables of sets
    i64 ladder_start, table_length


cdef struct Merger:
    # The plane of a threshold whose missing rows go right.
    int32_t plane, above, gaps


cdef struct Quiz:
    # `questions.Questions`
    const Probe* probes
    const Merger* mergers
    const void* thresholds
    const float* ladders
    const uint8_t* tables
    i64 n_probes, n_mergers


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


cdef inline void fetch_ahead(
    const Strip* strip, const real* cells, i64 column, i64 share, i64 n_shares
) noexcept nogil:
    """Ask for the next band's part of a column or, where rows are contiguous, a share of them."""
    cdef i64 line, n_lines = PLANE_ROWS * sizeof(real) // CACHE_LINE
    cdef const real* start = cells + PLANE_ROWS * strip.row_stride
    if strip.row_stride == 1:
        start += column * strip.column_stride
    elif strip.column_stride == 1 and 0 < strip.row_stride <= 2 * n_shares:
        n_lines = ceil_divide(n_lines * strip.row_stride, n_shares)
        start += share * n_lines * (CACHE_LINE // sizeof(real))
    else:
        return
    for line in range(n_lines):
        prefetch(<const char*>start + line * CACHE_LINE)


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
    const real* values, i64 n_rows, real threshold, bint if_missing, Bits* plane
) noexcept nogil:
    """A plane of the rows that are above a threshold, or else of those that are missing."""
    cdef Bits marks[PLANE_PARTS]
    cdef Bits marked
    cdef int run, part
    for part in range(PLANE_PARTS):
        marks[part] = all_bits(0)
    for run in range((n_rows - 1) // RUN_ROWS, -1, -1):
        for part in range(PLANE_PARTS):
            if real is float:
                marked = mark_floats(values + run * RUN_ROWS + part * PART_ROWS, threshold, if_missing)
            else:
                marked = mark_doubles(values + run * RUN_ROWS + part * PART_ROWS, threshold, if_missing)
            marks[part] = marks[part] + marks[part] | marked & all_bits(0x01010101)
    for part in range(PLANE_PARTS):
        plane[part] = in_order(marks[part])


cdef void rank_floats(
    const float* values, i64 n_rows, const float* ladder, uint8_t* ranks
) noexcept nogil:
    """A value's rank is the number of a ladder's thresholds that are below it."""
    cdef Bits counts[32 * PLANE_PARTS]  # a word for each row
    cdef i64 group, row
    for group in range(ceil_divide(n_rows, BIT_LANES)):
        counts[group] = search_pivots(ladder, values + group * BIT_LANES)
    for group in range(ceil_divide(n_rows, BIT_LANES)):
        counts[group] += count_rungs(
            ladder + PIVOTS, <const uint32_t*>&counts[group], values + group * BIT_LANES
        )
    for row in range(n_rows):
        ranks[row] = (<const uint32_t*>counts)[row]


cdef void rank_doubles(
    const double* values, i64 n_rows, const float* ladder, const double* thresholds, uint8_t* ranks
) noexcept nogil:
    """Rounding to float32 keeps the order, so it can only make a rank too low, by a tie."""
    cdef float rounded[PLANE_ROWS]
    cdef i64 row
    for row in range(ceil_divide(n_rows, BIT_LANES) * BIT_LANES):
        rounded[row] = values[row]
    rank_floats(rounded, n_rows, ladder, ranks)
    for row in range(n_rows):
        while thresholds[ranks[row]] < values[row]:
            ranks[row] += 1


cdef inline void mark_at_least(const Bits* digits, Bits* marks) noexcept nogil:
    """From four binary digits, for k up to 16, a plane of the rows whose number is at least k."""
    cdef int part, digit, k
    for part in range(PLANE_PARTS):
        marks[part], marks[16 * PLANE_PARTS + part] = ~all_bits(0), all_bits(0)
        for digit in range(4):
            for k in range(1 << digit):
                marks[((1 << digit) + k) * PLANE_PARTS + part] = (
                    marks[k * PLANE_PARTS + part] & digits[digit * PLANE_PARTS + part]
                )
                marks[k * PLANE_PARTS + part] |= digits[digit * PLANE_PARTS + part]


cdef void spread_ranks(Bits* ranks, int n, Bits* planes) noexcept nogil:
    """Make plane k that of the rows whose rank is above k, from the two halves of the ranks."""
    cdef Bits low[17 * PLANE_PARTS]
    cdef Bits high[17 * PLANE_PARTS]
    cdef size_t least, part, sixteens
    transpose_bits(ranks, ranks)
    mark_at_least(ranks, low)
    mark_at_least(ranks + 4 * PLANE_PARTS, high)
    for least in range(1, n + 1):
        sixteens = least // 16 * PLANE_PARTS
        for part in range(PLANE_PARTS):
            planes[(least - 1) * PLANE_PARTS + part] = (
                high[sixteens + part] & low[least % 16 * PLANE_PARTS + part]
                | high[sixteens + PLANE_PARTS + part]
            )


cdef inline void compare_column(
    const real* values, i64 n_rows, const Quiz* quiz, const Probe* probe, Bits* planes
) noexcept nogil:
    cdef const real* thresholds = <const real*>quiz.thresholds + probe.start
    cdef const float* ladder = quiz.ladders + probe.ladder_start
    cdef Bits ranks[8 * PLANE_PARTS]
    cdef int k
    if probe.n_questions * sizeof(real) <= FEW_THRESHOLDS * sizeof(float):
        for k in range(probe.n_questions):
            mark_rows(values, n_rows, thresholds[k], False, planes + k * PLANE_PARTS)
        return
    if real is float:
        rank_floats(values, n_rows, ladder, <uint8_t*>ranks)
    else:
        rank_doubles(values, n_rows, ladder, thresholds, <uint8_t*>ranks)
    spread_ranks(ranks, probe.n_questions, planes)


cdef inline void look_up_sets(
    const real* values, i64 n_rows, const uint8_t* tables, const Probe* probe, Bits* planes
) noexcept nogil:
    """A table has a byte for each code, with its answers to eight sets. The last is for all others."""
    cdef uint16_t codes[PLANE_ROWS]
    cdef i64 row, group
    for row in range(n_rows):
        codes[row] = min(whole_or_huge(values[row]), <size_t>probe.table_length - 1)
    for group in range(probe.n_questions // 8):
        for row in range(n_rows):
            (<uint8_t*>planes)[row] = tables[codes[row]]
        transpose_bits(planes, planes)
        tables, planes = tables + probe.table_length, planes + 8 * PLANE_PARTS


cdef inline bint is_any_set(const Bits* plane) noexcept nogil:
    cdef uint32_t marks = 0
    cdef int word
    for word in range(CACHE_LINE // 4):
        marks |= (<const uint32_t*>plane)[word]
    return marks != 0


cdef bint answer(const Quiz* quiz, Strip* strip, const real* cells, Bits* planes) noexcept nogil:
    """Fill the planes. Returns whether a number was missing; only then are the mergers' filled."""
    cdef int part
    cdef bint has_gaps = False
    cdef const Probe* probe
    cdef const real* values
    cdef Bits* answers
    cdef Merger merger
    cdef i64 index
    strip.first_held = -STRIP_COLUMNS
    for index in range(quiz.n_probes):
        probe = &quiz.probes[index]
        fetch_ahead(strip, cells, probe.feature, index, quiz.n_probes)
        values = column_of(strip, cells, probe.feature)
        answers = planes + probe.first_plane * PLANE_PARTS
        if probe.gaps_plane < 0:
            look_up_sets(values, strip.n_rows, quiz.tables + probe.start, probe, answers)
            continue
        compare_column(values, strip.n_rows, quiz, probe, answers)
        answers = planes + probe.gaps_plane * PLANE_PARTS
        mark_rows(values, strip.n_rows, <real>0, True, answers)
        has_gaps |= is_any_set(answers)
    for index in range(quiz.n_mergers if has_gaps else 0):
        merger = quiz.mergers[index]
        for part in range(PLANE_PARTS):
            planes[merger.plane * PLANE_PARTS + part] = (
                planes[merger.above * PLANE_PARTS + part] | planes[merger.gaps * PLANE_PARTS + part]
            )
    return has_gaps
