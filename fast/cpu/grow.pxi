# Twin of `reference/grow.py`.
#
# A depthwise node's split depends on no node but its ancestors, so nodes may be split in any order.
# They wait on a stack and are taken a batch at a time: a whole level where histograms are small,
# and nearly depth first where they are large, which bounds their memory and keeps them cached.

cdef enum:
    MOST_DEPTH = 64  # limits.DEPTH


@cython.final
cdef class Grower:
    """Grows trees on the training rows, and advances their scores."""

    cdef Crew crew
    cdef ScoredSet rows
    cdef Derivatives derivatives
    cdef Partition partition
    cdef Splitter splitter
    cdef Renewal renewal
    cdef Arena bud_arena, leaf_arena
    cdef Search rules  # what the searches of all nodes share
    cdef Bud* buds
    cdef Leaf* leaves
    cdef i64 n_buds, n_leaves, capacity
    cdef i64 waiting[MOST_FAMILIES * (MOST_DEPTH + 1)]  # a batch adds at most a batch, a level down
    cdef int n_waiting
    cdef Bud* batch[MOST_FAMILIES]
    cdef Route routes[MOST_FAMILIES]
    cdef int batch_size
    cdef int output  # of the tree that was grown last

    def __init__(self, plan, Splitter splitter):
        self.crew, self.splitter, self.partition = splitter.crew, splitter, splitter.partition
        self.rows, self.derivatives = self.partition.rows, self.partition.derivatives
        self.bud_arena, self.leaf_arena = Arena(), Arena()
        if self.rows.kind in (MAE, HUBER, QUANTILE):
            self.renewal = Renewal(self.partition)
        self.rules.newton.l1, self.rules.newton.l2 = plan.params.lambda_l1, plan.params.lambda_l2
        self.rules.min_data_in_leaf = plan.params.min_data_in_leaf
        self.rules.min_child_hess = plan.params.min_child_hess
        self.rules.bounds = Bounds(-plan.max_step, plan.max_step)
        self.reserve(4 * MOST_FAMILIES)

    cdef int reserve(self, i64 capacity) except -1:
        self.buds = <Bud*>self.bud_arena.enlarge(
            self.buds, self.n_buds * sizeof(Bud), capacity * sizeof(Bud)
        )
        self.leaves = <Leaf*>self.leaf_arena.enlarge(self.leaves, 0, capacity * sizeof(Leaf))
        self.partition.reserve(self.n_buds, capacity)
        self.capacity = capacity
        return 0

    def start(self):
        """Take the derivatives at the first scores. After that, `add` keeps them up to date."""
        with nogil:
            self.derivatives.compute()

    def grow(self, i64 round_index):
        """The packed nodes and sets of the next output's tree."""
        with nogil:
            self.plant(round_index)
            while self.n_waiting:
                self.split_batch()
        packed = PyBytes_FromStringAndSize(NULL, self.n_buds * sizeof(Node))
        cdef Node* nodes = <Node*>memset(PyBytes_AS_STRING(packed), 0, self.n_buds * sizeof(Node))
        cdef i64 leaf
        self.n_leaves, sets = 0, []
        self.write_subtree(&self.buds[0], nodes, 0, sets)
        if self.renewal is not None:
            self.renewal.renew(self.leaves, self.n_leaves, self.output)
        for leaf in range(self.n_leaves):
            nodes[self.leaves[leaf].node].value = self.leaves[leaf].value
        return packed, tuple(sets)

    cdef int plant(self, i64 round_index) except -1 nogil:
        cdef Sums sums
        self.derivatives.settle()
        self.output = self.derivatives.output
        self.rules.newton.gradient_unit = self.derivatives.units[self.output].gradient
        self.rules.newton.hessian_unit = self.derivatives.units[self.output].hessian
        self.partition.deal(round_index, &sums)
        self.splitter.begin(round_index * self.rows.n_outputs + self.output, self.rules.newton)
        self.n_buds = self.n_waiting = 0
        cdef Bud* root = self.new_bud(sums, self.rules.bounds, 0, 0)
        self.splitter.families[0], self.splitter.n_families = Family(NULL, root, NULL), root.is_open
        return self.search_families()

    cdef Bud* new_bud(self, Sums sums, Bounds bounds, int depth, i64 rows_before) noexcept nogil:
        cdef Bud* bud = &self.buds[self.n_buds]
        bud.search = self.rules
        bud.search.node, bud.search.bounds = sums, bounds
        bud.search.parent_score = worth_of(self.rules.newton, sums, bounds).score
        bud.split.gain, bud.split.feature = 0.0, -1
        bud.index, bud.left, bud.depth, bud.rows_before = self.n_buds, 0, depth, rows_before
        bud.is_open = depth < self.splitter.max_depth and sums.count >= 2 * self.rules.min_data_in_leaf
        bud.histogram, bud.tallies = NULL, NULL
        self.n_buds += 1
        return bud

    cdef int split_batch(self) except -1 nogil:
        cdef int index
        self.batch_size = min(self.n_waiting, self.splitter.batch_size)
        self.n_waiting -= self.batch_size
        if self.n_buds + 2 * self.batch_size > self.capacity:
            with gil:
                self.reserve(2 * self.capacity)
        self.splitter.n_families = 0
        for index in range(self.batch_size):
            self.batch[index] = &self.buds[self.waiting[self.n_waiting + index]]
            self.splitter.plan_route(&self.batch[index].split, index, &self.routes[index])
            self.bear_children(self.batch[index])
        self.crew.run(<Task>Grower.divide_shard, <void*>self, self.partition.n_shards)
        return self.search_families()

    cdef void bear_children(self, Bud* parent) noexcept nogil:
        """`Grower.child_bounds`, and the family to search if either child may split."""
        cdef Sums low = parent.split.left, high = sums_minus(parent.search.node, low)
        cdef Bounds bounds = parent.search.bounds
        cdef int direction = <int>self.splitter.directions[parent.split.feature]
        cdef int depth = parent.depth + 1
        cdef double middle = (
            worth_of(self.rules.newton, low, bounds).value
            + worth_of(self.rules.newton, high, bounds).value
        ) / 2.0
        cdef Bud* left = self.new_bud(
            low, child_bounds(bounds, middle, -direction), depth, parent.rows_before
        )
        cdef Bud* right = self.new_bud(
            high, child_bounds(bounds, middle, direction), depth, parent.rows_before + low.count
        )
        parent.left = left.index
        if left.is_open or right.is_open:
            self.splitter.families[self.splitter.n_families] = (
                Family(parent, left, right) if low.count < high.count else Family(parent, right, left)
            )
            self.splitter.n_families += 1
        else:
            self.splitter.release(parent)

    cdef void divide_shard(self, int shard, int worker) noexcept nogil:
        cdef int index, part
        cdef Bud* bud
        for index in range(self.batch_size):
            bud, part = self.batch[index], shard
            while part < self.partition.n_parts:
                self.splitter.prepare_route(&bud.split, index, self.partition.spans_of(bud.index)[part])
                self.partition.divide(bud.index, bud.left, part, &self.routes[index], worker)
                part += self.partition.n_shards

    cdef int search_families(self) except -1 nogil:
        cdef int index
        if self.splitter.n_families:
            self.splitter.search()
        for index in range(self.splitter.n_families):
            self.queue(self.splitter.families[index].larger)
            self.queue(self.splitter.families[index].smaller)
        return 0

    cdef void queue(self, Bud* bud) noexcept nogil:
        if bud and bud.split.feature >= 0:
            self.waiting[self.n_waiting] = bud.index
            self.n_waiting += 1
        elif bud:
            self.splitter.release(bud)

    cdef i64 write_subtree(self, const Bud* bud, Node* nodes, i64 index, list sets) except -1:
        """Write the nodes in preorder from `index` on, and return the next free index."""
        cdef Node* node = &nodes[index]
        cdef Search search = bud.search
        node.cover, node.hessian = search.node.count, hessian_sum(search.newton, search.node)
        node.category_set = -1
        if not bud.left:
            node.feature = node.left = node.right = -1
            self.leaves[self.n_leaves] = Leaf(
                bud.index,
                index,
                bud.rows_before,
                node.cover,
                worth_of(search.newton, search.node, search.bounds).value + 0.0,
            )
            self.n_leaves += 1
            return index + 1
        node.feature, node.threshold = bud.split.feature, bud.split.threshold + 0.0
        node.missing_left, node.gain = bud.split.missing_left, bud.split.gain
        if bud.split.set_size:
            node.category_set = len(sets)
            sets.append((<char*>(self.splitter.sets + bud.split.set_start))[: 2 * bud.split.set_size])
        node.left = index + 1
        node.right = self.write_subtree(&self.buds[bud.left], nodes, node.left, sets)
        return self.write_subtree(&self.buds[bud.left + 1], nodes, node.right, sets)

    def add(self, bytes packed, double rate):
        """Advance the scores by the tree just grown, which has its final leaf values here."""
        cdef const Node* nodes = <const Node*>PyBytes_AS_STRING(packed)
        cdef i64 leaf
        with nogil:
            for leaf in range(self.n_leaves):
                self.leaves[leaf].value = rate * nodes[self.leaves[leaf].node].value
            self.derivatives.output = (self.output + 1) % self.rows.n_outputs
            self.crew.run(<Task>Grower.advance_shard, <void*>self, self.partition.n_shards)

    cdef void advance_shard(self, int shard, int worker) noexcept nogil:
        """Note each row's leaf first, so that the scores are read and written in sequence."""
        cdef i64 first = self.rows.first_row(shard), end = self.rows.first_row(shard + 1), leaf, i
        cdef uint32_t* leaf_of = self.partition.spare(worker) - first
        cdef const uint32_t* order = self.partition.order
        cdef const Leaf* leaves = self.leaves
        cdef double* scores = self.rows.scores + self.output * self.rows.n_rows
        cdef int part
        cdef Span span
        for leaf in range(self.n_leaves):
            part = shard
            while part < self.partition.n_parts:
                span = self.partition.spans_of(leaves[leaf].bud)[part]
                for i in range(span.begin, span.end):
                    leaf_of[order[i]] = leaf
                part += self.partition.n_shards
        for i in range(first, end):
            scores[i] += leaves[leaf_of[i]].value
        self.derivatives.compute_shard(shard, worker)
