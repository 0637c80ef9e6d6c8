# Trees as `sieve.pxi` takes them: which planes to combine and how, and a table of leaves by code.
#
# A *word* says how many bytes into the answers, or into the spare planes, a plane begins.

cdef enum:  # how a tree finds its codes, and the words that tell it
    BY_LEVEL = 0  # an answer for each level
    BY_CLUSTER = 1  # for each subtree of three levels: the rows that reach it, and seven answers
    BY_BOUNDARY = 2  # for each split: its answer, and the places where its leaves begin, part and end

cdef enum:
    MOST_DIGITS = 16
    MOST_STAGES = 5
    SPLITS_A_CLUSTER = 3  # a cluster takes as long as so many boundaries


cdef struct Recipe:
    const uint32_t* words[2]  # for a band without missing numbers, and for one with them
    const double* table  # rate · value, output after output
    int method, n_digits, n_leaves, output, width
    int n_clusters[MOST_STAGES]
    i64 words_so_far, outputs_so_far  # with those of the trees before it


cdef struct Draft:
    # One tree on its way from nodes to a recipe.
    const Node* nodes
    const int32_t* planes  # two for each node, as in `Recipe.words`
    uint32_t* words[2]
    int32_t* notes  # room for four numbers a node
    int n_nodes


cdef i64 choose_method(Recipe* recipe, const Draft* draft) noexcept nogil:
    """Fill in all but the words and the table. Returns the number of words."""
    cdef int32_t* depths = draft.notes
    cdef int32_t questions[MOST_DIGITS]
    cdef int n_splits[MOST_DIGITS]
    cdef int index, depth, height = 0, stage, n_clusters = 0
    cdef bint is_oblivious = True, is_dense
    memset(n_splits, 0, sizeof(n_splits))
    depths[0] = 0
    for index in range(draft.n_nodes):
        depth = depths[index]
        height = max(height, depth)
        if draft.nodes[index].feature >= 0:
            depths[draft.nodes[index].left] = depths[draft.nodes[index].right] = depth + 1
            if depth < MOST_DIGITS:
                is_oblivious &= not n_splits[depth] or questions[depth] == draft.planes[2 * index + 1]
                questions[depth] = draft.planes[2 * index + 1]
                n_splits[depth] += 1
    recipe.n_leaves, recipe.n_digits = (draft.n_nodes + 1) // 2, height
    if height <= 8 or (height <= 3 * MOST_STAGES and 1 << height <= 4 * recipe.n_leaves):
        if is_oblivious:
            recipe.method = BY_LEVEL
            return height
        for stage in range(ceil_divide(height, 3)):
            recipe.n_clusters[stage] = n_splits[max(0, 3 * stage - idle_levels(height))]
            n_clusters += recipe.n_clusters[stage]
        is_dense = SPLITS_A_CLUSTER * (n_clusters - 1) <= recipe.n_leaves
        if is_dense and (height <= 8 or recipe.n_leaves > 256):  # no second byte that could be spared
            recipe.method = BY_CLUSTER
            return 8 * n_clusters
    recipe.method, recipe.n_digits = BY_BOUNDARY, 1
    while 1 << recipe.n_digits < recipe.n_leaves:
        recipe.n_digits += 1
    return 4 * (recipe.n_leaves - 1)


cdef inline int idle_levels(int height) noexcept nogil:
    """Of the first cluster. All rows go left in them, so that the last stage ends at the leaves."""
    return (3 - height % 3) % 3


cdef inline void put_spare(Draft* draft, i64 at, i64 place) noexcept nogil:
    draft.words[0][at] = draft.words[1][at] = place * CACHE_LINE


cdef inline void put_answer(Draft* draft, i64 at, int index) noexcept nogil:
    draft.words[0][at] = <i64>draft.planes[2 * index] * CACHE_LINE
    draft.words[1][at] = <i64>draft.planes[2 * index + 1] * CACHE_LINE


cdef void write_levels(Draft* draft) noexcept nogil:
    cdef int index
    for index in range(draft.n_nodes):
        if draft.nodes[index].feature >= 0:
            put_answer(draft, draft.notes[index], index)


cdef void write_clusters(Draft* draft, int height) noexcept nogil:
    """A place in a cluster that no split takes keeps the empty plane, and so sends rows left."""
    cdef int32_t* roots = draft.notes
    cdef int heap[16]
    cdef int cluster = 0, n_clusters = 1, place
    cdef const Node* node
    roots[0] = 0
    while cluster < n_clusters:
        memset(heap, -1, sizeof(heap))
        heap[1 if cluster else 1 << idle_levels(height)] = roots[cluster]
        for place in range(1, 16):
            if heap[place] < 0 or draft.nodes[heap[place]].feature < 0:
                continue
            if place < 8:
                node = &draft.nodes[heap[place]]
                heap[2 * place], heap[2 * place + 1] = node.left, node.right
                put_answer(draft, 8 * cluster + place, heap[place])
            else:
                roots[n_clusters] = heap[place]
                put_spare(draft, 8 * n_clusters, 1 + 8 * cluster + place - 8)
                n_clusters += 1
        cluster += 1


cdef void write_boundaries(Draft* draft) noexcept nogil:
    """Level after level, so that a split seldom waits for the one before it."""
    cdef int32_t* begins = draft.notes
    cdef int32_t* ends = begins + draft.n_nodes
    cdef int32_t* queue = ends + draft.n_nodes
    cdef int done = 0, n_queued = 1, index, middle, side, child
    cdef const Node* node
    queue[0], begins[0], ends[0] = 0, 0, (draft.n_nodes + 1) // 2
    while done < n_queued:
        index = queue[done]
        node = &draft.nodes[index]
        middle = begins[index] + (node.right - node.left + 1) // 2
        put_answer(draft, 4 * done, index)
        put_spare(draft, 4 * done + 1, begins[index])
        put_spare(draft, 4 * done + 2, middle)
        put_spare(draft, 4 * done + 3, ends[index])
        begins[node.left], ends[node.left] = begins[index], middle
        begins[node.right], ends[node.right] = middle, ends[index]
        for side in range(2):
            child = node.right if side else node.left
            queue[n_queued] = child
            n_queued += draft.nodes[child].feature >= 0
        done += 1


cdef void find_owners(const Recipe* recipe, const Draft* draft, int32_t* owners) noexcept nogil:
    """For each code, the node whose value it stands for. Leaves come from left to right."""
    cdef int32_t* depths = draft.notes
    cdef int index, place = 0, code, n_codes
    memset(owners, 0, sizeof(int32_t) << recipe.n_digits)
    for index in range(draft.n_nodes):
        if draft.nodes[index].feature >= 0:
            continue
        if recipe.method == BY_BOUNDARY:
            owners[place ^ place >> 1] = index
            place += 1
        else:
            n_codes = 1 << recipe.n_digits - depths[index]
            for code in range(place, place + n_codes):
                owners[code] = index
            place += n_codes


cdef void write_table(
    const Recipe* recipe, const Draft* draft, const double* vectors, double rate, double* table
) noexcept nogil:
    cdef int32_t* owners = draft.notes + draft.n_nodes
    cdef i64 output, code, owner
    find_owners(recipe, draft, owners)
    for output in range(recipe.width):
        for code in range(1 << recipe.n_digits):
            owner = owners[code]
            table[(output << recipe.n_digits) + code] = rate * (
                vectors[owner * recipe.width + output] if vectors else draft.nodes[owner].value
            )


@cython.final
cdef class Recipes:
    """One for each tree. None may have more than 2^MOST_DIGITS leaves."""

    cdef Arena arena
    cdef Recipe* each
    cdef i64 n_spare  # planes that the most demanding of them needs

    def __init__(self, trees, const int32_t[:, ::1] planes):
        """`planes` has a row for each node of the forest."""
        cdef i64 most_nodes = max([tree.n_nodes for tree in trees]), index
        cdef i64 n_words = 0, n_values = 0, n_outputs = 0
        cdef Draft draft
        cdef Recipe* recipe
        self.arena, self.n_spare, room = Arena(), 1, Arena()
        self.each = <Recipe*>self.arena.take(len(trees) * sizeof(Recipe))
        draft.notes = <int32_t*>(<Arena>room).take((4 * most_nodes + 256) * sizeof(int32_t))
        draft.planes, draft.n_nodes = &planes[0, 0], 0
        for index, tree in enumerate(trees):
            recipe = &self.each[index]
            turn_to(&draft, tree.packed)
            recipe.output, recipe.width = tree.output, len(tree.outputs)
            n_words += choose_method(recipe, &draft)
            n_values += <i64>recipe.width << recipe.n_digits
            n_outputs += recipe.width
            recipe.words_so_far, recipe.outputs_so_far = n_words, n_outputs

        cdef double* table = <double*>self.arena.take(n_values * sizeof(double))
        draft.words[0] = <uint32_t*>self.arena.zeros(2 * n_words * sizeof(uint32_t))
        draft.words[1] = draft.words[0] + n_words
        draft.planes, draft.n_nodes = &planes[0, 0], 0
        for index, tree in enumerate(trees):
            recipe = &self.each[index]
            turn_to(&draft, tree.packed)
            self.write(recipe, &draft, tree, table)
            table += <i64>recipe.width << recipe.n_digits

    cdef int write(self, Recipe* recipe, Draft* draft, tree, double* table) except -1:
        cdef i64 n_words = choose_method(recipe, draft)  # again, for the depths that it notes
        cdef const double* vectors = NULL
        if tree.packed_vectors:
            vectors = <const double*>PyBytes_AS_STRING(tree.packed_vectors)
        write_table(recipe, draft, vectors, tree.rate, table)
        if recipe.method == BY_LEVEL:
            write_levels(draft)
        elif recipe.method == BY_CLUSTER:
            write_clusters(draft, recipe.n_digits)
        else:
            write_boundaries(draft)
        recipe.table, recipe.words[0], recipe.words[1] = table, draft.words[0], draft.words[1]
        draft.words[0] += n_words
        draft.words[1] += n_words
        self.n_spare = max(self.n_spare, 1 + n_words)
        return 0


cdef inline void turn_to(Draft* draft, bytes packed) noexcept:
    """Move on to the next tree."""
    draft.planes += 2 * draft.n_nodes
    draft.nodes, draft.n_nodes = <const Node*>PyBytes_AS_STRING(packed), len(packed) // sizeof(Node)
