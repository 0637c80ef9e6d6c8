# A node's rows summed by the code of one feature, as a list of the codes that it has.
#
# A *tally* is a record of words: the gradient and hessian of each output of the tree, the number of
# rows, and the code. Code 0 is for missing values. With one output, that is a `Tally`.

cdef struct Tally:
    Sums sums
    i64 code


cdef struct Form:
    int width  # the outputs
    int stride  # the words of a tally: 4, or with several outputs a multiple of 8


cdef struct Tallies:
    # By rising code.
    const i64* first
    i64 n


cdef inline i64 count_in(const i64* tally, Form form) noexcept nogil:
    return tally[2 * form.width]


cdef inline i64 code_in(const i64* tally, Form form) noexcept nogil:
    return tally[2 * form.width + 1]


cdef inline void set_code(i64* tally, Form form, i64 code) noexcept nogil:
    tally[2 * form.width + 1] = code


cdef inline Sums sums_in(const i64* tally, Form form, int place) noexcept nogil:
    return Sums(tally[2 * place], tally[2 * place + 1], count_in(tally, form))


cdef inline void add_tally(i64* total, const i64* tally, Form form) noexcept nogil:
    """This adds the codes too, so that of the total means nothing until it is set."""
    cdef int word
    for word in range(form.stride):
        total[word] += tally[word]


cdef inline void add_row(i64* tally, const Derivative* by_row, i64 row, Form form) noexcept nogil:
    """Add one of the rows of `Derivatives.by_row`."""
    cdef const int32_t* halves = <const int32_t*>by_row + row * form.stride
    cdef int i
    if form.width == 1:
        (<Sums*>tally)[0] = sums_plus((<Sums*>tally)[0], row_sums(by_row[row]))
    else:
        for i in range(form.stride // WIDTH):
            (<Ints*>tally)[i] = (<Ints*>tally)[i] + widened(halves + i * WIDTH)


cdef inline Form form_of(Derivatives derivatives) noexcept nogil:
    return Form(derivatives.width, 4 if derivatives.width == 1 else 2 * derivatives.row_size)
