/* Twin of `renew` in `reference/objectives.py`: the values whose quantile or mean a leaf takes. */

/* `order` has the sampled rows leaf by leaf. `weights` is null if they would all be 1. */
KERNEL(256) take_residuals(Rows rows, i64 output, const double* emphasis, const int* order,
                           i64 n_sampled, double* residuals, double* weights) {
    i64 place = thread_number();
    if (place >= n_sampled) return;
    int row = order[place];
    residuals[place] = label_at(rows, row, output) - rows.scores[output * rows.n_rows + row];
    if (weights) weights[place] = weight_at(rows.weights, row) * weight_at(emphasis, row);
}

/* Huber.renew: each residual becomes its deviation from the leaf's median, within ±delta. */
KERNEL(256) take_deviations(const Piece* pieces, const double* medians, double delta,
                            double* residuals) {
    Piece piece = pieces[blockIdx.x];
    for (i64 i = (i64)piece.begin + threadIdx.x; i < piece.end; i += blockDim.x)
        residuals[i] = clamp(residuals[i] - medians[piece.group], -delta, delta);
}
