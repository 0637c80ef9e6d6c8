# Twin of `reference/split.py`: the scan of one node and one output. `judge.pxi` has the others.

cdef enum:
    RUNGS = 256

cdef double UNDERFLOW = 2.0**-1000  # more than a ceiling on a gain can lose that way


cdef struct Ladder:
    # Running sums of a feature's present rows, with a rung for each bin that has any.
    i64 gradients[RUNGS]
    i64 hessians[RUNGS]
    i64 counts[RUNGS]
    int n_rungs
    Sums missing


cdef inline void set_rung(Ladder* ladder, i64 rung, Sums sums) noexcept nogil:
    ladder.gradients[rung] = sums.gradient
    ladder.hessians[rung] = sums.hessian
    ladder.counts[rung] = sums.count


cdef inline Sums rung_at(const Ladder* ladder, i64 rung) noexcept nogil:
    return Sums(ladder.gradients[rung], ladder.hessians[rung], ladder.counts[rung])


cdef inline void pad(Ladder* ladder, Sums node) noexcept nogil:
    """Fill up the last vector with rungs that have nothing on their right."""
    cdef int rung
    for rung in range(ladder.n_rungs, (ladder.n_rungs + WIDTH - 1) & -WIDTH):
        set_rung(ladder, rung, node)


cdef i64 fill_gains(
    Search search, const Ladder* ladder, Sums also_left, double direction, i64* gains
) noexcept nogil:
    """The bits of each rung's gain, and the greatest. Gains are 0 or more, so their bits sort."""
    cdef i64 rung, greatest = 0
    for rung in range((ladder.n_rungs + WIDTH - 1) & -WIDTH):
        gains[rung] = bits_of(
            split_gain(search, sums_plus(rung_at(ladder, rung), also_left), direction)
        )
        greatest = max(greatest, gains[rung])
    return greatest


cdef inline bint beats(double gain, int feature, const Split* best) noexcept nogil:
    """Features come in any order here, so a tie must be settled by their numbers."""
    return gain > best.gain or (gain == best.gain and feature < best.feature)


cdef int scan(
    const Search* search, Ladder* ladder, int feature, double direction, Split* best
) noexcept nogil:
    """`scan`. Returns the rung that is the new best, whose threshold the caller sets, or −1.

    The rung that holds all present rows needs no special case: with the missing rows on the right
    it is "missing against the rest", and otherwise its right side is empty and gains nothing.
    """
    cdef i64 to_left[RUNGS]
    cdef i64 to_right[RUNGS]
    cdef int rung
    cdef bint has_missing = ladder.missing.count > 0
    pad(ladder, search.node)
    cdef i64 greatest = fill_gains(search[0], ladder, Sums(0, 0, 0), direction, to_right)
    if has_missing:
        greatest = max(greatest, fill_gains(search[0], ladder, ladder.missing, direction, to_left))
    if not beats(from_bits(greatest), feature, best):
        return -1

    rung = 0
    while to_right[rung] != greatest and not (has_missing and to_left[rung] == greatest):
        rung += 1
    best.gain, best.feature, best.left = from_bits(greatest), feature, rung_at(ladder, rung)
    best.set_size = 0
    if not has_missing:
        best.missing_left = 2 * best.left.count >= search.node.count
    else:
        best.missing_left = to_left[rung] == greatest
        if best.missing_left:
            best.left = sums_plus(best.left, ladder.missing)
    return rung


cdef inline bint holds_all_present(const Search* search, const Ladder* ladder, int rung) noexcept nogil:
    return ladder.counts[rung] + ladder.missing.count == search.node.count
