/* Twin of `reference/splitter.py`: which features a team tries, and the best split of them all. */

/* Whether all the splits above a bud are on features of one interaction group. */
DEVICE bool holds_path(const Growth& growth, const u8* group, int bud) {
    for (; bud != 0; bud = growth.buds[bud].parent)
        if (!group[growth.buds[growth.buds[bud].parent].fork.feature]) return false;
    return true;
}

/* `sample_node_features`, by one thread: those behind the front of the deck are withdrawn. */
DEVICE void withdraw_undrawn(u8* is_offered, i64 n_features, u64 key, double fraction, int* deck) {
    i64 n = 0;
    for (int feature = 0; feature < n_features; feature++)
        if (is_offered[feature]) deck[n++] = feature;
    i64 size = lesser(sample_size(n, fraction), n);
    for (i64 place = 0; place < size; place++)
        deck[place + (i64)(uniform(key, place) * to_float(n - place))] = deck[place];
    for (i64 place = size; place < n; place++) is_offered[deck[place]] = false;
}

/* Splitter.offered, with a block for each team. `groups` and `decks` are [..][feature]. */
KERNEL(32) offer_features(Growth growth, Batch batch, const u8* groups, i64 n_groups,
                          double fraction, int* decks) {
    Team team = team_at(growth, batch, blockIdx.x);
    if (team.first >= team.end) return;
    i64 n = growth.n_features;
    u8* is_offered = batch.is_offered + team.number * n;
    for (i64 feature = lane(); feature < n; feature += WARP) is_offered[feature] = false;
    for (const u8* group = groups; group < groups + n_groups * n; group += n)
        if (holds_path(growth, group, team.first))
            for (i64 feature = lane(); feature < n; feature += WARP)
                is_offered[feature] |= group[feature] & growth.is_offered[feature];
    __syncthreads();
    u64 key = mix(growth.buds[team.first].key, 2);
    if (lane() == 0 && fraction < 1.0)
        withdraw_undrawn(is_offered, n, key, fraction, decks + team.number * n);
}

/* `categories.as_set`: whichever side the missing rows took becomes the right. */
DEVICE void note_members(const Growth& growth, const Axis& axis, Candidate split, u32* members) {
    for (i64 word = lane(); word < growth.set_words; word += WARP) members[word] = 0;
    __syncthreads();
    for (int bin = lane(); bin < axis.n_bins; bin += WARP) {
        i64 code = axis.ranking[bin].code;
        if ((bin <= split.last_bin) != split.missing_left)
            atomicAdd(members + code / 32, 1u << code % 32);
    }
}

/* Splitter.best_split. A block for each slot gives its bud the best split of its team. */
KERNEL(32) take_splits(Growth growth, Batch batch) {
    int index = first_bud(growth, batch) + blockIdx.x;
    if (index >= end_bud(growth, batch) || !is_open(growth, index)) return;
    Team team = team_at(growth, batch, blockIdx.x);
    Best own = {};
    for (int feature = lane(); feature < growth.n_features; feature += WARP)
        if (tries(growth, batch, team, feature))
            own = better(own, {candidate_of(growth, batch, team, feature).gain, feature});
    Best best = best_in_block(own);
    if (!(best.merit > growth.min_gain_to_split)) return;

    Candidate split = candidate_of(growth, batch, team, best.place);
    Axis axis = axis_of(growth, batch, team, best.place);
    if (axis.ranking) note_members(growth, axis, split, members_of(growth, index));
    for (i64 output = lane(); output < growth.n_outputs; output += WARP) {
        Part& part = part_of(growth, index, output);
        Sums low = left_of(growth, batch, axis, index, output, split.last_bin, split.missing_left);
        part.left = axis.ranking && split.missing_left ? sums_minus(part.sums, low) : low;
    }
    __syncthreads();

    if (lane() != 0) return;
    bool chose_alone = true;
    for (int other = team.first; other < team.end && chose_alone; other++)
        chose_alone = other == index || !is_open(growth, other);
    auto lefts = [&](i64 output) { return part_of(growth, index, output).left; };
    Bud& bud = growth.buds[index];
    bud.gain = chose_alone ? split.gain : bud_gain(growth, index, axis.feature.direction, lefts);
    bud.fork = {best.place, axis.ranking ? A_SET : split.last_bin,
                !axis.ranking && split.missing_left, 0};
    bud.has_split = true;
}
