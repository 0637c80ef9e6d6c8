# What the grower asks of a splitter, and what the splitters share.
#
# New buds are summed a batch of families at a time. Those that choose alone are scanned in the same
# task, while their sums are cached. The buds of an oblivious level are scanned together, later.

cdef enum:
    WIDE_BATCH_BYTES = 64 << 20


cdef class Splitter:
    """Finds the best splits of nodes, and tells the partition how to follow them."""

    cdef Crew crew
    cdef Arena arena
    cdef Partition partition
    cdef Derivatives derivatives
    cdef Form form
    cdef Offers offers
    cdef Sampler features  # those of the tree
    cdef const double* directions
    cdef double min_gain_to_split
    cdef int max_depth
    cdef bint by_levels, draws
    cdef int batch_size  # how many nodes it wants to be split at once
    cdef Family families[MOST_FAMILIES]
    cdef int n_families
    cdef Bud** level
    cdef i64 level_size, most_buds
    cdef Split* bests  # of each worker, for each member of each family
    cdef uint8_t* sides  # for splits that no stored byte decides: whether each row goes left

    cdef Judge judge
    cdef Tallies* lists  # for each worker, those of a hearing
    cdef i64* listed  # and room for the tallies that are written out for it
    cdef i64 listed_words

    cdef SetFinder finder  # None without category columns
    cdef WideColumns wide
    cdef const uint8_t* is_category
    cdef const i64* wide_column  # for each feature, or −1
    cdef uint8_t* members  # for each node of a batch, which wide codes go left
    cdef Arena set_arena
    cdef uint16_t* sets  # those of the tree's splits, end to end
    cdef i64 sets_used, sets_capacity

    def __init__(self, plan, WideColumns wide, i64 most_codes):
        """`most_codes` is the most that `write_tallies` gives a feature."""
        params = plan.params
        cdef Partition partition = wide.partition
        self.crew, self.arena, self.form = partition.rows.crew, Arena(), wide.form
        self.partition, self.derivatives = partition, partition.derivatives
        self.offers = Offers(plan)
        self.features = self.offers.of_tree
        self.directions = <double*>self.arena.keep(np.array(plan.directions, np.float64))
        self.min_gain_to_split, self.max_depth = params.min_gain_to_split, plan.max_depth
        self.by_levels, self.draws = params.grower == "oblivious", params.splitter == "random"
        self.batch_size = max(1, min(MOST_FAMILIES, WIDE_BATCH_BYTES // wide.node_bytes))
        self.bests = <Split*>self.arena.take(self.crew.size * 2 * MOST_FAMILIES * sizeof(Split))
        self.sides = <uint8_t*>self.arena.take(wide.n_rows)

        self.judge = Judge(partition, max(most_codes, wide.most_codes), self.by_levels)
        self.most_buds = (1 << (self.max_depth - 1) if self.by_levels else 1) + CACHE_LINE
        self.lists = <Tallies*>self.arena.take(self.crew.size * self.most_buds * sizeof(Tallies))
        self.listed_words = (min(partition.rows.n_all_rows, self.most_buds * most_codes) + CACHE_LINE) * self.form.stride
        self.listed = <i64*>self.arena.take(self.crew.size * self.listed_words * sizeof(i64))

        is_category = np.array([column.kind == "category" for column in plan.columns])
        wide_column = np.full(len(plan.columns), -1, np.int64)
        for column in range(wide.n_columns):
            wide_column[wide.features[column]] = column
        self.finder = SetFinder(plan, self.judge, self.crew.size) if is_category.any() else None
        self.wide, self.set_arena = wide, Arena()
        self.is_category = <uint8_t*>self.arena.keep(is_category)
        self.wide_column = <i64*>self.arena.keep(wide_column)
        self.members = <uint8_t*>self.arena.take(MOST_FAMILIES * wide.most_codes)

    cdef int begin(self, i64 tree_index, const Bud* root) except -1 nogil:
        """Make ready for a new tree, whose rows have been dealt."""
        cdef int place
        self.offers.begin(tree_index)
        self.sets_used = 0
        if self.finder is not None:
            for place in range(self.form.width):
                self.finder.tolls[place] = self.finder.penalty * self.derivatives.noise(
                    root.searches[place].newton, place
                )
        return 0

    # ---- Searching

    cdef inline Split* best_of(self, int worker, int family, bint is_larger) noexcept nogil:
        return self.bests + (worker * MOST_FAMILIES + family) * 2 + is_larger

    cdef int search_families(self) except -1 nogil:
        """Sum the members of the families, and if they choose alone, set their `split`."""
        cdef int family, is_larger
        cdef Bud* bud
        if not self.n_families:
            return 0
        for family in range(self.n_families):
            for is_larger in range(2):
                bud = member_of(self.families[family], is_larger)
                if may_split(bud) and not self.by_levels:
                    self.open_search(bud, family, is_larger)
        self.visit_families()
        if self.wide.n_columns:
            for family in range(self.n_families):
                self.wide.provide(self.families[family])
            if self.crew.is_shared:
                self.wide.sum_with_peers(self.families, self.n_families, self.features)
            self.crew.run(<Task>Splitter.visit_bundle, <void*>self, self.wide.n_bundles * self.n_families)
        for family in range(self.n_families):
            for is_larger in range(2):
                bud = member_of(self.families[family], is_larger)
                if bud and not (bud.is_open and (self.by_levels or self.settle(bud, family, is_larger))):
                    self.release(bud)
        return 0

    cdef bint search_level(self, Bud** level, i64 n_buds) except -1 nogil:
        """Give all these buds the one split that gains most, and say whether there is any."""
        cdef i64 index
        self.level, self.level_size = level, n_buds
        self.open_search(level[0], 0, False)
        self.scan_level()
        self.crew.run(<Task>Splitter.scan_wide_level, <void*>self, self.wide.n_columns)
        if not self.settle(level[0], 0, False):
            return False
        for index in range(n_buds):
            level[index].split = level[0].split
        return True

    cdef void open_search(self, Bud* bud, int family, bint is_larger) noexcept nogil:
        cdef int worker
        cdef Split* best
        self.offers.make(bud, 2 * family + is_larger)
        for worker in range(self.crew.size):
            best = self.best_of(worker, family, is_larger)
            best.gain, best.feature = self.min_gain_to_split, -1
            best.set_start = (best - self.bests) * self.finder.room if self.finder is not None else 0

    cdef bint settle(self, Bud* bud, int family, bint is_larger) except -1 nogil:
        """Take the best of the workers' bests, and say whether there is any."""
        cdef int worker
        cdef const Split* best
        for worker in range(self.crew.size):
            best = self.best_of(worker, family, is_larger)
            if best.feature >= 0 and beats(best.gain, best.feature, &bud.split):
                bud.split = best[0]
        if bud.split.set_size:
            self.keep_set(&bud.split)
        return bud.split.feature >= 0

    cdef int keep_set(self, Split* split) except -1 nogil:
        """Move a set from its finder to where it lasts as long as the tree grows."""
        if self.sets_used + split.set_size > self.sets_capacity:
            self.sets_capacity = 2 * (self.sets_used + split.set_size)
            with gil:
                self.sets = <uint16_t*>self.set_arena.enlarge(
                    self.sets, self.sets_used * sizeof(uint16_t), self.sets_capacity * sizeof(uint16_t)
                )
        memcpy(
            self.sets + self.sets_used,
            self.finder.sets + split.set_start,
            split.set_size * sizeof(uint16_t),
        )
        split.set_start = self.sets_used
        self.sets_used += split.set_size
        return 0

    cdef void visit_bundle(self, int task, int worker) noexcept nogil:
        cdef int family = task % self.n_families, bundle = task // self.n_families, is_larger
        cdef i64 column
        cdef Bud* bud
        self.wide.tally(bundle, self.families, family, self.features, worker)
        for is_larger in range(0 if self.by_levels else 2):
            bud = member_of(self.families[family], is_larger)
            if may_split(bud):
                for column in range(self.wide.bundle_starts[bundle], self.wide.bundle_starts[bundle + 1]):
                    self.hear(self.wide.features[column], &bud, 1, self.best_of(worker, family, is_larger), worker)

    cdef void scan_wide_level(self, int column, int worker) noexcept nogil:
        self.hear_level(self.wide.features[column], worker)

    cdef void hear_level(self, int feature, int worker) noexcept nogil:
        self.hear(feature, self.level, self.level_size, self.best_of(worker, 0, False), worker)

    cdef void hear(self, int feature, Bud** buds, i64 n_buds, Split* best, int worker) noexcept nogil:
        """`Splitter.best_on`, by way of tallies."""
        cdef Tallies* lists = self.lists + worker * self.most_buds
        cdef i64* room = self.listed + worker * self.listed_words
        cdef i64 index
        if not buds[0].offered[feature]:
            return
        for index in range(n_buds):
            lists[index] = self.tallies_of(buds[index], feature, room)
            room += lists[index].n * self.form.stride
        self.hear_tallies(feature, buds, lists, n_buds, best, worker)

    cdef void hear_tallies(
        self, int feature, Bud** buds, const Tallies* lists, i64 n_buds, Split* best, int worker
    ) noexcept nogil:
        cdef i64 column = self.wide_column[feature], next_code
        cdef i64 n_codes = self.wide.n_codes(column) if column >= 0 else self.n_codes(feature)
        cdef double draw = threshold_draw(buds[0].key, feature) if self.draws else -1.0
        cdef Hearing hearing = Hearing(feature, n_codes, self.directions[feature], draw, buds, lists, n_buds)
        cdef Split found
        if self.is_category[feature]:
            self.finder.scan(&hearing, best, worker)
            return
        next_code = self.judge.scan_numbers(&hearing, &found, worker)
        if beats(found.gain, feature, best):
            found.threshold, found.set_start = INFINITY, best.set_start
            if next_code != ALL_CODES:
                found.threshold = self.threshold_between(feature, found.last_left_code, next_code)
            best[0] = found

    cdef Tallies tallies_of(self, const Bud* bud, int feature, i64* room) noexcept nogil:
        if self.wide_column[feature] >= 0:
            return self.wide.tallies_of(bud, self.wide_column[feature])
        return Tallies(room, self.write_tallies(bud, feature, room))

    # ---- Following a split

    cdef void sum_left_side(self, const Bud* bud, Sums* lefts) noexcept nogil:
        """Each output's sums of the rows that a bud's split sends left."""
        cdef const Split* split = &bud.split
        if self.form.width == 1 and not self.by_levels:
            lefts[0] = split.left
            return
        cdef Tallies tallies = self.tallies_of(bud, split.feature, self.listed)
        cdef const uint16_t* member = self.sets + split.set_start
        cdef const uint16_t* end = member + split.set_size
        cdef const i64* tally
        cdef i64 i, code
        cdef int place
        cdef bint is_left
        memset(lefts, 0, self.form.width * sizeof(Sums))
        for i in range(tallies.n):
            tally = tallies.first + i * self.form.stride
            code = code_in(tally, self.form)
            while member < end and member[0] + 1 < code:
                member += 1
            if split.set_size:
                is_left = member < end and member[0] + 1 == code
            else:
                is_left = code <= split.last_left_code if code else split.missing_left
            for place in range(self.form.width if is_left else 0):
                lefts[place] = sums_plus(lefts[place], sums_in(tally, self.form, place))

    cdef void plan_route(self, const Bud* bud, int index, Route* route) noexcept nogil:
        """Say how the partition follows the split of node `index` of a batch."""
        cdef const Split* split = &bud.split
        cdef i64 column = self.wide_column[split.feature]
        route.codes = self.sides
        route.goes_left[0], route.goes_left[1] = False, True
        if column >= 0:
            self.mark_left(split, self.members + index * self.wide.most_codes, self.wide.n_codes(column))

    cdef void mark_left(self, const Split* split, uint8_t* is_left, i64 n_codes) noexcept nogil:
        """For each code, whether the split sends it left."""
        cdef i64 i
        memset(is_left, False, n_codes)
        for i in range(split.set_size):
            is_left[self.sets[split.set_start + i] + 1] = True
        if not split.set_size:
            memset(is_left, True, min(split.last_left_code + 1, n_codes))
            is_left[0] = split.missing_left

    cdef void prepare_route(self, const Split* split, int index, Span span) noexcept nogil:
        """Make the route's codes ready for these rows."""
        cdef i64 i, column = self.wide_column[split.feature]
        if column < 0:
            self.mark_sides(split, span)
            return
        cdef const uint16_t* codes = self.wide.codes + column * self.wide.n_rows
        cdef const uint8_t* is_left = self.members + index * self.wide.most_codes
        cdef const uint32_t* order = self.partition.order
        cdef uint8_t* sides = self.sides
        for i in range(span.begin, span.end):
            sides[order[i]] = is_left[codes[order[i]]]

    cdef void release(self, Bud* bud) noexcept nogil:
        """Take back what was held for a node whose children will not be searched."""
        self.wide.release(bud)

    # ---- What each splitter does for the features that are not wide

    cdef int visit_families(self) except -1 nogil:
        """Sum the members, and if they choose alone, scan them into the workers' `bests`."""

    cdef int scan_level(self) except -1 nogil:
        """Call `hear_level` for every feature that may win."""

    cdef i64 n_codes(self, int feature) noexcept nogil:
        """A number above all codes of a feature."""

    cdef i64 write_tallies(self, const Bud* bud, int feature, i64* room) noexcept nogil:
        """List a bud's tallies, and return how many they are. One more may be overwritten."""

    cdef double threshold_between(self, int feature, i64 low, i64 high) noexcept nogil:
        """The threshold that parts two neighbouring codes of the buds, also for a wide feature."""

    cdef void mark_sides(self, const Split* split, Span span) noexcept nogil:
        """Set `sides` for a split, if its route goes by them."""


cdef inline bint may_split(const Bud* bud) noexcept nogil:
    return bud != NULL and bud.is_open


cdef inline Bud* member_of(Family family, bint is_larger) noexcept nogil:
    return family.larger if is_larger else family.smaller
