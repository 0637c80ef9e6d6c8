/* Twin of `reference/bud.py`: a tree while it grows. It stays on the card, so that the host can
 * queue level after level unseen. Buds are numbered level by level, and from left to right.
 */

constexpr int LEVELS = 66; /* limits.DEPTH, the root, and the end of the last level */
constexpr int A_SET = -1;  /* the `last_bin` of a split of categories */

/* A split in terms of bins. `left` is 0 until the bud is divided; the right child is next. */
struct Fork { int feature, last_bin, missing_left, left; };

struct Bud {
    Fork fork;
    double gain, score;
    i64 begin, n_rows; /* its rows are at these positions of its level's order */
    i64 dealt;         /* how many of them have gone left, and 2^32 times how many right */
    u64 key;
    int has_split, parent; /* the root is its own parent */
    int n_descendants, padding;
};
SIZE_OF(Bud, 80);

/* One output's part in a bud, and in the left side of its split. */
struct Part {
    Sums sums, left;
    Bounds bounds;
};
SIZE_OF(Part, 64);

/* What sets one output's units and its category toll. It starts each tree as zeros. */
struct Output {
    u64 largest_gradient, largest_hessian; /* as `size_bits` */
    i64 squares, hessian;                  /* of `noise` */
};
SIZE_OF(Output, 32);

/* It starts each tree as zeros. */
struct Progress {
    i64 n_leaves, level_begin[LEVELS]; /* first, where the host reads them */
    int n_histogram_pieces, n_partition_pieces;
};
SIZE_OF(Progress, 544);

/* A histogram has a cell for each bin of each feature, and none for the missing values. */
struct Feature {
    i64 first_cell;
    int n_bins, direction, is_category, is_wide;
};
SIZE_OF(Feature, 24);

struct Growth {
    Progress* progress;
    Bud* buds;
    Part* parts;      /* [bud][output] */
    u32* members;     /* [bud][set_words]: a bit for each category that goes left */
    Output* outputs;  /* of this tree */
    int* derivatives; /* [quantity][row]: each output's gradients, then its hessians if they vary */
    const Feature* features;
    const u8* is_offered; /* [feature]: whether this tree may split on it */
    i64 n_features, n_cells, set_words, n_outputs, n_quantities;
    i64 is_oblivious, is_random, min_data_in_leaf, least_category_rows;
    double l1, l2, min_child_hess, min_gain_to_split, category_penalty, max_step;
    double headroom; /* of GOSS, or else 1 */
};

DEVICE bool hessians_vary(const Growth& growth) { return growth.n_quantities > growth.n_outputs; }

DEVICE Newton newton_of(const Growth& growth, i64 output) {
    return {unit_for(growth.outputs[output].largest_gradient) * growth.headroom,
            unit_for(growth.outputs[output].largest_hessian) * growth.headroom, growth.l1,
            growth.l2};
}

DEVICE Part& part_of(const Growth& growth, i64 bud, i64 output) {
    return growth.parts[bud * growth.n_outputs + output];
}

DEVICE u32* members_of(const Growth& growth, i64 bud) {
    return growth.members + bud * growth.set_words;
}

/* Part.value */
DEVICE double value_of(const Growth& growth, i64 bud, i64 output, Sums sums) {
    return worth_of(newton_of(growth, output), sums, part_of(growth, bud, output).bounds).value;
}

/* Bud.gain. `left_of(output)` gives the sums that go left. */
template <class LeftOf>
DEVICE double bud_gain(const Growth& growth, int bud, double direction, LeftOf left_of) {
    Weighing total = {};
    for (i64 output = 0;; output++) {
        const Part& part = part_of(growth, bud, output);
        Search search = {newton_of(growth, output), part.sums, part.bounds, 0.0,
                         growth.min_child_hess, growth.min_data_in_leaf};
        Sums left = left_of(output);
        total = weighings_plus(total, weigh(search, left, direction));
        if (output + 1 == growth.n_outputs)
            return gain_of(search, total, growth.buds[bud].score, left.count);
    }
}

/* Grower.is_open. The host sees to the depth. */
DEVICE bool is_open(const Growth& growth, int bud) {
    return growth.buds[bud].n_rows >= 2 * growth.min_data_in_leaf;
}

/* Left children have odd numbers. */
DEVICE int sibling_of(int bud) { return bud % 2 ? bud + 1 : bud - 1; }

/* ---- The search for splits ---- */

/* What a team has found on one feature. */
struct Candidate {
    double gain; /* of the best split, less its toll. There is none unless this is above 0 */
    int last_bin, missing_left;
    int n_ranked, leader; /* of categories: how many there are, and the output that ranks them */
};
SIZE_OF(Candidate, 24);

/* As much of a level as there is room for histograms: up to `n_slots` buds, from `offset` on. */
struct Batch {
    i64* histograms;       /* [slot][plane][cell] */
    const i64* parents;    /* the histograms of the level above, or null if they were not kept */
    const int* order;      /* the rows, bud by bud */
    Piece* pieces;         /* of the buds whose rows are summed */
    Sums* up_to;           /* [slot][output][cell] */
    Rank* rankings;        /* [team][cell] */
    Candidate* candidates; /* [team][feature] */
    u8* is_offered;        /* [team][feature], or null if each is offered what the tree is */
    i64 depth, offset, n_slots;
};

DEVICE int first_bud(const Growth& growth, const Batch& batch) {
    return (int)(growth.progress->level_begin[batch.depth] + batch.offset);
}

DEVICE int end_bud(const Growth& growth, const Batch& batch) {
    i64 end = growth.progress->level_begin[batch.depth + 1];
    return (int)lesser(first_bud(growth, batch) + batch.n_slots, end);
}

/* The buds that choose a split together: one, or all of a level of an oblivious tree. Those from
 * `first` to `end` that are open belong to it, as `first` does unless the team is empty. */
struct Team { int number, first, end; };

DEVICE Team team_at(const Growth& growth, const Batch& batch, i64 slot) {
    Team team = {0, first_bud(growth, batch), end_bud(growth, batch)};
    if (!growth.is_oblivious) {
        team.number = (int)slot, team.first += (int)slot;
        team.end = lesser(team.first + 1, team.end);
    }
    while (team.first < team.end && !is_open(growth, team.first)) team.first++;
    return team;
}

template <class Visit> DEVICE void each_bud(const Growth& growth, Team team, Visit visit) {
    for (int bud = team.first; bud < team.end; bud++)
        if (is_open(growth, bud)) visit(bud);
}

/* Whether the team has buds, and they are offered the feature. */
DEVICE bool tries(const Growth& growth, const Batch& batch, Team team, i64 feature) {
    if (team.first >= team.end) return false;
    if (!batch.is_offered) return growth.is_offered[feature];
    return batch.is_offered[team.number * growth.n_features + feature];
}

DEVICE Candidate& candidate_of(const Growth& growth, const Batch& batch, Team team, i64 feature) {
    return batch.candidates[team.number * growth.n_features + feature];
}

DEVICE Rank* ranking_of(const Growth& growth, const Batch& batch, Team team, i64 feature) {
    return batch.rankings + team.number * growth.n_cells + growth.features[feature].first_cell;
}
