/* Twin of `reference/summation.py`: the mean or a quantile of each of several groups of values. */

constexpr int SUMMED_PIECE = 8192;
constexpr int DIGIT_BITS = 8;
constexpr int DIGITS = 256;

/* What is known of one group. It starts as zeros. */
struct Tally {
    u64 largest_product, largest_weight; /* as `size_bits` */
    u64 highest, lowest_inverted;        /* as ranks */
    i64 product_limbs[2], weight_limbs[2];
    u64 chosen, next_inverted; /* the rank at which a quantile is reached, and the one after it */
    i64 needed, needed_above;  /* the weight still lacking to reach it, and to pass it */
};
SIZE_OF(Tally, 96);

/* Each block takes one piece. Weights are 1 where they are null. */
struct Groups {
    const double* values;
    const double* weights;
    const Piece* pieces;
    Tally* tallies;
    i64 n_groups;
};

/* An unsigned integer that sorts as the value does, with one rank for both zeros. */
DEVICE u64 rank_of(double value) { return (u64)sort_key(bits_of(value + 0.0)) ^ SIGN_BIT; }
DEVICE double ranked(u64 rank) { return from_bits(sort_key((i64)(rank ^ SIGN_BIT))); }

/* Whether this thread's warp lies wholly past the end of a short piece. */
DEVICE bool is_idle(Piece piece) { return (int)threadIdx.x - lane() >= piece.end - piece.begin; }

KERNEL(256) find_extremes(Groups groups) {
    Piece piece = groups.pieces[blockIdx.x];
    if (is_idle(piece)) return;
    u64 product = 0, weight = 0, highest = 0, lowest_inverted = 0;
    for (i64 i = (i64)piece.begin + threadIdx.x; i < piece.end; i += blockDim.x) {
        product = greater(product, size_bits(groups.values[i] * weight_at(groups.weights, i)));
        weight = greater(weight, size_bits(weight_at(groups.weights, i)));
        highest = greater(highest, rank_of(groups.values[i]));
        lowest_inverted = greater(lowest_inverted, ~rank_of(groups.values[i]));
    }
    Tally* tally = groups.tallies + piece.group;
    raise_by_warp(&tally->largest_product, product);
    raise_by_warp(&tally->largest_weight, weight);
    raise_by_warp(&tally->highest, highest);
    raise_by_warp(&tally->lowest_inverted, lowest_inverted);
}

/* ---- mean ---- */

KERNEL(256) sum_limbs(Groups groups) {
    Piece piece = groups.pieces[blockIdx.x];
    if (is_idle(piece)) return;
    Tally* tally = groups.tallies + piece.group;
    double product_scale = 1.0 / unit_for(tally->largest_product);
    double weight_scale = 1.0 / unit_for(tally->largest_weight);
    i64 products[2] = {0, 0}, weights[2] = {0, 0};
    for (i64 i = (i64)piece.begin + threadIdx.x; i < piece.end; i += blockDim.x) {
        double weight = weight_at(groups.weights, i), product = groups.values[i] * weight;
        products[0] += nearest_units(product, product_scale);
        products[1] += units_left(product, product_scale);
        weights[0] += nearest_units(weight, weight_scale);
        weights[1] += units_left(weight, weight_scale);
    }
    for (int limb = 0; limb < 2; limb++) {
        add_warp_to(&tally->product_limbs[limb], products[limb]);
        add_warp_to(&tally->weight_limbs[limb], weights[limb]);
    }
}

KERNEL(32) finish_means(Groups groups, double* means) {
    i64 group = thread_number();
    if (group >= groups.n_groups) return;
    Tally t = groups.tallies[group];
    double products =
        join_limbs(t.product_limbs[0], t.product_limbs[1], unit_for(t.largest_product));
    double weights = join_limbs(t.weight_limbs[0], t.weight_limbs[1], unit_for(t.largest_weight));
    means[group] = clamp(products / weights, ranked(~t.lowest_inverted), ranked(t.highest)) + 0.0;
}

/* ---- quantile. Nothing is sorted: the rank is chosen a digit at a time, from the highest. ---- */

/* The weight of each digit at `shift`, among the ranks that begin with the digits chosen so far. */
KERNEL(DIGITS) weigh_digits(Groups groups, i64 shift, i64* digit_weights) {
    /* Only 32-bit shared atomics are native. 2^15 units · 2^13 rows fits each half of a weight. */
    __shared__ u32 high[DIGITS];
    __shared__ u32 low[DIGITS];
    Piece piece = groups.pieces[blockIdx.x];
    u64 chosen = groups.tallies[piece.group].chosen;
    double scale = 1.0 / unit_for(groups.tallies[piece.group].largest_weight);
    high[threadIdx.x] = low[threadIdx.x] = 0;
    __syncthreads();
    for (i64 i = (i64)piece.begin + threadIdx.x; i < piece.end; i += blockDim.x) {
        u64 digit = (rank_of(groups.values[i]) ^ chosen) >> shift;
        if (digit >= DIGITS) continue;
        u32 weight = (u32)units_above(weight_at(groups.weights, i), scale);
        atomicAdd(&high[digit], weight >> 15);
        if (weight & 0x7FFF) atomicAdd(&low[digit], weight & 0x7FFF);
    }
    __syncthreads();
    i64 weight = ((i64)high[threadIdx.x] << 15) + low[threadIdx.x];
    if (weight) add_to(digit_weights + (i64)piece.group * DIGITS + threadIdx.x, weight);
}

/* `first_to_reach`, among the digits. */
KERNEL(32) choose_digits(Groups groups, i64 shift, double alpha, const i64* digit_weights) {
    i64 group = thread_number();
    if (group >= groups.n_groups) return;
    Tally& tally = groups.tallies[group];
    const i64* weights = digit_weights + group * DIGITS;
    if (shift + DIGIT_BITS == 64) {
        i64 total = 0;
        for (int digit = 0; digit < DIGITS; digit++) total += weights[digit];
        double share = alpha * to_float(total);
        i64 whole = (i64)share;
        tally.needed = lesser(greater(whole + (to_float(whole) < share), 1LL), total);
        tally.needed_above = lesser(whole + 1, total);
    }
    i64 passed = 0, needed = tally.needed;
    int digit = 0;
    while (passed + weights[digit] < needed) passed += weights[digit++];
    tally.chosen |= (u64)digit << shift;
    tally.needed -= passed;
    tally.needed_above -= passed + (shift == 0 ? weights[digit] : 0);
}

/* Where the share is met exactly, the quantile also needs the next value. */
KERNEL(256) find_next_ranks(Groups groups) {
    Piece piece = groups.pieces[blockIdx.x];
    Tally* tally = groups.tallies + piece.group;
    if (is_idle(piece) || tally->needed_above <= 0) return;
    u64 chosen = tally->chosen, next_inverted = 0;
    for (i64 i = (i64)piece.begin + threadIdx.x; i < piece.end; i += blockDim.x) {
        u64 rank = rank_of(groups.values[i]);
        if (rank > chosen) next_inverted = greater(next_inverted, ~rank);
    }
    raise_by_warp(&tally->next_inverted, next_inverted);
}

KERNEL(32) finish_quantiles(Groups groups, double* quantiles) {
    i64 group = thread_number();
    if (group >= groups.n_groups) return;
    Tally tally = groups.tallies[group];
    double low = ranked(tally.chosen);
    double high = tally.needed_above > 0 ? ranked(~tally.next_inverted) : low;
    quantiles[group] = (low + high) / 2.0 + 0.0;
}
