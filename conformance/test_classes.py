"""`softmax`, and the labels of classes."""

from math import exp, log

import numpy as np
import pytest

from .harness.by_hand import about, fit


def softmax(backend, x, y, **settings):
    return fit(backend, x, y, objective="softmax", **settings)


def test_each_class_starts_from_the_logarithm_of_its_weighted_share(backend):
    fitted = softmax(backend, [0] * 3, [0, 1, 2], sample_weight=[1, 2, 5])
    assert fitted.bases == about([log(1 / 8), log(2 / 8), log(5 / 8)])
    assert fitted.predict([0], n_iters=0) == [about([1 / 8, 2 / 8, 5 / 8])]


def test_a_class_without_rows_starts_from_minus_30(backend):
    assert softmax(backend, [0, 0], [0, 2]).bases == about([log(1 / 2), -30, log(1 / 2)])


def test_all_trees_of_a_round_are_grown_on_its_first_scores(backend):
    # The probabilities are 1/2, 1/4, 1/4 for all three trees. A gradient is p less 1 in the row's
    # own class and p elsewhere, and a hessian is p(1 − p) times 3 / (3 − 1).
    common, rare = 3 / 2 * (1 / 2 * 1 / 2), 3 / 2 * (1 / 4 * 3 / 4)
    trees = softmax(backend, [0, 0, 1, 2], [0, 0, 1, 2]).trees
    assert [tree.hessian for tree in trees] == about([4 * common, 4 * rare, 4 * rare])
    assert [tree.threshold for tree in trees] == [0, 0, 1]
    assert trees[0].leaves == about([(2 / 2) / (2 * common), -(2 / 2) / (2 * common)])
    assert trees[1].leaves == about([-(2 / 4) / (2 * rare), (3 / 4 - 1 / 4) / (2 * rare)])
    assert trees[2].leaves == about([-(3 / 4) / (3 * rare), (3 / 4) / rare])


def test_a_prediction_is_each_class_share_of_the_exponentials(backend):
    fitted = softmax(backend, [0, 0, 1, 2], [0, 0, 1, 2])  # the trees of the test above
    scores = [log(1 / 2) - 4 / 3, log(1 / 4) + 8 / 9, log(1 / 4) + 8 / 3]
    assert fitted.predict([2], raw=True) == [about(scores)]
    assert fitted.predict([2]) == [about([exp(s) / sum(map(exp, scores)) for s in scores])]


def test_two_classes_each_take_half_the_step_of_logloss_round_after_round(backend):
    # A leaf is (1 − p) / (2·p(1 − p)), where p is first 1/2 and then the sigmoid of 1 − (−1).
    fitted = softmax(backend, [0, 1], [0, 1], n_iters=2)
    step = (1 + exp(-2)) / 2
    assert [tree.right.value for tree in fitted.trees] == about([-1, 1, -step, step])
    assert [tree["outputs"] for tree in fitted.document["trees"]] == [[0], [1], [0], [1]]
    assert fitted.predict([1], raw=True, n_iters=1) == [about([log(1 / 2) - 1, log(1 / 2) + 1])]


def test_a_step_is_at_most_4_by_default(backend):
    # With p = 1/16, the free step is 1 / (2·p) = 8.
    x = [0] * 15 + [1]
    assert softmax(backend, x, x).trees[1].right.value == 4
    assert softmax(backend, x, x, max_delta_step=0).trees[1].right.value == about(8)


def test_text_labels_are_sorted_and_the_dump_names_them(backend):
    fitted = softmax(backend, [0] * 4, ["cat", "ant", "cat", "Bee"])
    assert fitted.document["objective"]["classes"] == ["Bee", "ant", "cat"]
    assert fitted.bases == about([log(1 / 4), log(1 / 4), log(2 / 4)])
    headings = fitted.model.dump().splitlines()[::2]
    assert headings == ['tree 0 (class "Bee"):', 'tree 1 (class "ant"):', 'tree 2 (class "cat"):']


@pytest.mark.parametrize("classes", [["b", "c", "a"], [7, -1, 0.5], [2, 0, 1]], ids=str)
def test_given_classes_fix_the_order_of_the_outputs(backend, classes):
    y = np.repeat(classes, [1, 2, 5])
    assert softmax(backend, [0] * 8, y, classes=classes).predict([0], n_iters=0) == [
        about([1 / 8, 2 / 8, 5 / 8])
    ]


@pytest.mark.parametrize(("classes", "share"), [(None, 1 / 4), (["yes", "no"], 3 / 4)])
def test_logloss_predicts_the_second_class(backend, classes, share):
    fitted = fit(backend, [0] * 4, ["yes", "no", "no", "no"], objective="logloss", classes=classes)
    assert fitted.predict([0], n_iters=0) == about([share])


def test_a_continued_model_keeps_its_classes_though_the_new_rows_lack_one(backend):
    # Each p is 1/3, so in the tree of the absent class a leaf is −p / (3/2 · p(1 − p)) = −1.
    first = softmax(backend, [0] * 3, ["a", "b", "c"]).model
    fitted = softmax(backend, [0, 0], ["b", "c"], init_model=first)
    assert fitted.document["objective"]["classes"] == ["a", "b", "c"]
    assert [tree.value for tree in fitted.trees[3:]] == about([-1, 1 / 2, 1 / 2])
