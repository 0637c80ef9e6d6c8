/* Vector and processor intrinsics under plain names, at the width of the build's instruction set. */
#ifndef BONSAI_VECTOR_H
#define BONSAI_VECTOR_H

#include <stdint.h>

#include "scalar.h"

#ifdef __AVX2__
#include <immintrin.h>
#endif

#if defined(__AVX512F__)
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
typedef int32_t Halves __attribute__((vector_size(4 * WIDTH), aligned(4)));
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

VECTOR Ints mask_below(Ints a, Ints b) { return a < b; }

VECTOR Ints widened(const int32_t *halves) {
#if defined(__AVX2__) && !defined(__AVX512F__)
    return (Ints)_mm256_cvtepi32_epi64(_mm_loadu_si128((const __m128i *)halves));
#else
    return __builtin_convertvector(*(const Halves *)halves, Ints);
#endif
}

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

/* Copy those of 2 * WIDTH numbers whose bits are set, in order. It may write that many in all. */
VECTOR void keep_marked(const uint32_t *numbers, unsigned marks, uint32_t *kept) {
#if defined(__AVX512F__)
    _mm512_storeu_si512(kept, _mm512_maskz_compress_epi32(marks, _mm512_loadu_si512(numbers)));
#elif defined(__AVX2__)
    /* The places of the set bits of a nibble, a byte each. Some processors' pext is too slow. */
    static const uint32_t places[16] = {0, 0, 1, 0x100, 2, 0x200, 0x201, 0x20100, 3, 0x300, 0x301,
                                        0x30100, 0x302, 0x30200, 0x30201, 0x3020100};
    u64 high = places[marks >> 4 & 15] + 0x4040404;
    u64 both = places[marks & 15] | high << 8 * __builtin_popcount(marks & 15);
    __m256i order = _mm256_cvtepu8_epi32(_mm_cvtsi64_si128(both));
    __m256i values = _mm256_loadu_si256((const __m256i *)numbers);
    _mm256_storeu_si256((__m256i *)kept, _mm256_permutevar8x32_epi32(values, order));
#else
    for (int place = 0; place < 2 * WIDTH; place++) {
        uint32_t number = numbers[place];
        *kept = number;
        kept += marks >> place & 1;
    }
#endif
}

VECTOR int count_marks(unsigned marks) {
#ifdef __AVX2__
    return __builtin_popcount(marks);
#else
    return 0x4332322132212110 >> 4 * marks & 7;
#endif
}

VECTOR int count_bits(u64 word) { return __builtin_popcountll(word); }
VECTOR int lowest_bit(u64 word) { return __builtin_ctzll(word); }

VECTOR Pair make_pair(i64 first, i64 second) { return (Pair){first, second}; }

/* The byte that lies `place` bytes into the word in memory, shifted left: a rotation and a mask. */
VECTOR u64 byte_shifted(u64 word, int place, int shift) {
    int turn = (8 * (__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__ ? place : 7 - place) - shift) & 63;
    u64 turned = word >> turn | word << (-turn & 63);
    __asm__("" : "+r"(turned)); /* or the compiler would copy and shift, one instruction more */
    return turned & 255 << shift;
}

/* The same address, though the compiler cannot tell. It then folds base + offset into both a load
 * and a store, and spends no instruction on sharing that sum between them. */
VECTOR void *disguised(void *address) {
    __asm__("" : "+r"(address));
    return address;
}

/* How many of 16 ascending numbers are below x, which the last is not. None is below NaN. */
VECTOR int floats_below(const float *numbers, float x) {
#if defined(__AVX512F__)
    __m512 all = _mm512_loadu_ps(numbers);
    return __builtin_popcount(_mm512_cmp_ps_mask(_mm512_set1_ps(x), all, _CMP_GT_OQ));
#elif defined(__AVX2__)
    __m256 low = _mm256_cmp_ps(_mm256_set1_ps(x), _mm256_loadu_ps(numbers), _CMP_GT_OQ);
    __m256 high = _mm256_cmp_ps(_mm256_set1_ps(x), _mm256_loadu_ps(numbers + 8), _CMP_GT_OQ);
    return __builtin_popcount(_mm256_movemask_ps(low) << 8 | _mm256_movemask_ps(high));
#else
    int count = 4 * ((numbers[3] < x) + (numbers[7] < x) + (numbers[11] < x));
    return count + (numbers[count] < x) + (numbers[count + 1] < x) + (numbers[count + 2] < x);
#endif
}

VECTOR int doubles_below(const double *numbers, double x) {
#if defined(__AVX512F__)
    __mmask8 low = _mm512_cmp_pd_mask(_mm512_set1_pd(x), _mm512_loadu_pd(numbers), _CMP_GT_OQ);
    __mmask8 high = _mm512_cmp_pd_mask(_mm512_set1_pd(x), _mm512_loadu_pd(numbers + 8), _CMP_GT_OQ);
    return __builtin_popcount(_mm512_kunpackb(high, low));
#else
    int count = 4 * ((numbers[3] < x) + (numbers[7] < x) + (numbers[11] < x));
    return count + (numbers[count] < x) + (numbers[count + 1] < x) + (numbers[count + 2] < x);
#endif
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
