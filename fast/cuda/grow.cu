/* Twin of `reference/grow.py`: a tree's root, the plan of each batch, and its nodes in preorder. */

/* ---- ReferenceEngine.differentiate, and the root ---- */

KERNEL(256) find_units(Rows rows, Growth growth) {
    if (thread_number() - lane() >= rows.n_rows) return;
    u64 gradient = 0, hessian = 0;
    for (i64 row = thread_number(); row < rows.n_rows; row += thread_count()) {
        Derivatives derivatives = weighted_derivatives(rows, row);
        gradient = greater(gradient, size_bits(derivatives.gradient));
        hessian = greater(hessian, size_bits(derivatives.hessian));
    }
    raise_by_warp(&growth.progress->largest_gradient, gradient);
    raise_by_warp(&growth.progress->largest_hessian, hessian);
}

/* Give the sampled rows their derivatives in whole units, and put them in the empty root. */
KERNEL(256) plant(Rows rows, Growth growth, const u8* left_out, int* order) {
    Bud* root = growth.buds;
    if (thread_number() == 0) {
        root->bounds = {-growth.max_step, growth.max_step};
        growth.progress->n_buds = 1;
    }
    i64 first = (i64)blockIdx.x * PARTITION_PIECE + first_in_hand();
    if (first - lane() >= rows.n_rows) return;
    Newton newton = newton_of(growth);
    double gradient_scale = 1.0 / newton.gradient_unit, hessian_scale = 1.0 / newton.hessian_unit;

    Sums sums = {};
    u32 drawn = 0;
    for (int k = 0; k < HAND; k++) {
        i64 row = first + k * WARP;
        if (row >= rows.n_rows || (left_out && left_out[row])) continue;
        Derivatives derivatives = weighted_derivatives(rows, row);
        Sums own = {nearest_units(derivatives.gradient, gradient_scale),
                    units_above(derivatives.hessian, hessian_scale), 1};
        growth.derivatives[row] = (int)own.gradient;
        if (growth.n_quantities == 2) growth.derivatives[rows.n_rows + row] = (int)own.hessian;
        sums = sums_plus(sums, own);
        drawn |= 1u << k;
    }
    add_warp_to(&root->sums.gradient, sums.gradient);
    add_warp_to(&root->sums.hessian, sums.hessian);
    add_warp_to(&root->sums.count, sums.count);
    int held[HAND];
    for (int k = 0; k < HAND; k++) held[k] = (int)(first + k * WARP);
    deal(held, drawn, 0, &growth.progress->n_planted, order, order);
}

/* ---- A batch ---- */

/* A warp cuts a bud into pieces of at most `longest` rows, and adds them to a list. */
DEVICE void list_pieces(const Bud& bud, int slot, i64 longest, Piece* pieces, int* n_listed) {
    i64 n_pieces = (bud.sums.count + longest - 1) / longest;
    int first = __shfl_sync(ALL_LANES, lane() == 0 ? atomicAdd(n_listed, (int)n_pieces) : 0, 0);
    for (i64 k = lane(); k < n_pieces; k += WARP) {
        i64 end = lesser((k + 1) * longest, bud.sums.count);
        pieces[first + k] = {slot, (int)(bud.begin + k * longest), (int)(bud.begin + end)};
    }
}

/* One block lists the work of the kernels that follow. A level ends where the buds now do. */
KERNEL(512) plan_batch(Growth growth, Batch batch, i64 histogram_piece) {
    Progress* progress = growth.progress;
    if (threadIdx.x == 0) {
        progress->n_histogram_pieces = progress->n_partition_pieces = 0;
        if (batch.offset == 0) progress->level_begin[batch.depth + 1] = progress->n_buds;
    }
    __syncthreads();
    for (int slot = threadIdx.x / WARP; bud_in(growth, batch, slot) >= 0;
         slot += blockDim.x / WARP) {
        int index = bud_in(growth, batch, slot);
        const Bud& bud = growth.buds[index];
        list_pieces(bud, slot, PARTITION_PIECE, batch.partition_pieces,
                    &progress->n_partition_pieces);
        bool is_wanted = may_split(growth, batch.parents ? sibling_of(index) : index);
        if (is_wanted && !is_derived(growth, batch, index))
            list_pieces(bud, slot, histogram_piece, batch.histogram_pieces,
                        &progress->n_histogram_pieces);
    }
}

/* ---- The finished tree. These kernels have a thread for each bud. ---- */

KERNEL(64) count_descendants(Growth growth) {
    if (thread_number() >= growth.progress->n_buds) return;
    for (int bud = (int)thread_number(); bud != 0; bud = growth.buds[bud].parent)
        atomicAdd(&growth.buds[growth.buds[bud].parent].n_descendants, 1);
}

/* Before a node come its ancestors, and the left subtree of each that it is to the right of. */
DEVICE int preorder_of(const Bud* buds, int bud) {
    int before = 0;
    for (; bud != 0; bud = buds[bud].parent)
        before += bud % 2 ? 1 : 2 + buds[bud - 1].n_descendants;
    return before;
}

KERNEL(64) write_nodes(Growth growth, Node* nodes) {
    if (thread_number() >= growth.progress->n_buds) return;
    Bud& bud = growth.buds[thread_number()];
    bud.preorder = preorder_of(growth.buds, (int)thread_number());
    Newton newton = newton_of(growth);
    Node node = {0.0, 0.0, 0.0, hessian_sum(newton, bud.sums), bud.sums.count, -1, -1, -1, 0, {}};
    if (bud.fork.left) {
        node.threshold = growth.cuts[(i64)bud.fork.feature * CODES + bud.fork.last_code];
        node.gain = bud.gain;
        node.feature = bud.fork.feature;
        node.missing_left = bud.fork.missing_left;
        node.left = bud.preorder + 1;
        node.right = bud.preorder + 2 + growth.buds[bud.fork.left].n_descendants;
    } else {
        node.value = worth_of(newton, bud.sums, bud.bounds).value + 0.0;
    }
    nodes[bud.preorder] = node;
}

/* ScoredSet.add. Every row walks the tree by its codes, whether it was sampled or not. */
KERNEL(256) add_tree(const Bud* buds, const Node* nodes, double rate, Bins bins, double* scores) {
    i64 row = thread_number();
    if (row >= bins.n_rows) return;
    int bud = 0;
    for (Fork fork = buds[0].fork; fork.left; fork = buds[bud].fork)
        bud = fork.left + !goes_left(bins, row, fork);
    scores[row] += rate * nodes[buds[bud].preorder].value;
}
