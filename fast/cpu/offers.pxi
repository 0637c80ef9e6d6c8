# Twin of `Splitter.offered` in `reference/splitter.py`: the features that a tree and a node try.

@cython.final
cdef class Offers:
    cdef Arena arena
    cdef Sampler of_tree
    cdef bint differ_by_node
    cdef double node_fraction
    cdef i64 n_features, n_groups
    cdef const i64* group_starts
    cdef const i64* group_members
    cdef uint8_t* flags  # for each seat in a batch
    cdef uint8_t* marks  # all zero between calls
    cdef uint32_t* deck
    cdef uint32_t* allowed

    def __init__(self, plan):
        params, groups = plan.params, [list(group) for group in plan.groups if group]
        self.arena, self.n_features, self.n_groups = Arena(), len(plan.columns), len(groups)
        self.of_tree = Sampler(
            params.random_seed,
            sampling.FEATURE_PURPOSE,
            self.n_features,
            params.feature_fraction,
            shuffles=True,
        )
        self.node_fraction = params.node_feature_fraction
        self.differ_by_node = self.node_fraction < 1.0 or self.n_groups > 1
        self.group_starts = <i64*>self.arena.keep(np.cumsum([0, *map(len, groups)], dtype=np.int64))
        self.group_members = <i64*>self.arena.keep(np.concatenate(groups, dtype=np.int64))
        self.flags = <uint8_t*>self.arena.take(self.n_features * (2 * MOST_FAMILIES if self.differ_by_node else 1))
        self.marks = <uint8_t*>self.arena.zeros(self.n_features)
        self.deck = <uint32_t*>self.arena.take(self.n_features * sizeof(uint32_t))
        self.allowed = <uint32_t*>self.arena.take(self.n_features * sizeof(uint32_t))
        memset(self.flags, True, self.n_features)

    cdef int begin(self, i64 tree_index) except -1 nogil:
        return self.of_tree.begin(tree_index, self.deck)

    cdef void make(self, Bud* bud, int seat) noexcept nogil:
        """Set a bud's `offered`, which lasts until another bud takes the seat."""
        if not self.differ_by_node:
            bud.offered = self.flags if self.of_tree.takes_all else self.of_tree.drawn
            return
        cdef uint8_t* flags = self.flags + seat * self.n_features
        self.allow(bud, flags)
        if self.node_fraction < 1.0:
            self.sample(bud.key, flags)
        bud.offered = flags

    cdef void allow(self, const Bud* bud, uint8_t* flags) noexcept nogil:
        """Flag the tree's features in the groups that hold the bud's whole path."""
        cdef i64 group, i, n_on_path = 0, n_held
        while bud.parent:
            bud = bud.parent
            n_on_path += not self.marks[bud.split.feature]
            self.marks[bud.split.feature] = True
        memset(flags, False, self.n_features)
        for group in range(self.n_groups):
            n_held = 0
            for i in range(self.group_starts[group], self.group_starts[group + 1]):
                n_held += self.marks[self.group_members[i]]
            if n_held == n_on_path:
                for i in range(self.group_starts[group], self.group_starts[group + 1]):
                    flags[self.group_members[i]] = self.of_tree.includes(self.group_members[i])
        memset(self.marks, False, self.n_features)

    cdef void sample(self, u64 node_key, uint8_t* flags) noexcept nogil:
        """`sample_node_features`."""
        cdef i64 i, n = 0
        for i in range(self.n_features):
            self.allowed[n] = i
            n += flags[i]
        if n:
            fisher_yates(mix(node_key, 2), n, sample_size(n, self.node_fraction), self.deck, self.marks)
        for i in range(n):
            flags[self.allowed[i]], self.marks[i] = self.marks[i], False
