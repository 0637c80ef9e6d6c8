# Twin of `renew` in `reference/objectives.py`: each leaf's value again, from its rows' residuals.

cdef struct Leaf:
    const Bud* bud
    i64 node  # its number in the finished tree
    bint may_renew


@cython.final
cdef class Renewal:
    """Collects the residuals leaf by leaf in the rows' scratch, and selects in each."""

    cdef ScoredSet rows
    cdef Partition partition
    cdef Arena arena
    cdef double* weights
    cdef const Leaf* leaves
    cdef double* values
    cdef i64 n_leaves
    cdef int output
    cdef uint32_t* starts  # where each shard's rows of each leaf go

    def __init__(self, Partition partition):
        self.rows, self.partition, self.arena = partition.rows, partition, Arena()
        if self.rows.weights or partition.sampler.emphasises:
            self.weights = <double*>self.arena.take(self.rows.n_rows * sizeof(double))

    cdef int renew(self, const Leaf* leaves, i64 n_leaves, int output, double* values) except -1:
        """Replace one output's `values`."""
        cdef Arena arena = Arena()
        cdef i64 leaf, start = 0
        cdef int shard, n_shards = self.partition.n_shards
        cdef Span span
        self.leaves, self.n_leaves, self.output, self.values = leaves, n_leaves, output, values
        self.starts = <uint32_t*>arena.take(n_leaves * n_shards * sizeof(uint32_t))
        with nogil:
            for leaf in range(n_leaves):
                for shard in range(n_shards):
                    span = leaves[leaf].bud.spans[shard]
                    self.starts[shard * n_leaves + leaf] = start
                    start += span.end - span.begin
            self.rows.crew.run(<Task>Renewal.collect_shard, <void*>self, n_shards)
            if not self.rows.crew.is_shared:
                return self.rows.crew.run(<Task>Renewal.renew_leaf, <void*>self, n_leaves)
        return self.renew_with_peers()

    cdef int renew_with_peers(self) except -1:
        cdef double setting = self.rows.settings[self.output]
        cdef const Bud* bud
        cdef i64 leaf, first, n
        groups = []
        for leaf in range(self.n_leaves):
            bud = self.leaves[leaf].bud
            first, n = self.starts[leaf], self.partition.own_rows(bud.spans, bud.n_rows)
            groups.append(group_at(self.rows.scratch + first, weights_from(self.weights, first), n))
        alpha = setting if self.rows.kind == QUANTILE else 0.5
        values = shared.renewed(self.rows.crew.peers, groups, alpha, setting if self.rows.kind == HUBER else None)
        for leaf in range(self.n_leaves):
            if self.leaves[leaf].may_renew:
                self.values[leaf] = values[leaf]
        return 0

    cdef void collect_shard(self, int shard, int worker) noexcept nogil:
        cdef const double* labels = self.rows.labels_of(self.output)
        cdef const double* scores = self.rows.scores + self.output * self.rows.n_rows
        cdef double* residuals = self.rows.scratch
        cdef const uint32_t* rows
        cdef i64 leaf, i, start
        cdef Span span
        for leaf in range(self.n_leaves):
            span = self.leaves[leaf].bud.spans[shard]
            rows, start = self.partition.order + span.begin, self.starts[shard * self.n_leaves + leaf]
            for i in range(span.end - span.begin):
                residuals[start + i] = labels[rows[i]] - scores[rows[i]]
            if self.weights:
                for i in range(span.end - span.begin):
                    self.weights[start + i] = weight_at(self.rows.weights, rows[i])
            if self.partition.sampler.emphasises:
                for i in range(span.end - span.begin):
                    self.weights[start + i] *= self.partition.sampler.emphasis(rows[i])

    cdef void renew_leaf(self, int leaf, int worker) noexcept nogil:
        cdef const Bud* bud = self.leaves[leaf].bud
        cdef double* residuals = self.rows.scratch + bud.rows_before
        cdef double* weights = <double*>weights_from(self.weights, bud.rows_before)
        cdef double setting = self.rows.settings[self.output], middle
        cdef i64 i, n = bud.n_rows
        if not self.leaves[leaf].may_renew:
            self.values[leaf] = 0.0
            return
        middle = quantile_of(residuals, weights, n, setting if self.rows.kind == QUANTILE else 0.5)
        self.values[leaf] = middle
        if self.rows.kind == HUBER:
            for i in range(n):
                residuals[i] = clamp(residuals[i] - middle, -setting, setting)
            self.values[leaf] = middle + mean_of(residuals, weights, n)
