/* Twin of `reference/objectives.py`, whose formulas are in `scalar.h`: applied to every row. */

/* The training set or an evaluation set. Weights are 1 and offsets 0 where they are null. */
struct Rows {
    const double* labels; /* [target][row] */
    const double* weights;
    const double* offsets;
    const double* settings; /* [output] */
    double* scores;         /* [output][row] */
    double* normalisers;    /* under SOFTMAX, of the scores that the round began with */
    double* supplied;       /* where no loss gives them: gradients, then hessians, like scores */
    i64 n_rows, n_targets, n_outputs, kind;
};

DEVICE double weight_at(const double* weights, i64 row) { return weights ? weights[row] : 1.0; }

/* ReferenceEngine.label */
DEVICE double label_at(const Rows& rows, i64 row, i64 output) {
    if (rows.kind == SOFTMAX) return rows.labels[row] == (double)output ? 1.0 : 0.0;
    return rows.labels[(rows.n_targets > 1 ? output : 0) * rows.n_rows + row];
}

/* `normaliser`, of one row's scores, which lie `stride` apart. */
DEVICE double normaliser(const double* scores, i64 stride, i64 n_outputs) {
    double greatest = scores[0], total = 0.0;
    for (i64 k = 1; k < n_outputs; k++) greatest = greater(scores[k * stride], greatest);
    for (i64 k = 0; k < n_outputs; k++) total += own_exp(scores[k * stride] - greatest);
    return greatest + own_log(total);
}

KERNEL(256) normalise(Rows rows) {
    i64 row = thread_number();
    if (row >= rows.n_rows) return;
    rows.normalisers[row] = normaliser(rows.scores + row, rows.n_rows, rows.n_outputs);
}

struct Derivatives { double gradient, hessian; };

DEVICE Derivatives weighted_derivatives(const Rows& rows, i64 row, i64 output) {
    i64 place = output * rows.n_rows + row, n_scores = rows.n_outputs * rows.n_rows;
    double weight = weight_at(rows.weights, row);
    if (rows.supplied)
        return {rows.supplied[place] * weight, rows.supplied[n_scores + place] * weight};
    double score = rows.scores[place], label = label_at(rows, row, output);
    if (rows.kind == SOFTMAX) score -= rows.normalisers[row];
    return {gradient_of((int)rows.kind, rows.settings[output], score, label) * weight,
            hessian_of((int)rows.kind, rows.settings[output], score, label) * weight};
}

/* `engine.term_of`, at the score base + offset. */
KERNEL(256) take_terms(Rows rows, i64 term, double base, i64 output, double* values) {
    i64 row = thread_number();
    if (row >= rows.n_rows) return;
    double score = base + (rows.offsets ? rows.offsets[row] : 0.0);
    double label = label_at(rows, row, output);
    values[row] = term_of((int)term, (int)rows.kind, rows.settings[output], score, label);
}
