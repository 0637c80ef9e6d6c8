# Twin of `reference/summation.py`. A `weights` of NULL stands for weights of 1.

cdef struct Extent:
    # As integers that sort like the numbers, because an integer maximum vectorises.
    i64 lowest, highest, largest_weighted


cdef struct Limbs:
    i64 high, low


cdef inline double weight_at(const double* weights, i64 row) noexcept nogil:
    return weights[row] if weights else 1.0


cdef inline const double* weights_from(const double* weights, i64 row) noexcept nogil:
    return weights + row if weights else NULL


cdef inline double from_key(i64 key) noexcept nogil:
    return from_bits(sort_key(key))


cdef Extent extent_of(const double* values, const double* weights, i64 n) noexcept nogil:
    cdef i64 i, key, lowest = bits_of(INFINITY), highest = sort_key(bits_of(-INFINITY)), largest = 0
    for i in range(n):
        key = sort_key(bits_of(values[i]))
        lowest, highest = min(lowest, key), max(highest, key)
        largest = max(largest, bits_of(magnitude(values[i] * weight_at(weights, i))))
    return Extent(lowest, highest, largest)


cdef Limbs limbs_of(const double* values, const double* weights, i64 n, double unit) noexcept nogil:
    cdef i64 i, high = 0, low = 0
    cdef double scale = 1.0 / unit
    for i in range(n):
        high += nearest_units(values[i] * weight_at(weights, i), scale)
        low += units_left(values[i] * weight_at(weights, i), scale)
    return Limbs(high, low)


cdef inline double unit_of(Extent extent) noexcept nogil:
    return unit_below(from_bits(extent.largest_weighted))


cdef inline double mean_within(double total, double weight, Extent extent) noexcept nogil:
    return clamp(total / weight, from_key(extent.lowest), from_key(extent.highest)) + 0.0


cdef double total_of(const double* values, const double* weights, i64 n, Extent extent) noexcept nogil:
    cdef Limbs limbs = limbs_of(values, weights, n, unit_of(extent))
    return join_limbs(limbs.high, limbs.low, unit_of(extent))


cdef double mean_of(const double* values, const double* weights, i64 n) noexcept nogil:
    """`mean`, on one thread."""
    cdef Extent extent = extent_of(values, weights, n)
    cdef double weight = total_of(weights, NULL, n, extent_of(weights, NULL, n)) if weights else n
    return mean_within(total_of(values, weights, n, extent), weight, extent)


@cython.final
cdef class Mean:
    """`mean`, by the crew, of any values over one set of weights."""

    cdef Crew crew
    cdef Arena arena
    cdef i64 n_rows, n_all_rows
    cdef int n_shards
    cdef const double* row_weights
    cdef double total_weight
    cdef const double* values
    cdef const double* weights
    cdef Extent extent
    cdef Extent* extents
    cdef Limbs* limbs

    def __init__(self, Crew crew, i64 n_rows, weights):
        self.crew, self.n_rows, self.arena = crew, n_rows, Arena()
        self.n_shards = count_shards(n_rows, crew.size)
        self.extents = <Extent*>self.arena.take(self.n_shards * sizeof(Extent))
        self.limbs = <Limbs*>self.arena.take(self.n_shards * sizeof(Limbs))
        self.row_weights = <double*>self.arena.keep(weights)
        self.n_all_rows = n_rows
        with nogil:
            crew.merge(&self.n_all_rows, 1, SUMS)
            self.total_weight = self.total(self.row_weights, NULL) if self.row_weights else self.n_all_rows

    cdef double of(self, const double* values) except? -1 nogil:
        cdef double total = self.total(values, self.row_weights)
        return mean_within(total, self.total_weight, self.extent)

    cdef double total(self, const double* values, const double* weights) except? -1 nogil:
        cdef int shard
        cdef Limbs limbs = Limbs(0, 0)
        self.values, self.weights = values, weights
        self.crew.run(<Task>Mean.measure_shard, <void*>self, self.n_shards)
        self.extent = self.extents[0]
        for shard in range(self.n_shards):
            self.extent = Extent(
                min(self.extent.lowest, self.extents[shard].lowest),
                max(self.extent.highest, self.extents[shard].highest),
                max(self.extent.largest_weighted, self.extents[shard].largest_weighted),
            )
        self.extent.lowest = ~self.extent.lowest
        self.crew.merge(&self.extent, 3, MAXIMA)
        self.extent.lowest = ~self.extent.lowest
        self.crew.run(<Task>Mean.sum_shard, <void*>self, self.n_shards)
        for shard in range(self.n_shards):
            limbs = Limbs(limbs.high + self.limbs[shard].high, limbs.low + self.limbs[shard].low)
        self.crew.merge(&limbs, 2, SUMS)
        return join_limbs(limbs.high, limbs.low, unit_of(self.extent))

    cdef void measure_shard(self, int shard, int worker) noexcept nogil:
        cdef i64 first = share_start(self.n_rows, self.n_shards, shard)
        cdef i64 n = share_start(self.n_rows, self.n_shards, shard + 1) - first
        self.extents[shard] = extent_of(self.values + first, weights_from(self.weights, first), n)

    cdef void sum_shard(self, int shard, int worker) noexcept nogil:
        cdef i64 first = share_start(self.n_rows, self.n_shards, shard)
        cdef i64 n = share_start(self.n_rows, self.n_shards, shard + 1) - first
        self.limbs[shard] = limbs_of(
            self.values + first, weights_from(self.weights, first), n, unit_of(self.extent)
        )


cdef double quantile_of(double* values, double* weights, i64 n, double alpha) noexcept nogil:
    """`quantile`, by selection instead of sorting. It reorders the values and their weights."""
    cdef double scale = 1.0 / unit_of(extent_of(weights, NULL, n)) if weights else 1.0
    cdef i64 i, total = whole_weight(weights, 0, n, scale), reached = 0, above = bits_of(INFINITY)
    cdef double share = alpha * <double>total
    cdef double low = first_to_reach(values, weights, n, scale, min(<i64>ceil(share), total))
    for i in range(n):
        reached += units_above(weight_at(weights, i) if values[i] <= low else 0.0, scale)
        above = min(above, sort_key(bits_of(values[i] if values[i] > low else INFINITY)))
    if reached > <i64>floor(share) or reached == total:
        return low + 0.0
    return (low + from_key(above)) / 2.0 + 0.0


cdef inline i64 whole_weight(const double* weights, i64 begin, i64 end, double scale) noexcept nogil:
    cdef i64 i, total = 0
    if not weights:
        return end - begin
    for i in range(begin, end):
        total += units_above(weights[i], scale)
    return total


cdef double first_to_reach(
    double* values, double* weights, i64 n, double scale, i64 needed
) noexcept nogil:
    """Quickselect. The pivots are drawn by hash, so no order of the values is a slow case."""
    cdef i64 begin = 0, end = n, middle, weight
    cdef u64 draw = 0
    cdef double pivot, a, b
    while True:
        a = values[begin + mix(n, draw) % (end - begin)]
        b = values[begin + mix(n, draw + 1) % (end - begin)]
        pivot = clamp(values[begin + mix(n, draw + 2) % (end - begin)], min(a, b), max(a, b))
        draw += 3
        middle = move_to_front(values, weights, begin, end, pivot, False)
        if middle == begin:  # the pivot is the least value: set its copies aside
            middle = move_to_front(values, weights, begin, end, pivot, True)
            if whole_weight(weights, begin, middle, scale) >= needed:
                return pivot
        weight = whole_weight(weights, begin, middle, scale)
        if weight >= needed:
            end = middle
        else:
            begin, needed = middle, needed - weight


cdef inline i64 move_to_front(
    double* values, double* weights, i64 begin, i64 end, double pivot, bint or_equal
) noexcept nogil:
    """Put the values below the pivot first, without a branch, and return where they end."""
    cdef i64 i, front = begin
    cdef double value
    for i in range(begin, end):
        value = values[i]
        values[i], values[front] = values[front], value
        if weights:
            weights[i], weights[front] = weights[front], weights[i]
        front += (value <= pivot) if or_equal else (value < pivot)
    return front


def weighted_mean(Crew crew, const double[::1] values, weights):
    """`mean`. A `weights` of None stands for weights of 1."""
    cdef Mean mean = Mean(crew, len(values), weights)
    cdef double result
    with nogil:
        result = mean.of(&values[0])
    return result
