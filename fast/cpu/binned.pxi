# The histogram splitter: who sums which rows, and the scan of what they summed.
#
# Only the smaller of two siblings is summed. Taking it from its parent's histogram leaves the
# larger one's, exactly. A task is one panel of one family, from summing to scanning, so that its
# histograms stay in one core's cache. A large node is cut into pieces by rows; whoever finishes the
# last piece goes on to the scan.

cdef enum:
    BATCH_BYTES = 4 << 20  # of histograms, so that a batch's children find them still cached
    TASKS_A_THREAD = 6
    LEAST_PIECE_ROWS = 4096


cdef struct Piece:
    int family, number, n_pieces


cdef enum:  # the states of a tile that several pieces add to
    EMPTY = 0
    LOCKED = 1
    FILLED = 2


@cython.final
cdef class BinnedSplitter(Splitter):
    cdef Bins bins
    cdef Tiles tiles
    cdef bint is_arranged
    cdef Shape shape
    cdef Pool pool
    cdef i64* scratch  # a panel's histograms for each worker
    cdef Chunk* chunks
    cdef Piece* pieces
    cdef int n_pieces
    cdef i64* open_pieces  # for each family and panel
    cdef i64* tile_states  # for each family and tile

    def __init__(self, plan, WideColumns wide, Bins bins):
        Splitter.__init__(self, plan, wide)
        self.bins, self.tiles = bins, Tiles(self.crew, bins, self.features.size)
        cdef i64 n_cells = LANES * (bins.slots[0].n_codes if bins.n_slots else 1)
        cdef i64 n_tiles = max(1, self.tiles.most_tiles)
        self.shape.cell_words = 1 if self.derivatives.has_unit_hessian else 2
        self.shape.plane_start = n_cells * self.shape.cell_words
        self.shape.tile_words = self.shape.plane_start + (n_cells if bins.n_rows > PACKED_ROWS else 0)
        self.batch_size = BATCH_BYTES // (n_tiles * self.shape.plane_start * sizeof(i64))
        self.batch_size = max(1, min(self.batch_size, MOST_FAMILIES))
        self.pool = Pool(n_tiles * self.shape.tile_words * sizeof(i64))
        self.scratch = <i64*>self.arena.take(
            self.crew.size * PANEL_TILES * self.shape.tile_words * sizeof(i64)
        )
        self.chunks = <Chunk*>self.arena.take(self.crew.size * sizeof(Chunk))
        self.pieces = <Piece*>self.arena.take(
            (self.batch_size + bins.n_rows // LEAST_PIECE_ROWS) * sizeof(Piece)
        )
        self.open_pieces = <i64*>self.arena.take(self.batch_size * n_tiles * sizeof(i64))
        self.tile_states = <i64*>self.arena.take(self.batch_size * n_tiles * sizeof(i64))

    cdef int begin(self, i64 tree_index, Newton newton) except -1 nogil:
        Splitter.begin(self, tree_index, newton)
        if not (self.is_arranged and self.features.takes_all):
            self.tiles.arrange(self.features)
            self.is_arranged = True
        return 0

    cdef void release(self, Bud* bud) noexcept nogil:
        Splitter.release(self, bud)
        self.pool.give_back(bud.histogram)

    cdef int scan_families(self) except -1 nogil:
        cdef int index, number, n_pieces, n_panels = self.tiles.n_panels, n_tiles = self.tiles.n_tiles
        cdef i64 piece_rows = self.piece_rows()
        cdef Family family
        self.n_pieces = 0
        for index in range(self.n_families):
            family = self.families[index]
            if family.parent:
                family.larger.histogram, family.parent.histogram = family.parent.histogram, NULL
            n_pieces = ceil_divide(family.smaller.search.node.count, piece_rows)
            # A histogram that no child will need lives and dies in its worker's scratch.
            if n_pieces > 1 or (family.smaller.is_open and family.smaller.depth + 1 < self.max_depth):
                family.smaller.histogram = <i64*>self.pool.take()
            for number in range(n_pieces):
                self.pieces[self.n_pieces] = Piece(index, number, n_pieces)
                self.n_pieces += 1
            if n_pieces > 1:
                for number in range(n_panels):
                    self.open_pieces[index * n_panels + number] = n_pieces
                for number in range(n_tiles):
                    self.tile_states[index * n_tiles + number] = EMPTY
        return self.crew.run(<Task>BinnedSplitter.do_piece, <void*>self, n_panels * self.n_pieces)

    cdef i64 piece_rows(self) noexcept nogil:
        """The most rows in a task: few enough to keep all threads busy to the end."""
        cdef i64 index, n_rows = 0
        if self.crew.size == 1 or self.tiles.shares_by_panel:
            return PACKED_ROWS
        for index in range(self.n_families):
            n_rows += self.families[index].smaller.search.node.count
        n_rows = ceil_divide(n_rows * self.tiles.n_panels, self.crew.size * TASKS_A_THREAD)
        return max(LEAST_PIECE_ROWS, min(n_rows, PACKED_ROWS))

    cdef void do_piece(self, int task, int worker) noexcept nogil:
        cdef Piece piece = self.pieces[task % self.n_pieces]
        cdef int panel_index = task // self.n_pieces
        cdef Panel panel = self.tiles.panels[panel_index]
        cdef Bud* bud = self.families[piece.family].smaller
        cdef i64 first = share_start(bud.search.node.count, piece.n_pieces, piece.number)
        cdef i64 end = share_start(bud.search.node.count, piece.n_pieces, piece.number + 1)
        cdef i64* scratch = self.scratch + worker * PANEL_TILES * self.shape.tile_words
        cdef i64* histogram = scratch
        if bud.histogram:
            histogram = bud.histogram + panel.first_tile * self.shape.tile_words
        accumulate(
            histogram if piece.n_pieces == 1 else scratch,
            self.shape,
            self.tiles.tiles + panel.first_tile,
            panel,
            Cursor(self.partition.order, self.partition.spans_of(bud.index), first, end - first),
            self.derivatives.values,
            &self.chunks[worker],
        )
        if piece.n_pieces > 1:
            self.merge(histogram, scratch, piece.family, panel)
            if atomic_decrement(&self.open_pieces[piece.family * self.tiles.n_panels + panel_index]):
                return
        self.subtract_and_scan(histogram, piece.family, panel, worker)

    cdef void merge(self, i64* histogram, const i64* piece, int family, Panel panel) noexcept nogil:
        """Add one piece's histograms to its node's, a tile at a time."""
        cdef bint has_plane = self.families[family].smaller.search.node.count > PACKED_ROWS
        cdef i64* state
        cdef i64 index, start, height, was
        cdef double since = omp_get_wtime()
        for index in range(panel.n_tiles):
            state = &self.tile_states[family * self.tiles.n_tiles + panel.first_tile + index]
            while (was := atomic_read(state)) == LOCKED or not atomic_replace(state, was, LOCKED):
                wait_a_moment(since, LEADER_SPIN_SECONDS)
            start = index * self.shape.tile_words
            height = self.tiles.tiles[panel.first_tile + index].height
            if was == EMPTY:
                clear(histogram + start, self.shape, height, has_plane)
            combine(histogram + start, piece + start, self.shape, height, 1, has_plane, False)
            atomic_write(state, FILLED)

    cdef void subtract_and_scan(
        self, const i64* histogram, int family, Panel panel, int worker
    ) noexcept nogil:
        cdef Bud* smaller = self.families[family].smaller
        cdef Bud* larger = self.families[family].larger
        cdef const Tile* tile
        cdef const i64* small_cells
        cdef i64* large_cells
        cdef int index
        for index in range(panel.n_tiles):
            tile = &self.tiles.tiles[panel.first_tile + index]
            small_cells = histogram + index * self.shape.tile_words
            if smaller.is_open:
                self.scan_tile(small_cells, tile, &smaller.search, self.best_of(worker, family, False), worker)
            if larger:
                large_cells = larger.histogram + (panel.first_tile + index) * self.shape.tile_words
                combine(
                    large_cells,
                    small_cells,
                    self.shape,
                    tile.height,
                    -1,
                    larger.search.node.count > PACKED_ROWS,
                    smaller.search.node.count > PACKED_ROWS,
                )
                self.scan_tile(large_cells, tile, &larger.search, self.best_of(worker, family, True), worker)

    cdef void scan_tile(
        self, const i64* cells, const Tile* tile, const Search* search, Split* best, int worker
    ) noexcept nogil:
        """Scan the slots in the order of their ceilings, while those reach the best gain."""
        cdef double ceilings[LANES]
        cdef Sums sums[CODES]
        cdef int lane, top, n_alone = 0
        for lane in range(tile.n_lanes):
            n_alone += self.holds_one_number(tile.slots[lane])
        if n_alone:
            screen(cells, self.shape, tile, search, ceilings)
        for lane in range(tile.n_lanes):
            if not self.holds_one_number(tile.slots[lane]):
                ceilings[lane] = INFINITY
        while True:
            top = 0
            for lane in range(1, tile.n_lanes):
                top = lane if ceilings[lane] > ceilings[top] else top
            if ceilings[top] < best.gain:
                return
            ceilings[top] = -INFINITY
            unpack_lane(cells, self.shape, top, self.bins.slots[tile.slots[top]].n_codes, search, sums)
            self.scan_slot(self.bins.slots[tile.slots[top]], sums, search, best, worker)

    cdef inline bint holds_one_number(self, int index) noexcept nogil:
        """Whether the slot's codes are in an order that the screen can sweep."""
        cdef Slot slot = self.bins.slots[index]
        return slot.n_members == 1 and not self.is_category[self.bins.members[slot.first_member]]

    cdef void scan_slot(
        self, Slot slot, Sums* sums, const Search* search, Split* best, int worker
    ) noexcept nogil:
        """Scan each feature of a slot, from the top digit down, folding that digit away."""
        cdef Sums by_digit[CODES]
        cdef Sums total
        cdef int member, feature, digit, rest, place
        for member in range(slot.n_members - 1, 0, -1):
            feature = self.bins.members[slot.first_member + member]
            place = self.bins.features[feature].place
            for digit in range(self.bins.features[feature].n_digits):
                total = Sums(0, 0, 0)
                for rest in range(place):
                    total = sums_plus(total, sums[digit * place + rest])
                    if digit:
                        sums[rest] = sums_plus(sums[rest], sums[digit * place + rest])
                by_digit[digit] = total
            self.scan_feature(feature, by_digit, search, best, worker)
        self.scan_feature(self.bins.members[slot.first_member], sums, search, best, worker)

    cdef void scan_feature(
        self, int index, const Sums* by_digit, const Search* search, Split* best, int worker
    ) noexcept nogil:
        if not self.features.includes(index):
            return
        if self.is_category[index]:
            self.scan_categories(index, by_digit, search, best, worker)
        else:
            self.scan_numbers(index, by_digit, search, best)

    cdef void scan_numbers(
        self, int index, const Sums* by_digit, const Search* search, Split* best
    ) noexcept nogil:
        cdef Feature feature = self.bins.features[index]
        cdef Ladder ladder
        cdef int codes[RUNGS]
        cdef Sums below = Sums(0, 0, 0)
        cdef i64 digit, n_rungs = 0
        ladder.missing = Sums(0, 0, 0) if feature.lowest_code else by_digit[0]
        for digit in range(1 - feature.lowest_code, feature.n_digits):
            below = sums_plus(below, by_digit[digit])
            set_rung(&ladder, n_rungs, below)
            codes[n_rungs] = digit + feature.lowest_code
            n_rungs += by_digit[digit].count > 0
        ladder.n_rungs = n_rungs
        cdef int rung = scan(search, &ladder, index, self.directions[index], best)
        if rung >= 0 and holds_all_present(search, &ladder, rung):
            best.last_left_code, best.threshold = CODES, INFINITY
        elif rung >= 0:
            best.last_left_code = codes[rung]
            best.threshold = self.bins.cuts[self.bins.first_cuts[index] + codes[rung] - 1]

    cdef void scan_categories(
        self, int index, const Sums* by_digit, const Search* search, Split* best, int worker
    ) noexcept nogil:
        cdef Feature feature = self.bins.features[index]
        cdef Tally tallies[CODES]
        cdef int digit
        for digit in range(feature.n_digits):
            tallies[digit] = Tally(by_digit[digit], digit + feature.lowest_code)
        self.finder.scan(search, tallies, feature.n_digits, index, best, worker)

    cdef void plan_route(self, const Split* split, int index, Route* route) noexcept nogil:
        cdef Feature feature = self.bins.features[split.feature]
        cdef uint8_t by_code[CODES]
        cdef int run
        if feature.slot < 0:
            Splitter.plan_route(self, split, index, route)
            return
        if split.set_size:
            self.mark_members(split, by_code, CODES)
        else:
            memset(by_code, False, CODES)
            memset(by_code, True, min(split.last_left_code + 1, CODES))
            by_code[0] = split.missing_left
        route.codes = self.bins.column(feature.slot)
        if self.bins.slots[feature.slot].n_members == 1:
            memcpy(route.goes_left, by_code, CODES)
            return
        for run in range(self.bins.slots[feature.slot].n_codes // feature.place):
            memset(
                route.goes_left + run * feature.place,
                by_code[run % feature.n_digits + feature.lowest_code],
                feature.place,
            )


cdef void unpack_lane(
    const i64* cells, Shape shape, int lane, int n_codes, const Search* search, Sums* sums
) noexcept nogil:
    cdef bint has_plane = search.node.count > PACKED_ROWS
    cdef int code
    for code in range(n_codes):
        sums[code] = cell_sums(cells, shape, code * LANES + lane, shape.cell_words, has_plane)
