/* A tree while it grows. It stays on the card, so the host can queue level after level unseen.
 *
 * Its nodes are called buds, and are numbered level by level, siblings side by side. The order
 * within a level depends on timing; `grow.cu` ends by putting them in preorder, which does not.
 */

constexpr int LEVELS = 66; /* limits.DEPTH, the root, and the end of the last level */

/* A split in terms of codes, read in one load. `left` is 0 in a leaf; the right child is next. */
struct alignas(16) Fork { int feature, last_code, missing_left, left; };

struct Bud {
    Fork fork;
    Sums sums;
    Bounds bounds;
    double gain;
    i64 begin;  /* its rows are at this position of its level's order */
    i64 dealt;  /* how many of them have gone left, and 2^32 times how many right */
    int parent; /* the root is its own */
    int n_descendants, preorder;
};
SIZE_OF(Bud, 96);

/* It starts each tree as zeros. */
struct Progress {
    i64 n_buds, level_begin[LEVELS]; /* first, where the host reads them */
    u64 largest_gradient, largest_hessian;
    i64 n_planted;
    int n_histogram_pieces, n_partition_pieces;
};
SIZE_OF(Progress, 568);

struct Growth {
    Progress* progress;
    Bud* buds;
    int* derivatives;      /* [quantity][row]: whole gradients, and hessians if they vary */
    const double* cuts;    /* [feature][CODES] */
    const int* directions; /* [feature] */
    const u8* is_offered;  /* [feature], padded to whole tiles: whether this tree may split on it */
    i64 n_quantities, min_data_in_leaf;
    double l1, l2, min_child_hess, min_gain_to_split, max_step;
};

/* As much of a level as there is room for histograms: up to `n_slots` buds, from `offset` on. */
struct Batch {
    i64* histograms;    /* [slot][tile][plane][code][feature within the tile] */
    const i64* parents; /* the histograms of the level above, or null if they were not kept */
    const int* order;   /* the rows, bud by bud */
    Piece* histogram_pieces;
    Piece* partition_pieces;
    i64 depth, offset, n_slots;
};

DEVICE Newton newton_of(const Growth& growth) {
    return {unit_for(growth.progress->largest_gradient), unit_for(growth.progress->largest_hessian),
            growth.l1, growth.l2};
}

/* The bud in a slot, or -1 if the level is too short to fill it. */
DEVICE int bud_in(const Growth& growth, const Batch& batch, i64 slot) {
    const i64* begin = growth.progress->level_begin + batch.depth;
    i64 bud = begin[0] + batch.offset + slot;
    return slot < batch.n_slots && bud < begin[1] ? (int)bud : -1;
}

/* Left children have odd numbers. */
DEVICE int sibling_of(int bud) { return bud % 2 ? bud + 1 : bud - 1; }

DEVICE bool may_split(const Growth& growth, int bud) {
    return growth.buds[bud].sums.count >= 2 * growth.min_data_in_leaf;
}

/* Whether a bud's histogram is its parent's less its sibling's. That is the larger of the two. */
DEVICE bool is_derived(const Growth& growth, const Batch& batch, int bud) {
    if (!batch.parents) return false;
    i64 own = growth.buds[bud].sums.count, other = growth.buds[sibling_of(bud)].sums.count;
    return own > other || (own == other && bud % 2);
}

DEVICE bool goes_left(const Bins& bins, i64 row, Fork fork) {
    int code = *code_at(bins, row, fork.feature);
    return code == MISSING ? fork.missing_left : code <= fork.last_code;
}
