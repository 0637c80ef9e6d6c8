"""Each objective's gradient, hessian, link and renewed leaves, on one stump."""

from math import exp, log

from .harness.by_hand import about, fit

PAIRS = [0, 0, 1, 1]
TRIPLES = [0, 0, 0, 1, 1, 1]
SKEWED = [1, 2, 4, 10, 20, 100]  # the median is 7


def test_mse(backend):
    fitted = fit(backend, PAIRS, [1, 3, 5, 11])
    # From the mean 5, the gradients are 4, 2 | 0, −6.
    assert fitted.root.gain == 6**2 / 2 + (-6) ** 2 / 2
    assert fitted.root.leaves == [-6 / 2, 6 / 2]
    assert fitted.predict([0, 1]) == fitted.predict([0, 1], raw=True) == [5 - 3, 5 + 3]


def test_logloss(backend):
    fitted = fit(backend, PAIRS, [0, 0, 0, 1], objective="logloss")
    p = 1 / 4
    gradient, hessian = 2 * p, 2 * p * (1 - p)  # on the left; on the right the gradient is 2p − 1
    assert fitted.root.left.hessian == about(hessian)
    assert fitted.root.gain == about(2 * gradient**2 / hessian)
    assert fitted.root.leaves == about([-4 / 3, 4 / 3])
    scores = [log(1 / 3) - 4 / 3, log(1 / 3) + 4 / 3]
    assert fitted.predict([0, 1], raw=True) == about(scores)
    assert fitted.predict([0, 1]) == about([1 / (1 + exp(-score)) for score in scores])


def test_poisson(backend):
    fitted = fit(backend, PAIRS, [1, 1, 2, 8], objective="poisson")
    # e^F is the mean 3, so the gradients are 2, 2 | 1, −5 and every hessian is 3.
    assert fitted.root.gain == about(4**2 / 6 + (-4) ** 2 / 6)
    assert fitted.root.leaves == about([-4 / 6, 4 / 6])
    assert fitted.predict([0, 1], raw=True) == about([log(3) - 4 / 6, log(3) + 4 / 6])
    assert fitted.predict([0, 1]) == about([3 * exp(-4 / 6), 3 * exp(4 / 6)])


def test_poisson_clamps_the_score_to_30_before_exp(backend):
    fitted = fit(backend, [0], [1], objective="poisson", offset=[100])
    assert fitted.root.hessian == about(exp(30))  # the score is −30 + 100
    assert fitted.predict([0, 0], offset=[100, -100]) == about([exp(30), exp(-30)])


def test_gamma(backend):
    fitted = fit(backend, PAIRS, [1, 1, 2, 8], objective="gamma")
    # μ is the mean 3. The hessians y / μ add up to 2/3 | 10/3, and each gradient is 1 less that.
    assert [fitted.root.left.hessian, fitted.root.right.hessian] == about([2 / 3, 10 / 3])
    assert fitted.root.gain == about((4 / 3) ** 2 / (2 / 3) + (-4 / 3) ** 2 / (10 / 3))
    assert fitted.predict([0, 1]) == about([3 * exp(-4 / 2), 3 * exp(4 / 10)])


def test_tweedie(backend):
    fitted = fit(backend, PAIRS, [0, 8, 8, 48], objective="tweedie", tweedie_power=1.25)
    # μ is the mean 16, so on each side μ^(3/4) adds up to 16, and y · μ^(−1/4) to 4 | 28.
    left, right = 3 / 4 * 16 + 4 / 4, 3 / 4 * 16 + 28 / 4
    assert [fitted.root.left.hessian, fitted.root.right.hessian] == about([left, right])
    assert fitted.root.gain == about((16 - 4) ** 2 / left + (16 - 28) ** 2 / right)
    assert fitted.predict([0, 1]) == about([16 * exp(-12 / left), 16 * exp(12 / right)])


def test_under_a_log_link_a_leaf_is_by_default_at_most_4(backend):
    # μ is 50, so the left leaf would be −(1 − 1/50) / (1/50) = −49.
    assert fit(backend, [0, 1], [1, 99], objective="gamma").root.leaves == about([-4, 49 / 99])


def test_mae(backend):
    root = fit(backend, TRIPLES, SKEWED, objective="mae").root
    assert root.gain == 3**2 / 3 + (-3) ** 2 / 3  # the gradients are signs
    assert root.leaves == [2 - 7, 20 - 7]


def test_renewal_follows_the_weights_and_ignores_the_penalty(backend):
    weights = [3, 1, 1, 1, 1, 2]  # 4.5 of these 9 are reached at the label 4
    fitted = fit(backend, TRIPLES, SKEWED, objective="mae", sample_weight=weights, lambda_l2=5)
    assert fitted.root.leaves == [1 - 4, (20 + 100) / 2 - 4]


def test_huber(backend):
    root = fit(backend, TRIPLES, SKEWED, objective="huber", huber_delta=4).root
    # F − y is 6, 5, 3 | −3, −13, −93, which δ clamps to 4, 4, 3 | −3, −4, −4.
    assert root.gain == about(11**2 / 3 + (-11) ** 2 / 3)
    # The residuals' medians are −5 and 13, and the deviations −1, 0, 2 | −10, 0, 80.
    assert root.leaves == about([-5 + (-1 + 0 + 2) / 3, 13 + (-4 + 0 + 4) / 3])


def test_quantile(backend):
    root = fit(backend, TRIPLES, SKEWED, objective="quantile", quantile_alpha=0.75).root
    # From the base 20, the gradients are 1/4, 1/4, 1/4 | 1/4, 0, −3/4.
    assert root.gain == about(0.75**2 / 3 + (-0.5) ** 2 / 3 - 0.25**2 / 6)
    assert root.leaves == [4 - 20, 100 - 20]


def test_quantile_splits_a_target_that_is_mostly_zero(backend):
    root = fit(backend, [0, 0, 0, 0, 1, 1], [0, 0, 0, 0, 5, 5], objective="quantile").root
    # The gradient is 0 where F = y, and −1/2 in the last two rows.
    assert root.gain == about(0 + (-1) ** 2 / 2 - (-1) ** 2 / 6)
    assert root.leaves == [0, 5]
