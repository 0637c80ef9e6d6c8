/* Twin of `reference/categories.py`: the order in which a team scans a feature's categories. */

/* One category's entry in `tally`. */
DEVICE Sums tally(const Growth& growth, const Batch& batch, Team team, i64 output, i64 cell) {
    Sums sums = {};
    each_bud(growth, team, [&](int bud) {
        sums = sums_plus(sums, sums_in(growth, batch, bud, output, cell));
    });
    return sums;
}

/* `promise`. It is a sum of floats, so one thread adds it up, in the order of the codes. */
DEVICE double promise(const Growth& growth, const Batch& batch, Team team, Feature feature,
                      i64 output) {
    Newton newton = newton_of(growth, output);
    double total = 0.0;
    for (int code = 0; code < feature.n_bins; code++) {
        Sums sums = tally(growth, batch, team, output, feature.first_cell + code);
        if (sums.count < growth.least_category_rows) continue;
        total += to_float(sums.gradient) * newton.gradient_unit * ratio_of(newton, sums);
    }
    return total;
}

/* The first of the outputs that promise most. */
DEVICE int leader_of(const Growth& growth, const Batch& batch, Team team, Feature feature) {
    if (growth.n_outputs == 1) return 0;
    Best own = {};
    for (int output = threadIdx.x; output < growth.n_outputs; output += blockDim.x)
        own = better(own, {promise(growth, batch, team, feature, output), output});
    return best_in_block(own).place;
}

/* `ranking`, with a block for each team and each of the `listed` features. */
KERNEL(128) rank_categories(Growth growth, Batch batch, const int* listed, i64 n_listed) {
    __shared__ int n_ranked;
    Team team = team_at(growth, batch, blockIdx.x / n_listed);
    int index = listed[blockIdx.x % n_listed];
    if (!tries(growth, batch, team, index)) return;
    Feature feature = growth.features[index];
    int leader = leader_of(growth, batch, team, feature);
    if (threadIdx.x == 0) n_ranked = 0;
    __syncthreads();

    Rank* ranks = ranking_of(growth, batch, team, index);
    for (int code = threadIdx.x; code < feature.n_bins; code += blockDim.x) {
        Sums sums = tally(growth, batch, team, leader, feature.first_cell + code);
        if (sums.count < growth.least_category_rows) continue;
        ranks[atomicAdd(&n_ranked, 1)] = {ratio_of(newton_of(growth, leader), sums), code};
    }
    __syncthreads();
    sort_ranks(ranks, n_ranked);
    if (threadIdx.x == 0) candidate_of(growth, batch, team, index) = {0.0, 0, 0, n_ranked, leader};
}

/* What `best_set` takes off a gain. */
DEVICE double less_toll(const Growth& growth, double gain, int leader, i64 n_groups) {
    Output all = growth.outputs[leader];
    double noise = noise_of(newton_of(growth, leader), all.squares, all.hessian);
    return after_toll(gain, growth.category_penalty * noise, n_groups);
}
