# Twin of `reference/bud.py`: the nodes of the growing tree.

cdef enum:
    MOST_FAMILIES = 64  # in one batch
    MOST_DEPTH = 64  # limits.DEPTH
    BUDS_A_BLOCK = 256

cdef i64 ALL_CODES = 1LL << 40  # a `last_left_code` that sends every present row left


cdef struct Split:
    double gain, threshold
    Sums left  # where one node chose it for one output
    int feature  # −1 until a split is found
    bint missing_left
    i64 last_left_code
    int set_size  # if not 0, so many categories go left; their codes are at `set_start` of a list
    i64 set_start


cdef struct Bud:
    Search* searches  # one for each output of the tree
    Span* spans  # one for each part of the partition
    double score  # of all outputs together
    Split split
    Bud* parent
    Bud* left
    Bud* right
    u64 key
    i64 n_rows
    i64 rows_before  # sampled rows in the nodes to its left
    int depth
    bint is_open  # whether it may split
    bint is_fork  # a bud that was divided ahead of its turn has children, and may yet be a leaf
    const uint8_t* offered  # while it is searched, whether it tries each feature
    i64* histogram
    i64* tallies
    int tally_class


cdef struct Family:
    # Two new siblings, by their row counts. The root is a `smaller` with no parent or sibling.
    Bud* parent
    Bud* smaller
    Bud* larger


cdef double joint_gain(const Bud* bud, int width, const Sums* lefts, double direction) noexcept nogil:
    """`Bud.gain`."""
    cdef Weighing total = Weighing(0.0, 0.0, 0.0, 0.0)
    cdef int place
    for place in range(width):
        total = weighings_plus(total, weigh(bud.searches[place], lefts[place], direction))
    return gain_of(bud.searches[0], total, bud.score, lefts[0].count)


@cython.final
cdef class Buds:
    """Makes the buds of one tree after another, in blocks of memory that never move."""

    cdef Arena arena
    cdef Search rules  # what the searches of all nodes share
    cdef int width, max_depth
    cdef i64 bud_bytes, n_buds
    cdef void* first_block  # each block's first word leads to the next
    cdef void** link  # that word of the present block
    cdef Bud* root

    def __init__(self, plan, Partition partition):
        params = plan.params
        self.arena, self.width, self.max_depth = Arena(), partition.derivatives.width, plan.max_depth
        self.rules.newton.l1, self.rules.newton.l2 = params.lambda_l1, params.lambda_l2
        self.rules.min_data_in_leaf = params.min_data_in_leaf
        self.rules.min_child_hess = params.min_child_hess
        self.rules.bounds = Bounds(-plan.max_step, plan.max_step)
        self.bud_bytes = sizeof(Bud) + self.width * sizeof(Search) + partition.n_parts * sizeof(Span)

    cdef Bud* sprout(self, Bud* parent, u64 key) except NULL nogil:
        """A bud that has no rows yet. One without a parent begins a new tree."""
        if not parent:
            self.n_buds, self.link = 0, &self.first_block
        if self.n_buds % BUDS_A_BLOCK == 0:
            if not self.link[0]:
                with gil:
                    self.link[0] = self.arena.take(CACHE_LINE + BUDS_A_BLOCK * self.bud_bytes)
                (<void**>self.link[0])[0] = NULL
            self.link = <void**>self.link[0]
        cdef Bud* bud = <Bud*>(
            <char*>self.link + CACHE_LINE + self.n_buds % BUDS_A_BLOCK * self.bud_bytes
        )
        memset(bud, 0, sizeof(Bud))
        bud.searches = <Search*>(bud + 1)
        bud.spans = <Span*>(bud.searches + self.width)
        bud.parent, bud.key, bud.split.feature = parent, key, -1
        bud.depth = parent.depth + 1 if parent else 0
        self.n_buds += 1
        return bud

    cdef void fill(self, Bud* bud, int place, Search like, Sums sums, Bounds bounds) noexcept nogil:
        """Give a bud its part in one output."""
        like.node, like.bounds = sums, bounds
        like.parent_score = worth_of(like.newton, sums, bounds).score
        bud.searches[place] = like
        bud.score += like.parent_score
        bud.n_rows = sums.count
        bud.is_open = bud.depth < self.max_depth and sums.count >= 2 * like.min_data_in_leaf

    cdef int plant(self, Partition partition, i64 round_index, u64 key) except -1 nogil:
        """Make the root, with this round's sample of the rows."""
        cdef Search rules = self.rules
        cdef Units units
        cdef Sums sums
        cdef int place
        self.root = self.sprout(NULL, key)
        partition.deal(round_index, self.root.spans)
        for place in range(self.width):
            units = partition.derivatives.units[partition.derivatives.output + place]
            rules.newton.gradient_unit = units.gradient * partition.sampler.headroom
            rules.newton.hessian_unit = units.hessian * partition.sampler.headroom
            partition.total_of_sample(place, &sums)
            self.fill(self.root, place, rules, sums, rules.bounds)
        return 0

    cdef int divide(self, Bud* parent, const Sums* lefts, int direction) except -1 nogil:
        """Make a bud's children, as `Part.divide` does."""
        cdef Search search
        cdef Sums low, high
        cdef double middle
        cdef int place
        parent.left = self.sprout(parent, mix(parent.key, 0))
        parent.right = self.sprout(parent, mix(parent.key, 1))
        for place in range(self.width):
            search, low = parent.searches[place], lefts[place]
            high = sums_minus(search.node, low)
            if direction and parent.split.gain > 0.0:
                middle = worth_of(search.newton, low, search.bounds).value
                middle = (middle + worth_of(search.newton, high, search.bounds).value) / 2.0
            else:
                middle = worth_of(search.newton, search.node, search.bounds).value
            self.fill(parent.left, place, search, low, child_bounds(search.bounds, middle, -direction))
            self.fill(parent.right, place, search, high, child_bounds(search.bounds, middle, direction))
        parent.left.rows_before = parent.rows_before
        parent.right.rows_before = parent.rows_before + parent.left.n_rows
        return 0
