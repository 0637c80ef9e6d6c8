/* What all the threads of a block do together: find the best, and sort. */

/* A merit, such as a gain, and the place that has it. Only one above 0 counts. */
struct Best {
    double merit;
    int place;
};

/* For a thread that meets its places in rising order: of equal merits, the first stays. */
DEVICE Best better(Best first, Best later) { return later.merit > first.merit ? later : first; }

/* The greatest of all threads' merits, at the lowest place that has it. Call it once a block. */
DEVICE Best best_in_block(Best own) {
    __shared__ u64 merit;
    __shared__ int place;
    if (threadIdx.x == 0) merit = 0, place = 0x7FFFFFFF;
    __syncthreads();
    if (__ballot_sync(ALL_LANES, own.merit > 0.0)) raise_by_warp(&merit, size_bits(own.merit));
    __syncthreads();
    if (own.merit > 0.0 && size_bits(own.merit) == merit) atomicMin(&place, own.place);
    __syncthreads();
    return {from_bits((i64)merit), merit ? place : 0};
}

/* Sorted by value, and then by code. */
struct Rank {
    double value;
    i64 code;
};
SIZE_OF(Rank, 16);

DEVICE void put_in_order(Rank* ranks, int n, int low, int high) {
    if (high >= n) return;
    Rank a = ranks[low], b = ranks[high];
    if (b.value < a.value || (b.value == a.value && b.code < a.code))
        ranks[low] = b, ranks[high] = a;
}

/* A bitonic sort. All its exchanges put the lesser first, so `n` may be any number. */
DEVICE void sort_ranks(Rank* ranks, int n) {
    for (int run = 1; run < n; run *= 2) {
        for (int gap = run; gap > 0; gap /= 2) {
            for (int pair = threadIdx.x; pair < n; pair += blockDim.x) {
                int low = 2 * pair - (pair & (gap - 1));
                put_in_order(ranks, n, low, gap == run ? low ^ (2 * run - 1) : low + gap);
            }
            __syncthreads();
        }
    }
}
