# Twin of `renew` in `reference/objectives.py`: each leaf's value again, from its rows' residuals.

cdef struct Leaf:
    i64 bud, node  # its numbers while growing and in the finished tree
    i64 rows_before, n_rows
    double value


@cython.final
cdef class Renewal:
    """Collects the residuals leaf by leaf, where the spent derivatives were, and selects in each."""

    cdef ScoredSet rows
    cdef Partition partition
    cdef Arena arena
    cdef double* weights
    cdef Leaf* leaves
    cdef i64 n_leaves
    cdef int output
    cdef uint32_t* starts  # where each shard's rows of each leaf go

    def __init__(self, Partition partition):
        self.rows, self.partition, self.arena = partition.rows, partition, Arena()
        if self.rows.weights:
            self.weights = <double*>self.arena.take(self.rows.n_rows * sizeof(double))

    cdef int renew(self, Leaf* leaves, i64 n_leaves, int output) except -1:
        cdef Arena arena = Arena()
        cdef i64 leaf, start = 0
        cdef int shard, n_shards = self.partition.n_shards
        cdef Span span
        self.leaves, self.n_leaves, self.output = leaves, n_leaves, output
        self.starts = <uint32_t*>arena.take(n_leaves * n_shards * sizeof(uint32_t))
        with nogil:
            for leaf in range(n_leaves):
                for shard in range(n_shards):
                    span = self.partition.spans_of(leaves[leaf].bud)[shard]
                    self.starts[shard * n_leaves + leaf] = start
                    start += span.end - span.begin
            self.rows.crew.run(<Task>Renewal.collect_shard, <void*>self, n_shards)
            self.rows.crew.run(<Task>Renewal.renew_leaf, <void*>self, n_leaves)
        return 0

    cdef void collect_shard(self, int shard, int worker) noexcept nogil:
        cdef const double* labels = self.rows.labels_of(self.output)
        cdef const double* scores = self.rows.scores + self.output * self.rows.n_rows
        cdef double* residuals = self.rows.scratch
        cdef const uint32_t* rows
        cdef i64 leaf, i, start
        cdef Span span
        for leaf in range(self.n_leaves):
            span = self.partition.spans_of(self.leaves[leaf].bud)[shard]
            rows, start = self.partition.order + span.begin, self.starts[shard * self.n_leaves + leaf]
            for i in range(span.end - span.begin):
                residuals[start + i] = labels[rows[i]] - scores[rows[i]]
            if self.weights:
                for i in range(span.end - span.begin):
                    self.weights[start + i] = self.rows.weights[rows[i]]

    cdef void renew_leaf(self, int index, int worker) noexcept nogil:
        cdef Leaf* leaf = &self.leaves[index]
        cdef double* residuals = self.rows.scratch + leaf.rows_before
        cdef double* weights = <double*>weights_from(self.weights, leaf.rows_before)
        cdef double setting = self.rows.settings[self.output], middle
        cdef i64 i, n = leaf.n_rows
        if n == 0:
            return
        middle = quantile_of(residuals, weights, n, setting if self.rows.kind == QUANTILE else 0.5)
        leaf.value = middle
        if self.rows.kind == HUBER:
            for i in range(n):
                residuals[i] = clamp(residuals[i] - middle, -setting, setting)
            leaf.value = middle + mean_of(residuals, weights, n)
