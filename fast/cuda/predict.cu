/* Twin of `reference/predict.py`. A thread takes one row through the trees, comparing keys. */

constexpr int PREDICTED_ROWS = 128; /* a block's */
constexpr int ABREAST = 4;          /* trees walked together, so that their loads overlap */

/* A node, whose left child follows it. Only fields of one size are read in a single load. */
struct alignas(16) Branch {
    int low, high; /* halves of the threshold's key, or in a leaf of the bits of rate · value */
    int feature;   /* -1 in a leaf */
    int jump;      /* twice the distance to the right child, plus 1 if missing values go left */
};
SIZE_OF(Branch, 16);

DEVICE i64 number_in(Branch branch) { return (i64)((u64)branch.high << 32 | (u32)branch.low); }

struct Trees {
    const Branch* branches;
    const i64* roots;
    i64 n_trees;
};

template <class Key, class KeyOf>
DEVICE double walk(const Trees& trees, KeyOf key_of, double score) {
    for (i64 first = 0; first < trees.n_trees; first += ABREAST) {
        const Branch* at[ABREAST];
        Branch branch[ABREAST];
#pragma unroll
        for (int k = 0; k < ABREAST; k++) {
            at[k] = trees.branches + trees.roots[lesser(first + k, trees.n_trees - 1)];
            branch[k] = *at[k];
        }
        for (bool is_walking = true; is_walking;) {
            is_walking = false;
#pragma unroll
            for (int k = 0; k < ABREAST; k++) {
                if (branch[k].feature < 0) continue;
                Key key = key_of(branch[k].feature);
                Key threshold = (Key)number_in(branch[k]);
                bool is_left = key == missing_key<Key>() ? branch[k].jump & 1 : key <= threshold;
                at[k] += is_left ? 1 : branch[k].jump >> 1;
                branch[k] = *at[k];
                is_walking = true;
            }
        }
#pragma unroll
        for (int k = 0; k < ABREAST; k++)
            if (first + k < trees.n_trees) score += from_bits(number_in(branch[k]));
    }
    return score;
}

/* A row that fits is staged in shared memory, in a bank that its thread has to itself. */
template <class Key>
DEVICE double predict_row(const Trees& trees, const Cells& cells, bool is_staged, i64 row,
                          double score) {
    if (!is_staged)
        return walk<Key>(trees, [&](int f) { return key_at<Key>(cells, row, f); }, score);
    Key* keys = (Key*)dynamic_shared + threadIdx.x;
    for (int f = 0; f < cells.n_columns; f++) keys[f * PREDICTED_ROWS] = key_at<Key>(cells, row, f);
    return walk<Key>(trees, [&](int f) { return keys[f * PREDICTED_ROWS]; }, score);
}

KERNEL(PREDICTED_ROWS) add_trees(Trees trees, Cells cells, i64 is_staged, double* scores) {
    i64 row = thread_number();
    if (row >= cells.n_rows) return;
    scores[row] = cells.itemsize == 4 ? predict_row<int>(trees, cells, is_staged, row, scores[row])
                                      : predict_row<i64>(trees, cells, is_staged, row, scores[row]);
}
