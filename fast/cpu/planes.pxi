# Planes: one bit for each row of a band, so that one instruction serves hundreds of rows.
#
# A plane is a cache line of 16 words, and row 16·b + w is bit b of word w. That is the order in
# which comparisons of adjacent values fill it.

cdef extern from "planes.h" nogil:
    enum: BIT_LANES, BYTE_FLIP

    # Declared as a number so that Cython passes its arithmetic on to C, which does it by lane.
    ctypedef unsigned int Bits

    Bits all_bits(uint32_t word)
    Bits floats_above(const float* numbers, float x)
    Bits doubles_above(const double* numbers, double x)
    Bits floats_missing(const float* numbers)
    Bits doubles_missing(const double* numbers)
    void turn_floats(const float* source, i64 source_pitch, float* target, i64 target_pitch)
    void turn_doubles(const double* source, i64 source_pitch, double* target, i64 target_pitch)
    void add_four(double* sums, double a, double b, double c, double d)


cdef enum:
    PLANE_ROWS = 512
    PLANE_WORDS = 16
    PLANE_PARTS = PLANE_WORDS // BIT_LANES  # the vectors that make a plane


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


cdef inline uint8_t* bytes_of_run(const Bits* transposed, size_t run) noexcept nogil:
    """The byte that `transpose_bits` has for row 16·run. The next 15 rows' follow, four apart."""
    return <uint8_t*>transposed + run % 8 * CACHE_LINE + (run // 8 ^ BYTE_FLIP)
