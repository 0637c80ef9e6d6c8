# Twin of `ranking` in `reference/categories.py`: a stable sort of categories by their ratios.

cdef enum:
    FEW_RANKS = 24  # so many are sorted quickest by insertion


cdef struct Rank:
    double ratio
    i64 place  # in the list of tallies, which is in the order of the codes


cdef Rank* merge_sort(Rank* ranks, Rank* spare, i64 n) noexcept nogil:
    """Returns whichever of the two arrays holds the result."""
    cdef i64 width = 1, first, middle, end, low, high, out
    cdef bint takes_high
    while width < n:
        first = 0
        while first < n:
            middle, end = min(first + width, n), min(first + 2 * width, n)
            low, high, out = first, middle, first
            while low < middle and high < end:
                takes_high = ranks[high].ratio < ranks[low].ratio
                spare[out] = ranks[low + ((high - low) & -<i64>takes_high)]
                low, high, out = low + (not takes_high), high + takes_high, out + 1
            low = low if low < middle else high
            while out < end:
                spare[out] = ranks[low]
                low, out = low + 1, out + 1
            first = end
        ranks, spare, width = spare, ranks, 2 * width
    return ranks


cdef void insertion_sort(Rank* ranks, i64 n) noexcept nogil:
    cdef i64 i, place
    cdef Rank rank
    for i in range(1, n):
        rank, place = ranks[i], i
        while place and rank.ratio < ranks[place - 1].ratio:
            ranks[place] = ranks[place - 1]
            place -= 1
        ranks[place] = rank


cdef Rank* sort_ranks(Rank* ranks, Rank* spare, i64 n, uint32_t* ends) noexcept nogil:
    """Deal the ranks into 2·n buckets of equal width, which leaves most of them nearly in place."""
    cdef i64 i, bucket, first = 0, n_buckets = 2 * n
    cdef double low = INFINITY, high = -INFINITY
    if n <= FEW_RANKS:
        insertion_sort(ranks, n)
        return ranks
    for i in range(n):
        low, high = min(low, ranks[i].ratio), max(high, ranks[i].ratio)
    cdef double scale = (n_buckets - 1) / (high - low)
    if not 0.0 < scale < INFINITY:
        return merge_sort(ranks, spare, n)

    memset(ends, 0, (n_buckets + 1) * sizeof(uint32_t))
    for i in range(n):
        ends[<i64>((ranks[i].ratio - low) * scale) + 1] += 1
    for bucket in range(n_buckets):
        ends[bucket + 1] += ends[bucket]
    for i in range(n):
        bucket = <i64>((ranks[i].ratio - low) * scale)
        spare[ends[bucket]] = ranks[i]
        ends[bucket] += 1
    for bucket in range(n_buckets):
        if ends[bucket] - first > FEW_RANKS:
            if merge_sort(spare + first, ranks, ends[bucket] - first) == ranks:
                memcpy(spare + first, ranks, (ends[bucket] - first) * sizeof(Rank))
        first = ends[bucket]
    insertion_sort(spare, n)
    return spare
