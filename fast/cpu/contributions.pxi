# Twin of `reference/contributions.py`. A band of rows goes through a tree together, a row to a
# lane, and depth first, so that scratch memory grows with the tree's depth and not with its size.

cdef enum:
    BAND = 4  # vectors of rows, which hide one another's latency and share each split's divisions
    BAND_ROWS = BAND * WIDTH
    MOST_POINTS = MOST_DEPTH // 2


cdef struct Fork:
    # `contributions.Fork`. A tree's forks lie in preorder.
    double threshold, share, luck
    double left_leaf, right_leaf  # rate · value, of a child that is a leaf
    const uint8_t* members  # a bit for each code up to `n_codes`, whose own is clear; or NULL
    int32_t left, right  # how many forks later a child lies, or 0 for a leaf
    int32_t column  # among those that the forest asks about
    int32_t earlier  # a place in `Band.is_open`
    int32_t n_codes, missing_left


cdef struct Game:
    # What one tree adds to one output.
    const Fork* root
    const double* points  # pairs of t and its weight
    int n_points


cdef struct Band:
    # Rows on their way through a tree. Each array holds runs of BAND_ROWS numbers.
    const double* cells  # by column
    double* totals  # by column
    double* is_open  # 1 or 0, for the root and then for both children of the fork at each depth
    double* reach  # by depth, and then by point
    double* means  # by depth, by side, and then by point
    const uint8_t* rounds_thresholds
    const double* points
    int n_points


cdef inline void ask_fork(const Band* band, const Fork* fork, double* is_left) noexcept nogil:
    """`predict.turns_left`, as 1 or 0."""
    cdef const double* cells = band.cells + fork.column * BAND_ROWS
    cdef double threshold = fork.threshold
    cdef size_t code
    cdef int lane
    if fork.members:
        for lane in range(BAND_ROWS):
            code = min(whole_or_huge(cells[lane]), <size_t>fork.n_codes)
            is_left[lane] = fork.members[code // 8] >> code % 8 & 1
        return
    if band.rounds_thresholds[fork.column]:
        threshold = float32_threshold(threshold)
    if fork.missing_left:
        for lane in range(BAND_ROWS):
            is_left[lane] = 0.0 if cells[lane] > threshold else 1.0
    else:
        for lane in range(BAND_ROWS):
            is_left[lane] = 1.0 if cells[lane] <= threshold else 0.0


cdef inline void settle_fork(
    const Band* band, const Fork* fork, int depth, Floats* means, bint has_left, bint has_right
) noexcept nogil:
    """`stakes_of`, for a fork and all below it. The flags say which children are forks too."""
    cdef int n_points = band.n_points, run = n_points * BAND, point, i
    cdef const Floats* reach = <Floats*>band.reach + depth * run
    cdef const Floats* can_come = <Floats*>band.is_open + fork.earlier * BAND
    cdef Floats* is_open = <Floats*>band.is_open + (1 + 2 * depth) * BAND
    cdef Floats* below = <Floats*>band.reach + (depth + 1) * run
    cdef Floats* left_means = <Floats*>band.means + (2 * depth + 1) * run
    cdef Floats* right_means = left_means + run
    cdef Floats* totals = <Floats*>band.totals + fork.column * BAND
    cdef Floats left = all_floats(fork.left_leaf), right = all_floats(fork.right_leaf)
    cdef Floats is_left[BAND]
    cdef Floats surprises[BAND]
    cdef Floats stakes[BAND]
    cdef double knowns[MOST_POINTS]
    cdef double slopes[MOST_POINTS]
    cdef double share = fork.share, t, inverse
    cdef Floats chance, gap

    ask_fork(band, fork, <double*>is_left)
    for i in range(BAND):
        surprises[i], stakes[i] = can_come[i] * (is_left[i] - share), all_floats(0.0)
        if has_left:
            is_open[i] = can_come[i] * is_left[i]
        if has_right:
            is_open[BAND + i] = can_come[i] * (1.0 - is_left[i])
    for point in range(n_points):
        t = band.points[2 * point]
        inverse = 1.0 / (t + (1.0 - t) * fork.luck)
        knowns[point], slopes[point] = t * inverse, fork.luck * inverse * inverse

    if has_right:  # first, since the reference adds to the totals in reverse preorder
        for point in range(n_points):
            for i in range(BAND):
                chance = share + knowns[point] * surprises[i]
                below[point * BAND + i] = reach[point * BAND + i] - reach[point * BAND + i] * chance
        visit_fork(band, fork + fork.right, depth + 1, right_means)
    if has_left:
        for point in range(n_points):
            for i in range(BAND):
                chance = share + knowns[point] * surprises[i]
                below[point * BAND + i] = reach[point * BAND + i] * chance
        visit_fork(band, fork + fork.left, depth + 1, left_means)

    for point in range(n_points):
        for i in range(BAND):
            if has_left:
                left = left_means[point * BAND + i]
            if has_right:
                right = right_means[point * BAND + i]
            chance, gap = share + knowns[point] * surprises[i], left - right
            stakes[i] += reach[point * BAND + i] * slopes[point] * gap
            means[point * BAND + i] = right + chance * gap
    for i in range(BAND):
        totals[i] += surprises[i] * stakes[i]


cdef void visit_fork(const Band* band, const Fork* fork, int depth, Floats* means) noexcept nogil:
    if fork.left and fork.right:
        settle_fork(band, fork, depth, means, True, True)
    elif fork.left:
        settle_fork(band, fork, depth, means, True, False)
    elif fork.right:
        settle_fork(band, fork, depth, means, False, True)
    else:
        settle_fork(band, fork, depth, means, False, False)


cdef void play_game(Band* band, Game game) noexcept nogil:
    cdef int point, lane
    band.points, band.n_points = game.points, game.n_points
    for point in range(game.n_points):
        for lane in range(BAND_ROWS):
            band.reach[point * BAND_ROWS + lane] = game.points[2 * point + 1]
    visit_fork(band, game.root, 0, <Floats*>band.means)


cdef struct Asked:
    # What the path to a node has asked about one column.
    double luck
    int32_t earlier  # 0 if nothing
    int32_t column  # its place among the columns that the forest asks about, or −1


@cython.final
cdef class Games:
    """A forest laid out for explaining: a game for each tree and output, in the outputs' order."""

    cdef Arena arena
    cdef Game* games
    cdef i64* ends  # of each output's games
    cdef double* expected  # each output's raw score
    cdef int32_t* features  # the columns that the forest asks about
    cdef int n_features, depth, n_points
    cdef readonly i64 n_forks

    # The tree that is being laid out.
    cdef const Node* nodes
    cdef const double[:] values
    cdef double rate
    cdef tuple packed_sets
    cdef Asked* asked  # by feature
    cdef Fork* forks
    cdef int n_columns  # the most on one path

    def __init__(self, forest, points_of):
        """`points_of(n)` is `quadrature.gauss_points` as an array."""
        cdef i64 n_games = 0, feature, output
        cdef const Fork* root
        parts = [[] for _ in forest.base_scores]
        for tree in forest.trees:
            for place, output in enumerate(tree.outputs):
                parts[output].append((tree, place))
        n_nodes = [part[0].n_nodes for some in parts for part in some]

        self.arena = Arena()
        self.games = <Game*>self.arena.take(len(n_nodes) * sizeof(Game))
        self.forks = <Fork*>self.arena.take(sum(n_nodes) // 2 * sizeof(Fork))
        self.ends = <i64*>self.arena.take(len(parts) * sizeof(i64))
        self.expected = <double*>self.arena.keep(np.array(forest.base_scores, np.float64))
        self.features = <int32_t*>self.arena.take(len(forest.columns) * sizeof(int32_t))
        self.asked = <Asked*>self.arena.take(len(forest.columns) * sizeof(Asked))
        for feature in range(len(forest.columns)):
            self.asked[feature] = Asked(1.0, 0, -1)

        for output, some in enumerate(parts):
            for tree, place in some:
                root = self.forks + self.n_forks
                self.expected[output] += self.lay_out_tree(tree, place)
                if self.n_columns:
                    points = points_of((self.n_columns + 1) // 2)
                    self.games[n_games] = Game(root, <double*>self.arena.keep(points), len(points))
                    self.n_points = max(self.n_points, len(points))
                    n_games += 1
            self.ends[output] = n_games

    cdef double lay_out_tree(self, tree, int place) except? -1.0:
        """Append the forks of one of a tree's outputs. Returns the root's `blind_means`."""
        self.nodes = <const Node*>PyBytes_AS_STRING(tree.packed)
        self.rate, self.packed_sets, self.n_columns = tree.rate, tree.packed_sets, 0
        self.values = None
        if tree.packed_vectors:
            self.values = np.frombuffer(tree.packed_vectors)[place :: len(tree.outputs)]
        return self.lay_out(0, 0, 0)

    cdef double lay_out(self, i64 index, int depth, int n_columns) except? -1.0:
        """`forks_of`, from one node down. Returns the mean of its leaves."""
        cdef const Node* node = self.nodes + index
        if node.feature < 0:
            self.depth, self.n_columns = max(self.depth, depth), max(self.n_columns, n_columns)
            return self.rate * (node.value if self.values is None else self.values[index])
        if depth >= MOST_DEPTH:
            raise ValueError(f"a tree is deeper than {MOST_DEPTH}")

        cdef Asked* asked = self.asked + node.feature
        if asked.column < 0:
            self.features[self.n_features], asked.column = node.feature, self.n_features
            self.n_features += 1
        cdef Asked before = asked[0]
        cdef i64 place = self.n_forks
        cdef Fork* fork = self.forks + place
        cdef double left = self.weight(node.left), right = self.weight(node.right)
        self.n_forks += 1
        fork.share = left / (left + right) if left + right > 0.0 else 0.5
        fork.column, fork.luck, fork.earlier = before.column, before.luck, before.earlier
        fork.threshold, fork.missing_left, fork.members = node.threshold, node.missing_left, NULL
        if node.category_set >= 0:
            self.list_members(fork, self.packed_sets[node.category_set])

        n_columns += before.earlier == 0
        asked.luck, asked.earlier = before.luck * fork.share, 1 + 2 * depth
        fork.left = self.nodes[node.left].feature >= 0
        fork.left_leaf = self.lay_out(node.left, depth + 1, n_columns)
        asked.luck, asked.earlier = before.luck * (1.0 - fork.share), 2 + 2 * depth
        fork.right = self.n_forks - place if self.nodes[node.right].feature >= 0 else 0
        fork.right_leaf = self.lay_out(node.right, depth + 1, n_columns)
        asked[0] = before
        return fork.right_leaf + fork.share * (fork.left_leaf - fork.right_leaf)

    cdef inline double weight(self, i64 index) noexcept:
        """`Node.weight`."""
        return <double>self.nodes[index].cover or self.nodes[index].hessian

    cdef int list_members(self, Fork* fork, bytes packed) except -1:
        cdef const uint16_t* codes = <const uint16_t*>PyBytes_AS_STRING(packed)
        cdef i64 n = len(packed) // 2, i
        fork.n_codes = codes[n - 1] + 1 if n else 0
        bits = bytearray(fork.n_codes // 8 + 1)
        cdef uint8_t* members = bits
        self.arena.arrays.append(bits)
        for i in range(n):
            members[codes[i] // 8] |= 1 << codes[i] % 8
        fork.members = members
        return 0

    def play(self, const real[:, ::1] block, const uint8_t[::1] rounds, double[:, :, ::1] totals):
        """Fill in `contributions` for some rows, over zeros. `rounds` is as for `as_asked`."""
        cdef Arena scratch = Arena()
        cdef i64 run = BAND_ROWS * sizeof(double), first = 0
        cdef i64 output, game, column, feature, lane, n
        cdef double* cells = <double*>scratch.zeros(self.n_features * run)
        cdef uint8_t* rounds_thresholds = <uint8_t*>scratch.take(self.n_features)
        cdef Band band
        band.cells, band.rounds_thresholds = cells, rounds_thresholds
        band.totals = <double*>scratch.take(self.n_features * run)
        band.is_open = <double*>scratch.take((1 + 2 * self.depth) * run)
        band.reach = <double*>scratch.take(self.depth * self.n_points * run)
        band.means = <double*>scratch.take((1 + 2 * self.depth) * self.n_points * run)
        with nogil:
            for lane in range(BAND_ROWS):
                band.is_open[lane] = 1.0
            for column in range(self.n_features):
                rounds_thresholds[column] = rounds[self.features[column]]
            while first < block.shape[0]:
                n = min(<i64>BAND_ROWS, block.shape[0] - first)
                for column in range(self.n_features):
                    feature = self.features[column]
                    for lane in range(n):
                        cells[column * BAND_ROWS + lane] = block[first + lane, feature]
                for output in range(totals.shape[1]):
                    memset(band.totals, 0, self.n_features * run)
                    for game in range(self.ends[output - 1] if output else 0, self.ends[output]):
                        play_game(&band, self.games[game])
                    for lane in range(n):
                        self.hand_over(band.totals + lane, &totals[first + lane, output, 0])
                        totals[first + lane, output, block.shape[1]] = self.expected[output]
                first += n

    cdef inline void hand_over(self, const double* lane, double* row) noexcept nogil:
        cdef i64 column
        for column in range(self.n_features):
            row[self.features[column]] = lane[column * BAND_ROWS]
