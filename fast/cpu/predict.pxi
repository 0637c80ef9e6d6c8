# Twin of `reference/predict.py`.

cdef enum:
    WALKERS = 8  # rows that go down a tree together, each hiding the others' latency
    WALK_BYTES = 16384  # of features that meet every tree before the next rows do
    SHALLOW = 8  # down to this depth, asking whether all rows have arrived costs more than it saves


cdef struct Step:
    # A node, laid out for walking. Siblings are adjacent, and a leaf leads to itself.
    double threshold
    double score  # rate · value
    uint32_t feature
    uint32_t right  # the left child lies before it
    uint32_t missing_left
    uint32_t padding


cdef struct Walk:
    const Step* steps
    int depth


cdef inline void walk_rows(
    Walk walk, const real* rows, i64 stride, int n, bint any_missing, double* scores
) noexcept nogil:
    cdef size_t places[WALKERS]
    cdef size_t place, moved
    cdef const Step* step
    cdef double value
    cdef int i, level
    for i in range(n):
        places[i] = 0
    for level in range(walk.depth):
        moved = 0
        for i in range(n):
            step = walk.steps + places[i]
            value = rows[i * stride + step.feature]
            if any_missing:
                place = step.right - goes_left(value, step.threshold, step.missing_left)
            else:
                place = step.right - (value <= step.threshold)
            moved |= place ^ places[i]
            places[i] = place
        if level >= SHALLOW and not moved:
            break
    for i in range(n):
        scores[i] += walk.steps[places[i]].score


@cython.final
cdef class Walker:
    """Trees laid out for prediction."""

    cdef Arena arena
    cdef Walk* walks

    def __init__(self, trees, const uint8_t[::1] rounds_thresholds):
        """`rounds_thresholds` marks the float64 columns that will be given as float32."""
        cdef i64 index, n_steps = sum([len(tree.packed) for tree in trees]) // sizeof(Node)
        cdef const Node* nodes
        self.arena = Arena()
        cdef Step* steps = <Step*>self.arena.take(n_steps * sizeof(Step) + len(trees) * sizeof(Walk))
        self.walks = <Walk*>(steps + n_steps)
        for index, tree in enumerate(trees):
            nodes, n_steps = <const Node*>PyBytes_AS_STRING(tree.packed), 1
            self.walks[index] = Walk(
                steps, lay_out(nodes, 0, tree.rate, &rounds_thresholds[0], steps, 0, &n_steps)
            )
            steps += n_steps

    def add_scores(self, const real[:, ::1] block, double[::1] scores, i64 n_trees):
        """Advance each row's score by the first `n_trees` trees, in order."""
        cdef i64 n = block.shape[0], stride = block.shape[1], first = 0, end, tree, group, row
        cdef i64 batch = WALKERS * max(2, WALK_BYTES // (WALKERS * stride * <i64>sizeof(real)))
        cdef const real* rows = &block[0, 0]
        cdef double* out = &scores[0]
        cdef int any_missing
        cdef Walk walk
        with nogil:
            while first < n:
                end, any_missing = min(n, first + batch), False
                for row in range(first * stride, end * stride):
                    any_missing |= rows[row] != rows[row]
                for tree in range(n_trees):
                    walk = self.walks[tree]
                    for group in range((end - first) // WALKERS):
                        row = first + group * WALKERS
                        if any_missing:
                            walk_rows(walk, rows + row * stride, stride, WALKERS, True, out + row)
                        else:
                            walk_rows(walk, rows + row * stride, stride, WALKERS, False, out + row)
                    for row in range(end - (end - first) % WALKERS, end):
                        walk_rows(walk, rows + row * stride, stride, 1, True, out + row)
                first = end


cdef int lay_out(
    const Node* nodes,
    i64 index,
    double rate,
    const uint8_t* rounds_thresholds,
    Step* steps,
    i64 place,
    i64* n_steps,
) noexcept nogil:
    """Put a node at `place` and its descendants at the next free ones. Returns its height."""
    cdef Node node = nodes[index]
    cdef i64 left = n_steps[0]
    if node.feature < 0:
        steps[place] = Step(INFINITY, rate * node.value, 0, place + 1, True, 0)
        return 0
    if rounds_thresholds[node.feature]:
        node.threshold = float32_threshold(node.threshold)
    steps[place] = Step(node.threshold, 0.0, node.feature, left + 1, node.missing_left, 0)
    n_steps[0] += 2
    cdef int height = lay_out(nodes, node.left, rate, rounds_thresholds, steps, left, n_steps)
    return 1 + max(height, lay_out(nodes, node.right, rate, rounds_thresholds, steps, left + 1, n_steps))


def apply_link(int kind, double[::1] scores):
    """Turn raw scores into the label's scale, in place."""
    cdef i64 i, n = len(scores)
    cdef double* values = &scores[0]
    with nogil:
        if kind == LOGLOSS:
            for i in range(n):
                values[i] = link_of(LOGLOSS, values[i])
        elif kind == POISSON:
            for i in range(n):
                values[i] = link_of(POISSON, values[i])
