# Twin of `reference/lambdarank.py`. A task is a run of whole queries.

cdef enum:
    COUNTED_ROWS = 128  # up to so many are sorted by counting, and longer runs by merging those
    COUNTED_AT_ONCE = 16
    QUERY_TASK_ROWS = 1024


cdef struct Entries:
    # One query by rank: `Entry`, a field at a time.
    i64* members  # places among the query's members
    i64* spare
    double* keys  # the scores, by member
    double* scores
    double* odds
    double* worths
    i64* gradients
    i64* hessians


cdef void sort_by_counting(const double* keys, i64 first, i64 n, i64* order) noexcept nogil:
    """A key's rank is the number of greater ones, which takes no branch. It reads past the end."""
    cdef i64 greater[COUNTED_ROWS]
    cdef i64 counts[COUNTED_AT_ONCE]
    cdef uint8_t n_tied[COUNTED_ROWS]
    cdef i64 group, i, lane
    keys += first
    for group in range(ceil_divide(n, COUNTED_AT_ONCE)):
        memset(counts, 0, sizeof(counts))
        for i in range(n):
            for lane in range(COUNTED_AT_ONCE):
                counts[lane] += keys[i] > keys[group * COUNTED_AT_ONCE + lane]
        memcpy(greater + group * COUNTED_AT_ONCE, counts, sizeof(counts))
    memset(n_tied, 0, sizeof(n_tied))
    for i in range(n):
        order[first + greater[i] + n_tied[greater[i]]] = first + i
        n_tied[greater[i]] += 1


cdef void merge_runs(const double* keys, const i64* runs, i64 middle, i64 end, i64* merged) noexcept nogil:
    """Of equal keys, that of the first run goes first."""
    cdef i64 left = 0, right = middle, takes_right
    while left < middle and right < end:
        takes_right = keys[runs[right]] > keys[runs[left]]
        merged[left + right - middle] = runs[left + takes_right * (right - left)]
        left, right = left + 1 - takes_right, right + takes_right
    memcpy(merged + left + right - middle, runs + left, (middle - left) * sizeof(i64))
    memcpy(merged + right, runs + right, (end - right) * sizeof(i64))


cdef void sort_entries(Entries* entries, i64 n) noexcept nogil:
    """`ranked`."""
    cdef i64 run, first, length = COUNTED_ROWS
    for run in range(ceil_divide(n, length)):
        sort_by_counting(entries.keys, run * length, min(length, n - run * length), entries.members)
    while length < n:
        for run in range(ceil_divide(n, 2 * length)):
            first = run * 2 * length
            merge_runs(
                entries.keys,
                entries.members + first,
                min(length, n - first),
                min(2 * length, n - first),
                entries.spare + first,
            )
        entries.members, entries.spare, length = entries.spare, entries.members, 2 * length


cdef i64 pull_from_below(
    Entries entries, const double* discounts, i64 upper, i64 n, double nearness
) noexcept nogil:
    """`pull_apart` for one row and all that rank below it."""
    cdef double worth = entries.worths[upper], discount = discounts[upper]
    cdef double score = entries.scores[upper], odds = entries.odds[upper]
    cdef i64 lower, gradient = 0, hessian = 0, pulls = 0
    cdef Pull pair
    for lower in range(upper + 1, n):
        pair = pull_apart(
            (worth - entries.worths[lower]) * (discount - discounts[lower]),
            nearness + (score - entries.scores[lower]),
            odds,
            entries.odds[lower],
        )
        entries.gradients[lower] += pair.gradient
        entries.hessians[lower] += pair.hessian
        gradient, hessian = gradient + pair.gradient, hessian + pair.hessian
        pulls += pair.force
    entries.gradients[upper] -= gradient
    entries.hessians[upper] += hessian
    return pulls


@cython.final
cdef class Queries:
    """The queries of a set, at its present scores."""

    cdef Crew crew
    cdef Arena arena
    cdef const double* scores
    cdef const i64* rows  # `Members`
    cdef const i64* starts
    cdef const double* gains  # of each member
    cdef double* discounts  # of each rank
    cdef const i64* task_starts
    cdef int n_tasks
    cdef i64 n_rows, n_queries
    cdef Entries* entries  # of each worker
    cdef i64 cutoff  # the running job's
    cdef double* results
    cdef bint is_ndcg

    def __init__(self, ScoredSet scored, members, labels):
        cdef i64 rank, largest = np.diff(members.starts).max(initial=0)
        cdef i64 room = (largest + 2 * COUNTED_AT_ONCE) & -COUNTED_AT_ONCE
        cdef int worker
        self.crew, self.scores, self.arena = scored.crew, scored.scores, Arena()
        self.n_rows, self.n_queries = scored.n_rows, len(members.starts) - 1
        self.rows = <i64*>self.arena.keep(members.rows)
        self.starts = <i64*>self.arena.keep(members.starts)
        self.gains = <double*>self.arena.keep((1 << labels[members.rows].astype(np.int64)) - 1.0)
        self.discounts = <double*>self.arena.take(largest * sizeof(double))
        for rank in range(largest):
            self.discounts[rank] = discount_at(rank)
        edges = np.append(np.arange(0, self.n_rows, QUERY_TASK_ROWS), self.n_rows)
        task_starts = np.unique(members.starts.searchsorted(edges))
        self.task_starts, self.n_tasks = <i64*>self.arena.keep(task_starts), len(task_starts) - 1
        self.entries = <Entries*>self.arena.take(self.crew.size * sizeof(Entries))
        for worker in range(self.crew.size):
            self.entries[worker] = entries_in(<i64*>self.arena.take(8 * room * sizeof(i64)), room)

    def differentiate(self, i64 top_ranks, double[:, :, ::1] supplied):
        """Fill in every row's gradient and hessian."""
        self.cutoff, self.results = top_ranks, &supplied[0, 0, 0]
        with nogil:
            self.crew.run(<Task>Queries.differentiate_run, <void*>self, self.n_tasks)

    def measure(self, str family, i64 cutoff):
        """Each query's `ndcg` or `map`."""
        cdef double[::1] values = np.empty(self.n_queries)
        self.is_ndcg, self.cutoff, self.results = family == "ndcg", cutoff, &values[0]
        with nogil:
            self.crew.run(<Task>Queries.measure_run, <void*>self, self.n_tasks)
        return values.base

    cdef Entries ranked(self, i64 first, i64 n, int worker) noexcept nogil:
        cdef Entries entries = self.entries[worker]
        cdef i64 member
        for member in range(n):
            entries.keys[member] = self.scores[self.rows[first + member]]
        sort_entries(&entries, n)
        return entries

    cdef double ideal_gain(self, i64 first, i64 n) noexcept nogil:
        cdef double total = 0.0
        cdef i64 rank
        for rank in range(min(n, self.cutoff)):
            total += self.gains[first + n - 1 - rank] * self.discounts[rank]
        return total

    cdef void differentiate_run(self, int task, int worker) noexcept nogil:
        cdef i64 query
        for query in range(self.task_starts[task], self.task_starts[task + 1]):
            self.set_derivatives(self.starts[query], self.starts[query + 1] - self.starts[query], worker)

    cdef void set_derivatives(self, i64 first, i64 n, int worker) noexcept nogil:
        cdef Entries entries = self.ranked(first, n, worker)
        cdef double best = entries.keys[entries.members[0]], ideal = max(self.ideal_gain(first, n), 1.0)
        cdef double force = 0.0
        cdef i64 rank, row
        for rank in range(n):
            entries.scores[rank] = max(entries.keys[entries.members[rank]] - best, LOWEST_SCORE)
            entries.worths[rank] = self.gains[first + entries.members[rank]]
        for rank in range(n):
            entries.odds[rank] = own_exp(entries.scores[rank])
            entries.worths[rank] /= ideal
        memset(entries.gradients, 0, n * sizeof(i64))
        memset(entries.hessians, 0, n * sizeof(i64))
        cdef double nearness = NEARNESS if entries.scores[n - 1] < 0.0 else 1.0
        if self.gains[first] != self.gains[first + n - 1]:
            for rank in range(min(n, self.cutoff)):
                force += 2.0 * <double>pull_from_below(entries, self.discounts, rank, n, nearness) / LIMB
                if n > QUERY_TASK_ROWS and self.is_interrupted(worker):
                    return
        cdef double unit = damping(force) / LIMB
        for rank in range(n):
            row = self.rows[first + entries.members[rank]]
            self.results[row] = <double>entries.gradients[rank] * unit
            self.results[self.n_rows + row] = <double>entries.hessians[rank] * unit

    cdef inline bint is_interrupted(self, int worker) noexcept nogil:
        """With many top ranks, one long query can outlast the patience of Ctrl-C."""
        if worker == 0:
            self.crew.watch()
        return atomic_read(&self.crew.cancelled)

    cdef void measure_run(self, int task, int worker) noexcept nogil:
        cdef i64 query, first, n
        cdef const i64* members
        for query in range(self.task_starts[task], self.task_starts[task + 1]):
            first, n = self.starts[query], self.starts[query + 1] - self.starts[query]
            members = self.ranked(first, n, worker).members
            if self.gains[first + n - 1] == 0.0:
                self.results[query] = 1.0
            elif self.is_ndcg:
                self.results[query] = self.discounted_gain(first, n, members) / self.ideal_gain(first, n)
            else:
                self.results[query] = self.average_precision(first, n, members)

    cdef double discounted_gain(self, i64 first, i64 n, const i64* members) noexcept nogil:
        cdef double total = 0.0
        cdef i64 rank
        for rank in range(min(n, self.cutoff)):
            total += self.gains[first + members[rank]] * self.discounts[rank]
        return total

    cdef double average_precision(self, i64 first, i64 n, const i64* members) noexcept nogil:
        cdef double total = 0.0
        cdef i64 rank, hits = 0, most_hits = 0
        for rank in range(min(n, self.cutoff)):
            most_hits += self.gains[first + n - 1 - rank] > 0.0
            if self.gains[first + members[rank]] > 0.0:
                hits += 1
                total += <double>hits / <double>(rank + 1)
        return total / <double>most_hits


cdef inline Entries entries_in(i64* words, i64 room) noexcept nogil:
    """Eight arrays of so many words."""
    cdef double* numbers = <double*>words + 2 * room
    return Entries(
        words, words + room, numbers, numbers + room, numbers + 2 * room, numbers + 3 * room,
        words + 6 * room, words + 7 * room,
    )
