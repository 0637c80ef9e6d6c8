/* Cuts, codes and histograms of a sparse table, in work that follows its entries. `table.cu` has
 * the layout, in which the last entries are the columns' *fills*: what an absent value stands for.
 */

/* ---- Cuts. One sort ranks all values, and a second puts those ranks in order by column. ---- */

constexpr int RANK_BITS = 43; /* beneath the 20 bits of limits.COLUMNS */

DEVICE double entry_value(const Cells& cells, i64 entry) {
    return value_in(cells, cells.data + entry * cells.itemsize, cells.columns[entry]);
}

/* These two have a thread for each stored entry. */
KERNEL(256) take_entry_keys(Cells cells, i64* keys) {
    i64 entry = thread_number();
    if (entry < cells.starts[cells.n_rows]) keys[entry] = key_of(entry_value(cells, entry));
}

DEVICE i64 rank_by_column(const Cells& cells, const i64* keys, i64 entry) {
    i64 rank = count_below(keys, cells.starts[cells.n_rows], key_of(entry_value(cells, entry)));
    return (i64)cells.columns[entry] << RANK_BITS | rank;
}

KERNEL(256) take_entry_ranks(Cells cells, const i64* keys, i64* ranks) {
    i64 entry = thread_number();
    if (entry < cells.starts[cells.n_rows]) ranks[entry] = rank_by_column(cells, keys, entry);
}

/* A column's keys in ascending order, with the absent ones in their place. */
struct FilledColumn {
    const i64 *keys, *ranks;
    i64 fill, n_below, n_absent;
    __device__ i64 operator[](i64 place) const {
        if (place >= n_below && place < n_below + n_absent) return fill;
        return keys[ranks[place < n_below ? place : place - n_absent] % (1LL << RANK_BITS)];
    }
};

/* A block for each column that `is_wanted`. Its cuts begin at its place in `places`. */
KERNEL(256) sparse_quantile_cuts(Cells cells, const i64* keys, const i64* ranks, i64 max_bin,
                                 const u8* is_wanted, const i64* places, double* cuts) {
    __shared__ u32 least_fitting;
    i64 column = blockIdx.x, n_entries = cells.starts[cells.n_rows];
    if (!is_wanted[column]) return;
    i64 begin = count_below(ranks, n_entries, column << RANK_BITS);
    i64 end = count_below(ranks, n_entries, (column + 1) << RANK_BITS);
    i64 fill = n_entries + column;
    i64 n_below = count_below(ranks + begin, end - begin, rank_by_column(cells, keys, fill));
    FilledColumn sorted = {keys, ranks + begin, key_of(entry_value(cells, fill)), n_below,
                           cells.n_rows - (end - begin)};
    cut_column<i64>(sorted, cells.n_rows, max_bin, cuts + places[column], &least_fitting);
}

/* `encode`, with a thread for each entry and each fill. */
KERNEL(256) encode_entries(Cells cells, const double* cuts, const i64* starts, u16* codes) {
    i64 entry = thread_number();
    if (entry >= cells.starts[cells.n_rows] + cells.n_columns) return;
    codes[entry] = (u16)bin_of(entry_value(cells, entry), cuts, starts + cells.columns[entry]);
}

/* ---- Histograms. A bud's rows all start in each fill's bin, and each entry moves one. ---- */

DEVICE int fill_code(const Bins& bins, i64 feature) {
    return bins.entries[bins.starts[bins.n_rows] + feature];
}

/* A thread for each slot and feature, in histograms that are still zeros. */
KERNEL(128) fill_histograms(Growth growth, Batch batch, Bins bins) {
    i64 slot = thread_number() / growth.n_features, feature = thread_number() % growth.n_features;
    int bud = first_bud(growth, batch) + (int)slot, code = fill_code(bins, feature);
    if (bud >= end_bud(growth, batch) || !is_summed(growth, batch, bud) || code == MISSING) return;
    i64* counts = batch.histograms + slot * slot_size(growth);
    counts += growth.features[feature].first_cell + code;
    *counts = growth.buds[bud].n_rows;
    for (i64 quantity = 0; quantity < growth.n_quantities; quantity++) {
        Sums sums = part_of(growth, bud, quantity % growth.n_outputs).sums;
        bool is_gradient = quantity < growth.n_outputs;
        counts[(1 + quantity) * growth.n_cells] = is_gradient ? sums.gradient : sums.hessian;
    }
}

/* Add a row to a cell of each plane, or with a `sign` of -1 take it out. */
DEVICE void add_row(const Growth& growth, const Bins& bins, i64 row, i64 sign, i64* counts) {
    add_to(counts, sign);
    for (i64 quantity = 0; quantity < growth.n_quantities; quantity++)
        add_to(counts + (1 + quantity) * growth.n_cells,
               sign * growth.derivatives[quantity * bins.n_rows + row]);
}

/* A block for each piece, a warp for each row, and a lane for each entry. */
KERNEL(256) move_entries(Growth growth, Batch batch, Bins bins) {
    if (blockIdx.x >= (u32)growth.progress->n_histogram_pieces) return;
    Piece piece = batch.pieces[blockIdx.x];
    i64* histogram = batch.histograms + piece.group * slot_size(growth);
    for (i64 i = (i64)piece.begin + threadIdx.x / WARP; i < piece.end; i += blockDim.x / WARP) {
        i64 row = batch.order[i];
        for (i64 entry = bins.starts[row] + lane(); entry < bins.starts[row + 1]; entry += WARP) {
            int feature = bins.columns[entry];
            int code = bins.entries[entry], fill = fill_code(bins, feature);
            if (code == fill || !growth.is_offered[feature]) continue;
            i64* cells = histogram + growth.features[feature].first_cell;
            if (code != MISSING) add_row(growth, bins, row, 1, cells + code);
            if (fill != MISSING) add_row(growth, bins, row, -1, cells + fill);
        }
    }
}
