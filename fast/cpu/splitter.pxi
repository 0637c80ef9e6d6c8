# What the grower asks of a splitter, and what the two splitters share.

cdef class Splitter:
    """Finds the best splits of a batch of nodes, and tells the partition how to follow them."""

    cdef Crew crew
    cdef Arena arena
    cdef Partition partition
    cdef Derivatives derivatives
    cdef Sampler features
    cdef const double* directions
    cdef double min_gain_to_split
    cdef int max_depth
    cdef int batch_size  # how many nodes it wants to be split at once
    cdef Family families[MOST_FAMILIES]
    cdef int n_families
    cdef Split* bests  # of each worker, for each member of each family
    cdef uint32_t* deck
    cdef uint8_t* sides  # for splits that no stored byte decides: whether each row goes left

    cdef SetFinder finder  # None without category columns
    cdef WideColumns wide
    cdef const uint8_t* is_category
    cdef const i64* wide_column  # for each feature, or −1
    cdef uint8_t* members  # for each node of a batch, which wide codes go left
    cdef Arena set_arena
    cdef uint16_t* sets  # those of the tree's splits, end to end
    cdef i64 sets_used, sets_capacity

    def __init__(self, plan, WideColumns wide):
        params = plan.params
        cdef Partition partition = wide.partition
        self.crew, self.arena = partition.rows.crew, Arena()
        self.partition, self.derivatives = partition, partition.derivatives
        self.features = Sampler(
            params.random_seed,
            sampling.FEATURE_PURPOSE,
            len(plan.columns),
            params.feature_fraction,
            shuffles=True,
        )
        self.directions = <double*>self.arena.keep(np.array(plan.directions, np.float64))
        self.min_gain_to_split, self.max_depth = params.min_gain_to_split, plan.max_depth
        self.batch_size = MOST_FAMILIES
        self.bests = <Split*>self.arena.take(self.crew.size * 2 * MOST_FAMILIES * sizeof(Split))
        self.deck = <uint32_t*>self.arena.take(len(plan.columns) * sizeof(uint32_t))
        self.sides = <uint8_t*>self.arena.take(wide.n_rows)

        is_category = np.array([column.kind == "category" for column in plan.columns])
        wide_column = np.full(len(plan.columns), -1, np.int64)
        for column in range(wide.n_columns):
            wide_column[wide.features[column]] = column
        self.finder = SetFinder(plan, self.crew.size) if is_category.any() else None
        self.wide, self.set_arena = wide, Arena()
        self.is_category = <uint8_t*>self.arena.keep(is_category)
        self.wide_column = <i64*>self.arena.keep(wide_column)
        self.members = <uint8_t*>self.arena.take(MOST_FAMILIES * wide.room)

    cdef inline Split* best_of(self, int worker, int family, bint is_larger) noexcept nogil:
        return self.bests + (worker * MOST_FAMILIES + family) * 2 + is_larger

    cdef int begin(self, i64 tree_index, Newton newton) except -1 nogil:
        """Make ready for a new tree, whose rows have been dealt."""
        self.features.begin(tree_index, self.deck)
        self.sets_used = 0
        if self.finder is not None:
            self.finder.toll = self.finder.penalty * self.derivatives.noise(newton)
        return 0

    cdef int search(self) except -1 nogil:
        """Set the `split` of every open member of the families."""
        cdef int worker, family, is_larger
        cdef Split* best
        for worker in range(self.crew.size):
            for family in range(self.n_families):
                for is_larger in range(2):
                    best = self.best_of(worker, family, is_larger)
                    best.gain, best.feature = self.min_gain_to_split, -1
                    best.set_start = (best - self.bests) * self.finder.room if self.finder is not None else 0
        self.scan_families()
        if self.wide.n_columns:
            self.scan_wide_columns()
        for family in range(self.n_families):
            self.settle(self.families[family].smaller, family, False)
            if self.families[family].larger:
                self.settle(self.families[family].larger, family, True)
        return 0

    cdef int settle(self, Bud* bud, int family, bint is_larger) except -1 nogil:
        """Take the best of the workers' bests, and keep its set for as long as the tree grows."""
        cdef int worker
        cdef Split* split = &bud.split
        cdef const Split* best
        for worker in range(self.crew.size):
            best = self.best_of(worker, family, is_larger)
            if best.feature >= 0 and beats(best.gain, best.feature, split):
                split[0] = best[0]
        if split.feature < 0 or not split.set_size:
            return 0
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

    cdef int scan_wide_columns(self) except -1 nogil:
        cdef int index
        cdef Family family
        for index in range(self.n_families):
            family = self.families[index]
            family.smaller.tallies = <Tally*>self.wide.pool.take()
            if family.parent:
                family.larger.tallies, family.parent.tallies = family.parent.tallies, NULL
        return self.crew.run(
            <Task>Splitter.scan_wide_column, <void*>self, self.wide.n_columns * self.n_families
        )

    cdef void scan_wide_column(self, int task, int worker) noexcept nogil:
        cdef int index = task % self.n_families, column = task // self.n_families, is_larger
        cdef int feature = self.wide.features[column]
        cdef const Bud* bud
        cdef const Tally* tallies
        if not self.features.includes(feature):
            return
        self.wide.tally(column, self.families[index], worker)
        for is_larger in range(2):
            bud = self.families[index].larger if is_larger else self.families[index].smaller
            if bud and bud.is_open:
                tallies = bud.tallies + self.wide.starts[column]
                self.finder.scan(
                    &bud.search,
                    tallies + 1,
                    tallies.code,
                    feature,
                    self.best_of(worker, index, is_larger),
                    worker,
                )

    cdef void plan_route(self, const Split* split, int index, Route* route) noexcept nogil:
        """Say how the partition follows the split of node `index` of a batch."""
        cdef i64 column = self.wide_column[split.feature]
        route.codes = self.sides
        route.goes_left[0], route.goes_left[1] = False, True
        if column >= 0:
            self.mark_members(
                split,
                self.members + index * self.wide.room,
                self.wide.starts[column + 1] - self.wide.starts[column],
            )

    cdef void mark_members(self, const Split* split, uint8_t* is_left, i64 n_codes) noexcept nogil:
        """For each stored code, whether it is in the split's set."""
        cdef i64 i
        memset(is_left, False, n_codes)
        for i in range(split.set_size):
            is_left[self.sets[split.set_start + i] + 1] = True

    cdef void prepare_route(self, const Split* split, int index, Span span) noexcept nogil:
        """Make the route's codes ready for these rows."""
        cdef i64 i, column = self.wide_column[split.feature]
        if column < 0:
            self.mark_sides(split, span)
            return
        cdef const uint16_t* codes = self.wide.codes + column * self.wide.n_rows
        cdef const uint8_t* is_left = self.members + index * self.wide.room
        cdef const uint32_t* order = self.partition.order
        cdef uint8_t* sides = self.sides
        for i in range(span.begin, span.end):
            sides[order[i]] = is_left[codes[order[i]]]

    cdef void release(self, Bud* bud) noexcept nogil:
        """Take back what was held for a node whose children will not be searched."""
        self.wide.pool.give_back(bud.tallies)

    cdef int scan_families(self) except -1 nogil:
        """Scan the sampled features that are not wide into the workers' `bests`."""

    cdef void mark_sides(self, const Split* split, Span span) noexcept nogil:
        """Set `sides` for a split on such a feature, if its route goes by them."""
