# Twin of `reference/engine.py`'s rows: labels and scores, and what the objective makes of them.

ctypedef i64 Derivative  # a row's gradient in the low half and its hessian in the high half

cdef enum:
    UNIT_HESSIAN_BITS = 29  # a hessian of 1 is 2^29 units


cdef inline i64 gradient_in(Derivative derivative) noexcept nogil:
    return <int32_t>derivative


cdef inline i64 hessian_in(Derivative derivative) noexcept nogil:
    return <u64>derivative >> 32


cdef inline void fill_losses(
    int kind, double setting, const double* scores, const double* labels, double* losses, i64 n
) noexcept nogil:
    cdef i64 i
    for i in range(n):
        losses[i] = loss_of(kind, setting, scores[i], labels[i])


@cython.final
cdef class ScoredSet:
    """The training set or an evaluation set, with the raw scores of the trees so far."""

    cdef Crew crew
    cdef Arena arena
    cdef Mean averager
    cdef int kind, n_shards, term
    cdef double setting, base
    cdef i64 n_rows
    cdef const double* labels
    cdef const double* weights
    cdef const double* offsets
    cdef double* scores
    cdef double* scratch  # a number a row, which nobody may expect to last

    def __init__(self, Crew crew, int kind, double setting, examples, scores):
        self.crew, self.kind, self.setting, self.arena = crew, kind, setting, Arena()
        self.n_rows = len(scores)
        self.n_shards = count_shards(self.n_rows, crew.size)
        self.averager = Mean(crew, self.n_rows, examples.weights)
        self.labels = <double*>self.arena.keep(examples.labels)
        self.weights = <double*>self.arena.keep(examples.weights)
        self.offsets = <double*>self.arena.keep(examples.offsets)
        self.scores = <double*>self.arena.keep(scores)
        self.scratch = <double*>self.arena.take(self.n_rows * sizeof(double))

    cdef inline i64 first_row(self, int shard) noexcept nogil:
        return share_start(self.n_rows, self.n_shards, shard)

    def mean(self, int term, double base):
        """`Statistics.mean`."""
        cdef double result
        with nogil:
            self.fill(term, base)
            result = self.averager.of(self.scratch)
        return result

    def loss(self):
        """The weighted mean loss at the present scores."""
        return self.mean(LOSS, 0.0)

    def quantile(self, int term, double alpha):
        """The weighted quantile of a term, at a base of 0."""
        cdef Arena arena = Arena()
        cdef double* weights = NULL
        cdef double result
        if self.weights:
            weights = <double*>arena.take(self.n_rows * sizeof(double))
            memcpy(weights, self.weights, self.n_rows * sizeof(double))
        with nogil:
            self.fill(term, 0.0)
            result = quantile_of(self.scratch, weights, self.n_rows, alpha)
        return result

    cdef int fill(self, int term, double base) except -1 nogil:
        self.term, self.base = term, base
        return self.crew.run(<Task>ScoredSet.fill_shard, <void*>self, self.n_shards)

    cdef void fill_shard(self, int shard, int worker) noexcept nogil:
        cdef i64 row, first = self.first_row(shard), n = self.first_row(shard + 1) - first
        cdef const double* scores = self.scores + first
        cdef const double* labels = self.labels + first
        cdef double* terms = self.scratch + first
        cdef double score
        if self.term != LOSS:
            for row in range(n):
                score = self.base + (self.offsets[first + row] if self.offsets else 0.0)
                terms[row] = term_of(self.term, self.kind, self.setting, score, labels[row])
        elif self.kind == MSE:
            fill_losses(MSE, self.setting, scores, labels, terms, n)
        elif self.kind == LOGLOSS:
            fill_losses(LOGLOSS, self.setting, scores, labels, terms, n)
        elif self.kind == MAE:
            fill_losses(MAE, self.setting, scores, labels, terms, n)
        elif self.kind == HUBER:
            fill_losses(HUBER, self.setting, scores, labels, terms, n)
        elif self.kind == QUANTILE:
            fill_losses(QUANTILE, self.setting, scores, labels, terms, n)
        else:
            fill_losses(POISSON, self.setting, scores, labels, terms, n)


cdef struct Peaks:
    i64 gradient, hessian  # the bits of the largest magnitudes


@cython.final
cdef class Derivatives:
    """`ReferenceEngine.differentiate`: every training row's gradient and hessian in whole units.

    The units follow from the largest magnitudes, which are known only after a pass. They seldom
    change, so a pass uses the last round's units and is done again if those prove wrong.
    """

    cdef ScoredSet rows
    cdef Arena arena
    cdef Derivative* values
    cdef bint has_unit_hessian
    cdef double gradient_unit, hessian_unit
    cdef Peaks* peaks
    cdef Sums* sums  # of each shard

    def __init__(self, ScoredSet rows):
        self.rows, self.arena = rows, Arena()
        self.values = <Derivative*>rows.scratch
        self.has_unit_hessian = not rows.weights and rows.kind not in (LOGLOSS, POISSON)
        self.gradient_unit = self.hessian_unit = unit_below(1.0)
        self.peaks = <Peaks*>self.arena.take(rows.n_shards * sizeof(Peaks))
        self.sums = <Sums*>self.arena.take(rows.n_shards * sizeof(Sums))

    cdef int compute(self) except -1 nogil:
        return self.rows.crew.run(<Task>Derivatives.compute_shard, <void*>self, self.rows.n_shards)

    cdef int settle(self) except -1 nogil:
        """After every shard has been computed, compute them again if the units were wrong."""
        cdef int shard
        cdef Peaks peaks = Peaks(0, 0)
        for shard in range(self.rows.n_shards):
            peaks.gradient = max(peaks.gradient, self.peaks[shard].gradient)
            peaks.hessian = max(peaks.hessian, self.peaks[shard].hessian)
        cdef double gradient_unit = unit_below(from_bits(peaks.gradient))
        cdef double hessian_unit = unit_below(from_bits(peaks.hessian))
        if gradient_unit != self.gradient_unit or hessian_unit != self.hessian_unit:
            self.gradient_unit, self.hessian_unit = gradient_unit, hessian_unit
            self.compute()
        return 0

    cdef void compute_shard(self, int shard, int worker) noexcept nogil:
        if self.rows.kind == MSE:
            self.compute_as(MSE, shard)
        elif self.rows.kind == LOGLOSS:
            self.compute_as(LOGLOSS, shard)
        elif self.rows.kind == MAE:
            self.compute_as(MAE, shard)
        elif self.rows.kind == HUBER:
            self.compute_as(HUBER, shard)
        elif self.rows.kind == QUANTILE:
            self.compute_as(QUANTILE, shard)
        else:
            self.compute_as(POISSON, shard)

    cdef inline void compute_as(self, int kind, int shard) noexcept nogil:
        if self.rows.weights:
            self.compute_weighted_as(kind, True, shard)
        else:
            self.compute_weighted_as(kind, False, shard)

    cdef inline void compute_weighted_as(self, int kind, bint weighted, int shard) noexcept nogil:
        cdef const double* scores = self.rows.scores
        cdef const double* labels = self.rows.labels
        cdef const double* weights = self.rows.weights
        cdef Derivative* values = self.values
        cdef double setting = self.rows.setting, weight, gradient, hessian
        cdef double gradient_scale = 1.0 / self.gradient_unit
        cdef double hessian_scale = 1.0 / self.hessian_unit
        cdef i64 row, first = self.rows.first_row(shard), end = self.rows.first_row(shard + 1)
        cdef i64 whole_gradient, whole_hessian
        cdef i64 gradient_peak = 0, hessian_peak = 0
        cdef u64 gradient_sum = 0, hessian_sum = 0  # these may wrap while the units are wrong
        for row in range(first, end):
            weight = weights[row] if weighted else 1.0
            gradient = gradient_of(kind, setting, scores[row], labels[row]) * weight
            hessian = hessian_of(kind, scores[row]) * weight
            gradient_peak = max(gradient_peak, bits_of(magnitude(gradient)))
            hessian_peak = max(hessian_peak, bits_of(hessian))
            whole_gradient = nearest_units(gradient, gradient_scale)
            whole_hessian = units_above(hessian, hessian_scale)
            gradient_sum += whole_gradient
            hessian_sum += whole_hessian
            values[row] = (<u64>whole_hessian << 32) | (whole_gradient & 0xFFFFFFFFULL)
        self.peaks[shard] = Peaks(gradient_peak, hessian_peak)
        self.sums[shard] = Sums(gradient_sum, hessian_sum, end - first)
