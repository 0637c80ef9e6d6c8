/* Features as the card reads them: `data.read_table` and `predict.as_trained`.
 *
 * CuPy compiles with -ftz=true, under which every float32 instruction takes a subnormal for zero.
 * So no kernel has a `float`: float32 features are read as bits. Doubles are never flushed.
 */

/* Where a sparse table keeps a value. A row's entries run from its start to the next row's, by
 * ascending column. After those of all rows comes one for each column, which fills its gaps. */
DEVICE i64 entry_of(const i64* starts, const int* columns, i64 n_rows, i64 row, int column) {
    i64 end = starts[row + 1];
    i64 entry = starts[row] + count_below(columns + starts[row], end - starts[row], column);
    return entry < end && columns[entry] == column ? entry : starts[n_rows] + column;
}

/* Some rows and columns of a float32 or float64 table. Strides are in bytes. */
struct Cells {
    const u8* data;
    const i64* starts; /* with `columns`, null unless the table is sparse */
    const int* columns;
    const int* kept;  /* the rows that count, or null if all do */
    const u8* narrow; /* for each column, whether it is rounded to float32 */
    i64 n_rows, n_columns, row_stride, column_stride, itemsize;
    i64 key_size; /* the itemsize, or 8 where a model reads float32 as float64 */
};

constexpr int FLOAT32_INFINITY = 0x7F800000;
constexpr int FLOAT32_MAGNITUDE = 0x7FFFFFFF;
constexpr i64 INFINITY_BITS = 0x7FF0000000000000LL;

/* The float32 with these bits. Moved to a double's places, they lack only the larger bias. */
DEVICE double widened(int bits) {
    int size = bits & FLOAT32_MAGNITUDE;
    i64 moved = (i64)size << 29;
    double value =
        size >= FLOAT32_INFINITY ? from_bits(moved | INFINITY_BITS) : from_bits(moved) * 0x1p896;
    return bits < 0 ? -value : value;
}

/* arithmetic.to_float32: 24 significant bits, and none below 2^-149. */
DEVICE double to_float32(double x) {
    i64 exponent = (i64)(size_bits(x) >> 52) - 1023;
    i64 last_place = lesser(greater(exponent, -126LL), 128LL) - 23;
    double rounded = nearest_whole(x * power_of_two(-last_place)) * power_of_two(last_place);
    return magnitude(rounded) > LARGEST_FLOAT32 ? x * from_bits(INFINITY_BITS) : rounded;
}

DEVICE const u8* place_of(const Cells& cells, i64 row, i64 column) {
    if (cells.starts) {
        i64 entry = entry_of(cells.starts, cells.columns, cells.n_rows, row, (int)column);
        return cells.data + entry * cells.itemsize;
    }
    i64 stored = cells.kept ? cells.kept[row] : row;
    return cells.data + stored * cells.row_stride + column * cells.column_stride;
}

DEVICE double value_in(const Cells& cells, const u8* place, i64 column) {
    if (cells.itemsize == 4) return widened(*(const int*)place);
    double value = *(const double*)place;
    return cells.narrow[column] ? to_float32(value) : value;
}

DEVICE double value_at(const Cells& cells, i64 row, i64 column) {
    return value_in(cells, place_of(cells, row, column), column);
}

/* A key is an integer of the table's `key_size` that sorts as the value does. Both zeros have the
 * key 0, and every NaN has the largest. */
template <class Key> DEVICE Key missing_key() { return (Key)(~0ULL >> (65 - 8 * sizeof(Key))); }

DEVICE i64 key_of(double value) {
    i64 size = (i64)size_bits(value);
    return size > INFINITY_BITS ? missing_key<i64>() : bits_of(value) < 0 ? -size : size;
}

template <class Key> DEVICE Key key_at(const Cells& cells, i64 row, i64 column) {
    if constexpr (sizeof(Key) == 4) {
        int bits = *(const int*)place_of(cells, row, column), size = bits & FLOAT32_MAGNITUDE;
        return size > FLOAT32_INFINITY ? missing_key<int>() : bits < 0 ? -size : size;
    } else {
        return key_of(value_at(cells, row, column));
    }
}

DEVICE double value_of_key(int key) { return key < 0 ? -widened(-key) : widened(key); }
DEVICE double value_of_key(i64 key) { return key < 0 ? -from_bits(-key) : from_bits(key); }
