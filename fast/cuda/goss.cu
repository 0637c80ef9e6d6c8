/* Twin of `reference/goss.py`. The card counts the rows of each size, and the host sets the bar. */

constexpr int LEADING_BITS = 5;
constexpr int GRADES = 704; /* limits.CLASSES gradients of 2^30 units add up to 44 bits */

/* The place of `size_of` among all the sizes that there are. */
DEVICE int grade_of(const Growth& growth, i64 n_rows, i64 row) {
    i64 size = 0;
    for (i64 output = 0; output < growth.n_outputs; output++) {
        int gradient = growth.derivatives[output * n_rows + row];
        size += greater(gradient, -gradient);
    }
    int dropped = greater(64 - __clzll(size) - LEADING_BITS, 0);
    return (dropped << (LEADING_BITS - 1)) + (int)(size >> dropped);
}

KERNEL(256) count_grades(Growth growth, i64 n_rows, int* counts) {
    __shared__ int own[GRADES];
    for (int grade = threadIdx.x; grade < GRADES; grade += blockDim.x) own[grade] = 0;
    __syncthreads();
    for (i64 row = thread_number(); row < n_rows; row += thread_count())
        atomicAdd(own + grade_of(growth, n_rows, row), 1);
    __syncthreads();
    for (int grade = threadIdx.x; grade < GRADES; grade += blockDim.x)
        if (own[grade]) atomicAdd(counts + grade, own[grade]);
}

/* The loop of `sample_one_side`. `bar` is a grade. */
KERNEL(256) sample_one_side(Growth growth, i64 n_rows, i64 bar, u64 key, double chance,
                            double* emphasis, u8* left_out) {
    i64 row = thread_number();
    if (row >= n_rows) return;
    double if_small = uniform(key, row) < chance ? 1.0 / chance : 0.0;
    double own = grade_of(growth, n_rows, row) > bar ? 1.0 : if_small;
    emphasis[row] = own, left_out[row] = own == 0.0;
    double factor = own / growth.headroom;
    for (i64 output = 0; output < growth.n_outputs; output++) {
        int* gradient = growth.derivatives + output * n_rows + row;
        int* hessian = gradient + growth.n_outputs * n_rows;
        *gradient = (int)nearest_units(*gradient, factor);
        *hessian = (int)units_above(*hessian, factor);
    }
}
