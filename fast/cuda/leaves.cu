/* Twin of `reference/leaves.py`: the nodes in preorder. These kernels have a thread for each bud
 * of the first `n_levels` levels. */

/* Whether this thread's bud exists, and `max_leaves` has not undone the split that bore it. */
DEVICE bool is_in_tree(const Growth& growth, i64 n_levels) {
    i64 bud = thread_number();
    if (bud >= growth.progress->level_begin[n_levels]) return false;
    return bud == 0 || growth.buds[growth.buds[bud].parent].has_split;
}

KERNEL(64) count_descendants(Growth growth, i64 n_levels) {
    if (!is_in_tree(growth, n_levels)) return;
    if (!growth.buds[thread_number()].has_split) add_to(&growth.progress->n_leaves, 1);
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

/* `leaf_value`, before any renewal. */
DEVICE double leaf_value(const Growth& growth, int bud, i64 output, const Node& node) {
    const Part& part = part_of(growth, bud, output);
    bool is_large = node.cover >= growth.min_data_in_leaf && node.hessian >= growth.min_child_hess;
    if (bud != 0 && !is_large) return clamp(0.0, part.bounds.low, part.bounds.high) + 0.0;
    return value_of(growth, bud, output, part.sums) + 0.0;
}

/* `thresholds` is [cell], and `vectors` [node][output], or null where there is one output. A split
 * of categories gets its bud's number as its `category_set`. */
KERNEL(64) write_nodes(Growth growth, i64 n_levels, const double* thresholds, Node* nodes,
                       double* vectors) {
    if (!is_in_tree(growth, n_levels)) return;
    int index = (int)thread_number(), place = preorder_of(growth.buds, index);
    const Bud& bud = growth.buds[index];
    Node node = {0.0, 0.0, 0.0, 0.0, bud.n_rows, -1, -1, -1, -1, 0, {}};
    for (i64 output = 0; output < growth.n_outputs; output++)
        node.hessian += hessian_sum(newton_of(growth, output), part_of(growth, index, output).sums);
    for (i64 output = 0; output < growth.n_outputs; output++) {
        double value = bud.has_split ? 0.0 : leaf_value(growth, index, output, node);
        if (vectors) vectors[place * growth.n_outputs + output] = value;
        else node.value = value;
    }
    if (bud.has_split) {
        Fork fork = bud.fork;
        if (fork.last_bin == A_SET) node.category_set = index;
        else node.threshold = thresholds[growth.features[fork.feature].first_cell + fork.last_bin];
        node.gain = bud.gain;
        node.feature = fork.feature;
        node.missing_left = fork.missing_left;
        node.left = place + 1;
        node.right = place + 2 + growth.buds[fork.left].n_descendants;
    }
    nodes[place] = node;
}
