# Twin of `ScoredSet` in `reference/engine.py`, and of the means in `reference/metrics.py`.
#
# Scores lie output after output, each with all its rows.

cdef void fill_normalisers(
    const double* scores, i64 stride, int n_outputs, i64 n, double* normalisers
) noexcept nogil:
    """`normaliser` of `n` rows, a few hundred at a time so that the loops run along the rows."""
    cdef double greatest[256]
    cdef double totals[256]
    cdef i64 size, row
    cdef int output
    while n > 0:
        size = min(n, 256)
        for row in range(size):
            greatest[row], totals[row] = scores[row], 0.0
        for output in range(1, n_outputs):
            for row in range(size):
                greatest[row] = max(greatest[row], scores[output * stride + row])
        for output in range(n_outputs):
            for row in range(size):
                totals[row] += own_exp(scores[output * stride + row] - greatest[row])
        for row in range(size):
            normalisers[row] = greatest[row] + own_log(totals[row])
        scores, normalisers, n = scores + size, normalisers + size, n - size


cdef void fill_links(int kind, const double* scores, double* linked, i64 n) noexcept nogil:
    cdef i64 i
    if kind == LOGLOSS:
        for i in range(n):
            linked[i] = link_of(LOGLOSS, scores[i])
    elif kind == POISSON:
        for i in range(n):
            linked[i] = link_of(POISSON, scores[i])
    elif linked != scores:
        memcpy(linked, scores, n * sizeof(double))


def apply_link(int kind, double[:, :] scores):
    """`linked`, in place, on a block whose rows are adjacent."""
    cdef i64 row, n = scores.shape[1], stride = scores.strides[0] // sizeof(double)
    cdef double* values = &scores[0, 0]
    cdef double[::1] normalisers
    cdef int output
    if kind != SOFTMAX:
        with nogil:
            fill_links(kind, values, values, n)
        return
    normalisers = np.empty(n)
    with nogil:
        fill_normalisers(values, stride, scores.shape[0], n, &normalisers[0])
        for output in range(scores.shape[0]):
            for row in range(n):
                values[row] = link_of(SOFTMAX, values[row] - normalisers[row])
            values += stride


cdef inline void fill_losses_as(
    int kind, double setting, const double* labels, double* values, i64 n
) noexcept nogil:
    cdef i64 i
    for i in range(n):
        values[i] = loss_of(kind, setting, values[i], labels[i])


cdef void fill_losses(
    int kind, double setting, const double* labels, double* values, i64 n
) noexcept nogil:
    """Replace scores by their losses."""
    if kind == MSE:
        fill_losses_as(MSE, setting, labels, values, n)
    elif kind == LOGLOSS:
        fill_losses_as(LOGLOSS, setting, labels, values, n)
    elif kind == MAE:
        fill_losses_as(MAE, setting, labels, values, n)
    elif kind == HUBER:
        fill_losses_as(HUBER, setting, labels, values, n)
    elif kind == QUANTILE:
        fill_losses_as(QUANTILE, setting, labels, values, n)
    else:
        fill_losses_as(POISSON, setting, labels, values, n)


@cython.final
cdef class ScoredSet:
    """The training set or an evaluation set, with the raw scores of the trees so far."""

    cdef Crew crew
    cdef Arena arena
    cdef Mean averager
    cdef int kind, n_outputs, n_shards
    cdef double setting
    cdef i64 n_rows
    cdef const double* labels
    cdef const double* weights
    cdef const double* offsets
    cdef double* scores
    cdef double* scratch  # a number a row, which nobody may expect to last
    cdef int term, output, loss_kind  # what the running job puts there
    cdef double base, loss_setting

    def __init__(self, Crew crew, int kind, double setting, examples, scores):
        self.crew, self.kind, self.setting, self.arena = crew, kind, setting, Arena()
        self.n_outputs, self.n_rows = scores.shape
        self.n_shards = count_shards(self.n_rows, crew.size)
        self.averager = Mean(crew, self.n_rows, examples.weights)
        self.labels = <double*>self.arena.keep(examples.labels)
        self.weights = <double*>self.arena.keep(examples.weights)
        self.offsets = <double*>self.arena.keep(examples.offsets)
        self.scores = <double*>self.arena.keep(scores)
        self.scratch = <double*>self.arena.take(self.n_rows * sizeof(double))

    cdef inline i64 first_row(self, int shard) noexcept nogil:
        return share_start(self.n_rows, self.n_shards, shard)

    cdef double mean_by(self, Task fill) except? -1:
        with nogil:
            self.crew.run(fill, <void*>self, self.n_shards)
            return self.averager.of(self.scratch)

    def mean(self, int term, double base, int output):
        """`Statistics.mean`."""
        self.term, self.base, self.output = term, base, output
        return self.mean_by(<Task>ScoredSet.fill_terms)

    def loss(self, int kind, double setting):
        """The mean loss under some objective: of the scores if it has a link, else after ours."""
        self.loss_kind, self.loss_setting = kind, setting
        return self.mean_by(<Task>ScoredSet.fill_losses)

    def accuracy(self):
        return self.mean_by(<Task>ScoredSet.fill_hits)

    def quantile(self, int term, double alpha):
        """The weighted quantile of a term, at a base of 0."""
        cdef Arena arena = Arena()
        cdef double* weights = NULL
        cdef double result
        if self.weights:
            weights = <double*>arena.take(self.n_rows * sizeof(double))
            memcpy(weights, self.weights, self.n_rows * sizeof(double))
        self.term, self.base = term, 0.0
        with nogil:
            self.crew.run(<Task>ScoredSet.fill_terms, <void*>self, self.n_shards)
            result = quantile_of(self.scratch, weights, self.n_rows, alpha)
        return result

    cdef void fill_terms(self, int shard, int worker) noexcept nogil:
        cdef i64 row
        cdef double score, label
        for row in range(self.first_row(shard), self.first_row(shard + 1)):
            score = self.base + (self.offsets[row] if self.offsets else 0.0)
            label = <double>(self.labels[row] == self.output) if self.kind == SOFTMAX else self.labels[row]
            self.scratch[row] = term_of(self.term, self.kind, self.setting, score, label)

    cdef void fill_losses(self, int shard, int worker) noexcept nogil:
        cdef i64 row, first = self.first_row(shard), n = self.first_row(shard + 1) - first
        cdef const double* scores = self.scores + first
        cdef const double* labels = self.labels + first
        cdef double* losses = self.scratch + first
        if self.kind == SOFTMAX:
            fill_normalisers(scores, self.n_rows, self.n_outputs, n, losses)
            for row in range(n):
                losses[row] -= scores[<i64>labels[row] * self.n_rows + row]
        else:
            fill_links(MSE if self.loss_kind == self.kind else self.kind, scores, losses, n)
            fill_losses(self.loss_kind, self.loss_setting, labels, losses, n)

    cdef void fill_hits(self, int shard, int worker) noexcept nogil:
        """`is_right`."""
        cdef i64 row, output, best
        for row in range(self.first_row(shard), self.first_row(shard + 1)):
            if self.kind != SOFTMAX:
                self.scratch[row] = (self.scores[row] > 0.0) == (self.labels[row] > 0.5)
                continue
            best = 0
            for output in range(1, self.n_outputs):
                if self.scores[output * self.n_rows + row] > self.scores[best * self.n_rows + row]:
                    best = output
            self.scratch[row] = best == self.labels[row]
