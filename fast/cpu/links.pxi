# Twin of `linked` in `reference/predict.py`. Scores lie output after output, `stride` apart.

cdef enum:
    LINK_ROWS = 256


cdef void fill_normalisers(
    const double* scores, i64 stride, int n_outputs, i64 n, double* normalisers
) noexcept nogil:
    """`normaliser` of `n` rows, a few hundred at a time so that the loops run along the rows."""
    cdef double greatest[LINK_ROWS]
    cdef double totals[LINK_ROWS]
    cdef i64 size, row
    cdef int output
    while n > 0:
        size = min(n, LINK_ROWS)
        for row in range(size):
            greatest[row], totals[row] = scores[row], 0.0
        for output in range(1, n_outputs):
            for row in range(size):
                greatest[row] = max(greatest[row], scores[output * stride + row])
        for output in range(n_outputs):
            for row in range(size):
                totals[row] += own_exp(scores[output * stride + row] - greatest[row])
        for row in range(size):
            normalisers[row] = greatest[row] + own_log(totals[row])
        scores, normalisers, n = scores + size, normalisers + size, n - size


cdef void sort_outputs(double* scores, i64 stride, int n_outputs, i64 n) noexcept nogil:
    """Put each row's scores in ascending order, by exchanges that run along the rows."""
    cdef int end, output
    cdef i64 row
    cdef double* low
    cdef double first, second
    for end in range(1, n_outputs):
        for output in range(end, 0, -1):
            low = scores + (output - 1) * stride
            for row in range(n):
                first, second = low[row], low[stride + row]
                low[row] = second if second < first else first
                low[stride + row] = first if second < first else second


cdef void link_block(int kind, double* scores, i64 stride, int n_outputs, i64 n) noexcept nogil:
    """`linked`, in place, on at most LINK_ROWS rows."""
    cdef double normalisers[LINK_ROWS]
    cdef i64 row
    cdef int output
    if kind == QUANTILE:
        sort_outputs(scores, stride, n_outputs, n)
    elif kind == SOFTMAX:
        fill_normalisers(scores, stride, n_outputs, n, normalisers)
    for output in range(n_outputs):
        if kind == SOFTMAX:
            for row in range(n):
                scores[row] = link_of(SOFTMAX, scores[row] - normalisers[row])
        elif kind == LOGLOSS:
            for row in range(n):
                scores[row] = link_of(LOGLOSS, scores[row])
        elif kind in (POISSON, GAMMA, TWEEDIE):
            for row in range(n):
                scores[row] = link_of(POISSON, scores[row])
        scores += stride


cdef void link_rows(int kind, double* scores, i64 stride, int n_outputs, i64 n) noexcept nogil:
    """`linked`, in place. `kind` is that of `link_kind_of`."""
    cdef i64 first = 0
    while first < n:
        link_block(kind, scores + first, stride, n_outputs, min(LINK_ROWS, n - first))
        first += LINK_ROWS


def apply_link(int kind, double[:, :] scores):
    """`linked`, in place, on a block whose rows are adjacent."""
    with nogil:
        link_rows(
            kind, &scores[0, 0], scores.strides[0] // sizeof(double), scores.shape[0], scores.shape[1]
        )
