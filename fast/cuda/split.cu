/* Twin of `reference/split.py`: the best split of each team along each feature. */

/* A feature as one team sees it. A number's bins are its own, and categories are ranked. */
struct Axis {
    Team team;
    Feature feature;
    const Rank* ranking; /* null for a number */
    int n_bins;
};

DEVICE Axis axis_of(const Growth& growth, const Batch& batch, Team team, i64 index) {
    Feature feature = growth.features[index];
    if (!feature.is_category) return {team, feature, nullptr, feature.n_bins};
    int n_ranked = candidate_of(growth, batch, team, index).n_ranked;
    return {team, feature, ranking_of(growth, batch, team, index), n_ranked};
}

/* Histogram.up_to */
DEVICE Sums* up_to(const Growth& growth, const Batch& batch, const Axis& axis, int bud,
                   i64 output) {
    i64 plane = (i64)(bud - first_bud(growth, batch)) * growth.n_outputs + output;
    return batch.up_to + plane * growth.n_cells + axis.feature.first_cell;
}

/* A warp for each slot, feature and output, and a lane for each stretch of the bins. */
KERNEL(64) accumulate(Growth growth, Batch batch) {
    i64 warp = thread_number() / WARP, output = warp % growth.n_outputs;
    i64 index = warp / growth.n_outputs % growth.n_features;
    i64 slot = warp / growth.n_outputs / growth.n_features;
    int bud = first_bud(growth, batch) + (int)slot;
    if (bud >= end_bud(growth, batch) || !is_open(growth, bud)) return;
    Team team = team_at(growth, batch, slot);
    if (!tries(growth, batch, team, index)) return;
    Axis axis = axis_of(growth, batch, team, index);
    auto sums_at = [&](int bin) {
        i64 cell = axis.feature.first_cell + (axis.ranking ? axis.ranking[bin].code : bin);
        return sums_in(growth, batch, bud, output, cell);
    };
    int stretch = (axis.n_bins + WARP - 1) / WARP;
    int begin = lane() * stretch, end = lesser(begin + stretch, axis.n_bins);
    Sums own = {};
    for (int bin = begin; bin < end; bin++) own = sums_plus(own, sums_at(bin));
    Sums running = {warp_sum_before(own.gradient), warp_sum_before(own.hessian),
                    warp_sum_before(own.count)};
    Sums* sums = up_to(growth, batch, axis, bud, output);
    for (int bin = begin; bin < end; bin++) sums[bin] = running = sums_plus(running, sums_at(bin));
}

/* Histogram.left_of. The missing rows are those that no bin has. */
DEVICE Sums left_of(const Growth& growth, const Batch& batch, const Axis& axis, int bud, i64 output,
                    int last_bin, bool missing_left) {
    const Sums* sums = up_to(growth, batch, axis, bud, output);
    if (!missing_left) return sums[last_bin];
    Sums missing = sums_minus(part_of(growth, bud, output).sums, sums[axis.n_bins - 1]);
    return sums_plus(sums[last_bin], missing);
}

/* The team's present rows in the bins up to this one, which may be -1. */
DEVICE i64 n_up_to(const Growth& growth, const Batch& batch, const Axis& axis, int bin) {
    if (bin < 0) return 0;
    i64 n = 0;
    each_bud(growth, axis.team, [&](int bud) {
        n += up_to(growth, batch, axis, bud, 0)[bin].count;
    });
    return n;
}

/* `drawn`, by one warp: the bin of the threshold. Each bin with rows has one, but that of the last
 * parts the present rows from the missing, and so needs some of those. */
DEVICE int drawn_bin(const Growth& growth, const Batch& batch, const Axis& axis, bool has_missing,
                     double draw) {
    auto has_rows = [&](int bin) {
        if (bin >= axis.n_bins) return false;
        return n_up_to(growth, batch, axis, bin) > n_up_to(growth, batch, axis, bin - 1);
    };
    i64 n_filled = 0;
    for (int bin = lane(); bin < axis.n_bins; bin += WARP) n_filled += has_rows(bin);
    i64 place = drawn_rung(draw, warp_sum(n_filled), has_missing);
    for (int first = 0;; first += WARP) {
        u32 filled = __ballot_sync(ALL_LANES, has_rows(first + lane()));
        u32 is_past = __ballot_sync(ALL_LANES, votes_before(filled) > place);
        if (__popc(filled) > place) return first + WARP - 1 - __popc(is_past);
        place -= __popc(filled);
    }
}

/* `candidates` and `scan`: a block for each team and feature, and a thread for each bin. A split's
 * place is twice its last bin, and one more if the missing rows go right. */
KERNEL(128) scan(Growth growth, Batch batch) {
    i64 index = blockIdx.x % growth.n_features;
    Team team = team_at(growth, batch, blockIdx.x / growth.n_features);
    if (!tries(growth, batch, team, index)) return;
    Axis axis = axis_of(growth, batch, team, index);
    i64 n_present = n_up_to(growth, batch, axis, axis.n_bins - 1), n_missing = -n_present;
    each_bud(growth, team, [&](int bud) { n_missing += growth.buds[bud].n_rows; });

    int begin = 0, end = axis.n_bins;
    if (growth.is_random && n_present > 0) {
        double draw = threshold_draw(growth.buds[team.first].key, index);
        begin = drawn_bin(growth, batch, axis, n_missing > 0, draw), end = begin + 1;
    }
    Best own = {};
    auto consider = [&](int last_bin, bool missing_left) {
        double gain = 0.0;
        each_bud(growth, team, [&](int bud) {
            gain += bud_gain(growth, bud, axis.feature.direction, [&](i64 output) {
                return left_of(growth, batch, axis, bud, output, last_bin, missing_left);
            });
        });
        own = better(own, {gain, 2 * last_bin + !missing_left});
    };
    for (int bin = begin + threadIdx.x; bin < end; bin += blockDim.x) {
        i64 n_below = n_up_to(growth, batch, axis, bin);
        if (n_below == n_up_to(growth, batch, axis, bin - 1)) continue;
        bool is_last = n_below == n_present; /* its threshold is +inf, which the last bin has */
        if (n_missing > 0 && !is_last) consider(bin, true);
        if (n_missing > 0 || !is_last)
            consider(is_last ? axis.n_bins - 1 : bin, n_missing == 0 && 2 * n_below >= n_present);
    }
    Best best = best_in_block(own);

    if (threadIdx.x != 0) return;
    Candidate& found = candidate_of(growth, batch, team, index);
    found.gain = best.merit;
    found.last_bin = best.place / 2, found.missing_left = !(best.place % 2);
    if (axis.ranking)
        found.gain = less_toll(growth, best.merit, found.leader, axis.n_bins + (n_missing > 0));
}
