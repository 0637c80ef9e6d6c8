# What the kernels use from `scalar.h` and `vector.h`.

cdef extern from "scalar.h" nogil:
    ctypedef long long i64
    ctypedef unsigned long long u64

    enum: MSE, LOGLOSS, MAE, HUBER, QUANTILE, POISSON, SOFTMAX, GAMMA, TWEEDIE, SUPPLIED

    ctypedef struct Sums:
        i64 gradient, hessian, count
    ctypedef struct Bounds:
        double low, high
    ctypedef struct Newton:
        double gradient_unit, hessian_unit, l1, l2
    ctypedef struct Worth:
        double value, score
    ctypedef struct Search:
        Newton newton
        Sums node
        Bounds bounds
        double parent_score, min_child_hess
        i64 min_data_in_leaf
    ctypedef struct Weighing:
        double children, left_hessian, right_hessian, order
    ctypedef struct Node:
        double threshold, gain, value, hessian
        i64 cover
        int feature, left, right, category_set
        unsigned char missing_left

    i64 bits_of(double x)
    double from_bits(i64 bits)
    i64 sort_key(i64 bits)
    double clamp(double x, double low, double high)
    double magnitude(double x)
    double to_float(i64 x)
    double own_exp(double x)
    double own_log(double x)

    double unit_below(double largest)
    i64 nearest_units(double value, double scale)
    i64 units_above(double value, double scale)
    i64 units_left(double value, double scale)
    double join_limbs(i64 high, i64 low, double unit)

    u64 mix(u64 key, u64 counter)
    u64 stream(u64 seed, u64 purpose, u64 round_index)
    double uniform(u64 key, u64 index)
    i64 sample_size(i64 population, double fraction)
    double threshold_draw(u64 node_key, u64 feature)
    i64 drawn_rung(double draw, i64 n_rungs, bint has_missing)

    double link_of(int kind, double score)
    double gradient_of(int kind, double setting, double score, double label)
    double hessian_of(int kind, double setting, double score, double label)
    double loss_of(int kind, double setting, double score, double label)
    double term_of(int term, int kind, double setting, double score, double label)

    const double LIMB, LOWEST_SCORE, NEARNESS
    ctypedef struct Pull:
        i64 gradient, hessian, force
    double discount_at(i64 rank)
    Pull pull_apart(double change, double distance, double upper_odds, double lower_odds)
    double damping(double force)

    Sums sums_plus(Sums a, Sums b)
    Sums sums_minus(Sums a, Sums b)
    double hessian_sum(Newton newton, Sums sums)
    Worth worth_of(Newton newton, Sums sums, Bounds bounds)
    Bounds child_bounds(Bounds bounds, double middle, int direction)
    Weighing weigh(Search search, Sums left, double direction)
    Weighing weighings_plus(Weighing a, Weighing b)
    double gain_of(Search search, Weighing total, double parent_score, i64 n_left)
    double split_gain(Search search, Sums left, double direction)
    double ratio_of(Newton newton, Sums sums)
    i64 square_of(i64 gradient)
    double noise_of(Newton newton, i64 squares, i64 hessian)
    double after_toll(double gain, double toll, i64 n_groups)
    double between(double low, double high)

    bint goes_left(double value, double threshold, bint missing_left)
    size_t whole_or_huge(double value)
    double float32_threshold(double threshold)


cdef extern from "vector.h" nogil:
    enum: WIDTH

    # Declared as numbers so that Cython passes their arithmetic on to C, which does it by lane.
    ctypedef long long Ints
    ctypedef double Floats
    ctypedef long long Pair

    Ints all_ints(i64 x)
    Floats all_floats(double x)
    Ints evens(Ints a, Ints b)
    Ints odds(Ints a, Ints b)
    Ints mask_below(Ints a, Ints b)
    Ints widened(const int32_t* halves)
    Floats small_to_floats(Ints x)
    Ints drop_16_bits(Ints x)
    Floats max_within(Floats best, Floats x, Ints key, Ints low, Ints high)
    void keep_marked(const uint32_t* numbers, unsigned marks, uint32_t* kept)
    int count_marks(unsigned marks)
    int count_bits(u64 word)
    int lowest_bit(u64 word)
    Pair make_pair(i64 first, i64 second)
    u64 byte_shifted(u64 word, int place, int shift)
    void* disguised(void* address)
    int floats_below(const float* numbers, float x)
    int doubles_below(const double* numbers, double x)

    void prefetch(const void* address)
    void spin_pause()
    i64 atomic_read(i64* at)
    void atomic_write(i64* at, i64 x)
    i64 atomic_decrement(i64* at)
    bint atomic_replace(i64* at, i64 old, i64 x)
