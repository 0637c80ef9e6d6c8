# Twin of `reference/predict.py`, in which rows walk from node to node. `sieve.pxi` is for many rows.

cdef enum:
    WALKERS = 8  # rows that go down a tree together, each hiding the others' latency
    WALK_BYTES = 16384  # of features that meet every tree before the next rows do
    LEAF_ROWS = 64  # each row of leaves that is being written holds a line of the cache
    SHALLOW = 8  # down to this depth, asking whether all rows have arrived costs more than it saves


cdef enum:  # what a walk must be ready for; each includes those before it
    NUMBERS = 0
    MISSING = 1
    SETS = 2


cdef struct Step:
    # A node, laid out for walking. Siblings are adjacent, and a leaf leads to itself.
    double threshold  # −inf for a set, which no code is below
    double score  # rate · value
    uint32_t feature
    uint32_t right  # how many steps ahead the right child is. The left one lies before it
    uint32_t set_start  # a bit for each code up to `set_end`, whose own bit is clear
    uint16_t set_end
    uint16_t missing_left


cdef struct Walk:
    const Step* steps
    const int32_t* indices  # of each step's node in the tree
    const uint8_t* sets  # NULL if the tree has none
    const double* vectors  # NULL, or `width` values for each node
    double rate
    int depth, output, width


cdef inline const Step* next_place(
    const Walk* walk, const Step* step, const real* row, int needs
) noexcept nogil:
    cdef double value = row[step.feature]
    cdef size_t code, ahead
    if needs == NUMBERS:
        return step + (<size_t>step.right - (step.threshold >= value))
    ahead = <size_t>step.right - goes_left(value, step.threshold, step.missing_left)
    if needs == SETS and walk.sets:
        code = min(whole_or_huge(value), <size_t>step.set_end)
        ahead -= walk.sets[step.set_start + code // 8] >> code % 8 & 1
    return step + ahead


cdef inline bint has_nan(const real* values, i64 n) noexcept nogil:
    cdef int found = False
    cdef i64 i
    for i in range(n):
        found |= values[i] != values[i]
    return found


cdef inline void walk_rows(
    Walk walk, const real* rows, i64 stride, int n, int needs, const Step** places
) noexcept nogil:
    """Take `n` rows to their leaves."""
    cdef const Step* place
    cdef size_t moved
    cdef int i, level
    for i in range(n):
        places[i] = walk.steps
    for level in range(walk.depth):
        moved = 0
        for i in range(n):
            place = next_place(&walk, places[i], rows + i * stride, needs)
            moved |= <size_t>place ^ <size_t>places[i]
            places[i] = place
        if level >= SHALLOW and not moved:
            break


cdef inline void walk_trees(
    const Walk* walks, int n, int depth, const real* row, int needs, const Step** places
) noexcept nogil:
    """Take one row to its leaves in `n` trees, none of them deeper than `depth`."""
    cdef const Step* place
    cdef size_t moved
    cdef int i, level
    for i in range(n):
        places[i] = walks[i].steps
    for level in range(depth):
        moved = 0
        for i in range(n):
            place = next_place(walks + i, places[i], row, needs)
            moved |= <size_t>place ^ <size_t>places[i]
            places[i] = place
        if level >= SHALLOW and not moved:
            break


cdef inline void add_leaf(const Walk* walk, const Step* leaf, double* scores, i64 pitch) noexcept nogil:
    cdef i64 output
    if not walk.vectors:
        scores[walk.output * pitch] += leaf.score
        return
    cdef const double* vector = walk.vectors + <i64>walk.indices[leaf - walk.steps] * walk.width
    for output in range(walk.width):
        scores[output * pitch] += walk.rate * vector[output]


cdef void add_across(
    const Walk* walks, i64 n_trees, const real* rows, i64 stride, i64 n_rows, i64 n_columns,
    double* scores, i64 n_outputs,
) noexcept nogil:
    """For too few rows to walk together: trees do. The scores lie row after row."""
    cdef const Step* places[WALKERS]
    cdef int i, n, depth
    cdef bint has_sets, any_missing = False
    cdef double total
    cdef i64 row
    for row in range(n_rows):
        any_missing |= has_nan(rows + row * stride, n_columns)
    while n_trees > 0:
        n, depth, has_sets = min(n_trees, WALKERS), 0, False
        for i in range(n):
            depth = max(depth, walks[i].depth)
            has_sets |= walks[i].sets != NULL
        for row in range(n_rows):
            if has_sets or n < WALKERS:
                walk_trees(walks, n, depth, rows + row * stride, SETS, places)
            elif any_missing:
                walk_trees(walks, WALKERS, depth, rows + row * stride, MISSING, places)
            else:
                walk_trees(walks, WALKERS, depth, rows + row * stride, NUMBERS, places)
            if n_outputs == 1:
                total = scores[row]
                for i in range(n):
                    total += places[i].score
                scores[row] = total
            else:
                for i in range(n):
                    add_leaf(walks + i, places[i], scores + row * n_outputs, 1)
        walks, n_trees = walks + n, n_trees - n


cdef inline void add_leaves(
    Walk walk, const real* rows, i64 stride, i64 n, int needs, double* scores
) noexcept nogil:
    cdef const Step* places[WALKERS]
    cdef i64 group, row
    cdef int i
    for group in range(n // WALKERS):
        walk_rows(walk, rows + group * WALKERS * stride, stride, WALKERS, needs, places)
        for i in range(WALKERS):
            scores[group * WALKERS + i] += places[i].score
    for row in range(n - n % WALKERS, n):
        walk_rows(walk, rows + row * stride, stride, 1, needs, places)
        scores[row] += places[0].score


cdef inline void add_vectors(
    Walk walk, const real* rows, i64 stride, i64 n, double* scores, i64 pitch
) noexcept nogil:
    cdef const Step* place
    cdef i64 row
    for row in range(n):
        walk_rows(walk, rows + row * stride, stride, 1, SETS, &place)
        add_leaf(&walk, place, scores + row, pitch)


cdef inline i64 batch_rows(i64 row_bytes) noexcept nogil:
    """How many rows meet every tree before the next ones do."""
    return WALKERS * max(2, WALK_BYTES // (WALKERS * row_bytes))


@cython.final
cdef class Walker:
    """Trees laid out for prediction."""

    cdef Arena arena
    cdef Walk* walks

    def __init__(self, trees, const uint8_t[::1] rounds_thresholds):
        """`rounds_thresholds` marks the float64 columns that will be given as float32."""
        cdef i64 index, n_steps = sum([len(tree.packed) for tree in trees]) // sizeof(Node)
        cdef Layout layout
        cdef double* vectors
        self.arena = Arena()
        layout.steps = <Step*>self.arena.take(
            n_steps * (sizeof(Step) + sizeof(int32_t)) + len(trees) * sizeof(Walk)
        )
        layout.rounds_thresholds = &rounds_thresholds[0]
        self.walks = <Walk*>(layout.steps + n_steps)
        layout.indices = <int32_t*>(self.walks + len(trees))
        for index, tree in enumerate(trees):
            layout.nodes = <const Node*>PyBytes_AS_STRING(tree.packed)
            layout.rate, layout.n_steps, layout.sets = tree.rate, 1, NULL
            if tree.packed_sets:
                layout.sets = <uint8_t*>self.arena.zeros(
                    1 + sum([set_end(packed) // 8 + 1 for packed in tree.packed_sets])
                )
                layout.n_set_bytes = 1  # the first byte is the empty set, of all other nodes
            vectors = NULL
            if tree.packed_vectors:
                vectors = <double*>self.arena.keep(np.frombuffer(tree.packed_vectors))
            self.walks[index] = Walk(
                layout.steps,
                layout.indices,
                layout.sets,
                vectors,
                tree.rate,
                lay_out(&layout, 0, 0, tree.packed_sets),
                tree.output,
                len(tree.outputs),
            )
            layout.steps += layout.n_steps
            layout.indices += layout.n_steps

    def add_scores(
        self, const real[:, ::1] block, double[:, :] scores, i64 start, i64 stop, double[:, :] trail
    ):
        """Advance the scores, which lie output after output, by the trees from `start` to `stop`.

        A `trail` gets a row for each output of each of those trees: its scores just after the tree.
        """
        cdef i64 stride = block.shape[1], first = 0, n, tree, output, n_trailed
        cdef i64 pitch = scores.strides[0] // sizeof(double)
        cdef i64 batch = batch_rows(stride * sizeof(real))
        cdef bint leaves_trail = trail is not None
        cdef const real* rows
        cdef int any_missing
        cdef Walk walk
        with nogil:
            while first < block.shape[0]:
                rows, n = &block[first, 0], min(batch, block.shape[0] - first)
                any_missing, n_trailed = has_nan(rows, n * stride), 0
                for tree in range(start, stop):
                    walk = self.walks[tree]
                    if walk.vectors:
                        add_vectors(walk, rows, stride, n, &scores[0, first], pitch)
                    elif walk.sets:
                        add_leaves(walk, rows, stride, n, SETS, &scores[walk.output, first])
                    elif any_missing:
                        add_leaves(walk, rows, stride, n, MISSING, &scores[walk.output, first])
                    else:
                        add_leaves(walk, rows, stride, n, NUMBERS, &scores[walk.output, first])
                    if leaves_trail:
                        for output in range(walk.output, walk.output + walk.width):
                            memcpy(&trail[n_trailed, first], &scores[output, first], n * sizeof(double))
                            n_trailed += 1
                first += n

    def find_leaves(self, const real[:, ::1] block, int32_t[:, :] leaves):
        """For each row and tree, note the index of the row's leaf."""
        cdef i64 stride = block.shape[1], first = 0, end, tree, row
        cdef i64 batch = min(batch_rows(stride * sizeof(real)), LEAF_ROWS)
        cdef const Step* places[WALKERS]
        cdef int i, n
        cdef Walk walk
        with nogil:
            while first < block.shape[0]:
                end = min(first + batch, block.shape[0])
                for tree in range(leaves.shape[1]):
                    walk, row = self.walks[tree], first
                    while row < end:
                        n = min(WALKERS, end - row)
                        if walk.sets:
                            walk_rows(walk, &block[row, 0], stride, n, SETS, places)
                        elif n == WALKERS:  # a constant lets the compiler unroll the walk
                            walk_rows(walk, &block[row, 0], stride, WALKERS, MISSING, places)
                        else:
                            walk_rows(walk, &block[row, 0], stride, n, MISSING, places)
                        for i in range(n):
                            leaves[row + i, tree] = walk.indices[places[i] - walk.steps]
                        row += n
                first = end


cdef struct Layout:
    # One tree on its way from nodes to steps.
    const Node* nodes
    const uint8_t* rounds_thresholds
    double rate
    Step* steps
    int32_t* indices
    uint8_t* sets
    i64 n_steps, n_set_bytes


cdef inline i64 set_end(bytes packed) noexcept:
    """One more than a set's greatest code."""
    return (<const uint16_t*>PyBytes_AS_STRING(packed))[len(packed) // 2 - 1] + 1


cdef int lay_out(Layout* layout, i64 index, i64 place, tuple packed_sets) except -1:
    """Put a node at `place` and its descendants at the next free ones. Returns its height."""
    cdef Node node = layout.nodes[index]
    cdef Step* step = &layout.steps[place]
    cdef i64 left = layout.n_steps, i
    cdef const uint16_t* codes
    layout.indices[place] = index
    if node.feature < 0:
        step[0] = Step(INFINITY, layout.rate * node.value, 0, 1, 0, 0, True)
        return 0
    step[0] = Step(node.threshold, 0.0, node.feature, left + 1 - place, 0, 0, node.missing_left)
    if node.category_set >= 0:
        packed = packed_sets[node.category_set]
        step.threshold, step.set_start, step.set_end = -INFINITY, layout.n_set_bytes, set_end(packed)
        codes = <const uint16_t*>PyBytes_AS_STRING(packed)
        for i in range(len(packed) // 2):
            layout.sets[step.set_start + codes[i] // 8] |= 1 << codes[i] % 8
        layout.n_set_bytes += step.set_end // 8 + 1
    elif layout.rounds_thresholds[node.feature]:
        step.threshold = float32_threshold(node.threshold)
    layout.n_steps += 2
    cdef int height = lay_out(layout, node.left, left, packed_sets)
    return 1 + max(height, lay_out(layout, node.right, left + 1, packed_sets))
