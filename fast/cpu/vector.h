/* Vector and processor intrinsics under plain names, at the width of the build's instruction set. */
#ifndef BONSAI_VECTOR_H
#define BONSAI_VECTOR_H

#include <stdint.h>

#include "scalar.h"

#if defined(__AVX512F__)
#include <immintrin.h>
#define WIDTH 8
#define EVENS 0, 2, 4, 6, 8, 10, 12, 14
#define ODDS 1, 3, 5, 7, 9, 11, 13, 15
#elif defined(__AVX2__)
#define WIDTH 4
#define EVENS 0, 2, 4, 6
#define ODDS 1, 3, 5, 7
#else
#define WIDTH 2
#define EVENS 0, 2
#define ODDS 1, 3
#endif

#define VECTOR static inline __attribute__((always_inline))

typedef i64 Ints __attribute__((vector_size(8 * WIDTH), aligned(8)));
typedef u64 Words __attribute__((vector_size(8 * WIDTH), aligned(8)));
typedef double Floats __attribute__((vector_size(8 * WIDTH), aligned(8)));
typedef i64 Pair __attribute__((vector_size(16)));

#ifdef __clang__
#define SHUFFLE(a, b, places) __builtin_shufflevector(a, b, places)
#else
#define SHUFFLE(a, b, places) __builtin_shuffle(a, b, (Ints){places})
#endif

VECTOR Ints all_ints(i64 x) { return (Ints){0} + x; }
VECTOR Floats all_floats(double x) { return (Floats){0} + x; }
VECTOR Ints evens(Ints a, Ints b) { return SHUFFLE(a, b, EVENS); }
VECTOR Ints odds(Ints a, Ints b) { return SHUFFLE(a, b, ODDS); }

/* Exact below 2^51. */
VECTOR Floats small_to_floats(Ints x) {
#ifdef __AVX512DQ__
    return __builtin_convertvector(x, Floats);
#else
    return (Floats)(x + bits_of(ROUNDER)) - ROUNDER;
#endif
}

/* x >> 16. Only AVX-512 shifts signed words, so the others shift an unsigned one and subtract. */
VECTOR Ints drop_16_bits(Ints x) {
#ifdef __AVX512F__
    return x >> 16;
#else
    return (Ints)(((Words)x ^ SIGN_BIT) >> 16) - (1LL << 47);
#endif
}

/* max(best, x) in the lanes where low <= key <= high, and `best` in the others. */
VECTOR Floats max_within(Floats best, Floats x, Ints key, Ints low, Ints high) {
#ifdef __AVX512F__
    __mmask8 above = _mm512_cmpge_epi64_mask((__m512i)key, (__m512i)low);
    __mmask8 within = _mm512_mask_cmple_epi64_mask(above, (__m512i)key, (__m512i)high);
    return _mm512_mask_max_pd(best, within, best, x);
#else
    Ints take = (x > best) & ((Floats)((key - low) | (high - key) | bits_of(1.0)) > 0.0);
    return (Floats)(((Ints)x & take) | ((Ints)best & ~take));
#endif
}

VECTOR void add_pair(i64 *to, Pair pair) { *(Pair *)to += pair; }
VECTOR Pair make_pair(i64 first, i64 second) { return (Pair){first, second}; }

/* The byte that lies `place` bytes into the word in memory. */
VECTOR u64 byte_at(u64 word, int place) {
    return word >> 8 * (__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__ ? place : 7 - place) & 255;
}

VECTOR void prefetch(const void *address) { __builtin_prefetch(address, 0, 2); }

VECTOR void spin_pause(void) {
#ifdef __x86_64__
    __builtin_ia32_pause();
#endif
}

VECTOR i64 atomic_read(i64 *at) { return __atomic_load_n(at, __ATOMIC_ACQUIRE); }
VECTOR void atomic_write(i64 *at, i64 x) { __atomic_store_n(at, x, __ATOMIC_RELEASE); }
VECTOR i64 atomic_decrement(i64 *at) { return __atomic_sub_fetch(at, 1, __ATOMIC_ACQ_REL); }
VECTOR int atomic_replace(i64 *at, i64 old, i64 x) {
    return __atomic_compare_exchange_n(at, &old, x, 0, __ATOMIC_ACQ_REL, __ATOMIC_ACQUIRE);
}

#endif
