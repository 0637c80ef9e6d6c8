/* Twin of `reference/binning.py`: cuts from sorted columns, and a code for every cell. */

constexpr int TILE = 32;   /* features whose codes lie together, in one 32-byte sector a row */
constexpr int CODES = 256; /* in a byte, where the last stands for a missing value */
constexpr int MISSING = 65535;

/* A feature is wide if its bins do not fit a byte. It then leaves its place in the tile unused. */
struct Bins {
    u8* codes;       /* [tile][row][feature within the tile] */
    const u64* wide; /* [feature]: the address of a u16 for each row, or 0. Null if all are 0 */
    const u16* entries; /* a sparse table has these in place of both, laid out as its `Cells` are */
    const i64* starts;
    const int* columns;
    i64 n_rows, n_tiles;
};

DEVICE u8* byte_at(const Bins& bins, i64 row, int feature) {
    return bins.codes + (feature / TILE * bins.n_rows + row) * TILE + feature % TILE;
}

DEVICE int code_at(const Bins& bins, i64 row, int feature) {
    if (bins.entries)
        return bins.entries[entry_of(bins.starts, bins.columns, bins.n_rows, row, feature)];
    if (bins.wide && bins.wide[feature]) return ((const u16*)bins.wide[feature])[row];
    int code = *byte_at(bins, row, feature);
    return code == CODES - 1 ? MISSING : code;
}

/* keys[column][row] for some of the cells' columns, ready to be sorted. */
KERNEL(256) take_keys(Cells cells, i64 first_column, i64 n_columns, u8* keys) {
    i64 row = thread_number() / n_columns, column = thread_number() % n_columns;
    if (row >= cells.n_rows) return;
    i64 place = column * cells.n_rows + row;
    if (cells.key_size == 4) ((int*)keys)[place] = key_at<int>(cells, row, first_column + column);
    else ((i64*)keys)[place] = key_at<i64>(cells, row, first_column + column);
}

/* How many keys equal keys[from], counting in `direction` and at most `most`. It gallops, so that
 * a value without ties costs one look. */
template <class Keys> DEVICE i64 run_length(Keys keys, i64 from, int direction, i64 most) {
    auto key = keys[from];
    i64 length = 1, step = 1;
    for (; length + step <= most && keys[from + direction * (length + step - 1)] == key; step *= 2)
        length += step;
    for (step /= 2; step > 0; step /= 2)
        if (length + step <= most && keys[from + direction * (length + step - 1)] == key)
            length += step;
    return length;
}

/* The loop of `quantile_cuts`, leaping from cut to cut: the values between two cuts are too rare
 * to be capped, so a position says where the running total next reaches a multiple of `size`.
 * Returns whether the total fits into `max_bin` bins, and writes the cuts if given a place. */
template <class Keys>
DEVICE bool leap_to_cuts(Keys keys, i64 n, i64 size, i64 max_bin, double* cuts) {
    i64 running = 0, next = 0;
    for (i64 filled = 0; running <= max_bin * size; filled++) {
        i64 reaching = next + ((filled + 1) * size - running) - 1;
        if (reaching >= n) return running + (n - next) <= max_bin * size;
        i64 begin = reaching + 1 - run_length(keys, reaching, -1, reaching + 1 - next);
        i64 end = reaching + run_length(keys, reaching, 1, n - reaching);
        running += (begin - next) + lesser(end - begin, size);
        next = end;
        if (cuts && end < n) cuts[filled] = value_of_key(keys[reaching]);
    }
    return false;
}

/* `bin_size` with every thread trying a size of its own, and then the cuts at that size. */
template <class Key, class Keys>
DEVICE void cut_column(Keys keys, i64 n, i64 max_bin, double* cuts, u32* least_fitting) {
    if (keys[n - 1] == missing_key<Key>()) n -= run_length(keys, n - 1, -1, n);
    i64 low = 1, high = n / max_bin + 1;
    if (threadIdx.x == 0) *least_fitting = (u32)high;
    while (low < high) {
        i64 stride = (high - low + blockDim.x - 1) / blockDim.x, size = low + threadIdx.x * stride;
        __syncthreads();
        if (size < high && leap_to_cuts(keys, n, size, max_bin, nullptr))
            atomicMin(least_fitting, (u32)size);
        __syncthreads();
        high = *least_fitting;
        if (low < high) low += (high - low - 1) / stride * stride + 1; /* past the last to fail */
    }
    if (threadIdx.x == 0) leap_to_cuts(keys, n, high, max_bin, cuts);
}

/* A block for each sorted column that `is_wanted`. Each has `room` for its cuts. */
KERNEL(256) quantile_cuts(const u8* keys, i64 key_size, i64 n_rows, i64 max_bin,
                          const u8* is_wanted, i64 room, double* cuts) {
    __shared__ u32 least_fitting;
    i64 column = blockIdx.x;
    if (!is_wanted[column]) return;
    keys += column * n_rows * key_size, cuts += column * room;
    if (key_size == 4) cut_column<int>((const int*)keys, n_rows, max_bin, cuts, &least_fitting);
    else cut_column<i64>((const i64*)keys, n_rows, max_bin, cuts, &least_fitting);
}

/* A column's cuts run from its `start` to the next column's. */
DEVICE int bin_of(double value, const double* cuts, const i64* start) {
    return value != value ? MISSING : (int)count_below(cuts + *start, start[1] - *start, value);
}

KERNEL(256) encode(Cells cells, const double* cuts, const i64* starts, i64 first_feature,
                   Bins bins) {
    i64 row = thread_number() / cells.n_columns, column = thread_number() % cells.n_columns;
    if (row >= cells.n_rows) return;
    int feature = (int)(first_feature + column);
    int code = bin_of(value_at(cells, row, column), cuts, starts + column);
    if (bins.wide && bins.wide[feature]) ((u16*)bins.wide[feature])[row] = (u16)code;
    else *byte_at(bins, row, feature) = (u8)code;
}
