/* Twin of `Histogram` in `reference/histogram.py`. Most of a fit's time is spent here.
 *
 * A block sums one quantity (an output's gradients or hessians) of one piece of a bud, in shared
 * memory. Only 32-bit atomics are native there, so a cell is two words: the low 32 bits of the sum,
 * and a word with the next 16 bits above a 16-bit count. 2^30 units · 2^16 rows fits 48 bits.
 *
 * In global memory a histogram has a plane of counts, and then a plane for each quantity.
 */

constexpr int LONGEST_HISTOGRAM_PIECE = 65535;
constexpr int SHARED_CELLS = 8192;
constexpr int THREADS_A_ROW = 4; /* each takes eight of a tile's codes, in one load */
constexpr int ROWS_IN_FLIGHT = 4;
static_assert(SHARED_CELLS == CODES * TILE && SHARED_CELLS * 8 == MOST_SHARED_BYTES, "a tile fits");

DEVICE i64 slot_size(const Growth& growth) { return (1 + growth.n_quantities) * growth.n_cells; }

DEVICE Sums sums_in(const Growth& growth, const Batch& batch, int bud, i64 output, i64 cell) {
    i64 slot = bud - first_bud(growth, batch);
    const i64* counts = batch.histograms + slot * slot_size(growth) + cell;
    const i64* gradients = counts + (1 + output) * growth.n_cells;
    const i64* hessians = gradients + growth.n_outputs * growth.n_cells;
    return {*gradients, hessians_vary(growth) ? *hessians : *counts * UNITS_IN_ONE, *counts};
}

/* ---- A block's sums ---- */

/* Its piece, its quantity, and which of `n_shares` of the cells it has. Blocks that read the same
 * rows are neighbours, so that they find them in the cache. */
struct Task { u32 piece, quantity, share; };

DEVICE Task task_of(const Growth& growth, i64 n_shares) {
    u32 n_quantities = (u32)growth.n_quantities, rest = blockIdx.x / n_quantities;
    return {rest / (u32)n_shares, blockIdx.x % n_quantities, rest % (u32)n_shares};
}

DEVICE u32* low_words() { return (u32*)dynamic_shared; }
DEVICE u32* high_words() { return low_words() + SHARED_CELLS; }

DEVICE void clear_cells(int n_cells) {
    for (int i = threadIdx.x; i < n_cells; i += blockDim.x) low_words()[i] = high_words()[i] = 0;
    __syncthreads();
}

/* What the high word gains, when the quantity was added to a low word that held `before`. */
DEVICE u32 high_step(int quantity, u32 before) {
    return (quantity < 0 ? 0xFFFF0001u : 1u) + (before + (u32)quantity < before ? 0x10000u : 0u);
}

/* Add a cell of shared memory to one of the histogram. */
DEVICE void hand_in(const Growth& growth, const Batch& batch, Task task, int own, i64 cell) {
    u32 high = high_words()[own], count = high & 0xFFFF;
    if (count == 0) return;
    i64* counts = batch.histograms + batch.pieces[task.piece].group * slot_size(growth) + cell;
    i64 sum = (i64)((int)high >> 16) * (1LL << 32) + low_words()[own];
    add_to(counts + (1 + task.quantity) * growth.n_cells, sum);
    if (task.quantity == 0) add_to(counts, count);
}

/* ---- Features of a byte: a block takes a tile ---- */

/* Add a row's quantity to eight features. A feature owns a bank of shared memory, and each of the
 * warp's eight rows begins at a different feature, so no two lanes ever want the same bank. */
DEVICE void include(u64 codes, int quantity) {
    int first_feature = lane() % THREADS_A_ROW * 8, turn = lane() / THREADS_A_ROW;
    u64 turned = codes >> 8 * turn | codes << (64 - 8 * turn) % 64;
    u32 cells[8], before[8];
#pragma unroll
    for (int k = 0; k < 8; k++) {
        cells[k] = (u32)(turned >> 8 * k & 255) * TILE + first_feature + (k + turn) % 8;
        before[k] = atomicAdd(low_words() + cells[k], (u32)quantity);
    }
#pragma unroll
    for (int k = 0; k < 8; k++) atomicAdd(high_words() + cells[k], high_step(quantity, before[k]));
}

KERNEL(1024) build_histograms(Growth growth, Batch batch, Bins bins) {
    Task task = task_of(growth, bins.n_tiles);
    if (task.piece >= (u32)growth.progress->n_histogram_pieces) return;
    clear_cells(SHARED_CELLS);

    Piece piece = batch.pieces[task.piece];
    const u64* codes = (const u64*)byte_at(bins, 0, task.share * TILE) + lane() % THREADS_A_ROW;
    const int* quantities = growth.derivatives + task.quantity * bins.n_rows;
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
            if (first + k * stride < n_rows) include(row_codes[k], row_quantities[k]);
    }
    __syncthreads();

    /* Four lanes take four bins of a feature: a sector of global memory, and one bank here. */
    int place = threadIdx.x / 4 % TILE, first_bin = threadIdx.x / (4 * TILE) * 4 + threadIdx.x % 4;
    if (task.share * TILE + place >= growth.n_features) return;
    Feature feature = growth.features[task.share * TILE + place];
    for (int bin = first_bin; bin < feature.n_bins && !feature.is_wide; bin += blockDim.x / TILE)
        hand_in(growth, batch, task, bin * TILE + place, feature.first_cell + bin);
}

/* ---- Wide features: a block takes a window, of as many of one feature's bins as fit ---- */

KERNEL(512) build_wide_histograms(Growth growth, Batch batch, Bins bins, const Piece* windows,
                                  i64 n_windows) {
    Task task = task_of(growth, n_windows);
    Piece window = windows[task.share];
    if (task.piece >= (u32)growth.progress->n_histogram_pieces) return;
    if (!growth.is_offered[window.group]) return;
    u32 n_bins = window.end - window.begin;
    clear_cells(n_bins);

    Piece piece = batch.pieces[task.piece];
    const u16* codes = (const u16*)bins.wide[window.group];
    const int* quantities = growth.derivatives + task.quantity * bins.n_rows;
    for (i64 i = (i64)piece.begin + threadIdx.x; i < piece.end; i += blockDim.x) {
        int row = batch.order[i], quantity = quantities[row];
        u32 bin = codes[row] - window.begin;
        if (bin >= n_bins) continue;
        u32 before = atomicAdd(low_words() + bin, (u32)quantity);
        atomicAdd(high_words() + bin, high_step(quantity, before));
    }
    __syncthreads();

    i64 first_cell = growth.features[window.group].first_cell + window.begin;
    for (u32 bin = threadIdx.x; bin < n_bins; bin += blockDim.x)
        hand_in(growth, batch, task, bin, first_cell + bin);
}

/* ---- The larger of two siblings, whose histogram is its parent's less the other's ---- */

constexpr int DERIVED_PIECE = 4096;

DEVICE bool is_derived(const Growth& growth, const Batch& batch, int bud) {
    if (!batch.parents) return false;
    i64 own = growth.buds[bud].n_rows, other = growth.buds[sibling_of(bud)].n_rows;
    return own > other || (own == other && bud % 2);
}

/* Whether a bud's rows are summed: for its own search, or for its sibling's. */
DEVICE bool is_summed(const Growth& growth, const Batch& batch, int bud) {
    if (!batch.parents) return is_open(growth, bud);
    return is_open(growth, sibling_of(bud)) && !is_derived(growth, batch, bud);
}

/* Each pair of siblings has `n_pieces` blocks. Integers make the subtraction exact. */
KERNEL(256) derive_histograms(Growth growth, Batch batch, i64 n_pieces) {
    i64 slot = blockIdx.x / n_pieces * 2, size = slot_size(growth);
    int bud = first_bud(growth, batch) + (int)slot;
    if (bud >= end_bud(growth, batch)) return;
    if (!is_derived(growth, batch, bud)) bud++, slot++;
    if (!is_open(growth, bud)) return;
    i64 parent_slot = growth.buds[bud].parent - growth.progress->level_begin[batch.depth - 1];
    const i64* __restrict__ parent = batch.parents + parent_slot * size;
    const i64* __restrict__ sibling = batch.histograms + (slot ^ 1) * size;
    i64* __restrict__ own = batch.histograms + slot * size;
    i64 begin = blockIdx.x % n_pieces * DERIVED_PIECE, end = lesser(begin + DERIVED_PIECE, size);
    for (i64 i = begin + threadIdx.x; i < end; i += blockDim.x) own[i] = parent[i] - sibling[i];
}
