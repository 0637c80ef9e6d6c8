/* Twin of `reference/split.py`: the best split of each tile of each bud, and then of each bud. */

constexpr int STRETCHES = 16; /* a feature's codes are divided among as many threads */
constexpr int STRETCH = CODES / STRETCHES;

/* A gain of 0 means that there is none. */
struct Candidate {
    double gain;
    Sums left;
    int feature, last_code, missing_left;
};
SIZE_OF(Candidate, 48);

/* Among equal gains the lowest of these wins: by feature, then threshold, then missing-left. */
DEVICE u32 precedence(const Candidate& split) {
    return ((u32)split.feature * CODES + split.last_code) * 2 + !split.missing_left;
}

DEVICE Search search_of(const Growth& growth, const Bud& bud) {
    Newton newton = newton_of(growth);
    double parent_score = worth_of(newton, bud.sums, bud.bounds).score;
    return {newton, bud.sums, bud.bounds, parent_score, growth.min_child_hess,
            growth.min_data_in_leaf};
}

/* `candidates` and `Search.scan` for one stretch of a feature, given the sums of the codes below.
 * The code MISSING stands for "missing against the rest", whose threshold is the padding, +inf. */
DEVICE Candidate scan_stretch(const Growth& growth, const Bud& bud, const i64* planes, int feature,
                              int first_code, Sums below, Sums missing) {
    Search search = search_of(growth, bud);
    double direction = growth.directions[feature];
    i64 n_present = bud.sums.count - missing.count;
    Candidate best = {};
    auto consider = [&](int code, bool missing_left, Sums left) {
        double gain = split_gain(search, left, direction);
        if (gain > greater(best.gain, growth.min_gain_to_split))
            best = {gain, left, feature, code, missing_left};
    };
    for (int code = first_code; code < first_code + STRETCH; code++) {
        if (code != MISSING) {
            Sums bin = sums_in(growth, planes, code * TILE + feature % TILE);
            below = sums_plus(below, bin);
            if (bin.count == 0 || below.count == n_present) continue;
            if (missing.count > 0) consider(code, true, sums_plus(below, missing));
        } else if (missing.count == 0 || n_present == 0) {
            continue;
        }
        consider(code, missing.count == 0 && 2 * below.count >= bud.sums.count, below);
    }
    return best;
}

/* A block for each tile of each slot: a lane for each feature, and a warp for each stretch. */
KERNEL(512) scan_histograms(Growth growth, Batch batch, Bins bins, Candidate* candidates) {
    __shared__ Sums stretch_sums[STRETCHES][TILE];
    __shared__ Sums missing[TILE];
    __shared__ u64 best_gain;
    __shared__ u32 best_precedence;
    u32 slot = blockIdx.x / (u32)bins.n_tiles, tile = blockIdx.x % (u32)bins.n_tiles;
    int bud = bud_in(growth, batch, slot);
    if (bud < 0 || !may_split(growth, bud)) return;
    int feature = tile * TILE + lane();
    int stretch = threadIdx.x / WARP, first_code = stretch * STRETCH;
    bool is_offered = growth.is_offered[feature];
    i64* planes = batch.histograms + tile_start(growth, bins, slot, tile);

    if (is_offered && is_derived(growth, batch, bud)) {
        i64 parent_slot = growth.buds[bud].parent - growth.progress->level_begin[batch.depth - 1];
        const i64* parent = batch.parents + tile_start(growth, bins, parent_slot, tile);
        const i64* sibling = batch.histograms + tile_start(growth, bins, slot ^ 1, tile);
        derive<STRETCH>(growth, parent, sibling, planes, first_code * TILE + lane());
    }
    Sums sums = {};
    for (int code = first_code; is_offered && code < first_code + STRETCH; code++) {
        Sums bin = sums_in(growth, planes, code * TILE + lane());
        if (code == MISSING) missing[lane()] = bin;
        sums = sums_plus(sums, bin);
    }
    stretch_sums[stretch][lane()] = sums;
    if (threadIdx.x == 0) best_gain = 0, best_precedence = ~0u, candidates[blockIdx.x].gain = 0.0;
    __syncthreads();

    Candidate own = {};
    if (sums.count > 0) {
        Sums below = {};
        for (int s = 0; s < stretch; s++) below = sums_plus(below, stretch_sums[s][lane()]);
        own = scan_stretch(growth, growth.buds[bud], planes, feature, first_code, below,
                           missing[lane()]);
    }
    raise_by_warp(&best_gain, size_bits(own.gain));
    __syncthreads();
    bool is_best = own.gain > 0.0 && size_bits(own.gain) == best_gain;
    if (is_best) atomicMin(&best_precedence, precedence(own));
    __syncthreads();
    if (is_best && precedence(own) == best_precedence) candidates[blockIdx.x] = own;
}

/* A thread for each slot gives its bud the best of its tiles' splits, and two children. */
KERNEL(32) take_splits(Growth growth, Batch batch, Bins bins, const Candidate* candidates) {
    int index = bud_in(growth, batch, thread_number());
    if (index < 0 || !may_split(growth, index)) return;
    const Candidate* best = candidates + thread_number() * bins.n_tiles;
    for (const Candidate *other = best, *end = best + bins.n_tiles; other < end; other++)
        if (other->gain > best->gain) best = other;
    if (best->gain == 0.0) return;

    Bud& bud = growth.buds[index];
    int left = (int)add_to(&growth.progress->n_buds, 2);
    bud.fork = {best->feature, best->last_code, best->missing_left, left};
    bud.gain = best->gain;

    Newton newton = newton_of(growth);
    Sums sums[2] = {best->left, sums_minus(bud.sums, best->left)};
    double left_value = worth_of(newton, sums[0], bud.bounds).value;
    double middle = (left_value + worth_of(newton, sums[1], bud.bounds).value) / 2.0;
    int direction = growth.directions[best->feature];
    for (int side = 0; side < 2; side++) {
        Bud child = {};
        child.sums = sums[side];
        child.bounds = child_bounds(bud.bounds, middle, side ? direction : -direction);
        child.begin = bud.begin + side * sums[0].count;
        child.parent = index;
        growth.buds[left + side] = child;
    }
}
