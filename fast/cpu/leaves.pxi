# Twin of `reference/leaves.py`: the grown tree as the forest keeps it, and its part in the scores.

@cython.final
cdef class Leaves:
    """The leaves of the tree that was grown last."""

    cdef ScoredSet rows
    cdef Derivatives derivatives
    cdef Partition partition
    cdef Renewal renewal
    cdef Arena arena
    cdef Leaf* leaves
    cdef double* values  # output after output, `capacity` apart
    cdef i64 n_leaves, capacity
    cdef int width, output

    def __init__(self, Partition partition):
        self.rows, self.derivatives, self.partition = partition.rows, partition.derivatives, partition
        self.width = self.derivatives.width
        if self.rows.kind in (MAE, HUBER, QUANTILE):
            self.renewal = Renewal(partition)

    cdef tuple finished_tree(self, Buds buds, const uint16_t* set_codes):
        """The packed nodes, sets and vectors."""
        cdef i64 n_nodes = count_nodes(buds.root), leaf
        cdef int place
        if n_nodes > self.capacity:
            self.arena, self.capacity = Arena(), 2 * n_nodes
            self.leaves = <Leaf*>self.arena.take(self.capacity * sizeof(Leaf))
            self.values = <double*>self.arena.take(self.capacity * self.width * sizeof(double))
        packed = zero_bytes(n_nodes * sizeof(Node))
        vectors = zero_bytes(n_nodes * self.width * sizeof(double) if self.width > 1 else 0)
        self.n_leaves, self.output, sets = 0, self.derivatives.output, []
        self.write_subtree(buds.root, <Node*>PyBytes_AS_STRING(packed), 0, set_codes, sets)
        for place in range(self.width):
            if self.renewal is not None:
                self.renewal.renew(self.leaves, self.n_leaves, self.output + place, self.values_of(place))
            for leaf in range(self.n_leaves):
                self.stored(packed, vectors, leaf, place)[0] = self.values_of(place)[leaf]
        return packed, tuple(sets), vectors

    cdef inline double* values_of(self, int place) noexcept nogil:
        return self.values + place * self.capacity

    cdef inline double* stored(self, bytes packed, bytes vectors, i64 leaf, int place) noexcept:
        """Where a tree keeps one of its values."""
        cdef i64 node = self.leaves[leaf].node
        if self.width == 1:
            return &(<Node*>PyBytes_AS_STRING(packed))[node].value
        return <double*>PyBytes_AS_STRING(vectors) + node * self.width + place

    cdef i64 write_subtree(
        self, const Bud* bud, Node* nodes, i64 index, const uint16_t* set_codes, list sets
    ) except -1:
        """Write the nodes in preorder from `index` on, and return the next free index."""
        cdef Node* node = &nodes[index]
        cdef int place
        node.cover, node.category_set = bud.n_rows, -1
        for place in range(self.width):
            node.hessian += hessian_sum(bud.searches[place].newton, bud.searches[place].node)
        if not bud.is_fork:
            node.feature = node.left = node.right = -1
            self.note_leaf(bud, index, node.hessian)
            return index + 1
        node.feature, node.threshold = bud.split.feature, bud.split.threshold + 0.0
        node.missing_left, node.gain = bud.split.missing_left, bud.split.gain
        if bud.split.set_size:
            node.category_set = len(sets)
            sets.append((<const char*>(set_codes + bud.split.set_start))[: 2 * bud.split.set_size])
        node.left = index + 1
        node.right = self.write_subtree(bud.left, nodes, node.left, set_codes, sets)
        return self.write_subtree(bud.right, nodes, node.right, set_codes, sets)

    cdef void note_leaf(self, const Bud* bud, i64 node, double hessian) noexcept:
        """`leaf_value`, before renewal."""
        cdef Search search = bud.searches[0]
        cdef bint is_large_enough = not bud.parent or (
            bud.n_rows >= search.min_data_in_leaf and hessian >= search.min_child_hess
        )
        cdef double value
        cdef int place
        for place in range(self.width):
            search = bud.searches[place]
            value = worth_of(search.newton, search.node, search.bounds).value if is_large_enough else 0.0
            self.values_of(place)[self.n_leaves] = clamp(value, search.bounds.low, search.bounds.high) + 0.0
        self.leaves[self.n_leaves] = Leaf(bud, node, is_large_enough and bud.n_rows > 0)
        self.n_leaves += 1

    cdef int add(self, tree) except -1:
        """Advance the scores, and take the derivatives for the next tree."""
        cdef bytes packed = tree.packed, vectors = tree.packed_vectors
        cdef double rate = tree.rate
        cdef i64 leaf
        cdef int place
        for place in range(self.width):
            for leaf in range(self.n_leaves):
                self.values_of(place)[leaf] = rate * self.stored(packed, vectors, leaf, place)[0]
        self.derivatives.turn_to((self.output + self.width) % self.rows.n_outputs)
        with nogil:
            return self.rows.crew.run(<Task>Leaves.advance_shard, <void*>self, self.partition.n_shards)

    cdef void advance_shard(self, int shard, int worker) noexcept nogil:
        """Note each row's leaf first, so that the scores are read and written in sequence."""
        cdef i64 first = self.rows.first_row(shard), end = self.rows.first_row(shard + 1), leaf, i
        cdef uint32_t* leaf_of = self.partition.spare(worker) - first
        cdef const uint32_t* order = self.partition.order
        cdef const double* values
        cdef double* scores
        cdef int part, place
        cdef Span span
        for leaf in range(self.n_leaves):
            part = shard
            while part < self.partition.n_parts:
                span = self.leaves[leaf].bud.spans[part]
                for i in range(span.begin, span.end):
                    leaf_of[order[i]] = leaf
                part += self.partition.n_shards
        for place in range(self.width):
            scores = self.rows.scores + (self.output + place) * self.rows.n_rows
            values = self.values_of(place)
            for i in range(first, end):
                scores[i] += values[leaf_of[i]]
        self.derivatives.compute_shard(shard, worker)


cdef i64 count_nodes(const Bud* bud) noexcept nogil:
    return 1 + count_nodes(bud.left) + count_nodes(bud.right) if bud.is_fork else 1


cdef bytes zero_bytes(i64 n):
    """New bytes, which may be written to until anybody else sees them."""
    cdef bytes fresh = PyBytes_FromStringAndSize(NULL, n)
    memset(PyBytes_AS_STRING(fresh), 0, n)
    return fresh
