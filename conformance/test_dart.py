"""DART. On the labels ±8 every tree is a stump with opposite leaves, so one number says it all."""

from bonsai.reference.sampling import DROP_PURPOSE, stream, uniform

from .harness.by_hand import about, fit

ALL = {"dart_drop_rate": 1.0, "dart_skip_rate": 0.0, "learning_rate": 0.5}


def dart(backend, **settings):
    return fit(backend, [0, 1], [-8, 8], **ALL | settings)


def rates(fitted):
    return [tree["rate"] for tree in fitted.document["trees"]]


def test_new_trees_are_grown_without_the_dropped_ones_and_share_their_place(backend):
    fitted = dart(backend, n_iters=3)
    assert [tree.right.value for tree in fitted.trees] == about([8, 8, 8])
    first, second = 0.5 * (1 / 1.5), 0.5 / 1.5  # after the round that dropped one
    assert rates(fitted) == about([first * 2 / 2.5, second * 2 / 2.5, 0.5 / 2.5])


def test_a_round_draws_whether_to_skip_and_then_the_gaps_between_its_drops(backend):
    # At a chance of ½, a gap's draw below ½ spares no round, one below ¾ spares one, and so on.
    second, third = (stream(0, DROP_PURPOSE, round_index) for round_index in (1, 2))
    assert max(uniform(second, 0), uniform(second, 1)) < 1 / 2  # it skips, or would have dropped
    assert uniform(third, 0) > 1 / 2 < uniform(third, 1) < 3 / 4  # it drops only the second round
    fitted = dart(backend, n_iters=3, dart_drop_rate=0.5, dart_skip_rate=0.5, random_seed=0)
    assert [tree.right.value for tree in fitted.trees] == about([8, 8 - 4, 8 - 4])
    assert rates(fitted) == about([0.5, 0.5 * (1 / 1.5), 0.5 / 1.5])


def test_a_long_fit_drops_fifty_rounds_on_average(backend):
    last = rates(dart(backend, n_iters=151))[-1]
    assert 35 < 0.5 / last - 0.5 < 65  # of 150, with a deviation of 6


def test_early_stopping_returns_the_rates_of_the_best_round(backend):
    # The score is 4, then 8·(⅓ + ⅓), then 8·(4/15 + 4/15 + 1/5), and goes on rising.
    stopped = dart(backend, n_iters=9, early_stopping_rounds=2, eval_set=([[1]], [5]))
    assert stopped.model.eval_history["valid_0"]["rmse"][:3] == about([1, 1 / 3, 88 / 15 - 5])
    assert rates(stopped) == about([1 / 3, 1 / 3])


def test_a_round_is_dropped_with_all_its_trees(backend):
    fitted = fit(backend, [0, 1], [[-8, -2], [8, 2]], n_iters=2, **ALL)
    assert [tree.right.value for tree in fitted.trees] == about([8, 2, 8, 2])
    assert rates(fitted) == about([1 / 3] * 4)


def test_the_trees_of_a_plain_model_are_dropped_too(backend):
    plain = fit(backend, [0, 1], [-8, 8], learning_rate=0.25, n_iters=2).model
    fitted = dart(backend, init_model=plain)
    assert [tree.right.value for tree in fitted.trees] == about([8, 6, 8])
    assert rates(fitted) == about([0.25 * 2 / 2.5, 0.25 * 2 / 2.5, 0.5 / 2.5])
