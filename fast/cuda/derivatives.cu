/* Twin of `ReferenceEngine.differentiate`, and the root that `ReferenceEngine.grow` makes. */

/* These two have `n_outputs` blocks side by side, for the outputs from `first_output` on. */
KERNEL(256) find_units(Rows rows, Growth growth, i64 first_output) {
    i64 output = blockIdx.x % growth.n_outputs, stride = thread_count() / growth.n_outputs;
    i64 first = blockIdx.x / growth.n_outputs * blockDim.x + threadIdx.x;
    if (first - lane() >= rows.n_rows) return;
    u64 gradient = 0, hessian = 0;
    for (i64 row = first; row < rows.n_rows; row += stride) {
        Derivatives derivatives = weighted_derivatives(rows, row, first_output + output);
        gradient = greater(gradient, size_bits(derivatives.gradient));
        hessian = greater(hessian, size_bits(derivatives.hessian));
    }
    raise_by_warp(&growth.outputs[output].largest_gradient, gradient);
    raise_by_warp(&growth.outputs[output].largest_hessian, hessian);
}

KERNEL(256) differentiate(Rows rows, Growth growth, i64 first_output) {
    i64 output = blockIdx.x % growth.n_outputs, stride = thread_count() / growth.n_outputs;
    i64 first = blockIdx.x / growth.n_outputs * blockDim.x + threadIdx.x;
    double gradient_scale = 1.0 / unit_for(growth.outputs[output].largest_gradient);
    double hessian_scale = 1.0 / unit_for(growth.outputs[output].largest_hessian);
    int* gradients = growth.derivatives + output * rows.n_rows;
    int* hessians = gradients + growth.n_outputs * rows.n_rows;
    for (i64 row = first; row < rows.n_rows; row += stride) {
        Derivatives own = weighted_derivatives(rows, row, first_output + output);
        gradients[row] = (int)nearest_units(own.gradient, gradient_scale);
        if (hessians_vary(growth)) hessians[row] = (int)units_above(own.hessian, hessian_scale);
    }
}

/* `unit_below(1.0)` is 2^-29. */
constexpr i64 UNITS_IN_ONE = 1 << 29;

/* A warp adds one output's derivatives of the rows in its hands to the root, and to the noise. */
DEVICE void sum_hand(const Growth& growth, i64 n_rows, i64 first, u32 drawn, i64 output) {
    const int* gradients = growth.derivatives + output * n_rows;
    const int* hessians = gradients + growth.n_outputs * n_rows;
    Sums sums = {};
    i64 squares = 0, all_hessians = 0;
    for (int k = 0; k < HAND && first + k * WARP < n_rows; k++) {
        i64 row = first + k * WARP;
        Sums own = {gradients[row], hessians_vary(growth) ? hessians[row] : UNITS_IN_ONE, 1};
        if (drawn >> k & 1) sums = sums_plus(sums, own);
        squares += square_of(own.gradient), all_hessians += own.hessian;
    }
    Sums& root = part_of(growth, 0, output).sums;
    add_warp_to(&root.gradient, sums.gradient);
    add_warp_to(&root.hessian, sums.hessian);
    add_warp_to(&root.count, sums.count);
    if (growth.set_words == 0) return;
    add_warp_to(&growth.outputs[output].squares, squares);
    add_warp_to(&growth.outputs[output].hessian, all_hessians);
}

/* Put the sampled rows in the root, which starts as zeros. */
KERNEL(256) plant(Growth growth, i64 n_rows, const u8* left_out, u64 key, int* order) {
    if (thread_number() == 0) {
        growth.buds->key = key, growth.progress->level_begin[1] = 1;
        for (i64 output = 0; output < growth.n_outputs; output++)
            part_of(growth, 0, output).bounds = {-growth.max_step, growth.max_step};
    }
    i64 first = (i64)blockIdx.x * PARTITION_PIECE + first_in_hand();
    if (first - lane() >= n_rows) return;
    int held[HAND];
    u32 drawn = 0;
    for (int k = 0; k < HAND; k++) {
        i64 row = first + k * WARP;
        held[k] = (int)row;
        drawn |= (u32)(row < n_rows && !(left_out && left_out[row])) << k;
    }
    for (i64 output = 0; output < growth.n_outputs; output++)
        sum_hand(growth, n_rows, first, drawn, output);
    deal(held, drawn, 0, &growth.buds->n_rows, order, order);
}
