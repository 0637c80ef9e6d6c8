/* Twin of `reference/predict.py`. A thread takes one row through the trees, comparing integers:
 * the keys of its values, or in a fit its codes. */

constexpr int PREDICTED_ROWS = 128; /* a block's */
constexpr int ABREAST = 4;          /* trees walked together, so that their loads overlap */

constexpr int MISSING_LEFT = 1;
constexpr int HAS_SET = 2;
constexpr int JUMP_SHIFT = 2;

/* A node, whose left child follows it. Only fields of one size are read in a single load.
 *
 * `low` and `high` are the halves of a number: the highest key that goes left, the bits of a leaf's
 * rate · value, or where a leaf's vector begins. Or they are a set's first byte and its bits. */
struct alignas(16) Branch {
    int low, high;
    int feature; /* -1 in a leaf */
    int jump;    /* the distance to the right child, above the two flags */
};
SIZE_OF(Branch, 16);

DEVICE i64 number_in(Branch branch) { return (i64)((u64)branch.high << 32 | (u32)branch.low); }

/* Where a tree begins among the branches, and the outputs that it adds to. */
struct Stem {
    i64 root;
    int output, width;
};
SIZE_OF(Stem, 16);

struct Trees {
    const Branch* branches;
    const Stem* stems;
    const u8* sets;        /* a bit for each category */
    const double* vectors; /* rate · value */
    i64 n_outputs;
};

/* ---- A row: its `key` in a feature, the key of a `missing` value, and a category's `code` ---- */

/* One that fits is staged in shared memory, in a bank that its thread has to itself. */
template <class Key> struct TableRow {
    const Cells& cells;
    i64 row;
    const Key* staged;
    __device__ Key key(int feature) const {
        return staged ? staged[feature * PREDICTED_ROWS] : key_at<Key>(cells, row, feature);
    }
    __device__ Key missing() const { return missing_key<Key>(); }
    __device__ int code(Key key) const { return (int)value_of_key(key); }
};

template <class Key> DEVICE TableRow<Key> table_row(const Cells& cells, bool is_staged) {
    Key* keys = (Key*)dynamic_shared + threadIdx.x;
    for (int f = 0; is_staged && f < cells.n_columns; f++)
        keys[f * PREDICTED_ROWS] = key_at<Key>(cells, thread_number(), f);
    return {cells, thread_number(), is_staged ? keys : nullptr};
}

template <class Key> struct BinnedRow {
    const Bins& bins;
    i64 row;
    __device__ Key key(int feature) const { return code_at(bins, row, feature); }
    __device__ Key missing() const { return MISSING; }
    __device__ int code(Key key) const { return key; }
};

/* ---- The walk ---- */

template <class Row> DEVICE bool turns_left(const Trees& trees, Branch split, const Row& row) {
    auto key = row.key(split.feature);
    if (key == row.missing()) return split.jump & MISSING_LEFT;
    if (!(split.jump & HAS_SET)) return key <= (decltype(key))number_in(split);
    int code = row.code(key);
    return code < split.high && trees.sets[(u32)split.low + code / 8] >> code % 8 & 1;
}

/* `leaf_of` for some trees. `arrive(tree, place, leaf)` is called for each of them in turn. */
template <class Row, class Arrive>
DEVICE void walk(const Trees& trees, i64 begin, i64 end, const Row& row, Arrive arrive) {
    for (i64 first = begin; first < end; first += ABREAST) {
        const Branch* at[ABREAST];
        Branch branch[ABREAST];
#pragma unroll
        for (int k = 0; k < ABREAST; k++) {
            at[k] = trees.branches + trees.stems[lesser(first + k, end - 1)].root;
            branch[k] = *at[k];
            if (first + k >= end) branch[k].feature = -1;
        }
        for (bool is_walking = true; is_walking;) {
            is_walking = false;
#pragma unroll
            for (int k = 0; k < ABREAST; k++) {
                if (branch[k].feature < 0) continue;
                at[k] += turns_left(trees, branch[k], row) ? 1 : branch[k].jump >> JUMP_SHIFT;
                branch[k] = *at[k];
                is_walking = true;
            }
        }
#pragma unroll
        for (int k = 0; k < ABREAST; k++)
            if (first + k < end) arrive(first + k, at[k] - trees.branches, branch[k]);
    }
}

/* `advance` by some trees. The row's scores lie `stride` apart. A lone one stays in a register. */
template <class Row>
DEVICE void advance(const Trees& trees, i64 begin, i64 end, const Row& row, double* scores,
                    i64 stride) {
    double only = *scores;
    walk(trees, begin, end, row, [&](i64 tree, i64, Branch leaf) {
        if (trees.n_outputs == 1) return void(only += from_bits(number_in(leaf)));
        Stem stem = trees.stems[tree];
        if (stem.width == 1) scores[stem.output * stride] += from_bits(number_in(leaf));
        for (int k = 0; k < stem.width && stem.width > 1; k++)
            scores[(stem.output + k) * stride] += trees.vectors[number_in(leaf) + k];
    });
    if (trees.n_outputs == 1) *scores = only;
}

/* ---- Kernels, with a thread for each row. Scores are [output][row]. ---- */

KERNEL(256) start_scores(const double* bases, const double* offsets, i64 n_rows, i64 n_outputs,
                         double* scores) {
    i64 row = thread_number();
    for (i64 output = 0; output < n_outputs && row < n_rows; output++)
        scores[output * n_rows + row] = bases[output] + (offsets ? offsets[row] : 0.0);
}

KERNEL(PREDICTED_ROWS) add_trees(Trees trees, Cells cells, i64 is_staged, i64 begin, i64 end,
                                 double* scores, i64 stride) {
    if (thread_number() >= cells.n_rows) return;
    scores += thread_number();
    auto add = [&](auto row) { advance(trees, begin, end, row, scores, stride); };
    if (cells.key_size == 4) add(table_row<int>(cells, is_staged));
    else add(table_row<i64>(cells, is_staged));
}

/* ScoredSet.add. Every row walks the trees, whether it was sampled or not. */
KERNEL(256) add_trees_by_bins(Trees trees, Bins bins, i64 n_trees, double* scores) {
    i64 row = thread_number();
    if (row >= bins.n_rows) return;
    advance(trees, 0, n_trees, BinnedRow<int>{bins, row}, scores + row, bins.n_rows);
}

/* `leaves`, as [row][tree]. */
KERNEL(PREDICTED_ROWS) find_leaves(Trees trees, Cells cells, i64 is_staged, i64 n_trees,
                                   int* leaves) {
    if (thread_number() >= cells.n_rows) return;
    auto note = [&](i64 tree, i64 place, Branch) {
        leaves[thread_number() * n_trees + tree] = (int)(place - trees.stems[tree].root);
    };
    if (cells.key_size == 4) walk(trees, 0, n_trees, table_row<int>(cells, is_staged), note);
    else walk(trees, 0, n_trees, table_row<i64>(cells, is_staged), note);
}

/* `linked`, into [row][output]. Quantiles are nearly in order, so each is inserted in its place. */
KERNEL(256) link_scores(i64 kind, const double* scores, i64 stride, i64 n_rows, i64 n_outputs,
                        double* values) {
    i64 row = thread_number();
    if (row >= n_rows) return;
    scores += row, values += row * n_outputs;
    double shift = kind == SOFTMAX ? normaliser(scores, stride, n_outputs) : 0.0;
    for (i64 output = 0; output < n_outputs; output++) {
        double value = link_of((int)kind, scores[output * stride] - shift);
        i64 place = output;
        for (; kind == QUANTILE && place > 0 && value < values[place - 1]; place--)
            values[place] = values[place - 1];
        values[place] = value;
    }
}
