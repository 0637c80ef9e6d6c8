# Twin of `reference/grow.py`. Each policy chooses batches of buds, and `divide_batch` does the rest.

cdef enum:
    FORESIGHT = 4  # of the splits that remain, one in so many may be made ahead of its turn


@cython.final
cdef class Grower:
    """Grows trees on the training rows, and advances their scores."""

    cdef Crew crew
    cdef Arena arena
    cdef Derivatives derivatives
    cdef Partition partition
    cdef Splitter splitter
    cdef Buds buds
    cdef Waiting waiting
    cdef Leaves leaves
    cdef u64 seed, purpose
    cdef i64 max_leaves
    cdef bint leaves_run_out
    cdef Bud* batch[MOST_FAMILIES]
    cdef Route routes[MOST_FAMILIES]
    cdef int batch_size
    cdef Sums* lefts  # of the bud that is being divided, for each output

    def __init__(self, plan, Splitter splitter):
        self.crew, self.splitter, self.partition = splitter.crew, splitter, splitter.partition
        self.derivatives, self.arena = self.partition.derivatives, Arena()
        self.buds, self.leaves = Buds(plan, self.partition), Leaves(self.partition)
        self.waiting = Waiting(by_depth=plan.params.grower == "depthwise")
        self.seed, self.purpose = plan.params.random_seed, sampling.NODE_PURPOSE
        self.max_leaves = plan.max_leaves
        self.leaves_run_out = plan.max_leaves < min(2**plan.max_depth, self.partition.rows.n_all_rows)
        self.lefts = <Sums*>self.arena.take(self.derivatives.width * sizeof(Sums))

    def start(self):
        """Take the derivatives at the present scores. After that, `add` keeps them up to date."""
        with nogil:
            self.derivatives.compute()

    def follow(self, Derivatives lead, int output):
        """Take the derivatives of one class, in a round that `lead` has begun. See `abreast.py`."""
        self.derivatives.normalisers, self.derivatives.units = lead.normalisers, lead.units
        self.derivatives.follows, self.derivatives.output = True, output
        self.start()

    def grow(self, i64 round_index):
        """The packed nodes, sets and vectors of the next tree."""
        with nogil:
            self.plant(round_index)
            if self.splitter.by_levels:
                self.grow_by_levels()
            elif self.leaves_run_out:
                self.grow_by_turns()
            else:
                self.grow_freely()
        return self.leaves.finished_tree(self.buds, self.splitter.sets)

    def add(self, tree):
        """Advance the scores by the tree just grown, which has its final leaf values here."""
        self.leaves.add(tree)

    cdef int plant(self, i64 round_index) except -1 nogil:
        cdef i64 tree_index = round_index * self.partition.rows.n_outputs + self.derivatives.output
        self.derivatives.settle()
        self.buds.plant(self.partition, round_index, stream(self.seed, self.purpose, tree_index))
        self.splitter.begin(tree_index, self.buds.root)
        self.splitter.families[0] = Family(NULL, self.buds.root, NULL)
        self.splitter.n_families = self.buds.root.is_open
        self.waiting.n = 0
        return self.splitter.search_families()

    cdef int grow_freely(self) except -1 nogil:
        """Where every split is made, their order is free. Buds wait on a stack, and a batch is a
        whole level if histograms are small and nearly depth first if not, which keeps them cached.
        """
        cdef int index
        self.stack_up(self.buds.root)
        while self.waiting.n:
            self.batch_size = min(self.waiting.n, self.splitter.batch_size)
            self.waiting.n -= self.batch_size
            memcpy(self.batch, self.waiting.buds + self.waiting.n, self.batch_size * sizeof(Bud*))
            self.divide_batch(True)
            for index in range(self.batch_size):
                self.batch[index].is_fork = True
                self.stack_up(self.batch[index].left)
                self.stack_up(self.batch[index].right)
        return 0

    cdef int stack_up(self, Bud* bud) except -1 nogil:
        return self.waiting.append(bud) if bud.split.feature >= 0 else 0

    cdef int grow_by_turns(self) except -1 nogil:
        """`Grower.grow_by_nodes`. A bud becomes a fork in its turn, though it is divided earlier."""
        cdef i64 n_splits = self.max_leaves - 1
        cdef Bud* bud
        self.line_up(self.buds.root)
        while self.waiting.n and n_splits:
            if not self.waiting.buds[0].left:
                self.divide_foremost(n_splits)
            bud = self.waiting.take_first()
            bud.is_fork = True
            n_splits -= 1
            self.line_up(bud.left)
            self.line_up(bud.right)
        self.release_beneath(self.buds.root)
        return 0

    cdef int line_up(self, Bud* bud) except -1 nogil:
        return self.waiting.enter(bud) if bud.split.feature >= 0 else 0

    cdef int divide_foremost(self, i64 n_splits) except -1 nogil:
        """Divide the first bud, and to keep the threads busy those whose turn is almost sure."""
        cdef Bud* foremost[MOST_FAMILIES]
        cdef i64 n = min(max(1, n_splits // FORESIGHT), self.splitter.batch_size, self.waiting.n)
        cdef int index
        self.batch_size = 0
        for index in range(n):
            foremost[index] = self.batch[self.batch_size] = self.waiting.take_first()
            self.batch_size += not foremost[index].left
        for index in range(n):
            self.waiting.enter(foremost[index])
        return self.divide_batch(n_splits > 1)

    cdef void release_beneath(self, Bud* bud) noexcept nogil:
        self.splitter.release(bud)
        if bud.left:
            self.release_beneath(bud.left)
            self.release_beneath(bud.right)

    cdef int grow_by_levels(self) except -1 nogil:
        """`Grower.grow_by_levels`. The next level gathers behind the present one."""
        cdef i64 n, first
        if self.buds.root.is_open:
            self.waiting.append(self.buds.root)
        while (n := self.waiting.n) and self.splitter.search_level(self.waiting.buds, n):
            first = 0
            while first < n:
                self.batch_size = min(n - first, self.splitter.batch_size)
                memcpy(self.batch, self.waiting.buds + first, self.batch_size * sizeof(Bud*))
                self.divide_level_batch(n > 1)
                first += self.batch_size
            self.waiting.drop_front(n)
        self.release_beneath(self.buds.root)
        return 0

    cdef int divide_level_batch(self, bint shares_gain) except -1 nogil:
        cdef int index
        cdef Bud* bud
        self.divide_batch(True, shares_gain)
        for index in range(self.batch_size):
            bud = self.batch[index]
            bud.is_fork = True
            if bud.left.is_open:
                self.waiting.append(bud.left)
            if bud.right.is_open:
                self.waiting.append(bud.right)
        return 0

    cdef int divide_batch(self, bint goes_on, bint shares_gain=False) except -1 nogil:
        """Give the batch's buds their children, and if growth goes on, search those."""
        cdef int index
        self.splitter.n_families = 0
        for index in range(self.batch_size):
            self.splitter.plan_route(self.batch[index], index, &self.routes[index])
            self.bear_children(self.batch[index], shares_gain)
            self.note_family(self.batch[index], goes_on)
        self.crew.run(<Task>Grower.divide_shard, <void*>self, self.partition.n_shards)
        return self.splitter.search_families()

    cdef int bear_children(self, Bud* parent, bint shares_gain) except -1 nogil:
        """`Grower.divide`. A split that a level chose gets the gain that it has in this bud."""
        cdef double direction = self.splitter.directions[parent.split.feature]
        self.splitter.sum_left_side(parent, self.lefts)
        if shares_gain:
            parent.split.gain = joint_gain(parent, self.buds.width, self.lefts, direction)
        return self.buds.divide(parent, self.lefts, <int>direction)

    cdef void note_family(self, Bud* parent, bint goes_on) noexcept nogil:
        cdef Family family = Family(parent, parent.left, parent.right)
        if parent.left.n_rows >= parent.right.n_rows:
            family = Family(parent, parent.right, parent.left)
        if goes_on and family.larger.is_open:
            self.splitter.families[self.splitter.n_families] = family
            self.splitter.n_families += 1
        else:
            self.splitter.release(parent)

    cdef void divide_shard(self, int shard, int worker) noexcept nogil:
        cdef int index, part
        cdef Bud* bud
        for index in range(self.batch_size):
            bud, part = self.batch[index], shard
            while part < self.partition.n_parts:
                self.splitter.prepare_route(&bud.split, index, bud.spans[part])
                self.partition.divide(
                    bud.spans[part],
                    &bud.left.spans[part],
                    &bud.right.spans[part],
                    &self.routes[index],
                    worker,
                )
                part += self.partition.n_shards
