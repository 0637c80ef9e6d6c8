/* Twin of `partition` in `reference/grow.py`. Sums of integers do not care how a bud's rows are
 * ordered, so each warp claims the next free places, whenever it gets there. */

constexpr int HAND = 16;              /* rows that a thread holds */
constexpr int PARTITION_PIECE = 4096; /* HAND rows for each of a block's 256 threads */

/* A warp holds HAND · WARP consecutive positions of its block's. This is the thread's first. */
DEVICE int first_in_hand() { return threadIdx.x / WARP * (HAND * WARP) + lane(); }

/* Bit k of `lefts` or of `rights` sends rows[k] to that side. `dealt` is as in a Bud. */
DEVICE void deal(const int (&rows)[HAND], u32 lefts, u32 rights, i64* dealt, int* left,
                 int* right) {
    i64 counts = warp_sum(__popc(lefts) + ((i64)__popc(rights) << 32));
    i64 before = __shfl_sync(ALL_LANES, lane() == 0 ? add_to(dealt, counts) : 0LL, 0);
    u32 n_left = (u32)before, n_right = (u32)(before >> 32);
#pragma unroll
    for (int k = 0; k < HAND; k++) {
        u32 to_left = __ballot_sync(ALL_LANES, lefts >> k & 1);
        u32 to_right = __ballot_sync(ALL_LANES, rights >> k & 1);
        if (lefts >> k & 1) left[n_left + votes_before(to_left)] = rows[k];
        if (rights >> k & 1) right[n_right + votes_before(to_right)] = rows[k];
        n_left += __popc(to_left), n_right += __popc(to_right);
    }
}

DEVICE bool goes_left(int code, Fork fork, const u32* members) {
    if (code == MISSING) return fork.missing_left;
    return fork.last_bin == A_SET ? members[code / 32] >> code % 32 & 1 : code <= fork.last_bin;
}

/* A leaf's rows are copied as they are. Both orders then hold them, whichever is the last. */
KERNEL(256) partition(Growth growth, Bins bins, const Piece* pieces, const int* order,
                      int* next_order) {
    if (blockIdx.x >= (u32)growth.progress->n_partition_pieces) return;
    Piece piece = pieces[blockIdx.x];
    int n_rows = piece.end - piece.begin;
    if (first_in_hand() - lane() >= n_rows) return;
    Bud* bud = growth.buds + piece.group;
    Fork fork = bud->fork;

    int rows[HAND], codes[HAND];
#pragma unroll
    for (int k = 0; k < HAND; k++) { /* no branch on the place, so that the loads overlap */
        rows[k] = order[piece.begin + lesser(first_in_hand() + k * WARP, n_rows - 1)];
        codes[k] = code_at(bins, rows[k], fork.feature);
    }
    u32 lefts = 0, rights = 0;
#pragma unroll
    for (int k = 0; k < HAND; k++) {
        bool is_held = first_in_hand() + k * WARP < n_rows;
        bool is_left = !fork.left || goes_left(codes[k], fork, members_of(growth, piece.group));
        lefts |= (u32)(is_held && is_left) << k;
        rights |= (u32)(is_held && !is_left) << k;
    }
    i64 right_begin = fork.left ? growth.buds[fork.left + 1].begin : 0;
    deal(rows, lefts, rights, &bud->dealt, next_order + bud->begin, next_order + right_begin);
}
