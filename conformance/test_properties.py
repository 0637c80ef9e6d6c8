"""What holds of every fit, checked on each backend with no oracle."""

import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import bonsai.reference

from .harness import tables
from .harness.by_hand import Fitted, about
from .harness.cases import Run
from .harness.difference import assert_same, prediction_difference
from .harness.strategies import OBJECTIVES, SEEDS, cases, examples

few_examples = examples(0.2)
each_grower = pytest.mark.parametrize("grower", ["depthwise", "leafwise", "oblivious"])

NO_SAMPLING = {"sampler.subsample": None, "sampler.name": None}
NO_EVALUATION = {"booster.early_stopping_rounds": None, "booster.metrics": None}


def draw_case(data, backend, fixed=None, **options):
    """A case that the backend accepts."""
    avoided = dict.fromkeys(backend.refused({"tree.splitter": "exact"}))
    return data.draw(cases(avoided | (fixed or {}), **options))


def assert_resumes(backend, case, first):
    unbroken = case.with_params({"booster.n_iters": first + case.params["booster.n_iters"]})
    resumed = replace(case, earlier=case.with_params({"booster.n_iters": first}))
    assert_same_fit(backend, unbroken, resumed)


def assert_same_fit(backend, case, other):
    __tracebackhide__ = True
    assert_same(Run(backend, case), Run(backend, other))


@few_examples
@given(data=st.data(), seed=SEEDS)
def test_the_order_of_the_rows_changes_nothing(backend, data, seed):
    objective = data.draw(st.sampled_from([name for name in OBJECTIVES if name != "lambdarank"]))
    case = draw_case(data, backend, NO_SAMPLING | {"objective.name": objective})
    order = np.random.default_rng(seed).permutation(len(case.y))
    assert_same_fit(backend, case, case.with_rows(order))


@few_examples
@given(data=st.data())
def test_nor_does_the_order_of_the_queries_or_how_they_interleave(backend, data):
    case = draw_case(data, backend, NO_SAMPLING | {"objective.name": "lambdarank"})
    order = np.argsort(-case.arguments["group"], kind="stable")
    assert_same_fit(backend, case, case.with_rows(order))


@few_examples
@given(data=st.data())
def test_a_second_fit_on_any_number_of_threads_is_the_same(backend, data):
    first = Run(backend, draw_case(data, backend))
    for threaded in backend.at_each_thread_count():
        assert_same(first, Run(threaded, first.case))


@few_examples
@given(data=st.data())
def test_weights_of_one_are_no_weights(backend, data):
    case = draw_case(data, backend, weighted=False)
    assert_same_fit(backend, case, case.with_arguments(sample_weight=np.ones(len(case.y))))


@few_examples
@given(data=st.data(), seed=SEEDS)
def test_rows_of_weight_zero_are_as_if_deleted(backend, data, seed):
    case = draw_case(data, backend, weighted=True)
    is_kept = np.random.default_rng(seed).random(len(case.y)) < 0.7
    is_kept[:2] = True  # one of each class
    zeroed = case.with_arguments(sample_weight=case.arguments["sample_weight"] * is_kept)
    assert_same_fit(backend, case.with_rows(is_kept), zeroed)


@few_examples
@given(data=st.data(), seed=SEEDS, power=st.integers(1, 200))
def test_the_scale_of_small_weights_does_not_matter(backend, data, seed, power):
    case = draw_case(data, backend)
    weights = np.random.default_rng(seed).uniform(0.1, 0.9, len(case.y))
    small, smaller = (case.with_arguments(sample_weight=weights / s) for s in (1.0, 2.0**power))
    assert_same_fit(backend, small, smaller)


@each_grower
@few_examples
@given(data=st.data(), direction=st.sampled_from([1, -1]))
def test_a_monotone_constraint_holds_under_every_objective(backend, grower, data, direction):
    objective = data.draw(st.sampled_from([name for name in OBJECTIVES if name != "softmax"]))
    case = draw_case(data, backend, {"objective.name": objective, "tree.grower": grower})
    declared = [column for column in case.params.get("data.categorical", ()) if column != 0]
    case = case.with_params({"data.categorical": declared})
    X = np.asarray(case.X)
    others = case.params.get("tree.monotone_constraints", [0] * X.shape[1])[1:]
    model = Run(
        backend, case.with_params({"tree.monotone_constraints": [direction, *others]})
    ).model
    steps = np.unique([-np.inf, *X[~np.isnan(X[:, 0]), 0], np.inf])
    grid = np.repeat(X[:8], len(steps), axis=0)
    grid[:, 0] = np.resize(steps, len(grid))
    scores = np.reshape(model.predict(grid, raw=True), (len(X[:8]), len(steps), -1))
    assert (direction * np.diff(scores, axis=1) >= 0.0).all()


def trees_of(backend, case):
    return Fitted(Run(backend, case).model).trees


def paths(node):
    """The features on the way to each leaf."""
    below = [] if node.is_leaf else paths(node.left) + paths(node.right)
    return [{node.feature} | path for path in below] or [set()]


@each_grower
@few_examples
@given(data=st.data())
def test_no_path_leaves_its_interaction_group(backend, grower, data):
    fixed = {"tree.grower": grower, "tree.interaction_constraints": [[0, 1], [1, 2]]}
    case = draw_case(data, backend, fixed | {"tree.max_depth": 5}, widths=(4, 5))
    for tree in trees_of(backend, case):
        assert all(path <= {0, 1} or path <= {1, 2} or min(path) > 2 for path in paths(tree))


@few_examples
@given(data=st.data())
def test_each_level_of_an_oblivious_tree_asks_one_question(backend, data):
    case = draw_case(data, backend, {"tree.grower": "oblivious", "tree.max_depth": 4})
    for tree in trees_of(backend, case):
        level = [tree]
        while level := [node for node in level if not node.is_leaf]:
            asked = [(n.feature, n.threshold, n.missing_left, n.categories) for n in level]
            assert asked == asked[:1] * len(level)
            level = [child for node in level for child in (node.left, node.right)]


@few_examples
@given(data=st.data(), depth=st.integers(1, 7))
def test_with_leaves_to_spare_leafwise_is_depthwise(backend, data, depth):
    fixed = {"tree.grower": "depthwise", "tree.max_depth": depth, "tree.max_leaves": None}
    case = draw_case(data, backend, fixed)
    leafwise = case.with_params({"tree.grower": "leafwise", "tree.max_leaves": 2**depth})
    assert_same_fit(backend, case, leafwise)


@few_examples
@given(data=st.data())
def test_quantiles_never_cross(backend, data):
    fixed = {"objective.name": "quantile", "objective.quantile_alpha": (0.4, 0.5, 0.6)}
    case = draw_case(data, backend, fixed)
    model = Run(backend, case).model
    for X, keywords in case.queries:
        assert (np.diff(model.predict(X, **keywords | {"raw": False})) >= 0.0).all()


@few_examples
@given(data=st.data(), power=st.integers(-400, 400))
def test_scaling_an_mse_target_by_a_power_of_two_scales_the_predictions(backend, data, power):
    in_label_units = ("tree.lambda_l1", "tree.min_gain_to_split", "tree.max_delta_step")
    fixed = {"objective.name": "mse"} | dict.fromkeys(in_label_units) | NO_EVALUATION
    case = draw_case(data, backend, fixed, label_kinds=tables.REAL_LABELS, weighted=False)
    case = replace(case, arguments={}, queries=((case.X, {}),))
    (plain,) = Run(backend, case).predictions
    scaled = Run(backend, replace(case, y=np.ldexp(case.y, power))).predictions
    assert prediction_difference([np.ldexp(plain, power)], scaled) is None


@few_examples
@given(data=st.data(), seed=SEEDS)
def test_categories_renamed_as_text_in_the_same_order_give_the_same_trees(backend, data, seed):
    case = draw_case(data, backend, NO_EVALUATION | {"tree.monotone_constraints": None})
    case = case.with_params({"bins.cuts": None, "data.categorical": [0]})
    codes = np.random.default_rng(seed).integers(0, 6, len(case.y))
    fits = []
    for names in ([None, -1, 0, 2.5, 10, 300], [None, "", "10", "9", "Z", "é"]):
        X = [
            [names[c], *row[1:]] for c, row in zip(codes, np.asarray(case.X).tolist(), strict=True)
        ]
        fitted = Fitted(Run(backend, replace(case, X=X).with_arguments(eval_set=None)).model)
        fits.append((fitted.document["trees"], fitted.predict(X)))
    assert fits[0] == fits[1]


@few_examples
@given(data=st.data())
def test_the_probabilities_of_the_classes_sum_to_one(backend, data):
    case = draw_case(data, backend, {"objective.name": "softmax"})
    probabilities = np.array(Run(backend, case).model.predict(case.X))
    assert probabilities.min() >= 0.0
    assert probabilities.sum(axis=1) == about(np.ones(len(case.y)))


@few_examples
@given(data=st.data())
def test_the_reference_loads_a_saved_model_and_predicts_the_same(backend, data):
    run = Run(backend, draw_case(data, backend))
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "model.json"
        run.model.save(path)
        assert path.read_bytes() == run.content
        loaded = bonsai.reference.load(path)
    assert loaded.to_bytes() == run.content
    assert loaded.dump() == run.model.dump()
    expected = [np.array(loaded.predict(X, **keywords)) for X, keywords in run.case.queries]
    assert prediction_difference(expected, run.predictions) is None


@few_examples
@given(data=st.data(), first=st.integers(1, 3))
def test_a_resumed_fit_is_the_unbroken_one(backend, data, first):
    case = draw_case(data, backend, NO_EVALUATION).with_arguments(eval_set=None)
    assert_resumes(backend, case, first)


@few_examples
@given(data=st.data(), first=st.integers(2, 5))
def test_so_is_one_of_dart(backend, data, first):
    fixed = NO_EVALUATION | {"booster.dart_drop_rate": 0.5, "booster.learning_rate": 0.3}
    case = draw_case(data, backend, fixed).with_arguments(eval_set=None)
    assert_resumes(backend, case, first)
