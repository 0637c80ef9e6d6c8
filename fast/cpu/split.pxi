# Twin of `reference/split.py`: the scan that both splitters share, and what a splitter owes.

cdef enum:
    MOST_FAMILIES = 64  # in one batch
    RUNGS = 256


cdef struct Split:
    double gain, threshold
    Sums left
    int feature  # −1 until a split is found
    int last_left_code  # for the histogram splitter
    bint missing_left
    int padding


cdef struct Bud:
    # A node of the growing tree.
    Search search
    Split split
    i64 index
    i64 left  # its right child is left + 1; 0 for a leaf
    i64 rows_before  # sampled rows in the nodes to its left
    int depth
    bint is_open  # whether it may split
    i64* histogram


cdef struct Family:
    # Two new siblings, by their row counts. The root is a `smaller` with no parent or sibling.
    Bud* parent
    Bud* smaller
    Bud* larger


cdef struct Ladder:
    # Running sums of a feature's present rows, with a rung for each bin that has any.
    i64 gradients[RUNGS]
    i64 hessians[RUNGS]
    i64 counts[RUNGS]
    int n_rungs
    Sums missing


cdef inline void set_rung(Ladder* ladder, i64 rung, Sums sums) noexcept nogil:
    ladder.gradients[rung] = sums.gradient
    ladder.hessians[rung] = sums.hessian
    ladder.counts[rung] = sums.count


cdef inline Sums rung_at(const Ladder* ladder, i64 rung) noexcept nogil:
    return Sums(ladder.gradients[rung], ladder.hessians[rung], ladder.counts[rung])


cdef i64 fill_gains(
    Search search, const Ladder* ladder, Sums also_left, double direction, i64* gains
) noexcept nogil:
    """The bits of each rung's gain, and the greatest. Gains are 0 or more, so their bits sort."""
    cdef i64 rung, greatest = 0
    # Whole vectors, so the rungs past the end are computed too. `scan` has made them empty.
    for rung in range((ladder.n_rungs + WIDTH - 1) & -WIDTH):
        gains[rung] = bits_of(
            split_gain(search, sums_plus(rung_at(ladder, rung), also_left), direction)
        )
        greatest = max(greatest, gains[rung])
    return greatest


cdef inline bint beats(double gain, int feature, const Split* best) noexcept nogil:
    """Features come in any order here, so a tie must be settled by their numbers."""
    return gain > best.gain or (gain == best.gain and feature < best.feature)


cdef int scan(
    const Search* search, Ladder* ladder, int feature, double direction, Split* best
) noexcept nogil:
    """`Search.scan`. Returns the rung that is the new best, whose threshold the caller sets, or −1.

    The rung that holds all present rows needs no special case: with the missing rows on the right
    it is "missing against the rest", and otherwise its right side is empty and gains nothing.
    """
    cdef i64 to_left[RUNGS]
    cdef i64 to_right[RUNGS]
    cdef int rung
    cdef bint has_missing = ladder.missing.count > 0
    for rung in range(ladder.n_rungs, (ladder.n_rungs + WIDTH - 1) & -WIDTH):
        set_rung(ladder, rung, search.node)
    cdef i64 greatest = fill_gains(search[0], ladder, Sums(0, 0, 0), direction, to_right)
    if has_missing:
        greatest = max(greatest, fill_gains(search[0], ladder, ladder.missing, direction, to_left))
    if not beats(from_bits(greatest), feature, best):
        return -1

    rung = 0
    while to_right[rung] != greatest and not (has_missing and to_left[rung] == greatest):
        rung += 1
    best.gain, best.feature, best.left = from_bits(greatest), feature, rung_at(ladder, rung)
    if not has_missing:
        best.missing_left = 2 * best.left.count >= search.node.count
    else:
        best.missing_left = to_left[rung] == greatest
        if best.missing_left:
            best.left = sums_plus(best.left, ladder.missing)
    return rung


cdef inline bint holds_all_present(const Search* search, const Ladder* ladder, int rung) noexcept nogil:
    return ladder.counts[rung] + ladder.missing.count == search.node.count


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

    def __init__(self, plan, Partition partition):
        params = plan.params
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
        self.min_gain_to_split, self.max_depth = params.min_gain_to_split, params.max_depth
        self.batch_size = MOST_FAMILIES
        self.bests = <Split*>self.arena.take(self.crew.size * 2 * MOST_FAMILIES * sizeof(Split))
        self.deck = <uint32_t*>self.arena.take(len(plan.columns) * sizeof(uint32_t))

    cdef inline Split* best_of(self, int worker, int family, bint is_larger) noexcept nogil:
        return self.bests + (worker * MOST_FAMILIES + family) * 2 + is_larger

    cdef int search(self) except -1 nogil:
        """Set the `split` of every open member of the families."""
        cdef int worker, family, is_larger
        cdef Split* best
        cdef Bud* bud
        for worker in range(self.crew.size):
            for family in range(self.n_families):
                for is_larger in range(2):
                    best = self.best_of(worker, family, is_larger)
                    best.gain, best.feature = self.min_gain_to_split, -1
        self.scan_families()
        for worker in range(self.crew.size):
            for family in range(self.n_families):
                for is_larger in range(2):
                    best = self.best_of(worker, family, is_larger)
                    bud = self.families[family].larger if is_larger else self.families[family].smaller
                    if best.feature >= 0 and beats(best.gain, best.feature, &bud.split):
                        bud.split = best[0]
        return 0

    cdef int begin(self, i64 round_index) except -1 nogil:
        """Make ready for a new tree, whose rows have been dealt."""
        self.features.begin(round_index, self.deck)
        return 0

    cdef int scan_families(self) except -1 nogil:
        """Scan every sampled feature of every open member into the workers' `bests`."""

    cdef void plan_route(self, const Split* split, Route* route) noexcept nogil:
        """Say how the partition follows a split."""

    cdef void write_codes(self, const Split* split, Span span) noexcept nogil:
        """Make the route's codes ready for these rows, if they are not stored."""

    cdef void release(self, Bud* bud) noexcept nogil:
        """Take back what was held for a node whose children will not be searched."""
