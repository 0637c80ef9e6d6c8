/* What all kernels share: how they are declared, and how the lanes of a warp work together.
 *
 * `source.py` reads the declarations, so that the host repeats none of them:
 *   KERNEL(threads) name(...)   takes pointers, i64, u64, double, and structs of those, by value
 *   constexpr int NAME = 123;   is a constant that the host can look up
 *   SIZE_OF(Type, bytes);       lets the host allocate a type, and with `dtype_of` look into it
 *
 * Grids and blocks have one dimension. Lanes never assume that they run in step: they meet only in
 * the `_sync` functions, which all 32 of them reach.
 */

typedef unsigned char u8;
typedef unsigned short u16;
typedef unsigned int u32;

#define KERNEL(threads) extern "C" __global__ void __launch_bounds__(threads)
#define DEVICE static __device__ __forceinline__
#define SIZE_OF(type, bytes) static_assert(sizeof(type) == bytes, "the size of " #type)

constexpr int WARP = 32;
constexpr u32 ALL_LANES = 0xFFFFFFFFu;

/* Turing's limit, and the least of any supported card. Kernels that take it declare no other. */
constexpr int MOST_SHARED_BYTES = 65536;
extern __shared__ u64 dynamic_shared[];

/* A run of positions that belong to one group, and one block's share of the work on that group. */
struct Piece { int group, begin, end; };
SIZE_OF(Piece, 12);
SIZE_OF(Node, 64);
SIZE_OF(Sums, 24);

template <class T> DEVICE T lesser(T a, T b) { return a < b ? a : b; }
template <class T> DEVICE T greater(T a, T b) { return a > b ? a : b; }

DEVICE i64 thread_number() { return (i64)blockIdx.x * blockDim.x + threadIdx.x; }
DEVICE i64 thread_count() { return (i64)gridDim.x * blockDim.x; }
DEVICE int lane() { return threadIdx.x % WARP; }

/* How many of the lanes before this one have their bit set. */
DEVICE int votes_before(u32 votes) { return __popc(votes & ((1u << lane()) - 1)); }

/* How many of the `n` ascending values lie below `value`. */
template <class T> DEVICE i64 count_below(const T* ascending, i64 n, T value) {
    i64 below = 0;
    for (; n > 0; n /= 2)
        if (ascending[below + (n - 1) / 2] < value) below += (n + 1) / 2;
    return below;
}

DEVICE i64 warp_sum(i64 x) {
    for (int gap = WARP / 2; gap > 0; gap /= 2) x += __shfl_xor_sync(ALL_LANES, x, gap);
    return x;
}

/* The sum over the lanes before this one. */
DEVICE i64 warp_sum_before(i64 x) {
    i64 sum = x;
    for (int gap = 1; gap < WARP; gap *= 2) {
        i64 other = __shfl_sync(ALL_LANES, sum, (lane() + WARP - gap) % WARP);
        if (lane() >= gap) sum += other;
    }
    return sum - x;
}

DEVICE u64 warp_max(u64 x) {
    for (int gap = WARP / 2; gap > 0; gap /= 2) x = greater(x, __shfl_xor_sync(ALL_LANES, x, gap));
    return x;
}

/* CUDA has no signed 64-bit atomic addition, but the unsigned one gives the same bits. */
DEVICE i64 add_to(i64* total, i64 x) { return (i64)atomicAdd((u64*)total, (u64)x); }

DEVICE void add_warp_to(i64* total, i64 x) {
    x = warp_sum(x);
    if (lane() == 0 && x != 0) add_to(total, x);
}

DEVICE void raise_by_warp(u64* largest, u64 x) {
    x = warp_max(x);
    if (lane() == 0 && x != 0) atomicMax(largest, x);
}

/* The bits of a magnitude sort as it does, so the largest is found by comparing integers. */
DEVICE u64 size_bits(double x) { return (u64)bits_of(magnitude(x)); }
DEVICE double unit_for(u64 largest) { return unit_below(from_bits((i64)largest)); }
