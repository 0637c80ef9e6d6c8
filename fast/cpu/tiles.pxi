# The codes again, row by row, as histograms want them.
#
# A *tile* is up to 8 slots: one 64-bit word of a row, with histograms that fit the L1 cache. A
# *panel* is up to 8 tiles: at most one cache line of a row, and the unit that a task works on.

cdef enum:
    LANES = 8
    PANEL_TILES = 8
    PACK_ROWS = 4096
    CACHED_BYTES = 1 << 20


cdef struct Tile:
    int slots[LANES]
    int n_lanes
    int height  # the most codes that any of its slots has


cdef struct Panel:
    int first_tile, n_tiles
    u64* words  # row after row
    bint is_cached  # whether it is so small that prefetching would be a waste


cdef void interleave(const uint8_t** columns, i64 n, u64* words, i64 stride) noexcept nogil:
    """Make one word a row of a byte from each of 8 columns."""
    cdef uint8_t packed[PACK_ROWS * LANES]
    cdef const uint8_t* sources[LANES]
    cdef i64 row
    cdef int lane
    memcpy(sources, columns, sizeof(sources))
    for row in range(n):
        for lane in range(LANES):
            packed[row * LANES + lane] = sources[lane][row]
    for row in range(n):
        words[row * stride] = (<u64*>packed)[row]


@cython.final
cdef class Tiles:
    """The slots that the present tree may split on, so that no time goes to the others."""

    cdef Crew crew
    cdef Arena arena
    cdef Bins bins
    cdef int n_tiles, n_panels, most_tiles
    cdef bint shares_by_panel  # whether threads divide the panels, and not the rows
    cdef int* active
    cdef int* seats  # for each active slot, its tile · LANES + its lane
    cdef Tile* tiles
    cdef Panel* panels
    cdef u64* words

    def __init__(self, Crew crew, Bins bins, i64 most_features):
        self.crew, self.bins, self.arena = crew, bins, Arena()
        self.most_tiles = ceil_divide(min(bins.n_slots, most_features), LANES)
        self.active = <int*>self.arena.take(bins.n_slots * sizeof(int))
        self.seats = <int*>self.arena.take(bins.n_slots * sizeof(int))
        self.tiles = <Tile*>self.arena.take(self.most_tiles * sizeof(Tile))
        self.panels = <Panel*>self.arena.take(self.most_tiles * sizeof(Panel))
        self.words = <u64*>self.arena.take_from(bins.room.array, self.most_tiles * bins.n_rows * sizeof(u64))

    cdef int arrange(self, Sampler features) except -1 nogil:
        """Lay out the slots that hold a sampled feature."""
        cdef int slot, member, n_active = 0
        for slot in range(self.bins.n_slots):
            for member in range(self.bins.slots[slot].n_members):
                if features.includes(self.bins.members[self.bins.slots[slot].first_member + member]):
                    self.active[n_active] = slot
                    n_active += 1
                    break
        self.form_tiles(n_active)
        self.form_panels()
        return self.crew.run(
            <Task>Tiles.pack, <void*>self, self.n_panels * ceil_divide(self.bins.n_rows, PACK_ROWS)
        )

    cdef void form_tiles(self, int n_active) noexcept nogil:
        cdef int index, lane, first
        cdef Tile* tile
        self.n_tiles = ceil_divide(n_active, LANES)
        for index in range(self.n_tiles):
            tile = &self.tiles[index]
            first = share_start(n_active, self.n_tiles, index)
            tile.n_lanes = share_start(n_active, self.n_tiles, index + 1) - first
            for lane in range(LANES):  # spare lanes repeat the last slot, and are never read
                tile.slots[lane] = self.active[first + min(lane, tile.n_lanes - 1)]
            for lane in range(tile.n_lanes):
                self.seats[tile.slots[lane]] = index * LANES + lane
            tile.height = self.bins.slots[tile.slots[0]].n_codes

    cdef void form_panels(self) noexcept nogil:
        """Where rows are too few to share out, the panels are narrow enough for every thread."""
        cdef int index, first, width = PANEL_TILES
        if self.bins.n_rows < SHARD_ROWS * self.crew.size:
            width = max(1, min(width, ceil_divide(self.n_tiles, self.crew.size)))
        self.n_panels = ceil_divide(self.n_tiles, width)
        self.shares_by_panel = width < PANEL_TILES and self.n_panels == self.crew.size
        for index in range(self.n_panels):
            first = index * width
            self.panels[index] = Panel(
                first,
                min(width, self.n_tiles - first),
                self.words + first * self.bins.n_rows,
                self.n_tiles * self.bins.n_rows * sizeof(u64) < CACHED_BYTES,
            )

    cdef void pack(self, int task, int worker) noexcept nogil:
        cdef i64 n_blocks = ceil_divide(self.bins.n_rows, PACK_ROWS)
        cdef Panel panel = self.panels[task // n_blocks]
        cdef i64 first = task % n_blocks * PACK_ROWS, n = min(PACK_ROWS, self.bins.n_rows - first)
        cdef const uint8_t* columns[LANES]
        cdef int index, lane
        for index in range(panel.n_tiles):
            for lane in range(LANES):
                columns[lane] = (
                    self.bins.column(self.tiles[panel.first_tile + index].slots[lane]) + first
                )
            interleave(columns, n, panel.words + first * panel.n_tiles + index, panel.n_tiles)
