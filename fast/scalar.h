/* The scalar mathematics of bonsai, shared by the CPU and CUDA kernels.
 *
 * Each function equals, to the bit, the function of the reference that its section names. They are
 * free of branches and of library calls, so that loops over them vectorise, and must be compiled
 * without fused multiply-adds. The file includes nothing, so that NVRTC can compile it.
 */
#ifndef BONSAI_SCALAR_H
#define BONSAI_SCALAR_H

typedef long long i64;
typedef unsigned long long u64;

#ifdef __CUDACC__
#define SCALAR static __device__ __forceinline__
SCALAR i64 bits_of(double x) { return __double_as_longlong(x); }
SCALAR double from_bits(i64 bits) { return __longlong_as_double(bits); }
#else
#define SCALAR static inline __attribute__((always_inline))
SCALAR i64 bits_of(double x) { i64 bits; __builtin_memcpy(&bits, &x, 8); return bits; }
SCALAR double from_bits(i64 bits) { double x; __builtin_memcpy(&x, &bits, 8); return x; }
#endif

/* ---- arithmetic.py ---- */

#define LN2_HIGH 0.6931471803691238
#define LN2_LOW 1.9082149292705877e-10
#define LOG2_E 1.4426950408889634
#define SQRT_HALF 0.7071067811865476
#define LARGEST_FLOAT32 3.4028234663852886e38
#define SIGN_BIT 0x8000000000000000ULL

/* Adding 1.5 * 2^52 rounds a number below 2^51 to a whole one, half to even, in the low bits. */
#define ROUNDER 6755399441055744.0

SCALAR double clamp(double x, double low, double high) {
    x = x < low ? low : x;
    return x > high ? high : x;
}

SCALAR double magnitude(double x) { return from_bits(bits_of(x) & ~SIGN_BIT); }
SCALAR double nearest_whole(double x) { return (x + ROUNDER) - ROUNDER; }
SCALAR i64 nearest_integer(double x) { return bits_of(x + ROUNDER) - bits_of(ROUNDER); }
SCALAR double power_of_two(i64 k) { return from_bits((i64)((u64)(k + 1023) << 52)); }

/* An integer that sorts as the number does. The mapping is its own inverse. */
SCALAR i64 sort_key(i64 bits) { return bits < 0 ? (i64)(bits ^ ~SIGN_BIT) : bits; }

SCALAR double to_float(i64 x) {
#if defined(__AVX2__) && !defined(__AVX512DQ__)
    /* AVX2 has no such conversion. Both halves are exact, so their sum is rounded only once. */
    u64 biased = (u64)x ^ SIGN_BIT;
    double high = from_bits((i64)(0x4530000000000000ULL | biased >> 32));
    double low = from_bits((i64)(0x4330000000000000ULL | (biased & 0xFFFFFFFFULL)));
    return (high - (0x1p84 + 0x1p63 + 0x1p52)) + low;
#else
    return (double)x;
#endif
}

SCALAR double own_exp(double x) {
    x = clamp(x, -708.0, 708.0);
    double k = nearest_whole(x * LOG2_E);
    double r = (x - k * LN2_HIGH) - k * LN2_LOW;
    double p = 1.0 / 6227020800.0;
    p = p * r + 1.0 / 479001600.0;
    p = p * r + 1.0 / 39916800.0;
    p = p * r + 1.0 / 3628800.0;
    p = p * r + 1.0 / 362880.0;
    p = p * r + 1.0 / 40320.0;
    p = p * r + 1.0 / 5040.0;
    p = p * r + 1.0 / 720.0;
    p = p * r + 1.0 / 120.0;
    p = p * r + 1.0 / 24.0;
    p = p * r + 1.0 / 6.0;
    p = p * r + 1.0 / 2.0;
    p = p * r + 1.0;
    p = p * r + 1.0;
    return p * power_of_two(nearest_integer(x * LOG2_E));
}

SCALAR double own_log(double x) {
    /* frexp, by way of the bits. Scaling first makes a subnormal number normal. */
    u64 bits = (u64)bits_of(x * (x < 0x1p-1022 ? 0x1p54 : 1.0));
    double k = from_bits((i64)(bits >> 52) + bits_of(ROUNDER)) - ROUNDER;
    k -= x < 0x1p-1022 ? 1022.0 + 54.0 : 1022.0;
    double fraction = from_bits((i64)(bits & 0xFFFFFFFFFFFFFULL) | bits_of(0.5));
    k -= fraction < SQRT_HALF ? 1.0 : 0.0;
    double f = fraction * (fraction < SQRT_HALF ? 2.0 : 1.0) - 1.0;
    double s = f / (2.0 + f);
    double z = s * s;
    double p = 2.0 / 23.0;
    p = p * z + 2.0 / 21.0;
    p = p * z + 2.0 / 19.0;
    p = p * z + 2.0 / 17.0;
    p = p * z + 2.0 / 15.0;
    p = p * z + 2.0 / 13.0;
    p = p * z + 2.0 / 11.0;
    p = p * z + 2.0 / 9.0;
    p = p * z + 2.0 / 7.0;
    p = p * z + 2.0 / 5.0;
    p = p * z + 2.0 / 3.0;
    return k * LN2_HIGH + ((f - s * (f - z * p)) + k * LN2_LOW);
}

SCALAR double sigmoid(double x) { return 1.0 / (1.0 + own_exp(-x)); }

/* ---- summation.py. A `scale` is the inverse of a unit: multiplying by it is the same division. */

#define LIMB 0x1p30

SCALAR double unit_below(double largest) {
    i64 exponent = largest == 0.0 ? 0 : (bits_of(largest) >> 52) - 1022;
    return power_of_two((exponent < -900 ? -900 : exponent) - 30);
}

SCALAR i64 nearest_units(double value, double scale) { return nearest_integer(value * scale); }

SCALAR i64 units_above(double value, double scale) {
    double units = value * scale, whole = nearest_whole(units);
    return nearest_integer(whole + (whole < units ? 1.0 : 0.0));
}

/* The second limb of `total`: 30 bits of what `nearest_units` leaves. */
SCALAR i64 units_left(double value, double scale) {
    return nearest_integer((value * scale - nearest_whole(value * scale)) * LIMB);
}

SCALAR double join_limbs(i64 high, i64 low, double unit) {
    return (to_float(high) + to_float(low) / LIMB) * unit;
}

/* ---- sampling.py ---- */

SCALAR u64 mix(u64 key, u64 counter) {
    u64 z = key + (counter + 1) * 0x9E3779B97F4A7C15ULL;
    z = (z ^ (z >> 30)) * 0xBF58476D1CE4E5B9ULL;
    z = (z ^ (z >> 27)) * 0x94D049BB133111EBULL;
    return z ^ (z >> 31);
}

SCALAR u64 stream(u64 seed, u64 purpose, u64 round_index) {
    return mix(mix(seed, purpose), round_index);
}

SCALAR double uniform(u64 key, u64 index) {
    return from_bits((i64)(mix(key, index) >> 12) | bits_of(1.0)) - 1.0;
}

SCALAR i64 sample_size(i64 population, double fraction) {
    i64 size = nearest_integer(fraction * to_float(population));
    return size < 1 ? 1 : size;
}

SCALAR double threshold_draw(u64 node_key, u64 feature) { return uniform(mix(node_key, 3), feature); }

/* `drawn` in split.py: the place of the drawn threshold among the bins that have rows. */
SCALAR i64 drawn_rung(double draw, i64 n_rungs, int has_missing) {
    return (i64)(draw * to_float(n_rungs - 1 + has_missing));
}

/* ---- objectives.py. `kind` is a position in params.OBJECTIVES; `setting` is δ, α, the
 * power, or under SOFTMAX the caution; there the score is less the normaliser, and the label is 0 or 1. */

enum { MSE, LOGLOSS, MAE, HUBER, QUANTILE, POISSON, SOFTMAX, GAMMA, TWEEDIE, SUPPLIED };

#define SCORE_LIMIT 30.0

SCALAR double limited(double score) { return clamp(score, -SCORE_LIMIT, SCORE_LIMIT); }

/* Tweedie.push and Tweedie.pull */
SCALAR double push_of(double power, double score) { return own_exp((2.0 - power) * limited(score)); }

SCALAR double pull_of(double power, double score, double label) {
    return label * own_exp(-(power - 1.0) * limited(score));
}

SCALAR double link_of(int kind, double score) {
    if (kind == LOGLOSS) return sigmoid(score);
    if (kind == POISSON || kind == GAMMA || kind == TWEEDIE) return own_exp(limited(score));
    return kind == SOFTMAX ? own_exp(score) : score;
}

SCALAR double gradient_of(int kind, double setting, double score, double label) {
    if (kind == HUBER) return clamp(score - label, -setting, setting);
    if (kind == MAE) return (score > label ? 1.0 : 0.0) - (score < label ? 1.0 : 0.0);
    if (kind == QUANTILE)
        return (score > label ? 1.0 - setting : 0.0) - (score < label ? setting : 0.0);
    if (kind == GAMMA) return 1.0 - label * own_exp(-limited(score));
    if (kind == TWEEDIE) return push_of(setting, score) - pull_of(setting, score, label);
    return link_of(kind, score) - label;
}

SCALAR double hessian_of(int kind, double setting, double score, double label) {
    if (kind == GAMMA) return label * own_exp(-limited(score));
    if (kind == TWEEDIE)
        return (2.0 - setting) * push_of(setting, score)
               + (setting - 1.0) * pull_of(setting, score, label);
    double mean = link_of(kind, score);
    if (kind == SOFTMAX) return setting * (mean * (1.0 - mean));
    return kind == LOGLOSS ? mean * (1.0 - mean) : kind == POISSON ? mean : 1.0;
}

SCALAR double loss_of(int kind, double setting, double score, double label) {
    double error = magnitude(score - label);
    if (kind == LOGLOSS) {
        double softplus = own_log(1.0 + own_exp(-magnitude(score)));
        return ((score > 0.0 ? score : 0.0) - score * label) + softplus;
    }
    if (kind == POISSON) { /* own_log(0) is finite, so a label of 0 needs no case of its own */
        double log_ratio = own_log(label) - limited(score);
        return 2.0 * (label * log_ratio + (link_of(kind, score) - label));
    }
    if (kind == GAMMA)
        return 2.0 * ((limited(score) - own_log(label)) - gradient_of(kind, setting, score, label));
    if (kind == TWEEDIE) {
        double rise = 2.0 - setting, fall = setting - 1.0;
        double least = own_exp(rise * own_log(label)) / (rise * fall);
        double cost = push_of(setting, score) / rise + pull_of(setting, score, label) / fall;
        return 2.0 * (cost - (label > 0.0 ? least : 0.0));
    }
    if (kind == HUBER) {
        double inner = error < setting ? error : setting;
        return inner * (error - 0.5 * inner);
    }
    if (kind == QUANTILE) return gradient_of(kind, setting, score, label) * (score - label);
    return kind == MAE ? error : error * error;
}

/* base_score.Term */
enum { LABEL, SCORE, RESIDUAL, EXPOSURE, GRADIENT, HESSIAN };

SCALAR double term_of(int term, int kind, double setting, double score, double label) {
    switch (term) {
        case LABEL: return label;
        case SCORE: return score;
        case RESIDUAL: return label - score;
        case EXPOSURE: return own_exp(score < 300.0 ? score : 300.0);
        case GRADIENT: return gradient_of(kind, setting, score, label);
        default: return hessian_of(kind, setting, score, label);
    }
}

/* ---- lambdarank.py ---- */

#define LOWEST_SCORE (-700.0)
#define NEARNESS 0.01

typedef struct { i64 gradient, hessian, force; } Pull; /* the gradient is the lower row's */

SCALAR double discount_at(i64 rank) { return own_log(2.0) / own_log((double)(rank + 2)); }

SCALAR Pull pull_apart(double change, double distance, double upper_odds, double lower_odds) {
    double weight = change / distance, upset = lower_odds / (upper_odds + lower_odds);
    double pull = weight * (change > 0.0 ? upset : 1.0 - upset);
    Pull pair = {nearest_units(pull, LIMB),
                 nearest_units(magnitude(weight) * (upset * (1.0 - upset)), LIMB),
                 nearest_units(magnitude(pull), LIMB)};
    return pair;
}

SCALAR double damping(double force) { return force > 0.0 ? own_log(1.0 + force) * LOG2_E / force : 1.0; }

/* ---- gain.py ---- */

typedef struct { i64 gradient, hessian, count; } Sums;
typedef struct { double low, high; } Bounds;
typedef struct { double gradient_unit, hessian_unit, l1, l2; } Newton;
typedef struct { double value, score; } Worth;

SCALAR Sums sums_plus(Sums a, Sums b) {
    Sums sums = {a.gradient + b.gradient, a.hessian + b.hessian, a.count + b.count};
    return sums;
}

SCALAR Sums sums_minus(Sums a, Sums b) {
    Sums sums = {a.gradient - b.gradient, a.hessian - b.hessian, a.count - b.count};
    return sums;
}

SCALAR double hessian_sum(Newton newton, Sums sums) {
    return to_float(sums.hessian) * newton.hessian_unit;
}

/* Newton.value and Newton.score, which share one division. */
SCALAR Worth worth_of(Newton newton, Sums sums, Bounds bounds) {
    double gradient = to_float(sums.gradient) * newton.gradient_unit;
    double curvature = hessian_sum(newton, sums) + newton.l2;
    double shrunk = gradient - clamp(gradient, -newton.l1, newton.l1);
    double step = -shrunk / curvature;
    step = curvature == 0.0 ? 0.0 : step;
    double value = clamp(step, bounds.low, bounds.high);
    double slope = gradient + (value > 0.0 ? newton.l1 : -newton.l1);
    double score = -value * (value == step ? shrunk : 2.0 * slope + curvature * value);
    Worth worth = {value, curvature == 0.0 ? 0.0 : score};
    return worth;
}

/* One side of Bounds.divide: `direction` is the constraint for the right child, and its opposite
 * for the left. */
SCALAR Bounds child_bounds(Bounds bounds, double middle, int direction) {
    Bounds child = {direction > 0 ? middle : bounds.low, direction < 0 ? middle : bounds.high};
    return child;
}

/* ---- bud.py ---- */

#define ROUNDING_NOISE 0x1p-44

typedef struct {
    Newton newton;
    Sums node;
    Bounds bounds;
    double parent_score, min_child_hess;
    i64 min_data_in_leaf;
} Search;

/* What Bud.gain adds up over the outputs. `order` is negative if any breaks the constraint. */
typedef struct { double children, left_hessian, right_hessian, order; } Weighing;

/* One output's share. `direction` is -1, 0 or 1. */
SCALAR Weighing weigh(Search search, Sums left, double direction) {
    Sums right = sums_minus(search.node, left);
    Worth low = worth_of(search.newton, left, search.bounds);
    Worth high = worth_of(search.newton, right, search.bounds);
    Weighing weighing = {low.score + high.score, hessian_sum(search.newton, left),
                         hessian_sum(search.newton, right), direction * (high.value - low.value)};
    return weighing;
}

SCALAR Weighing weighings_plus(Weighing a, Weighing b) {
    Weighing sum = {a.children + b.children, a.left_hessian + b.left_hessian,
                    a.right_hessian + b.right_hessian, a.order < b.order ? a.order : b.order};
    return sum;
}

/* The rest of Bud.gain. `parent_score` is that of all outputs together. */
SCALAR double gain_of(Search search, Weighing total, double parent_score, i64 n_left) {
    double gain = total.children - parent_score;
    i64 n_right = search.node.count - n_left, fewest = n_left < n_right ? n_left : n_right;
    double lightest = total.left_hessian < total.right_hessian ? total.left_hessian : total.right_hessian;
    gain = gain > ROUNDING_NOISE * magnitude(total.children) ? gain : 0.0;
    gain = total.order >= 0.0 ? gain : 0.0;
    gain = lightest >= search.min_child_hess ? gain : 0.0;
    return fewest >= search.min_data_in_leaf ? gain : 0.0;
}

/* Bud.gain for one output. */
SCALAR double split_gain(Search search, Sums left, double direction) {
    return gain_of(search, weigh(search, left, direction), search.parent_score, left.count);
}

/* ---- categories.py ---- */

/* Newton.ratio */
SCALAR double ratio_of(Newton newton, Sums sums) {
    double curvature = hessian_sum(newton, sums) + newton.l2;
    return curvature == 0.0 ? 0.0 : to_float(sums.gradient) * newton.gradient_unit / curvature;
}

/* One row's part in the squares of `noise`. */
SCALAR i64 square_of(i64 gradient) { return gradient * gradient >> 30; }

SCALAR double noise_of(Newton newton, i64 squares, i64 hessian) {
    double unit = newton.gradient_unit, total = to_float(hessian) * newton.hessian_unit;
    return hessian == 0 ? 0.0 : to_float(squares) * LIMB * unit / total * unit;
}

SCALAR double after_toll(double gain, double toll, i64 n_groups) {
    return n_groups > 2 ? gain - toll * to_float(n_groups - 2) : gain;
}

/* ---- histogram.py ---- */

SCALAR double between(double low, double high) {
    double middle = low / 2.0 + high / 2.0;
    return low <= middle && middle < high ? middle : low;
}

/* ---- forest.py and predict.py ---- */

/* forest.NODE_LAYOUT */
typedef struct {
    double threshold, gain, value, hessian;
    i64 cover;
    int feature, left, right, category_set;
    unsigned char missing_left, padding[7];
} Node;

SCALAR int goes_left(double value, double threshold, int missing_left) {
    return (value <= threshold) | ((value != value) & missing_left);
}

/* A category's code as an integer. NaN gives one above all codes. */
SCALAR u64 whole_or_huge(double value) {
    return (u64)bits_of(value + ROUNDER) - (u64)bits_of(ROUNDER);
}

SCALAR double float32_threshold(double threshold) {
    double finite = (float)clamp(threshold, -LARGEST_FLOAT32, LARGEST_FLOAT32);
    return threshold - threshold == 0.0 ? finite : threshold;
}

#endif
