/* Twin of `binned_histogram` in `reference/histogram.py`. Most of a fit's time is spent here.
 *
 * A block sums one quantity (gradients or hessians) of one piece of a bud over one tile, in shared
 * memory. Only 32-bit atomics are native there, so a cell is two words: the low 32 bits of the sum,
 * and a word with the next 16 bits above a 16-bit count. 2^30 units · 2^16 rows fits 48 bits.
 */

constexpr int LONGEST_HISTOGRAM_PIECE = 65535;
constexpr int PLANE = CODES * TILE;
constexpr int THREADS_A_ROW = 4; /* each takes eight of a tile's codes, in one load */
constexpr int ROWS_IN_FLIGHT = 4;
static_assert(2 * PLANE * sizeof(u32) == MOST_SHARED_BYTES, "two words a cell");

/* A tile's planes in global memory. The last exists only where hessians vary. */
enum { COUNTS, GRADIENTS, HESSIANS };

DEVICE i64 tile_start(const Growth& growth, const Bins& bins, i64 slot, i64 tile) {
    return (slot * bins.n_tiles + tile) * (1 + growth.n_quantities) * PLANE;
}

/* Add a row's quantity to eight features. A feature owns a bank of shared memory, and each of the
 * warp's eight rows begins at a different feature, so no two lanes ever want the same bank. */
DEVICE void include(u32* low, u32* high, u64 codes, int quantity) {
    int first_feature = lane() % THREADS_A_ROW * 8, turn = lane() / THREADS_A_ROW;
    u64 turned = codes >> 8 * turn | codes << (64 - 8 * turn) % 64;
    u32 cells[8], before[8];
#pragma unroll
    for (int k = 0; k < 8; k++) {
        cells[k] = (u32)(turned >> 8 * k & 255) * TILE + first_feature + (k + turn) % 8;
        before[k] = atomicAdd(low + cells[k], (u32)quantity);
    }
    u32 sign_and_count = quantity < 0 ? 0xFFFF0001u : 1u;
#pragma unroll
    for (int k = 0; k < 8; k++) {
        bool carries = before[k] + (u32)quantity < before[k];
        atomicAdd(high + cells[k], sign_and_count + (carries ? 0x10000u : 0u));
    }
}

/* Blocks that read the same rows are neighbours, so that they find them in the cache. */
KERNEL(1024) build_histograms(Growth growth, Batch batch, Bins bins) {
    u32 blocks_a_piece = (u32)(bins.n_tiles * growth.n_quantities);
    if (blockIdx.x / blocks_a_piece >= (u32)growth.progress->n_histogram_pieces) return;
    Piece piece = batch.histogram_pieces[blockIdx.x / blocks_a_piece];
    u32 tile = blockIdx.x % blocks_a_piece / (u32)growth.n_quantities;
    u32 quantity = blockIdx.x % (u32)growth.n_quantities;

    u32 *low = (u32*)dynamic_shared, *high = low + PLANE;
    for (int cell = threadIdx.x; cell < PLANE; cell += blockDim.x) low[cell] = high[cell] = 0;
    __syncthreads();

    const u64* codes = (const u64*)code_at(bins, 0, tile * TILE) + threadIdx.x % THREADS_A_ROW;
    const int* quantities = growth.derivatives + quantity * bins.n_rows;
    const int* order = batch.order + piece.begin;
    int n_rows = piece.end - piece.begin, stride = blockDim.x / THREADS_A_ROW;
    for (int first = threadIdx.x / THREADS_A_ROW; first < n_rows;
         first += stride * ROWS_IN_FLIGHT) {
        u64 row_codes[ROWS_IN_FLIGHT];
        int row_quantities[ROWS_IN_FLIGHT];
#pragma unroll
        for (int k = 0; k < ROWS_IN_FLIGHT; k++) { /* no branch, so that the loads overlap */
            i64 row = order[lesser(first + k * stride, n_rows - 1)];
            row_codes[k] = codes[row * THREADS_A_ROW], row_quantities[k] = quantities[row];
        }
#pragma unroll
        for (int k = 0; k < ROWS_IN_FLIGHT; k++)
            if (first + k * stride < n_rows) include(low, high, row_codes[k], row_quantities[k]);
    }
    __syncthreads();

    i64* planes = batch.histograms + tile_start(growth, bins, piece.group, tile);
    for (int cell = threadIdx.x; cell < PLANE; cell += blockDim.x) {
        int count = high[cell] & 0xFFFF;
        if (count == 0) continue;
        i64 sum = (i64)((int)high[cell] >> 16) * (1LL << 32) + low[cell];
        add_to(planes + (GRADIENTS + quantity) * PLANE + cell, sum);
        if (quantity == 0) add_to(planes + COUNTS * PLANE + cell, count);
    }
}

/* `unit_below(1.0)` is 2^-29. */
constexpr i64 UNITS_IN_ONE = 1 << 29;

DEVICE Sums sums_in(const Growth& growth, const i64* planes, int cell) {
    i64 count = planes[COUNTS * PLANE + cell];
    i64 hessian = growth.n_quantities == 2 ? planes[HESSIANS * PLANE + cell] : count * UNITS_IN_ONE;
    return {planes[GRADIENTS * PLANE + cell], hessian, count};
}

/* Some of a feature's cells in a derived bud's histogram. Integers make the subtraction exact. */
template <int N_CODES>
DEVICE void derive(const Growth& growth, const i64* __restrict__ parent,
                   const i64* __restrict__ sibling, i64* __restrict__ own, int first_cell) {
    for (int plane = 0; plane <= growth.n_quantities; plane++) {
#pragma unroll
        for (int k = 0; k < N_CODES; k++) {
            int cell = plane * PLANE + first_cell + k * TILE;
            own[cell] = parent[cell] - sibling[cell];
        }
    }
}
