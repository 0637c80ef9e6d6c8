# The scan of the histogram splitter's tiles. `binned.pxi` fills them.

cdef class TileScanner(Splitter):
    cdef Bins bins
    cdef Tiles tiles
    cdef Shape shape

    def __init__(self, plan, WideColumns wide, Bins bins):
        Splitter.__init__(self, plan, wide, CODES)
        self.bins, self.tiles = bins, Tiles(self.crew, bins, self.features.size)
        cdef i64 n_cells = LANES * (bins.slots[0].n_codes if bins.n_slots else 1)
        self.shape.cell_words = 1 if self.derivatives.has_unit_hessian else 2
        self.shape.plane_start = n_cells * self.shape.cell_words
        self.shape.tile_words = self.shape.plane_start + n_cells * (self.partition.rows.n_all_rows > PACKED_ROWS)

    cdef int mark_numbers(self, const Tile* tile, const Bud* bud, int* numbers) noexcept nogil:
        """For each lane its feature, if that is a number with the slot to itself, or else −1.

        Returns how many of those the bud tries.
        """
        cdef Slot slot
        cdef int lane, feature, n_offered = 0
        for lane in range(tile.n_lanes):
            slot = self.bins.slots[tile.slots[lane]]
            feature = self.bins.members[slot.first_member]
            numbers[lane] = feature if slot.n_members == 1 and not self.is_category[feature] else -1
            n_offered += numbers[lane] >= 0 and bud.offered[feature] != 0
        return n_offered

    # ---- One bud

    cdef void scan_tile(
        self, const i64* cells, const Tile* tile, Bud* bud, Split* best, int worker
    ) noexcept nogil:
        """Scan the slots in the order of their ceilings, while those reach the best gain."""
        cdef double ceilings[LANES]
        cdef int numbers[LANES]
        cdef Sums sums[CODES]
        cdef int lane
        if not self.mark_numbers(tile, bud, numbers):
            set_all(ceilings, -INFINITY)
        elif self.draws and bud.n_rows <= PACKED_ROWS:
            self.scan_drawn(cells, tile, numbers, bud, best)
            set_all(ceilings, -INFINITY)
        else:
            screen(cells, self.shape, tile, bud.searches, ceilings)
        correct_ceilings(ceilings, tile, numbers, bud)
        while (lane := take_highest(ceilings, tile, best.gain)) >= 0:
            unpack_lane(cells, self.shape, lane, self.bins.slots[tile.slots[lane]].n_codes, bud, sums)
            self.scan_slot(self.bins.slots[tile.slots[lane]], sums, bud, best, worker)

    cdef void scan_drawn(
        self, const i64* cells, const Tile* tile, const int* numbers, const Bud* bud, Split* best
    ) noexcept nogil:
        """The random splitter, on the lanes that hold one number."""
        cdef double draws[LANES]
        cdef Drawn drawn
        cdef Ladder ladder
        cdef int lane, code
        set_all(draws, 0.0)
        for lane in range(tile.n_lanes):
            draws[lane] = threshold_draw(bud.key, numbers[lane])
        draw_rungs(cells, self.shape, tile, draws, &drawn)
        for lane in range(tile.n_lanes):
            if numbers[lane] >= 0 and bud.offered[numbers[lane]] and (code := drawn.codes[lane]):
                set_rung(&ladder, 0, drawn_sums(&drawn, self.shape, lane))
                ladder.n_rungs = 1
                ladder.missing = cell_sums(cells, self.shape, lane, self.shape.cell_words, False)
                self.scan_ladder(numbers[lane], &ladder, &code, bud, best)

    cdef void scan_slot(self, Slot slot, Sums* sums, Bud* bud, Split* best, int worker) noexcept nogil:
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
            self.scan_feature(feature, by_digit, bud, best, worker)
        self.scan_feature(self.bins.members[slot.first_member], sums, bud, best, worker)

    cdef void scan_feature(
        self, int index, const Sums* by_digit, Bud* bud, Split* best, int worker
    ) noexcept nogil:
        cdef Tally listed[CODES]
        cdef Tallies tallies
        if not bud.offered[index]:
            return
        if self.is_category[index] or self.draws:
            tallies = Tallies(<i64*>listed, list_digits(self.bins.features[index], by_digit, listed))
            self.hear_tallies(index, &bud, &tallies, 1, best, worker)
        else:
            self.scan_numbers(index, by_digit, bud, best)

    cdef void scan_numbers(self, int index, const Sums* by_digit, const Bud* bud, Split* best) noexcept nogil:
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
        self.scan_ladder(index, &ladder, codes, bud, best)

    cdef void scan_ladder(
        self, int feature, Ladder* ladder, const int* codes, const Bud* bud, Split* best
    ) noexcept nogil:
        cdef int rung = scan(bud.searches, ladder, feature, self.directions[feature], best)
        if rung >= 0 and holds_all_present(bud.searches, ladder, rung):
            best.last_left_code, best.threshold = ALL_CODES, INFINITY
        elif rung >= 0:
            best.last_left_code = codes[rung]
            best.threshold = self.threshold_between(feature, codes[rung], ALL_CODES)

    # ---- A level

    cdef int scan_level(self) except -1 nogil:
        return self.crew.run(<Task>TileScanner.scan_level_tile, <void*>self, self.tiles.n_tiles)

    cdef void scan_level_tile(self, int index, int worker) noexcept nogil:
        cdef const Tile* tile = &self.tiles.tiles[index]
        cdef double ceilings[LANES]
        cdef int numbers[LANES]
        cdef Slot slot
        cdef int lane, member
        if self.mark_numbers(tile, self.level[0], numbers):
            screen_level(self.level, self.level_size, index * self.shape.tile_words, self.shape, tile, ceilings)
        correct_ceilings(ceilings, tile, numbers, self.level[0])
        while (lane := take_highest(ceilings, tile, self.best_of(worker, 0, False).gain)) >= 0:
            slot = self.bins.slots[tile.slots[lane]]
            for member in range(slot.n_members):
                self.hear_level(self.bins.members[slot.first_member + member], worker)

    cdef i64 n_codes(self, int feature) noexcept nogil:
        return self.bins.features[feature].n_cuts + 2

    cdef i64 write_tallies(self, const Bud* bud, int index, i64* room) noexcept nogil:
        cdef Feature feature = self.bins.features[index]
        cdef int seat = self.tiles.seats[feature.slot], n_codes = self.bins.slots[feature.slot].n_codes
        cdef Sums sums[CODES]
        cdef Sums by_digit[CODES]
        cdef int run, code, digit = 0
        unpack_lane(
            bud.histogram + seat // LANES * self.shape.tile_words, self.shape, seat % LANES, n_codes, bud, sums
        )
        if n_codes == feature.n_digits:
            return list_digits(feature, sums, <Tally*>room)
        memset(by_digit, 0, feature.n_digits * sizeof(Sums))
        for run in range(n_codes // feature.place):
            for code in range(run * feature.place, (run + 1) * feature.place):
                by_digit[digit] = sums_plus(by_digit[digit], sums[code])
            digit = digit + 1 if digit + 1 < feature.n_digits else 0
        return list_digits(feature, by_digit, <Tally*>room)

    # ---- Following a split

    cdef double threshold_between(self, int feature, i64 low, i64 high) noexcept nogil:
        return self.bins.cuts[self.bins.first_cuts[feature] + low - 1]

    cdef void plan_route(self, const Bud* bud, int index, Route* route) noexcept nogil:
        cdef Feature feature = self.bins.features[bud.split.feature]
        cdef uint8_t by_code[CODES]
        cdef int run
        if feature.slot < 0:
            Splitter.plan_route(self, bud, index, route)
            return
        self.mark_left(&bud.split, by_code, CODES)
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
    const i64* cells, Shape shape, int lane, int n_codes, const Bud* bud, Sums* sums
) noexcept nogil:
    cdef bint has_plane = bud.n_rows > PACKED_ROWS
    cdef int code
    for code in range(n_codes):
        sums[code] = cell_sums(cells, shape, code * LANES + lane, shape.cell_words, has_plane)


cdef i64 list_digits(Feature feature, const Sums* by_digit, Tally* tallies) noexcept nogil:
    """The tallies of the digits that have rows, and their number."""
    cdef i64 digit, n = 0
    for digit in range(feature.n_digits):
        tallies[n] = Tally(by_digit[digit], digit + feature.lowest_code)
        n += by_digit[digit].count > 0
    return n


cdef inline void set_all(double* lanes, double value) noexcept nogil:
    cdef int lane
    for lane in range(LANES):
        lanes[lane] = value


cdef inline void correct_ceilings(
    double* ceilings, const Tile* tile, const int* numbers, const Bud* bud
) noexcept nogil:
    """A screen knows nothing of other slots than `numbers`, nor of what the bud is offered."""
    cdef int lane
    for lane in range(tile.n_lanes):
        if numbers[lane] < 0:
            ceilings[lane] = INFINITY
        elif not bud.offered[numbers[lane]]:
            ceilings[lane] = -INFINITY


cdef inline int take_highest(double* ceilings, const Tile* tile, double gain) noexcept nogil:
    """Strike out the lane of the highest ceiling and return it, or −1 if that is below the gain."""
    cdef int lane, top = 0
    for lane in range(1, tile.n_lanes):
        top = lane if ceilings[lane] > ceilings[top] else top
    if ceilings[top] < gain:
        return -1
    ceilings[top] = -INFINITY
    return top
