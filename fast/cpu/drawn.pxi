# Twin of `drawn` in `reference/split.py` for the slots of a tile, WIDTH at a time.

cdef struct Drawn:
    # For each lane, the rung that was drawn: its last code and its cell. Code 0 means none.
    i64 codes[LANES]
    i64 gradients[LANES]
    i64 packed[LANES]


cdef inline Ints last_words(const i64* cells, i64 code, int cell_words) noexcept nogil:
    cdef const Ints* row = <const Ints*>(cells + code * LANES * cell_words)
    return row[0] if cell_words == 1 else odds(row[0], row[1])


cdef inline Ints has_rows(Ints packed) noexcept nogil:
    """−1 where a cell's count is not 0, and else 0."""
    return mask_below(all_ints(0), packed & all_ints(PACKED_ROWS))


cdef inline void draw_lanes(
    const i64* cells, i64 height, const double* draws, Drawn* drawn, int first, int cell_words
) noexcept nogil:
    cdef i64 wanted[WIDTH]
    cdef Ints none = all_ints(0), left = none, codes = none, gradients = none, total = none
    cdef Ints packed, takes
    cdef const Ints* row
    cdef i64 code
    cdef int lane
    cdef bint has_missing
    for code in range(1, height):
        left = left - has_rows(last_words(cells, code, cell_words))
    (<Ints*>wanted)[0] = left
    for lane in range(WIDTH):
        has_missing = cells[(lane + 1) * cell_words - 1] != 0
        if wanted[lane] + has_missing > 1:
            wanted[lane] = drawn_rung(draws[lane], wanted[lane], has_missing) + 1
        else:
            wanted[lane] = 0
    left = (<Ints*>wanted)[0]
    for code in range(1, height):
        packed, takes = last_words(cells, code, cell_words), mask_below(none, left)
        if cell_words == 2:
            row = <const Ints*>(cells + code * LANES * 2)
            gradients = gradients + (evens(row[0], row[1]) & takes)
        total, codes, left = total + (packed & takes), codes - takes, left + has_rows(packed)
    (<Ints*>(drawn.codes + first))[0] = codes
    (<Ints*>(drawn.gradients + first))[0] = gradients
    (<Ints*>(drawn.packed + first))[0] = total


cdef void draw_rungs(
    const i64* cells, Shape shape, const Tile* tile, const double* draws, Drawn* drawn
) noexcept nogil:
    """Draw for every lane of a node that has at most PACKED_ROWS rows."""
    cdef int group, first
    for group in range(ceil_divide(tile.n_lanes, WIDTH)):
        first = group * WIDTH
        if shape.cell_words == 1:
            draw_lanes(cells + first, tile.height, draws + first, drawn, first, 1)
        else:
            draw_lanes(cells + 2 * first, tile.height, draws + first, drawn, first, 2)


cdef inline Sums drawn_sums(const Drawn* drawn, Shape shape, int lane) noexcept nogil:
    cdef i64 cell[2]
    cell[0], cell[shape.cell_words - 1] = drawn.gradients[lane], drawn.packed[lane]
    return cell_sums(cell, shape, 0, shape.cell_words, False)
