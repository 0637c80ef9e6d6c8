/* Twin of `reference/grow.py`. Each of these kernels is one block, with a warp for each bud, and
 * lists the work of those that follow it. */

/* A warp cuts a bud into pieces of at most `longest` rows, and adds them to a list. */
DEVICE void list_pieces(const Bud& bud, int group, i64 longest, Piece* pieces, int* n_listed) {
    i64 n_pieces = (bud.n_rows + longest - 1) / longest;
    int first = __shfl_sync(ALL_LANES, lane() == 0 ? atomicAdd(n_listed, (int)n_pieces) : 0, 0);
    for (i64 k = lane(); k < n_pieces; k += WARP) {
        i64 end = lesser((k + 1) * longest, bud.n_rows);
        pieces[first + k] = {group, (int)(bud.begin + k * longest), (int)(bud.begin + end)};
    }
}

/* Bud.score */
DEVICE double score_of(const Growth& growth, int bud) {
    double score = 0.0;
    for (i64 output = 0; output < growth.n_outputs; output++) {
        const Part& part = part_of(growth, bud, output);
        score += worth_of(newton_of(growth, output), part.sums, part.bounds).score;
    }
    return score;
}

/* Score a batch's buds, and list the rows that its histograms need. */
KERNEL(512) plan_batch(Growth growth, Batch batch, i64 longest_piece) {
    int* n_pieces = &growth.progress->n_histogram_pieces;
    if (threadIdx.x == 0) *n_pieces = 0;
    __syncthreads();
    int first = first_bud(growth, batch), end = end_bud(growth, batch);
    for (int bud = first + threadIdx.x; bud < end; bud += blockDim.x)
        growth.buds[bud].score = score_of(growth, bud);
    for (int bud = first + threadIdx.x / WARP; bud < end; bud += blockDim.x / WARP)
        if (is_summed(growth, batch, bud))
            list_pieces(growth.buds[bud], bud - first, longest_piece, batch.pieces, n_pieces);
}

/* One warp numbers the children of a level from left to right, and returns the next number. */
DEVICE int number_children(const Growth& growth, int first, int end) {
    int next = end;
    for (int bud = first + lane(); bud - lane() < end; bud += WARP) {
        bool has_split = bud < end && growth.buds[bud].has_split;
        u32 votes = __ballot_sync(ALL_LANES, has_split);
        if (has_split) growth.buds[bud].fork.left = next + 2 * votes_before(votes);
        next += 2 * __popc(votes);
    }
    return next;
}

/* Part.divide */
DEVICE void divide_part(const Growth& growth, int index, i64 output) {
    const Bud& bud = growth.buds[index];
    const Part& part = part_of(growth, index, output);
    auto value = [&](Sums sums) { return value_of(growth, index, output, sums); };
    Sums left = part.left, right = sums_minus(part.sums, left);
    double middle = bud.gain > 0.0 ? (value(left) + value(right)) / 2.0 : value(part.sums);
    int direction = growth.features[bud.fork.feature].direction;
    Bounds left_bounds = child_bounds(part.bounds, middle, -direction);
    Bounds right_bounds = child_bounds(part.bounds, middle, direction);
    part_of(growth, bud.fork.left, output) = {left, {}, left_bounds};
    part_of(growth, bud.fork.left + 1, output) = {right, {}, right_bounds};
}

DEVICE Bud child_of(const Growth& growth, int index, int side) {
    const Bud& bud = growth.buds[index];
    i64 n_left = part_of(growth, index, 0).left.count;
    Bud child = {};
    child.begin = bud.begin + side * n_left;
    child.n_rows = side ? bud.n_rows - n_left : n_left;
    child.key = mix(bud.key, side);
    child.parent = index;
    return child;
}

/* Grower.divide, for each bud of a level that has a split. `partition` then moves the rows. */
KERNEL(512) divide(Growth growth, i64 depth, Piece* pieces) {
    Progress* progress = growth.progress;
    int first = (int)progress->level_begin[depth], end = (int)progress->level_begin[depth + 1];
    if (threadIdx.x < WARP) {
        int next = number_children(growth, first, end);
        if (lane() == 0) progress->level_begin[depth + 2] = next, progress->n_partition_pieces = 0;
    }
    __syncthreads();
    for (int index = first + threadIdx.x / WARP; index < end; index += blockDim.x / WARP) {
        const Bud& bud = growth.buds[index];
        list_pieces(bud, index, PARTITION_PIECE, pieces, &progress->n_partition_pieces);
        if (!bud.has_split) continue;
        if (lane() < 2) growth.buds[bud.fork.left + lane()] = child_of(growth, index, lane());
        for (i64 output = lane(); output < growth.n_outputs; output += WARP)
            divide_part(growth, index, output);
    }
}
