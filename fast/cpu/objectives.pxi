# Twin of `reference/objectives.py`: the gradients and hessians of the training rows.

ctypedef i64 Derivative  # a row's gradient in the low half and its hessian in the high half

cdef enum:
    UNIT_HESSIAN_BITS = 29  # a hessian of 1 is 2^29 units
    INTERLEAVED_ROWS = 64


cdef inline i64 gradient_in(Derivative derivative) noexcept nogil:
    return <int32_t>derivative


cdef inline i64 hessian_in(Derivative derivative) noexcept nogil:
    return <u64>derivative >> 32


cdef inline Derivative derivative_of(i64 gradient, i64 hessian) noexcept nogil:
    return (<u64>hessian << 32) | (gradient & 0xFFFFFFFFULL)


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
    cdef int output, width  # the next tree serves so many outputs, from this one on
    cdef Derivative* values  # output after output
    cdef Derivative* by_row  # the same, row after row, as `add_row` takes them
    cdef int row_size
    cdef bint has_unit_hessian
    cdef Units* units  # of each output
    cdef uint8_t* is_due  # for each output of the tree, whether the next pass computes it
    cdef double* normalisers
    cdef bint follows  # whether another's normalisers serve, and the next output is not known
    cdef const double* supplied  # under SUPPLIED, all outputs' gradients and then their hessians
    cdef Peaks* peaks  # of each output of the tree, in each shard
    cdef Sums* sums
    cdef Sums* squares  # of each shard, in the place of the gradients
    cdef int squared

    def __init__(self, ScoredSet rows, params, supplied):
        self.rows, self.arena = rows, Arena()
        self.supplied = <double*>self.arena.keep(supplied)
        self.width = rows.n_outputs if params.vector_leaves else 1
        self.values = self.by_row = <Derivative*>rows.scratch
        if self.width > 1:
            self.row_size = (self.width + 4) & -4
            self.values = <Derivative*>self.arena.take(rows.n_rows * self.width * sizeof(Derivative))
            self.by_row = <Derivative*>self.arena.zeros(rows.n_rows * self.row_size * sizeof(Derivative))
        self.has_unit_hessian = (
            rows.kind in (MSE, MAE, HUBER, QUANTILE) and not rows.weights and params.sampler != "goss"
        )
        self.units = <Units*>self.arena.keep(np.full((rows.n_outputs, 2), unit_below(1.0)))
        self.is_due = <uint8_t*>self.arena.take(self.width)
        if rows.kind == SOFTMAX:
            self.normalisers = <double*>self.arena.take(rows.n_rows * sizeof(double))
        self.peaks = <Peaks*>self.arena.take(self.width * rows.n_shards * sizeof(Peaks))
        self.sums = <Sums*>self.arena.take(self.width * rows.n_shards * sizeof(Sums))
        self.squares = <Sums*>self.arena.take(rows.n_shards * sizeof(Sums))

    cdef inline Derivative* values_of(self, int place) noexcept nogil:
        return self.values + place * self.rows.n_rows

    cdef void turn_to(self, int output) noexcept nogil:
        """Let the next pass compute the tree that begins with this output."""
        self.output = output
        memset(self.is_due, not self.follows, self.width)

    cdef int compute(self) except -1 nogil:
        memset(self.is_due, True, self.width)
        return self.pass_over_rows()

    cdef int pass_over_rows(self) except -1 nogil:
        return self.rows.crew.run(<Task>Derivatives.compute_shard, <void*>self, self.rows.n_shards)

    cdef int settle(self) except -1 nogil:
        """After every shard has been computed, compute again the outputs whose units were wrong."""
        cdef Units used, right
        cdef int place
        cdef bint is_any_due = False
        for place in range(self.width):
            used = self.units[self.output + place]
            self.find_units(place, &right)
            self.is_due[place] = used.gradient != right.gradient or used.hessian != right.hessian
            is_any_due |= self.is_due[place]
            self.units[self.output + place] = right
        return self.pass_over_rows() if is_any_due else 0

    cdef int find_units(self, int place, Units* units) except -1 nogil:
        cdef const Peaks* peaks = self.peaks + place * self.rows.n_shards
        cdef Peaks top = Peaks(0, 0)
        cdef int shard
        for shard in range(self.rows.n_shards):
            top = Peaks(max(top.gradient, peaks[shard].gradient), max(top.hessian, peaks[shard].hessian))
        self.rows.crew.merge(&top, 2, MAXIMA)
        units[0] = Units(unit_below(from_bits(top.gradient)), unit_below(from_bits(top.hessian)))
        return 0

    cdef double noise(self, Newton newton, int place) except? -1 nogil:
        """`noise` in `reference/categories.py`."""
        cdef Sums total = Sums(0, 0, 0)
        cdef int shard
        self.squared = place
        self.rows.crew.run(<Task>Derivatives.square_shard, <void*>self, self.rows.n_shards)
        for shard in range(self.rows.n_shards):
            total = sums_plus(total, self.squares[shard])
        self.rows.crew.merge(&total, 3, SUMS)
        return noise_of(newton, total.gradient, total.hessian)

    cdef void square_shard(self, int shard, int worker) noexcept nogil:
        cdef const Derivative* values = self.values_of(self.squared)
        cdef i64 row, squares = 0, hessian = 0
        for row in range(self.rows.first_row(shard), self.rows.first_row(shard + 1)):
            squares += square_of(gradient_in(values[row]))
            hessian += hessian_in(values[row])
        self.squares[shard] = Sums(squares, hessian, 0)

    cdef void interleave(self, i64 first, i64 end) noexcept nogil:
        """Make `by_row` ready: 32 bits for each gradient and hessian, and then a 1 for the count."""
        cdef const Derivative* values
        cdef int32_t* halves = <int32_t*>self.by_row
        cdef i64 row, last, stride = 2 * self.row_size
        cdef int place, width = self.width
        while width > 1 and first < (last := min(end, first + INTERLEAVED_ROWS)):
            for place in range(width):
                values = self.values_of(place)
                for row in range(first, last):
                    halves[row * stride + 2 * place] = gradient_in(values[row])
                    halves[row * stride + 2 * place + 1] = hessian_in(values[row])
            for row in range(first, last):
                halves[row * stride + 2 * width] = 1
            first = last

    cdef void compute_shard(self, int shard, int worker) noexcept nogil:
        cdef int place
        if self.rows.kind == SOFTMAX and self.output == 0 and self.is_due[0] and not self.follows:
            self.normalise(shard, worker)
        for place in range(self.width):
            if self.is_due[place]:
                self.compute_output(shard, place)

    cdef void compute_output(self, int shard, int place) noexcept nogil:
        if self.rows.kind == MSE:
            self.compute_as(MSE, shard, place)
        elif self.rows.kind == LOGLOSS:
            self.compute_as(LOGLOSS, shard, place)
        elif self.rows.kind == MAE:
            self.compute_as(MAE, shard, place)
        elif self.rows.kind == HUBER:
            self.compute_as(HUBER, shard, place)
        elif self.rows.kind == QUANTILE:
            self.compute_as(QUANTILE, shard, place)
        elif self.rows.kind == POISSON:
            self.compute_as(POISSON, shard, place)
        elif self.rows.kind == GAMMA:
            self.compute_as(GAMMA, shard, place)
        elif self.rows.kind == TWEEDIE:
            self.compute_as(TWEEDIE, shard, place)
        elif self.rows.kind == SUPPLIED:
            self.compute_as(SUPPLIED, shard, place)
        else:
            self.compute_as(SOFTMAX, shard, place)

    def normalise_all(self):
        """Begin a round for those that follow."""
        with nogil:
            self.rows.crew.run(<Task>Derivatives.normalise, <void*>self, self.rows.n_shards)

    cdef void normalise(self, int shard, int worker) noexcept nogil:
        cdef i64 first = self.rows.first_row(shard), n = self.rows.first_row(shard + 1) - first
        fill_normalisers(
            self.rows.scores + first, self.rows.n_rows, self.rows.n_outputs, n, self.normalisers + first
        )

    cdef inline void compute_as(self, int kind, int shard, int place) noexcept nogil:
        if self.rows.weights:
            self.compute_weighted_as(kind, True, shard, place)
        else:
            self.compute_weighted_as(kind, False, shard, place)

    cdef inline void compute_weighted_as(self, int kind, bint weighted, int shard, int place) noexcept nogil:
        cdef int output = self.output + place
        cdef const double* scores = self.rows.scores + output * self.rows.n_rows
        cdef const double* normalisers = self.normalisers
        cdef const double* labels = self.rows.labels_of(output)
        cdef const double* weights = self.rows.weights
        cdef const double* gradients = self.supplied + output * self.rows.n_rows
        cdef const double* hessians = gradients + self.rows.n_outputs * self.rows.n_rows
        cdef Derivative* values = self.values_of(place)
        cdef double setting = self.rows.settings[output], own_class = output
        cdef double score, label, weight, gradient, hessian
        cdef double gradient_scale = 1.0 / self.units[output].gradient
        cdef double hessian_scale = 1.0 / self.units[output].hessian
        cdef i64 row, first = self.rows.first_row(shard), end = self.rows.first_row(shard + 1)
        cdef i64 whole_gradient, whole_hessian
        cdef i64 gradient_peak = 0, hessian_peak = 0
        cdef u64 gradient_sum = 0, hessian_sum = 0  # these may wrap while the units are wrong
        for row in range(first, end):
            weight = weights[row] if weighted else 1.0
            score, label = scores[row], labels[row]
            if kind == SOFTMAX:
                score, label = score - normalisers[row], 1.0 if label == own_class else 0.0
            gradient = gradient_of(kind, setting, score, label) * weight
            hessian = hessian_of(kind, setting, score, label) * weight
            if kind == SUPPLIED:
                gradient, hessian = gradients[row] * weight, hessians[row] * weight
            gradient_peak = max(gradient_peak, bits_of(magnitude(gradient)))
            hessian_peak = max(hessian_peak, bits_of(hessian))
            whole_gradient = nearest_units(gradient, gradient_scale)
            whole_hessian = units_above(hessian, hessian_scale)
            gradient_sum += whole_gradient
            hessian_sum += whole_hessian
            values[row] = derivative_of(whole_gradient, whole_hessian)
        self.peaks[place * self.rows.n_shards + shard] = Peaks(gradient_peak, hessian_peak)
        self.sums[place * self.rows.n_shards + shard] = Sums(gradient_sum, hessian_sum, end - first)
