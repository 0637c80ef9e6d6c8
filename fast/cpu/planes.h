/* The vectors of `planes.pxi`. The AVX-512 build uses those of AVX2. */
#ifndef BONSAI_PLANES_H
#define BONSAI_PLANES_H

#include "vector.h"

#ifdef __AVX2__
#define BIT_LANES 8
#else
#define BIT_LANES 4
#endif

typedef uint32_t Bits __attribute__((vector_size(4 * BIT_LANES)));
typedef float Singles __attribute__((vector_size(4 * BIT_LANES), aligned(4)));
typedef double Doubles __attribute__((vector_size(4 * BIT_LANES), aligned(8)));

VECTOR Bits all_bits(uint32_t word) { return (Bits){0} + word; }

/* The byte that lies `place` bytes into the word in memory. */
VECTOR size_t byte_of(uint32_t word, int place) {
    return word >> 8 * (__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__ ? place : 3 - place) & 255;
}

/* For each byte of a vector, a number: all ones if that is above x or, with `if_nan`, is NaN.
 * AVX2 packs within halves, so the bytes are shuffled until they have been through `in_order`. */
#ifdef __AVX2__
VECTOR __m256i packed_bytes(const __m256i *marks) {
    __m256i low = _mm256_packs_epi32(marks[0], marks[1]);
    return _mm256_packs_epi16(low, _mm256_packs_epi32(marks[2], marks[3]));
}

VECTOR Bits mark_floats(const float *at, float x, int if_nan) {
    const Singles *numbers = (const Singles *)at;
    __m256i marks[4];
    for (int i = 0; i < 4; i++)
        marks[i] = (__m256i)(if_nan ? numbers[i] != numbers[i] : numbers[i] > x);
    return (Bits)packed_bytes(marks);
}

VECTOR Bits mark_doubles(const double *at, double x, int if_nan) {
    __m256i marks[4];
    for (int i = 0; i < 4; i++, at += 8) {
        Doubles a = _mm256_loadu2_m128d(at + 4, at), b = _mm256_loadu2_m128d(at + 6, at + 2);
        __m256 first = (__m256)(if_nan ? a != a : a > x), second = (__m256)(if_nan ? b != b : b > x);
        marks[i] = (__m256i)_mm256_shuffle_ps(first, second, 0x88);
    }
    return (Bits)packed_bytes(marks);
}

VECTOR Bits in_order(Bits marks) {
    __m256i places = _mm256_setr_epi32(0, 4, 1, 5, 2, 6, 3, 7);
    return (Bits)_mm256_permutevar8x32_epi32((__m256i)marks, places);
}
#else
#define MARK(name, real) \
    VECTOR Bits name(const real *at, real x, int if_nan) { \
        union { int8_t bytes[sizeof(Bits)]; Bits all; } marks; \
        _Pragma("omp simd") for (size_t i = 0; i < sizeof(Bits); i++) \
            marks.bytes[i] = (if_nan ? at[i] != at[i] : at[i] > x) ? -1 : 0; \
        return marks.all; \
    }
MARK(mark_floats, float)
MARK(mark_doubles, double)

VECTOR Bits in_order(Bits marks) { return marks; }
#endif

/* For each of BIT_LANES numbers, 8 times how many of 31 pivots are below it. None is below NaN.
 * The pivots are a search tree: the root is at 1, and the children of i are at 2i and 2i + 1. */
VECTOR Bits search_pivots(const float *pivots, const float *at) {
#ifdef __AVX2__
    const Singles x = *(const Singles *)at, *eights = (const Singles *)pivots;
    Bits place = all_bits(2) - (Bits)(pivots[1] < x);
    for (int level = 1; level < 3; level++) {
        __m256 four = _mm256_broadcast_ps((const __m128 *)pivots + level - 1);
        place += place - (Bits)(_mm256_permutevar_ps(four, (__m256i)place) < x);
    }
    place += place - (Bits)(_mm256_permutevar8x32_ps(eights[1], (__m256i)place) < x);
    __m256 low = _mm256_permutevar8x32_ps(eights[2], (__m256i)place);
    __m256 high = _mm256_permutevar8x32_ps(eights[3], (__m256i)place);
    place += place - (Bits)(_mm256_blendv_ps(low, high, (__m256)(place << 28)) < x);
#else
    Bits place;
    for (int lane = 0; lane < BIT_LANES; lane++) {
        size_t node = 1;
        for (int level = 0; level < 5; level++) node += node + (pivots[node] < at[lane]);
        place[lane] = node;
    }
#endif
    return (place - 32) * 8;
}

/* For each of BIT_LANES numbers, how many are below it of the eight rungs from its `starts` on. */
VECTOR Bits count_rungs(const float *rungs, const uint32_t *starts, const float *at) {
#ifdef __AVX2__
    __m256i marks[8];
    for (int i = 0; i < 8; i++) marks[i] = (__m256i)(*(const Singles *)(rungs + starts[i]) < at[i]);
    __m256i a = packed_bytes(marks), b = packed_bytes(marks + 4);
    __m256i crossed = _mm256_permute2x128_si256(a, b, 0x21);
    __m256i both = _mm256_add_epi8(_mm256_blend_epi32(a, b, 0xF0), crossed);
    __m256i pairs = _mm256_maddubs_epi16(_mm256_set1_epi8(1), both);
    return (Bits)_mm256_madd_epi16(pairs, _mm256_set1_epi16(-1));
#else
    Bits counts;
    for (int lane = 0; lane < BIT_LANES; lane++) {
        size_t count = 0;
        for (int step = 4; step; step /= 2)
            count += step * (rungs[starts[lane] + count + step - 1] < at[lane]);
        counts[lane] = count;
    }
    return counts;
#endif
}

/* Turn BIT_LANES rows of four floats into four rows of BIT_LANES. Pitches count numbers. */
VECTOR void turn_floats(const float *from, i64 from_pitch, float *to, i64 to_pitch) {
#ifdef __AVX2__
    __m256 r[4];
    for (int i = 0; i < 4; i++)
        r[i] = _mm256_loadu2_m128(from + (i + 4) * from_pitch, from + i * from_pitch);
    __m256 a = _mm256_unpacklo_ps(r[0], r[1]), b = _mm256_unpacklo_ps(r[2], r[3]);
    __m256 c = _mm256_unpackhi_ps(r[0], r[1]), d = _mm256_unpackhi_ps(r[2], r[3]);
    _mm256_storeu_ps(to, _mm256_shuffle_ps(a, b, 0x44));
    _mm256_storeu_ps(to + to_pitch, _mm256_shuffle_ps(a, b, 0xEE));
    _mm256_storeu_ps(to + 2 * to_pitch, _mm256_shuffle_ps(c, d, 0x44));
    _mm256_storeu_ps(to + 3 * to_pitch, _mm256_shuffle_ps(c, d, 0xEE));
#else
    for (int j = 0; j < 4; j++)
        for (int i = 0; i < BIT_LANES; i++) to[j * to_pitch + i] = from[i * from_pitch + j];
#endif
}

VECTOR void turn_doubles(const double *from, i64 from_pitch, double *to, i64 to_pitch) {
#ifdef __AVX2__
    for (int i = 0; i < BIT_LANES; i += 4)
        for (int j = 0; j < 4; j += 2) {
            const double *at = from + i * from_pitch + j;
            __m256d a = _mm256_loadu2_m128d(at + 2 * from_pitch, at);
            __m256d b = _mm256_loadu2_m128d(at + 3 * from_pitch, at + from_pitch);
            _mm256_storeu_pd(to + j * to_pitch + i, _mm256_unpacklo_pd(a, b));
            _mm256_storeu_pd(to + (j + 1) * to_pitch + i, _mm256_unpackhi_pd(a, b));
        }
#else
    for (int j = 0; j < 4; j++)
        for (int i = 0; i < BIT_LANES; i++) to[j * to_pitch + i] = from[i * from_pitch + j];
#endif
}

/* Add four numbers to as many adjacent sums. */
VECTOR void add_four(double *sums, double a, double b, double c, double d) {
#ifdef __AVX2__
    *(Doubles *)sums += (Doubles){a, b, c, d};
#else
    *(Doubles *)sums += (Doubles){a, b};
    *(Doubles *)(sums + 2) += (Doubles){c, d};
#endif
}

#endif
