# Twin of `reference/objectives.py`: the gradients and hessians of the training rows.

ctypedef i64 Derivative  # a row's gradient in the low half and its hessian in the high half

cdef enum:
    UNIT_HESSIAN_BITS = 29  # a hessian of 1 is 2^29 units


cdef inline i64 gradient_in(Derivative derivative) noexcept nogil:
    return <int32_t>derivative


cdef inline i64 hessian_in(Derivative derivative) noexcept nogil:
    return <u64>derivative >> 32


cdef inline Sums row_sums(Derivative derivative) noexcept nogil:
    return Sums(gradient_in(derivative), hessian_in(derivative), 1)


cdef struct Units:
    double gradient, hessian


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
    cdef int output  # whose tree is next
    cdef Units* units  # of each output
    cdef double* normalisers
    cdef Peaks* peaks
    cdef Sums* sums  # of each shard
    cdef i64* squares

    def __init__(self, ScoredSet rows):
        self.rows, self.arena = rows, Arena()
        self.values = <Derivative*>rows.scratch
        self.has_unit_hessian = not rows.weights and rows.kind in (MSE, MAE, HUBER, QUANTILE)
        self.units = <Units*>self.arena.keep(np.full((rows.n_outputs, 2), unit_below(1.0)))
        if rows.kind == SOFTMAX:
            self.normalisers = <double*>self.arena.take(rows.n_rows * sizeof(double))
        self.peaks = <Peaks*>self.arena.take(rows.n_shards * sizeof(Peaks))
        self.sums = <Sums*>self.arena.take(rows.n_shards * sizeof(Sums))
        self.squares = <i64*>self.arena.take(rows.n_shards * sizeof(i64))

    cdef int compute(self) except -1 nogil:
        return self.rows.crew.run(<Task>Derivatives.compute_shard, <void*>self, self.rows.n_shards)

    cdef int settle(self) except -1 nogil:
        """After every shard has been computed, compute them again if the units were wrong."""
        cdef int shard
        cdef Peaks peaks = Peaks(0, 0)
        for shard in range(self.rows.n_shards):
            peaks.gradient = max(peaks.gradient, self.peaks[shard].gradient)
            peaks.hessian = max(peaks.hessian, self.peaks[shard].hessian)
        cdef Units used = self.units[self.output]
        cdef Units right = Units(
            unit_below(from_bits(peaks.gradient)), unit_below(from_bits(peaks.hessian))
        )
        if used.gradient != right.gradient or used.hessian != right.hessian:
            self.units[self.output] = right
            self.compute()
        return 0

    cdef double noise(self, Newton newton) except? -1 nogil:
        """`noise` in `reference/categories.py`."""
        cdef i64 shard, squares = 0, hessian = 0
        self.rows.crew.run(<Task>Derivatives.square_shard, <void*>self, self.rows.n_shards)
        for shard in range(self.rows.n_shards):
            squares += self.squares[shard]
            hessian += self.sums[shard].hessian
        return noise_of(newton, squares, hessian)

    cdef void square_shard(self, int shard, int worker) noexcept nogil:
        cdef const Derivative* values = self.values
        cdef i64 row, squares = 0
        for row in range(self.rows.first_row(shard), self.rows.first_row(shard + 1)):
            squares += square_of(gradient_in(values[row]))
        self.squares[shard] = squares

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
        elif self.rows.kind == POISSON:
            self.compute_as(POISSON, shard)
        elif self.rows.kind == GAMMA:
            self.compute_as(GAMMA, shard)
        elif self.rows.kind == TWEEDIE:
            self.compute_as(TWEEDIE, shard)
        else:
            if self.output == 0:
                self.normalise(shard)
            self.compute_as(SOFTMAX, shard)

    cdef void normalise(self, int shard) noexcept nogil:
        cdef i64 first = self.rows.first_row(shard), n = self.rows.first_row(shard + 1) - first
        fill_normalisers(
            self.rows.scores + first, self.rows.n_rows, self.rows.n_outputs, n, self.normalisers + first
        )

    cdef inline void compute_as(self, int kind, int shard) noexcept nogil:
        if self.rows.weights:
            self.compute_weighted_as(kind, True, shard)
        else:
            self.compute_weighted_as(kind, False, shard)

    cdef inline void compute_weighted_as(self, int kind, bint weighted, int shard) noexcept nogil:
        cdef const double* scores = self.rows.scores + self.output * self.rows.n_rows
        cdef const double* normalisers = self.normalisers
        cdef const double* labels = self.rows.labels_of(self.output)
        cdef const double* weights = self.rows.weights
        cdef Derivative* values = self.values
        cdef double setting = self.rows.settings[self.output], output = self.output
        cdef double score, label, weight, gradient, hessian
        cdef double gradient_scale = 1.0 / self.units[self.output].gradient
        cdef double hessian_scale = 1.0 / self.units[self.output].hessian
        cdef i64 row, first = self.rows.first_row(shard), end = self.rows.first_row(shard + 1)
        cdef i64 whole_gradient, whole_hessian
        cdef i64 gradient_peak = 0, hessian_peak = 0
        cdef u64 gradient_sum = 0, hessian_sum = 0  # these may wrap while the units are wrong
        for row in range(first, end):
            weight = weights[row] if weighted else 1.0
            score, label = scores[row], labels[row]
            if kind == SOFTMAX:
                score, label = score - normalisers[row], 1.0 if label == output else 0.0
            gradient = gradient_of(kind, setting, score, label) * weight
            hessian = hessian_of(kind, setting, score, label) * weight
            gradient_peak = max(gradient_peak, bits_of(magnitude(gradient)))
            hessian_peak = max(hessian_peak, bits_of(hessian))
            whole_gradient = nearest_units(gradient, gradient_scale)
            whole_hessian = units_above(hessian, hessian_scale)
            gradient_sum += whole_gradient
            hessian_sum += whole_hessian
            values[row] = (<u64>whole_hessian << 32) | (whole_gradient & 0xFFFFFFFFULL)
        self.peaks[shard] = Peaks(gradient_peak, hessian_peak)
        self.sums[shard] = Sums(gradient_sum, hessian_sum, end - first)
