# Twin of `Histogram` in `reference/histogram.py`: the loop in which a fit spends its time.
#
# A tile's histogram is a row of 8 cells for each code. With unit hessians a cell is one word,
# gradient·2^16 + count; otherwise it is two, the gradient and hessian·2^16 + count, added as one
# vector. Either way an update is one addition to memory.
#
# That last word is exact for up to 65,535 rows: 2^30 · 2^16 · 2^16 fits 63 bits. A larger node lets
# it wrap, and keeps the plain sum of its upper field in a further plane. The count is then the
# difference between the two.

cdef enum:
    COUNT_BITS = 16
    PACKED_ROWS = 65535
    CHUNK_ROWS = 512
    BUFFER_ROWS = CHUNK_ROWS + 8  # the tiles' buffers fall into different cache sets


cdef struct Shape:
    # How a node's histograms lie in memory: tile after tile, each with its plane behind its cells.
    int cell_words
    i64 plane_start, tile_words


cdef inline Sums cell_sums(
    const i64* tile, Shape shape, i64 cell, int cell_words, bint has_plane
) noexcept nogil:
    """Unpack cell number code·8 + lane."""
    cdef i64 packed = tile[cell * cell_words + cell_words - 1]
    cdef i64 upper = tile[shape.plane_start + cell] if has_plane else packed >> COUNT_BITS
    cdef i64 count = <u64>packed - (<u64>upper << COUNT_BITS)
    if cell_words == 1:
        return Sums(upper, count << UNIT_HESSIAN_BITS, count)
    return Sums(tile[cell * 2], upper, count)


cdef inline void combine(
    i64* tile, const i64* other, Shape shape, i64 height, i64 sign, bint has_plane, bint other_has_plane
) noexcept nogil:
    """Add another histogram of this tile, or with a `sign` of −1 subtract it."""
    cdef i64 i, n_cells = height * LANES
    cdef i64* plane = tile + shape.plane_start
    for i in range(n_cells * shape.cell_words):
        tile[i] = <u64>tile[i] + <u64>(sign * other[i])
    if has_plane and other_has_plane:
        for i in range(n_cells):
            plane[i] += sign * other[shape.plane_start + i]
    elif has_plane and shape.cell_words == 1:
        for i in range(n_cells):
            plane[i] += sign * (other[i] >> COUNT_BITS)
    elif has_plane:
        for i in range(n_cells):
            plane[i] += sign * (other[2 * i + 1] >> COUNT_BITS)


cdef inline void clear(i64* tile, Shape shape, i64 height, bint has_plane) noexcept nogil:
    memset(tile, 0, height * LANES * shape.cell_words * sizeof(i64))
    if has_plane:
        memset(tile + shape.plane_start, 0, height * LANES * sizeof(i64))


cdef struct Chunk:
    # Some of a node's rows, gathered so that each tile reads them in sequence.
    i64 cells[2 * CHUNK_ROWS]
    u64 words[PANEL_TILES * BUFFER_ROWS]
    uint32_t rows[2][CHUNK_ROWS]  # these and the next ones


cdef inline void gather(
    Chunk* chunk,
    const uint32_t* rows,
    i64 n,
    const Derivative* derivatives,
    const u64* words,
    int n_tiles,
    int cell_words,
) noexcept nogil:
    cdef i64 i, row
    cdef int tile
    cdef Derivative derivative
    for i in range(n):
        row = rows[i]
        derivative = derivatives[row]
        if cell_words == 1:
            chunk.cells[i] = gradient_in(derivative) * (1 << COUNT_BITS) + 1
        else:
            (<Pair*>chunk.cells)[i] = make_pair(
                gradient_in(derivative), (hessian_in(derivative) << COUNT_BITS) + 1
            )
        for tile in range(n_tiles):
            chunk.words[tile * BUFFER_ROWS + i] = words[row * n_tiles + tile]


cdef struct Ahead:
    # Rows of the next chunk, which memory is to deliver one by one while this chunk is added.
    const uint32_t* rows
    const uint32_t* end
    const Derivative* derivatives
    const u64* words
    i64 n_tiles


cdef inline void add_rows(
    i64* tile, const u64* words, const i64* cells, i64 n, Ahead ahead, int n_lanes, int cell_words
) noexcept nogil:
    cdef i64 i, row, due = 0
    cdef int lane
    cdef u64 word, offset
    cdef i64 single
    cdef Pair pair
    cdef const char* source = <const char*>tile
    cdef char* target = <char*>disguised(tile)
    for i in range(n):
        if i == due and ahead.rows < ahead.end:
            row = ahead.rows[0]
            prefetch(ahead.derivatives + row)
            prefetch(ahead.words + row * ahead.n_tiles)
            prefetch(ahead.words + row * ahead.n_tiles + ahead.n_tiles - 1)
            ahead.rows += 1
            due += ahead.n_tiles
        word = words[i]
        if cell_words == 1:
            single = cells[i]
            for lane in range(n_lanes):
                (<i64*>(target + byte_shifted(word, lane, 6)))[lane] += single
        else:
            pair = (<const Pair*>cells)[i]
            for lane in range(n_lanes):
                offset = byte_shifted(word, lane, 7)
                (<Pair*>(target + offset))[lane] = (<const Pair*>(source + offset))[lane] + pair


cdef inline void add_rows_unrolled(
    i64* tile, const u64* words, const i64* cells, i64 n, Ahead ahead, int n_lanes, int cell_words
) noexcept nogil:
    if n_lanes == 8:
        add_rows(tile, words, cells, n, ahead, 8, cell_words)
    elif n_lanes == 7:
        add_rows(tile, words, cells, n, ahead, 7, cell_words)
    elif n_lanes == 6:
        add_rows(tile, words, cells, n, ahead, 6, cell_words)
    elif n_lanes == 5:
        add_rows(tile, words, cells, n, ahead, 5, cell_words)
    elif n_lanes == 4:
        add_rows(tile, words, cells, n, ahead, 4, cell_words)
    else:
        add_rows(tile, words, cells, n, ahead, n_lanes & 3, cell_words)


cdef inline void accumulate_cells(
    i64* histogram,
    Shape shape,
    const Tile* tiles,
    Panel panel,
    Cursor cursor,
    const Derivative* derivatives,
    Chunk* chunk,
    int cell_words,
) noexcept nogil:
    cdef uint32_t* rows = chunk.rows[0]
    cdef uint32_t* next_rows = chunk.rows[1]
    cdef i64 n = read_rows(&cursor, rows, CHUNK_ROWS), n_next
    cdef Ahead ahead = Ahead(NULL, NULL, derivatives, panel.words, panel.n_tiles)
    cdef int tile
    while n:
        if panel.n_tiles == 1:
            gather(chunk, rows, n, derivatives, panel.words, 1, cell_words)
        elif panel.n_tiles == 2:
            gather(chunk, rows, n, derivatives, panel.words, 2, cell_words)
        elif panel.n_tiles == 3:
            gather(chunk, rows, n, derivatives, panel.words, 3, cell_words)
        elif panel.n_tiles == 4:
            gather(chunk, rows, n, derivatives, panel.words, 4, cell_words)
        elif panel.n_tiles == 8:
            gather(chunk, rows, n, derivatives, panel.words, 8, cell_words)
        else:
            gather(chunk, rows, n, derivatives, panel.words, panel.n_tiles & 7, cell_words)
        n_next = read_rows(&cursor, next_rows, CHUNK_ROWS)
        ahead.rows, ahead.end = next_rows, next_rows + (0 if panel.is_cached else n_next)
        for tile in range(panel.n_tiles):
            add_rows_unrolled(
                histogram + tile * shape.tile_words,
                chunk.words + tile * BUFFER_ROWS,
                chunk.cells,
                n,
                ahead,
                tiles[tile].n_lanes,
                cell_words,
            )
            ahead.rows += ceil_divide(n, panel.n_tiles)
        rows, next_rows, n = next_rows, rows, n_next


cdef void accumulate(
    i64* histogram,
    Shape shape,
    const Tile* tiles,
    Panel panel,
    Cursor cursor,
    const Derivative* derivatives,
    Chunk* chunk,
) noexcept nogil:
    """Sum at most PACKED_ROWS rows into the histograms of a panel, whose tiles start at `tiles`."""
    cdef int tile
    for tile in range(panel.n_tiles):
        clear(histogram + tile * shape.tile_words, shape, tiles[tile].height, False)
    if shape.cell_words == 1:
        accumulate_cells(histogram, shape, tiles, panel, cursor, derivatives, chunk, 1)
    else:
        accumulate_cells(histogram, shape, tiles, panel, cursor, derivatives, chunk, 2)
