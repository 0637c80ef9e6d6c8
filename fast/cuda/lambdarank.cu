/* Twin of `reference/lambdarank.py`. A block takes a query. */

struct Entry {
    double score, odds, worth, discount;
    i64 gradient, hessian;
    i64 pulls; /* of its pairs with the rows below it */
};
SIZE_OF(Entry, 56);

struct Queries {
    const int* members; /* `rows_by_query`, end to end */
    const i64* starts;
    const double* discounts; /* [rank] */
    Rank* ranks;             /* for each member */
};

/* One query, at the present scores. */
struct Query {
    const int* members;
    const Rank* ranks;
    int n_rows;
};

KERNEL(256) take_discounts(i64 n_ranks, double* discounts) {
    if (thread_number() < n_ranks) discounts[thread_number()] = discount_at(thread_number());
}

/* `ranked`, for this block's query. */
DEVICE Query ranked_query(const Rows& rows, const Queries& queries) {
    i64 start = queries.starts[blockIdx.x];
    int n_rows = (int)(queries.starts[blockIdx.x + 1] - start);
    for (int place = threadIdx.x; place < n_rows; place += blockDim.x)
        queries.ranks[start + place] = {-rows.scores[queries.members[start + place]], place};
    __syncthreads();
    sort_ranks(queries.ranks + start, n_rows);
    return {queries.members + start, queries.ranks + start, n_rows};
}

DEVICE int row_ranked(Query query, i64 rank) { return query.members[query.ranks[rank].code]; }

/* `gain` */
DEVICE double gain_in(const Rows& rows, int row) {
    return power_of_two((i64)rows.labels[row]) - 1.0;
}

/* `discounted_gain`, or `ideal_gain`. */
DEVICE double discounted_gain(const Rows& rows, const Queries& queries, Query query, i64 cutoff,
                              bool is_ideal) {
    double total = 0.0;
    for (i64 rank = 0; rank < lesser(cutoff, (i64)query.n_rows); rank++) {
        int row = is_ideal ? query.members[query.n_rows - 1 - rank] : row_ranked(query, rank);
        total += gain_in(rows, row) * queries.discounts[rank];
    }
    return total;
}

/* ---- Derivatives. Each pair is worked out twice, once for each row, so no sum is shared. ---- */

DEVICE Pull pair_of(const Entry& upper, const Entry& lower, double nearness) {
    double change = (upper.worth - lower.worth) * (upper.discount - lower.discount);
    return pull_apart(change, nearness + (upper.score - lower.score), upper.odds, lower.odds);
}

/* A thread for each row, and the top rows above it. */
DEVICE void pull_from_above(Entry* entries, int n_rows, int n_top, double nearness) {
    for (int rank = threadIdx.x; rank < n_rows; rank += blockDim.x) {
        i64 gradient = 0, hessian = 0;
        for (int upper = 0; upper < lesser(rank, n_top); upper++) {
            Pull pair = pair_of(entries[upper], entries[rank], nearness);
            gradient += pair.gradient, hessian += pair.hessian;
        }
        entries[rank].gradient = gradient, entries[rank].hessian = hessian;
    }
}

/* A warp for each top row, and all the rows below it. */
DEVICE void pull_from_below(Entry* entries, int n_rows, int n_top, double nearness) {
    for (int rank = threadIdx.x / WARP; rank < n_top; rank += blockDim.x / WARP) {
        i64 gradient = 0, hessian = 0, pulls = 0;
        for (int lower = rank + 1 + lane(); lower < n_rows; lower += WARP) {
            Pull pair = pair_of(entries[rank], entries[lower], nearness);
            gradient += pair.gradient, hessian += pair.hessian, pulls += pair.force;
        }
        gradient = warp_sum(gradient), hessian = warp_sum(hessian), pulls = warp_sum(pulls);
        Entry& own = entries[rank];
        if (lane() == 0) own.gradient -= gradient, own.hessian += hessian, own.pulls = pulls;
    }
}

KERNEL(64) set_derivatives(Rows rows, Queries queries, i64 top_ranks, Entry* entries) {
    Query query = ranked_query(rows, queries);
    entries += queries.starts[blockIdx.x];
    double best_score = rows.scores[row_ranked(query, 0)];
    double ideal = greater(discounted_gain(rows, queries, query, top_ranks, true), 1.0);
    for (int rank = threadIdx.x; rank < query.n_rows; rank += blockDim.x) {
        int row = row_ranked(query, rank);
        double score = greater(rows.scores[row] - best_score, LOWEST_SCORE);
        double worth = gain_in(rows, row) / ideal;
        entries[rank] = {score, own_exp(score), worth, queries.discounts[rank]};
    }
    __syncthreads();
    double nearness = entries[query.n_rows - 1].score < 0.0 ? NEARNESS : 1.0;
    int n_top = (int)lesser(top_ranks, (i64)query.n_rows);
    pull_from_above(entries, query.n_rows, n_top, nearness);
    __syncthreads();
    pull_from_below(entries, query.n_rows, n_top, nearness);
    __syncthreads();

    double force = 0.0;
    for (int rank = 0; rank < n_top; rank++) force += 2.0 * to_float(entries[rank].pulls) / LIMB;
    double unit = damping(force) / LIMB;
    for (int rank = threadIdx.x; rank < query.n_rows; rank += blockDim.x) {
        int row = row_ranked(query, rank);
        rows.supplied[row] = to_float(entries[rank].gradient) * unit;
        rows.supplied[rows.n_rows + row] = to_float(entries[rank].hessian) * unit;
    }
}

/* ---- Metrics. They are sums of floats, which one thread takes in the order of the ranks. ---- */

DEVICE double normalised_gain(const Rows& rows, const Queries& queries, Query query, i64 cutoff) {
    double ideal = discounted_gain(rows, queries, query, cutoff, true);
    return ideal > 0.0 ? discounted_gain(rows, queries, query, cutoff, false) / ideal : 1.0;
}

DEVICE double average_precision(const Rows& rows, Query query, i64 cutoff) {
    i64 hits = 0;
    double total = 0.0;
    for (i64 rank = 0; rank < query.n_rows && hits < cutoff; rank++) {
        if (!(rows.labels[row_ranked(query, rank)] > 0.0)) continue;
        hits++;
        if (rank < cutoff) total += to_float(hits) / to_float(rank + 1);
    }
    return hits ? total / to_float(hits) : 1.0;
}

KERNEL(64) judge_queries(Rows rows, Queries queries, i64 is_ndcg, i64 cutoff, double* terms) {
    Query query = ranked_query(rows, queries);
    if (threadIdx.x != 0) return;
    terms[blockIdx.x] = is_ndcg ? normalised_gain(rows, queries, query, cutoff)
                                : average_precision(rows, query, cutoff);
}
