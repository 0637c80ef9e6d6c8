# Ceilings on the gain of any set of categories, which spare most features their ranking.
#
# Plot the sums (H, G) of every set. The points fill a convex figure, whose lower edge takes the
# groups in the order of their slopes G / H. The children's scores are at most a convex function of
# the point, so they are greatest at a corner of any polygon around that figure.

cdef enum:
    HULL_BANDS = 64  # of slopes, each of which encloses its part of the edge in a triangle
    LEAST_HULL_GROUPS = 100  # fewer are ranked as soon


cdef inline double both_sides(Sums left, Sums right, double g, double h, double l2) noexcept nogil:
    """G² / (H + λ) of the two sides, once (h, g) has moved from the right to the left."""
    cdef double low = <double>left.gradient + g, high = <double>right.gradient - g
    return low * low / (<double>left.hessian + h + l2) + high * high / (<double>right.hessian - h + l2)


cdef double hull_ceiling(
    const Search* search, const Tally* tallies, const Rank* ranks, i64 n, Sums others, double low, double high
) noexcept nogil:
    """In the units of the sums. Each rank's `ratio` is its slope, and all lie from `low` to `high`."""
    cdef Sums bands[HULL_BANDS]
    cdef Sums left = Sums(0, 0, 0), right = search.node
    cdef double scale = (HULL_BANDS - 0.5) / (high - low), ceiling = 0.0, slope, h
    cdef double l2 = search.newton.l2 / search.newton.hessian_unit + 2.0**-60
    cdef i64 i, band
    memset(bands, 0, sizeof(bands))
    if others.count:
        bands[<i64>((slope_of(others) - low) * scale)] = others
    for i in range(n):
        band = <i64>((ranks[i].ratio - low) * scale)
        bands[band] = sums_plus(bands[band], tallies[ranks[i].place].sums)
    for band in range(HULL_BANDS):
        if bands[band].count:
            slope = low + band / scale
            h = ((slope + 1.0 / scale) * bands[band].hessian - bands[band].gradient) * scale
            h = clamp(h, 0.0, bands[band].hessian)
            ceiling = max(ceiling, both_sides(left, right, slope * h, h, l2))
            left, right = sums_plus(left, bands[band]), sums_minus(right, bands[band])
            ceiling = max(ceiling, both_sides(left, right, 0.0, 0.0, l2))
    return ceiling + 2.0**-30 * max(low * low, high * high) * search.node.hessian  # for roundings


cdef inline double slope_of(Sums sums) noexcept nogil:
    return <double>sums.gradient / <double>sums.hessian


cdef bint may_score(
    const Search* search, const Tally* tallies, Rank* ranks, i64 n, double wanted
) noexcept nogil:
    """Whether any set of the listed tallies and the other rows may give children of such a score."""
    cdef Newton newton = search.newton
    cdef Sums sums, others = search.node
    cdef double apart = 0.0, low = INFINITY, high = -INFINITY, slope
    cdef i64 i
    if not has_moderate_units(newton):
        return True
    wanted = wanted / (newton.gradient_unit / newton.hessian_unit * newton.gradient_unit)
    for i in range(n + 1):
        sums = tallies[ranks[i].place].sums if i < n else others
        if sums.count:
            ranks[i].ratio = slope = slope_of(sums)
            apart += sums.gradient * slope
            low, high = min(low, slope), max(high, slope)
        if i < n:
            others = sums_minus(others, sums)
    # No two sides score more than all groups would apart. Without curvature that is not finite.
    if apart * (1.0 + 2.0**-30) < wanted:
        return False
    if n < LEAST_HULL_GROUPS or not (apart < INFINITY and high - low > 2.0**-20 * max(-low, high)):
        return True
    return not hull_ceiling(search, tallies, ranks, n, others, low, high) < wanted
