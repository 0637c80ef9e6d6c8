# `Engine.shift` for trees in which every row's leaf is already known.

ctypedef fused node_index:
    uint8_t
    uint16_t

cdef enum:
    SHIFTED_ROWS = 2048  # their scores stay in the L1 cache while all trees pass


cdef struct Term:
    # What one tree adds to one output.
    const void* leaves  # of each row
    const double* steps  # rate · value, of each node
    i64 output


cdef inline void add_terms(
    const Term* terms, int n_terms, const node_index* leaves, double* scores, i64 first, i64 end
) noexcept nogil:
    """Several trees in turn, for one load and one store of a score. `leaves` only gives the type."""
    cdef Term own[4]
    cdef double score
    cdef i64 row
    cdef int term
    memcpy(own, terms, n_terms * sizeof(Term))
    for row in range(first, end):
        score = scores[row]
        for term in range(n_terms):
            score += own[term].steps[(<const node_index*>own[term].leaves)[row]]
        scores[row] = score


@cython.final
cdef class Shift:
    """Adds some trees to a set's scores. Their `leaves` are all uint8, or all uint16."""

    cdef ScoredSet rows
    cdef Arena arena
    cdef Term* terms  # by output, and within that in the trees' order
    cdef i64 n_terms
    cdef bint is_wide

    def __init__(self, ScoredSet rows, trees, leaves):
        cdef i64 index
        cdef const uint8_t[::1] own
        self.rows, self.arena, self.is_wide = rows, Arena(), leaves[0].itemsize == 2
        pairs = sorted([(output, place) for place, tree in enumerate(trees) for output in tree.outputs])
        cdef double* steps = <double*>self.arena.take(
            sum([trees[place].n_nodes for _, place in pairs]) * sizeof(double) + len(pairs) * sizeof(Term)
        )
        self.terms, self.n_terms = <Term*>steps, len(pairs)
        steps = <double*>(self.terms + self.n_terms)
        for index, (output, place) in enumerate(pairs):
            own = leaves[place].view(np.uint8)
            self.terms[index] = Term(&own[0], steps, output)
            steps = write_steps(trees[place], output, steps)
        self.arena.arrays.append(leaves)

    def apply(self):
        with nogil:
            self.rows.crew.run(<Task>Shift.add_block, <void*>self, ceil_divide(self.rows.n_rows, SHIFTED_ROWS))

    cdef void add_block(self, int block, int worker) noexcept nogil:
        if self.is_wide:
            add_all_terms(self, <const uint16_t*>NULL, <i64>block * SHIFTED_ROWS)
        else:
            add_all_terms(self, <const uint8_t*>NULL, <i64>block * SHIFTED_ROWS)


cdef inline void add_all_terms(Shift shift, const node_index* leaves, i64 first) noexcept nogil:
    cdef i64 index = 0, n_rows = shift.rows.n_rows, end = min(first + SHIFTED_ROWS, n_rows)
    cdef const Term* term
    while index < shift.n_terms:
        term = shift.terms + index
        if index + 4 <= shift.n_terms and term[3].output == term.output:
            add_terms(term, 4, leaves, shift.rows.scores + term.output * n_rows, first, end)
            index += 4
        else:
            add_terms(term, 1, leaves, shift.rows.scores + term.output * n_rows, first, end)
            index += 1


cdef double* write_steps(tree, i64 output, double* steps) except NULL:
    """Write what each node adds to an output, and return the end."""
    cdef const Node* nodes = <const Node*>PyBytes_AS_STRING(tree.packed)
    cdef const double* vectors = <const double*>PyBytes_AS_STRING(tree.packed_vectors)
    cdef i64 node, n_nodes = len(tree.packed) // sizeof(Node), place = output - tree.output
    cdef i64 width = len(tree.packed_vectors) // (n_nodes * sizeof(double))
    cdef double rate = tree.rate
    for node in range(n_nodes):
        steps[node] = rate * (vectors[node * width + place] if width else nodes[node].value)
    return steps + n_nodes
