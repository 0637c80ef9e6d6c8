# A quick ceiling on the gains in a tile, for all 8 slots at once.
#
# Most features cannot beat a node's best split. G²/(H + λ) is never less than a child's score,
# since the L1 penalty and the bounds only lower it, and two of those fractions cost one division.
# Only a slot whose ceiling reaches the best gain so far gets the exact scan, so the screen decides
# how long a search takes and never what it finds.

cdef double SCREEN_SLACK = 1.0 + 2.0**-40  # far more than the roundings of either computation
cdef double SCREEN_RANGE = 2.0**300  # within this factor of 1, no product here overflows


cdef inline bint within_range(double x) noexcept nogil:
    return 1.0 / SCREEN_RANGE < x < SCREEN_RANGE


cdef inline bint has_moderate_units(Newton newton) noexcept nogil:
    return (
        within_range(newton.gradient_unit)
        and within_range(newton.hessian_unit)
        and (newton.l2 == 0.0 or within_range(newton.l2 / newton.hessian_unit))
    )


cdef inline bint can_screen(const Search* search) noexcept nogil:
    return search.node.count <= PACKED_ROWS and has_moderate_units(search.newton)


cdef inline double scale_of(const Search* search, int cell_words) noexcept nogil:
    """What turns the units of `sweep` into those of a score, and errs upward."""
    cdef double scale = search.newton.gradient_unit / search.newton.hessian_unit * SCREEN_SLACK
    return scale * (search.newton.gradient_unit / (1 << UNIT_HESSIAN_BITS if cell_words == 1 else 1))


cdef inline Floats sweep(
    const i64* cells, i64 height, const Search* search, bint missing_left, Floats* totals, int cell_words
) noexcept nogil:
    """The greatest left + right over the thresholds of WIDTH slots, in units of the cells.

    Given `totals`, it instead adds to those a ceiling on each threshold's gain.
    """
    cdef Floats scale = all_floats(scale_of(search, cell_words)), none = all_floats(0.0), children
    cdef Floats floor = all_floats(search.parent_score - UNDERFLOW)
    cdef double unit = search.newton.hessian_unit * (1 << UNIT_HESSIAN_BITS if cell_words == 1 else 1)
    # A child without curvature scores 0, so any λ gives it a ceiling; this one changes no other.
    cdef Floats l2 = all_floats(search.newton.l2 / unit if search.newton.l2 else 2.0**-60)
    cdef Floats gradient = all_floats(search.node.gradient)
    cdef Floats hessian = all_floats(search.node.count if cell_words == 1 else search.node.hessian)
    cdef Ints fewest = all_ints(search.min_data_in_leaf)
    cdef Ints most = all_ints(search.node.count - search.min_data_in_leaf)
    cdef Ints first = all_ints(0), second = all_ints(0), packed, count
    cdef Floats best = all_floats(0.0), left, right, left_curvature, right_curvature
    cdef i64 code
    for code in range(0 if missing_left else 1, height):
        first = first + (<const Ints*>(cells + code * LANES * cell_words))[0]
        if cell_words == 1:
            count = first & all_ints(PACKED_ROWS)
            left = small_to_floats(drop_16_bits(first))
            left_curvature = small_to_floats(count)
        else:
            second = second + (<const Ints*>(cells + code * LANES * cell_words))[1]
            packed = odds(first, second)
            count = packed & all_ints(PACKED_ROWS)
            left = small_to_floats(evens(first, second))
            left_curvature = small_to_floats(drop_16_bits(packed))
        right = gradient - left
        right_curvature = (hessian - left_curvature) + l2
        left_curvature = left_curvature + l2
        children = left * left * right_curvature + right * right * left_curvature
        children = children / (left_curvature * right_curvature)
        if totals:
            totals[code] = totals[code] + max_within(none, children * scale - floor, count, fewest, most)
        else:
            best = max_within(best, children, count, fewest, most)
    return best


cdef inline bint has_missing_rows(const i64* cells, int cell_words) noexcept nogil:
    """In any of WIDTH slots."""
    cdef i64 word, missing = 0
    for word in range(WIDTH * cell_words):
        missing |= cells[word]
    return missing != 0


cdef inline void screen_cells(
    const i64* cells, const Tile* tile, const Search* search, double* ceilings, int cell_words
) noexcept nogil:
    cdef double with_missing[WIDTH]
    cdef double scale = scale_of(search, cell_words)
    cdef int group, first, lane
    for group in range(ceil_divide(tile.n_lanes, WIDTH)):
        first = group * WIDTH
        (<Floats*>(ceilings + first))[0] = sweep(cells, tile.height, search, False, NULL, cell_words)
        if has_missing_rows(cells, cell_words):
            (<Floats*>with_missing)[0] = sweep(cells, tile.height, search, True, NULL, cell_words)
            for lane in range(WIDTH):
                ceilings[first + lane] = max(ceilings[first + lane], with_missing[lane])
        cells += WIDTH * cell_words
    for lane in range(tile.n_lanes):
        ceilings[lane] = (ceilings[lane] * scale + UNDERFLOW) - search.parent_score


cdef void screen(
    const i64* cells, Shape shape, const Tile* tile, const Search* search, double* ceilings
) noexcept nogil:
    """For each lane, a gain that no split of a feature with that slot to itself exceeds."""
    cdef int lane
    if not can_screen(search):
        for lane in range(LANES):
            ceilings[lane] = INFINITY
    elif shape.cell_words == 1:
        screen_cells(cells, tile, search, ceilings, 1)
    else:
        screen_cells(cells, tile, search, ceilings, 2)


cdef inline void screen_level_cells(
    Bud** buds, i64 n_buds, i64 start, i64 height, double* ceilings, int cell_words
) noexcept nogil:
    """Raise the ceilings of the WIDTH slots whose cells begin at `start` in every histogram."""
    cdef double totals[CODES][WIDTH]
    cdef bint has_missing = False
    cdef i64 index, code
    cdef int missing_left, lane
    for index in range(n_buds):
        has_missing |= has_missing_rows(buds[index].histogram + start, cell_words)
    for missing_left in range(1 + has_missing):
        memset(totals, 0, height * WIDTH * sizeof(double))
        for index in range(n_buds):
            sweep(
                buds[index].histogram + start, height, buds[index].searches, missing_left, <Floats*>totals, cell_words
            )
        for code in range(height):
            for lane in range(WIDTH):
                ceilings[lane] = max(ceilings[lane], totals[code][lane])


cdef void screen_level(
    Bud** buds, i64 n_buds, i64 start, Shape shape, const Tile* tile, double* ceilings
) noexcept nogil:
    """`screen` for buds whose gains add up. Rounded sums keep the order of their terms."""
    cdef bint can_screen_all = True
    cdef i64 index, first
    for index in range(n_buds):
        can_screen_all &= can_screen(buds[index].searches)
    for index in range(LANES):
        ceilings[index] = 0.0 if can_screen_all else INFINITY
    for index in range(ceil_divide(tile.n_lanes, WIDTH) if can_screen_all else 0):
        first = index * WIDTH
        if shape.cell_words == 1:
            screen_level_cells(buds, n_buds, start + first, tile.height, ceilings + first, 1)
        else:
            screen_level_cells(buds, n_buds, start + 2 * first, tile.height, ceilings + first, 2)
