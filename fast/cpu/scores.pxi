# Twin of `ScoredSet` in `reference/engine.py`, and of the means in `reference/metrics.py`.
#
# Scores lie output after output, each with all its rows.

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
    elif kind == GAMMA:
        fill_losses_as(GAMMA, setting, labels, values, n)
    elif kind == TWEEDIE:
        fill_losses_as(TWEEDIE, setting, labels, values, n)
    else:
        fill_losses_as(POISSON, setting, labels, values, n)


cdef group_at(const double* values, const double* weights, i64 n):
    return shared.Group(array_at(values, n, float), array_at(weights, n, float) if weights else None)


@cython.final
cdef class ScoredSet:
    """The training set or an evaluation set, with the raw scores of the trees so far."""

    cdef Crew crew
    cdef Arena arena
    cdef Mean averager
    cdef int kind, n_outputs, n_targets, n_shards
    cdef const double* settings  # of each output
    cdef i64 n_rows
    cdef readonly i64 n_all_rows  # with those of other processes
    cdef const double* labels
    cdef const double* weights
    cdef const double* offsets
    cdef double* scores
    cdef double* scratch  # a number a row, which nobody may expect to last
    cdef int term, output, loss_kind, link_kind  # what the running job puts there
    cdef double base
    cdef const double* loss_settings
    cdef double* blocks  # for each worker, the scores of LINK_ROWS rows

    def __init__(self, Crew crew, int kind, settings, examples, scores):
        self.crew, self.kind, self.arena = crew, kind, Arena()
        self.settings = <double*>self.arena.keep(settings)
        self.n_outputs, self.n_rows = scores.shape
        self.n_targets = len(np.atleast_2d(examples.labels))
        self.n_shards = count_shards(self.n_rows, crew.size)
        self.averager = Mean(crew, self.n_rows, examples.weights)
        self.n_all_rows = self.averager.n_all_rows
        self.labels = <double*>self.arena.keep(examples.labels)
        self.weights = <double*>self.arena.keep(examples.weights)
        self.offsets = <double*>self.arena.keep(examples.offsets)
        self.scores = <double*>self.arena.keep(scores)
        self.scratch = <double*>self.arena.take(self.n_rows * sizeof(double))
        self.blocks = <double*>self.arena.take(crew.size * self.n_outputs * LINK_ROWS * sizeof(double))

    cdef inline const double* labels_of(self, int output) noexcept nogil:
        return self.labels + output % self.n_targets * self.n_rows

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

    def loss(self, int kind, const double[::1] settings, int link_kind):
        """The mean loss under some objective, of the scores after some link."""
        self.loss_kind, self.loss_settings, self.link_kind = kind, &settings[0], link_kind
        return self.mean_by(<Task>ScoredSet.fill_losses)

    def accuracy(self):
        return self.mean_by(<Task>ScoredSet.fill_hits)

    def quantile(self, int term, double alpha, int output):
        """The weighted quantile of a term, at a base of 0."""
        cdef Arena arena = Arena()
        cdef double* weights = NULL
        cdef double result
        if self.weights:
            weights = <double*>arena.take(self.n_rows * sizeof(double))
            memcpy(weights, self.weights, self.n_rows * sizeof(double))
        self.term, self.base, self.output = term, 0.0, output
        with nogil:
            self.crew.run(<Task>ScoredSet.fill_terms, <void*>self, self.n_shards)
        if self.crew.is_shared:
            return shared.quantiles(self.crew.peers, [group_at(self.scratch, weights, self.n_rows)], alpha)[0]
        with nogil:
            result = quantile_of(self.scratch, weights, self.n_rows, alpha)
        return result

    cdef void fill_terms(self, int shard, int worker) noexcept nogil:
        cdef i64 row
        cdef double score, label, setting = self.settings[self.output]
        cdef const double* labels = self.labels_of(self.output)
        for row in range(self.first_row(shard), self.first_row(shard + 1)):
            score = self.base + (self.offsets[row] if self.offsets else 0.0)
            label = <double>(labels[row] == self.output) if self.kind == SOFTMAX else labels[row]
            self.scratch[row] = term_of(self.term, self.kind, setting, score, label)

    cdef void fill_losses(self, int shard, int worker) noexcept nogil:
        cdef i64 row, first = self.first_row(shard), n = self.first_row(shard + 1) - first
        cdef const double* scores = self.scores + first
        cdef const double* labels = self.labels + first
        cdef double* losses = self.scratch + first
        if self.kind == SOFTMAX:
            fill_normalisers(scores, self.n_rows, self.n_outputs, n, losses)
            for row in range(n):
                losses[row] -= scores[<i64>labels[row] * self.n_rows + row]
            return
        while n > 0:
            self.fill_mean_losses(first, min(n, LINK_ROWS), worker)
            first, n = first + LINK_ROWS, n - LINK_ROWS

    cdef void fill_mean_losses(self, i64 first, i64 n, int worker) noexcept nogil:
        """`mean_loss` of a block of rows."""
        cdef double* block = self.blocks + worker * self.n_outputs * LINK_ROWS
        cdef double* totals = <double*>memset(self.scratch + first, 0, n * sizeof(double))
        cdef double n_outputs = self.n_outputs
        cdef i64 row, output
        for output in range(self.n_outputs):
            memcpy(
                block + output * LINK_ROWS, self.scores + output * self.n_rows + first, n * sizeof(double)
            )
        link_block(self.link_kind, block, LINK_ROWS, self.n_outputs, n)
        for output in range(self.n_outputs):
            fill_losses(
                self.loss_kind, self.loss_settings[output], self.labels_of(output) + first, block, n
            )
            for row in range(n):
                totals[row] += block[row]
            block += LINK_ROWS
        if self.n_outputs > 1:
            for row in range(n):
                totals[row] /= n_outputs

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
