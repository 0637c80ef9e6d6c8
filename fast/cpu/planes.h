/* The vectors of `planes.pxi`. The AVX-512 build uses those of AVX2. */
#ifndef BONSAI_PLANES_H
#define BONSAI_PLANES_H

#include "vector.h"

#ifdef __AVX2__
#define BIT_LANES 8
#else
#define BIT_LANES 4
#endif

/* Flips a byte's place in a 32-bit word between the order of significance and that of memory. */
#define BYTE_FLIP (__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__ ? 0 : 3)

typedef uint32_t Bits __attribute__((vector_size(4 * BIT_LANES)));
typedef float Singles __attribute__((vector_size(4 * BIT_LANES), aligned(4)));
typedef double Doubles __attribute__((vector_size(4 * BIT_LANES), aligned(8)));

VECTOR Bits all_bits(uint32_t word) { return (Bits){0} + word; }

/* The low halves of the lanes of two vectors of 64-bit marks. */
VECTOR Bits narrowed(Bits a, Bits b) {
#ifdef __AVX2__
    __m256 mixed = _mm256_shuffle_ps((__m256)a, (__m256)b, 0x88);
    return (Bits)_mm256_permute4x64_pd((__m256d)mixed, 0xD8);
#else
    return (Bits){a[0], a[2], b[0], b[2]};
#endif
}

/* All ones in the lanes of those of BIT_LANES numbers that are above x, or are NaN. */
VECTOR Bits floats_above(const float *at, float x) { return (Bits)(*(const Singles *)at > x); }
VECTOR Bits doubles_above(const double *at, double x) {
    const Doubles *halves = (const Doubles *)at;
    return narrowed((Bits)(halves[0] > x), (Bits)(halves[1] > x));
}
VECTOR Bits floats_missing(const float *at) {
    return (Bits)(*(const Singles *)at != *(const Singles *)at);
}
VECTOR Bits doubles_missing(const double *at) {
    const Doubles *halves = (const Doubles *)at;
    return narrowed((Bits)(halves[0] != halves[0]), (Bits)(halves[1] != halves[1]));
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
