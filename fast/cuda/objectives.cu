/* Twin of `reference/objectives.py`, whose formulas are in `scalar.h`: applied to every row. */

/* The training set or an evaluation set. Weights are 1 and offsets 0 where they are null. */
struct Rows {
    const double* labels;
    const double* weights;
    const double* offsets;
    double* scores;
    i64 n_rows, kind;
    double setting;
};

struct Derivatives { double gradient, hessian; };

DEVICE double weight_at(const double* weights, i64 row) { return weights ? weights[row] : 1.0; }

DEVICE Derivatives weighted_derivatives(const Rows& rows, i64 row) {
    double score = rows.scores[row], weight = weight_at(rows.weights, row);
    return {gradient_of((int)rows.kind, rows.setting, score, rows.labels[row]) * weight,
            hessian_of((int)rows.kind, score) * weight};
}

KERNEL(256) start_scores(double base, const double* offsets, i64 n_rows, double* scores) {
    i64 row = thread_number();
    if (row < n_rows) scores[row] = base + (offsets ? offsets[row] : 0.0);
}

/* ReferenceEngine.term, at the score base + offset. */
KERNEL(256) take_terms(Rows rows, i64 term, double base, double* values) {
    i64 row = thread_number();
    if (row >= rows.n_rows) return;
    double score = base + (rows.offsets ? rows.offsets[row] : 0.0);
    values[row] = term_of((int)term, (int)rows.kind, rows.setting, score, rows.labels[row]);
}

KERNEL(256) take_losses(Rows rows, double* values) {
    i64 row = thread_number();
    if (row >= rows.n_rows) return;
    values[row] = loss_of((int)rows.kind, rows.setting, rows.scores[row], rows.labels[row]);
}

KERNEL(256) apply_link(i64 kind, i64 n_rows, double* scores) {
    i64 row = thread_number();
    if (row < n_rows) scores[row] = link_of((int)kind, scores[row]);
}
