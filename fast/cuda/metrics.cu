/* Twin of `reference/metrics.py`: each row's term. `summation.cu` then takes their mean. */

/* `mean_loss` by the loss `kind`, of the `linked` values if given, or else of the scores. */
KERNEL(256) take_losses(Rows rows, i64 kind, const double* settings, const double* linked,
                        double* terms) {
    i64 row = thread_number();
    if (row >= rows.n_rows) return;
    const double* scores = rows.scores + row;
    if (rows.kind == SOFTMAX) {
        double own = scores[(i64)rows.labels[row] * rows.n_rows];
        terms[row] = normaliser(scores, rows.n_rows, rows.n_outputs) - own;
        return;
    }
    double total = 0.0;
    for (i64 output = 0; output < rows.n_outputs; output++) {
        double value = scores[output * rows.n_rows];
        if (linked) value = linked[row * rows.n_outputs + output];
        total += loss_of((int)kind, settings[output], value, label_at(rows, row, output));
    }
    terms[row] = total / to_float(rows.n_outputs);
}

/* `is_right` */
KERNEL(256) take_hits(Rows rows, double* terms) {
    i64 row = thread_number();
    if (row >= rows.n_rows) return;
    const double* scores = rows.scores + row;
    i64 likeliest = 0;
    for (i64 output = 1; output < rows.n_outputs; output++)
        if (scores[output * rows.n_rows] > scores[likeliest * rows.n_rows]) likeliest = output;
    if (rows.n_outputs == 1) terms[row] = (*scores > 0.0) == (rows.labels[row] > 0.5);
    else terms[row] = likeliest == (i64)rows.labels[row];
}

/* ---- `area_under_curve`. Each kernel has a thread for each of the `n` listed rows. ---- */

DEVICE i64 score_key(const Rows& rows, int row) {
    return sort_key(bits_of(rows.scores[row] + 0.0));
}

KERNEL(256) take_score_keys(Rows rows, const int* negatives, i64 n, i64* keys) {
    if (thread_number() < n) keys[thread_number()] = score_key(rows, negatives[thread_number()]);
}

/* Once the keys are sorted, each score's whole weight goes just behind the first place that has it.
 * The running sum of `weights` is then the weight before each place at which a score begins. */
KERNEL(256) weigh_negatives(Rows rows, const int* negatives, i64 n, const i64* keys, double unit,
                            i64* weights) {
    if (thread_number() >= n) return;
    int row = negatives[thread_number()];
    i64 place = count_below(keys, n, score_key(rows, row));
    add_to(weights + place + 1, units_above(rows.weights[row], 1.0 / unit));
}

/* `before` is that running sum, or null if the rows have no weights. */
KERNEL(256) take_shares(Rows rows, const int* positives, i64 n, const i64* keys, i64 n_keys,
                        const i64* before, double* shares) {
    if (thread_number() >= n) return;
    auto weight_before = [&](i64 place) { return before ? before[place] : place; };
    i64 key = score_key(rows, positives[thread_number()]);
    i64 halves = weight_before(count_below(keys, n_keys, key)) +
                 weight_before(count_below(keys, n_keys, key + 1));
    shares[thread_number()] = to_float(halves) / to_float(2 * weight_before(n_keys));
}
