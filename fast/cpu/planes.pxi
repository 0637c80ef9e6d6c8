# Planes: one bit for each row of a band, so that one instruction serves hundreds of rows.
#
# A plane is a cache line. A band has eight *runs* of 64 rows, and run r has bit r of each byte.

cdef extern from "planes.h" nogil:
    enum: BIT_LANES

    # Declared as a number so that Cython passes its arithmetic on to C, which does it by lane.
    ctypedef unsigned int Bits

    Bits all_bits(uint32_t word)
    size_t byte_of(uint32_t word, int place)
    Bits mark_floats(const float* numbers, float x, bint if_nan)
    Bits mark_doubles(const double* numbers, double x, bint if_nan)
    Bits in_order(Bits marks)
    Bits search_pivots(const float* pivots, const float* numbers)
    Bits count_rungs(const float* rungs, const uint32_t* starts, const float* numbers)
    void turn_floats(const float* source, i64 source_pitch, float* target, i64 target_pitch)
    void turn_doubles(const double* source, i64 source_pitch, double* target, i64 target_pitch)
    void add_four(double* sums, double a, double b, double c, double d)


cdef enum:
    PLANE_ROWS = 512
    RUN_ROWS = 64
    PART_ROWS = 4 * BIT_LANES  # of a run
    PLANE_PARTS = RUN_ROWS // PART_ROWS  # the vectors that make a plane


cdef inline void swap_bits(Bits* low, Bits* high, int shift, uint32_t mask) noexcept nogil:
    cdef Bits differing = (low[0] >> shift ^ high[0]) & all_bits(mask)
    low[0] ^= differing << shift
    high[0] ^= differing


cdef inline void transpose_bits(const Bits* source, Bits* target) noexcept nogil:
    """Turn eight planes into a byte for each row, whose bit k is from plane k, or back again."""
    cdef Bits held[8]
    cdef int part, k
    for part in range(PLANE_PARTS):
        for k in range(8):
            held[k] = source[k * PLANE_PARTS + part]
        for k in range(4):
            swap_bits(&held[k], &held[k + 4], 4, 0x0F0F0F0F)
        for k in range(4):
            swap_bits(&held[k + (k & 2)], &held[k + (k & 2) + 2], 2, 0x33333333)
        for k in range(4):
            swap_bits(&held[2 * k], &held[2 * k + 1], 1, 0x55555555)
        for k in range(8):
            target[k * PLANE_PARTS + part] = held[k]
