# A few rows, from the user's own objects to predictions in one call.
#
# It takes only what is plainly right. For all else it returns None, and the way of whole tables
# then reads the rows or says what is wrong with them.

from cpython.buffer cimport PyBUF_SIMPLE, PyBUF_STRIDES, PyBuffer_Release, PyObject_GetBuffer
from cpython.mem cimport PyMem_Free, PyMem_Malloc

cdef enum:
    WALKS_WITH_THE_GIL = 4096  # rows × trees, some tens of microseconds

cdef double EXACT_INTEGERS = 2.0 ** 53
cdef object ARRAY = np.ndarray, NEW_ARRAY = np.empty
cdef object SINGLE = np.dtype("f4"), DOUBLE = np.dtype("f8")
cdef frozenset OTHER_NUMBERS = frozenset((bool, np.bool_, np.int32, np.int64, np.float32, np.float64))
cdef object ABSENT = object()


cdef struct CellRule:
    # `shortcut.RULE`: how a column's value becomes the number that the trees ask about.
    double near_zero  # up to this magnitude a number is missing
    double other_code  # of a value that is no category
    uint8_t is_narrow, is_category, is_temporal, knows_text, knows_numbers


@cython.final
cdef class Shortcut:
    """Predicts a few rows with one forest."""

    cdef Arena arena
    cdef const CellRule* rules
    cdef const double* base_scores
    cdef list names, codes, walkers
    cdef object walker_for
    cdef i64 n_columns, n_outputs, most_rows
    cdef int kind
    cdef bint is_plain[2]  # whether arrays of float64, and of float32, are walked as they are

    def __init__(self, forest, int kind, rules, list codes, walker_for, i64 most_rows):
        """`walker_for` gives the walker for an array of some dtype."""
        self.arena, self.kind, self.codes, self.most_rows = Arena(), kind, codes, most_rows
        self.rules = <const CellRule*>self.arena.keep(rules)
        self.base_scores = <const double*>self.arena.keep(np.array(forest.base_scores, np.float64))
        self.names = [column.name for column in forest.columns]
        self.n_columns, self.n_outputs = len(self.names), len(forest.base_scores)
        self.walker_for, self.walkers = walker_for, [None, None]
        self.is_plain[1] = not (rules["is_category"] | (rules["near_zero"] >= 0)).any()
        self.is_plain[0] = self.is_plain[1] and not rules["is_narrow"].any()

    def table(self, X, i64 n_trees, bint raw):
        """`Model.predict` of an array of floats or a list of rows."""
        if type(X) is list:
            return self.of_lists(X, n_trees, raw, False)
        return self.of_array(X, n_trees, raw, False) if type(X) is ARRAY else None

    def row(self, row, i64 n_trees, bint raw):
        """`Model.predict_row`."""
        if type(row) is ARRAY:
            return self.of_array(row, n_trees, raw, True)
        return self.of_lists([row], n_trees, raw, True)

    cdef object of_array(self, X, i64 n_trees, bint raw, bint is_single):
        cdef Py_buffer view
        dtype = X.dtype
        cdef bint is_float32 = dtype is SINGLE or (dtype is not DOUBLE and dtype == SINGLE)
        if not (is_float32 or dtype is DOUBLE or dtype == DOUBLE):
            return None
        PyObject_GetBuffer(X, &view, PyBUF_STRIDES)
        try:
            if view.ndim != 2 - is_single or view.shape[view.ndim - 1] != self.n_columns:
                return None
            if is_float32:
                return self.of_view(&view, <const float*>view.buf, n_trees, raw)
            return self.of_view(&view, <const double*>view.buf, n_trees, raw)
        finally:
            PyBuffer_Release(&view)

    cdef object of_view(self, const Py_buffer* view, const real* cells, i64 n_trees, bint raw):
        cdef bint is_single = view.ndim == 1, is_float32 = sizeof(real) == 4
        cdef i64 n_rows = 1 if is_single else view.shape[0], row, column
        cdef i64 down = 0 if is_single else view.strides[0], across = view.strides[view.ndim - 1]
        if not 0 < n_rows <= self.most_rows or (<size_t>cells | down | across) % sizeof(real):
            return None
        down, across = down // <i64>sizeof(real), across // <i64>sizeof(real)
        cdef Walker walker = self.walker(is_float32)
        if across == 1 and self.is_plain[is_float32]:
            return self.predicted(walker, cells, down, n_rows, n_trees, raw, is_single)
        cdef double* numbers = doubles(n_rows * self.n_columns)
        try:
            for row in range(n_rows):
                for column in range(self.n_columns):
                    if not self.read_number(
                        cells[row * down + column * across], column, numbers + row * self.n_columns
                    ):
                        return None
            return self.predicted(
                walker, <const double*>numbers, self.n_columns, n_rows, n_trees, raw, is_single
            )
        finally:
            PyMem_Free(numbers)

    cdef object of_lists(self, list rows, i64 n_trees, bint raw, bint is_single):
        cdef i64 n_rows = len(rows), index
        if not 0 < n_rows <= self.most_rows:
            return None
        cdef double* numbers = doubles(n_rows * self.n_columns)
        try:
            for index, row in enumerate(rows[:n_rows]):
                if type(row) is dict and is_single:
                    if not self.read_dict(row, numbers):
                        return None
                elif not self.read_list(row, numbers + index * self.n_columns):
                    return None
            walker = self.walker(False)
            return self.predicted(
                walker, <const double*>numbers, self.n_columns, n_rows, n_trees, raw, is_single
            )
        finally:
            PyMem_Free(numbers)

    cdef bint read_list(self, row, double* numbers) except -1:
        cdef i64 column
        if type(row) is not list and type(row) is not tuple:
            return False
        cdef tuple cells = tuple(row)
        if len(cells) != self.n_columns:
            return False
        for column in range(self.n_columns):
            if not self.read_cell(cells[column], column, numbers):
                return False
        return True

    cdef bint read_dict(self, dict row, double* numbers) except -1:
        cdef i64 column
        for column in range(self.n_columns):
            cell = row.get(self.names[column], ABSENT)
            if self.rules[column].is_temporal or not self.read_cell(cell, column, numbers):
                return False
        return True

    cdef inline bint read_cell(self, cell, i64 column, double* numbers) except -1:
        """Put a cell's number in its place. Returns whether the cell was a plain one."""
        if type(cell) is float or cell is None:
            return self.read_number(NAN if cell is None else <double>cell, column, numbers)
        if type(cell) is str and self.rules[column].knows_text:
            numbers[column] = (<dict>self.codes[column]).get(cell, self.rules[column].other_code)
            return True
        is_number = cell.bit_length() <= 53 if type(cell) is int else type(cell) in OTHER_NUMBERS
        return is_number and self.read_number(cell, column, numbers)

    cdef inline bint read_number(self, double value, i64 column, double* numbers) except -1:
        cdef const CellRule* rule = &self.rules[column]
        if not rule.is_category or value != value:
            if magnitude(value) <= rule.near_zero:
                value = NAN
            numbers[column] = <float>value if rule.is_narrow else value
            return True
        if not (rule.knows_numbers and value == floor(value) and magnitude(value) < EXACT_INTEGERS):
            return False
        numbers[column] = (<dict>self.codes[column]).get(value, rule.other_code)
        return True

    cdef inline Walker walker(self, bint is_float32):
        if self.walkers[is_float32] is None:
            self.walkers[is_float32] = self.walker_for(SINGLE if is_float32 else DOUBLE)
        return self.walkers[is_float32]

    cdef object predicted(
        self, Walker walker, const real* rows, i64 stride, i64 n_rows, i64 n_trees, bint raw,
        bint is_single,
    ):
        cdef double score
        cdef Py_buffer view
        if is_single and self.n_outputs == 1:
            self.score(walker, rows, stride, 1, n_trees, raw, &score)
            return score
        if is_single or self.n_outputs == 1:
            predictions = NEW_ARRAY(n_rows * self.n_outputs)
        else:
            predictions = NEW_ARRAY((n_rows, self.n_outputs))
        PyObject_GetBuffer(predictions, &view, PyBUF_SIMPLE)
        self.score(walker, rows, stride, n_rows, n_trees, raw, <double*>view.buf)
        PyBuffer_Release(&view)
        return predictions

    cdef void score(
        self, Walker walker, const real* rows, i64 stride, i64 n_rows, i64 n_trees, bint raw,
        double* scores,
    ) noexcept:
        """Fill the scores, which lie row after row."""
        cdef i64 row, width = self.n_columns
        for row in range(n_rows):
            memcpy(scores + row * self.n_outputs, self.base_scores, self.n_outputs * sizeof(double))
        if n_rows * n_trees <= WALKS_WITH_THE_GIL:
            add_across(walker.walks, n_trees, rows, stride, n_rows, width, scores, self.n_outputs)
        else:
            with nogil:
                add_across(walker.walks, n_trees, rows, stride, n_rows, width, scores, self.n_outputs)
        for row in range(0 if raw else n_rows):
            link_rows(self.kind, scores + row * self.n_outputs, 1, self.n_outputs, 1)


cdef double* doubles(i64 n) except NULL:
    cdef double* block = <double*>PyMem_Malloc(n * sizeof(double))
    if not block:
        raise MemoryError
    return block
