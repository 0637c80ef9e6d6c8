# The histogram splitter: who sums which rows.
#
# Only the smaller of two siblings is summed. Taking it from its parent's histogram leaves the
# larger one's, exactly. A task is one panel of one family, from summing to scanning, so that its
# histograms stay in one core's cache. A large node is cut into pieces by rows; whoever finishes the
# last piece goes on to the scan. Where other processes hold rows too, the scans wait for their sums.

cdef enum:
    BATCH_BYTES = 4 << 20  # of histograms, so that a batch's children find them still cached
    TASKS_A_THREAD = 6
    LEAST_PIECE_ROWS = 4096


cdef struct Piece:
    int family
    i64 first, end  # among the node's rows
    bint is_whole


cdef enum:  # the states of a tile that several pieces add to
    EMPTY = 0
    LOCKED = 1
    FILLED = 2


@cython.final
cdef class BinnedSplitter(TileScanner):
    cdef bint is_arranged
    cdef Pool pool
    cdef i64* scratch  # a panel's histograms for each worker
    cdef Chunk* chunks
    cdef Piece* pieces
    cdef int n_pieces
    cdef i64* open_pieces  # for each family and panel
    cdef i64* tile_states  # for each family and tile

    def __init__(self, plan, WideColumns wide, Bins bins):
        TileScanner.__init__(self, plan, wide, bins)
        cdef i64 n_tiles = max(1, self.tiles.most_tiles)
        cdef i64 cached = BATCH_BYTES // (n_tiles * self.shape.plane_start * sizeof(i64))
        self.batch_size = max(1, min(self.batch_size, cached))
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

    cdef int begin(self, i64 tree_index, const Bud* root) except -1 nogil:
        Splitter.begin(self, tree_index, root)
        if not (self.is_arranged and self.features.takes_all):
            self.tiles.arrange(self.features)
            self.is_arranged = True
        return 0

    cdef void release(self, Bud* bud) noexcept nogil:
        Splitter.release(self, bud)
        self.pool.give_back(bud.histogram, 0)
        bud.histogram = NULL

    cdef int visit_families(self) except -1 nogil:
        cdef int index, number, n_pieces, n_panels = self.tiles.n_panels, n_tiles = self.tiles.n_tiles
        cdef i64 n_rows, piece_rows = self.piece_rows()
        cdef Family family
        cdef bint is_needed, is_whole
        self.n_pieces = 0
        for index in range(self.n_families):
            family = self.families[index]
            if family.parent:
                family.larger.histogram, family.parent.histogram = family.parent.histogram, NULL
            n_rows = self.partition.own_rows(family.smaller.spans, family.smaller.n_rows)
            n_pieces = max(1, ceil_divide(n_rows, piece_rows))
            is_whole = n_pieces == 1 and not self.crew.is_shared
            # A histogram that no child or level will need lives and dies in its worker's scratch.
            is_needed = self.by_levels or family.smaller.depth + 1 < self.max_depth
            if not is_whole or (family.smaller.is_open and is_needed):
                family.smaller.histogram = <i64*>self.pool.take(0)
            for number in range(n_pieces):
                self.pieces[self.n_pieces] = Piece(
                    index, share_start(n_rows, n_pieces, number), share_start(n_rows, n_pieces, number + 1), is_whole
                )
                self.n_pieces += 1
            if not is_whole:
                for number in range(n_panels):
                    self.open_pieces[index * n_panels + number] = n_pieces
                for number in range(n_tiles):
                    self.tile_states[index * n_tiles + number] = EMPTY
        self.crew.run(<Task>BinnedSplitter.do_piece, <void*>self, n_panels * self.n_pieces)
        if self.crew.is_shared and n_tiles:
            with gil:
                self.merge_with_peers()
            self.crew.run(<Task>BinnedSplitter.scan_panel, <void*>self, n_panels * self.n_families)
        return 0

    cdef merge_with_peers(self):
        """Histograms add up word by word, packed as they are. Only the words in use are sent."""
        cdef const Bud* bud
        cdef const i64* tile
        cdef i64 family, index, n_cells, first = 0
        parts = []
        for family in range(self.n_families):
            bud = self.families[family].smaller
            for index in range(self.tiles.n_tiles):
                tile = bud.histogram + index * self.shape.tile_words
                n_cells = self.tiles.tiles[index].height * LANES
                parts.append(array_at(tile, n_cells * self.shape.cell_words, np.int64))
                if bud.n_rows > PACKED_ROWS:
                    parts.append(array_at(tile + self.shape.plane_start, n_cells, np.int64))
        merged = self.crew.peers.merge(np.concatenate(parts), np.add)
        for part in parts:
            part[:] = merged[first : first + len(part)]
            first += len(part)

    cdef void scan_panel(self, int task, int worker) noexcept nogil:
        cdef int family = task % self.n_families
        cdef Panel panel = self.tiles.panels[task // self.n_families]
        cdef const i64* histogram = self.families[family].smaller.histogram
        self.subtract_and_scan(histogram + panel.first_tile * self.shape.tile_words, family, panel, worker)

    cdef i64 piece_rows(self) noexcept nogil:
        """The most rows in a task: few enough to keep all threads busy to the end."""
        cdef i64 index, n_rows = 0
        if self.crew.size == 1 or self.tiles.shares_by_panel:
            return PACKED_ROWS
        for index in range(self.n_families):
            n_rows += self.partition.own_rows(self.families[index].smaller.spans, self.families[index].smaller.n_rows)
        n_rows = ceil_divide(n_rows * self.tiles.n_panels, self.crew.size * TASKS_A_THREAD)
        return max(LEAST_PIECE_ROWS, min(n_rows, PACKED_ROWS))

    cdef void do_piece(self, int task, int worker) noexcept nogil:
        cdef Piece piece = self.pieces[task % self.n_pieces]
        cdef int panel_index = task // self.n_pieces
        cdef Panel panel = self.tiles.panels[panel_index]
        cdef Bud* bud = self.families[piece.family].smaller
        cdef i64* scratch = self.scratch + worker * PANEL_TILES * self.shape.tile_words
        cdef i64* histogram = scratch
        if bud.histogram:
            histogram = bud.histogram + panel.first_tile * self.shape.tile_words
        accumulate(
            histogram if piece.is_whole else scratch,
            self.shape,
            self.tiles.tiles + panel.first_tile,
            panel,
            Cursor(self.partition.order, bud.spans, piece.first, piece.end - piece.first),
            self.derivatives.values,
            &self.chunks[worker],
        )
        if not piece.is_whole:
            self.merge(histogram, scratch, piece.family, panel)
            if atomic_decrement(&self.open_pieces[piece.family * self.tiles.n_panels + panel_index]):
                return
        if not self.crew.is_shared:
            self.subtract_and_scan(histogram, piece.family, panel, worker)

    cdef void merge(self, i64* histogram, const i64* piece, int family, Panel panel) noexcept nogil:
        """Add one piece's histograms to its node's, a tile at a time."""
        cdef bint has_plane = self.families[family].smaller.n_rows > PACKED_ROWS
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
            if smaller.is_open and not self.by_levels:
                self.scan_tile(small_cells, tile, smaller, self.best_of(worker, family, False), worker)
            if not larger:
                continue
            large_cells = larger.histogram + (panel.first_tile + index) * self.shape.tile_words
            combine(
                large_cells,
                small_cells,
                self.shape,
                tile.height,
                -1,
                larger.n_rows > PACKED_ROWS,
                smaller.n_rows > PACKED_ROWS,
            )
            if not self.by_levels:
                self.scan_tile(large_cells, tile, larger, self.best_of(worker, family, True), worker)
