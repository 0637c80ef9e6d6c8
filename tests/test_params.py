"""Every key is read from typed values and from text, and every mistake is named."""

import json
import re

import numpy as np
import pytest

from bonsai.reference import Metric, synonyms
from bonsai.reference.params import FIELDS, Params, parse_params

from .support import FEW, fitted_bytes, refusal, table

# For each key: a good value, what it needs in order to have an effect, and values out of range.
CASES = {
    "objective.name": ("mae", {}, ["MSE"]),
    "objective.huber_delta": (2.5, {"objective.name": "huber"}, [0, np.inf]),
    "objective.quantile_alpha": ((0.9,), {"objective.name": "quantile"}, [0, 1, [], [0.1, 0.1]]),
    "objective.tweedie_power": (1.2, {"objective.name": "tweedie"}, [1, 2]),
    "objective.classes": (
        ("b", 1),
        {"objective.name": "softmax"},
        [[1], [1, 1.0], {1, 2}, [b"1", 2]],
    ),
    "objective.top_ranks": (5, {"objective.name": "lambdarank"}, [0, 2.5]),
    "booster.dart_drop_rate": (0.1, {}, [-0.1, 1.01]),
    "booster.dart_skip_rate": (0.0, {"booster.dart_drop_rate": 0.1}, [-0.1, 1]),
    "booster.n_iters": (7, {}, [0, 2.5]),
    "booster.learning_rate": (0.3, {}, [0, 2.01]),
    "booster.random_seed": (2**64 - 1, {}, [-1, 2**64]),
    "booster.early_stopping_rounds": (3, {}, [-1]),
    "booster.metrics": ("mae", {}, [[], ["mae", "mae"], ["mae", 3]]),
    "tree.grower": ("oblivious", {}, ["deep"]),
    "tree.splitter": ("exact", {}, ["hist"]),
    "tree.vector_leaves": (True, {}, [2, 0.5]),
    "tree.max_depth": (64, {}, [0, -1, 65]),
    "tree.max_leaves": (2, {}, [1, -1]),
    "tree.min_data_in_leaf": (1, {}, [0]),
    "tree.min_child_hess": (0.0, {}, [-1, np.inf]),
    "tree.min_gain_to_split": (0.5, {}, [-1, np.inf]),
    "tree.lambda_l1": (0.5, {}, [-1, np.inf]),
    "tree.lambda_l2": (0.0, {}, [-1, np.inf]),
    "tree.max_delta_step": (0.5, {}, [-1]),
    "tree.feature_fraction": (0.5, {}, [0, 1.01]),
    "tree.node_feature_fraction": (0.5, {}, [0, 1.01]),
    "tree.interaction_constraints": (((0, "f2"), (1,)), {}, [[0, 1], ["f0"], [[0.5]], {0: [1]}]),
    "tree.monotone_constraints": ([1, 0, -1], {}, [[2, 0, 0], {0: 0.5}, {1, 0}, np.array(1)]),
    "tree.min_data_per_category": (5, {}, [0]),
    "tree.category_penalty": (0.0, {}, [-1, np.inf]),
    "sampler.name": ("fisher_yates", {"sampler.subsample": 0.5}, ["poisson"]),
    "sampler.subsample": (0.5, {}, [0, 1.01]),
    "sampler.top_rate": (0.3, {"sampler.name": "goss"}, [0, 1.01]),
    "sampler.other_rate": (0.3, {"sampler.name": "goss"}, [0, 1.01]),
    "bins.max_bin": (2, {}, [1, 65_536]),
    "bins.cuts": ({"f0": [0.5, 1.0]}, {}, [[1], {0: [np.nan]}, {0: np.array(1)}, {0: {1: 2}}]),
    "data.categorical": ((0, "f2"), {}, [0, {0: 1}, [0.5], [True, False], [None]]),
}
NONSENSE = [np.nan, np.complex128(1), object(), [[[1]]], 10**400]


@pytest.mark.parametrize("key", FIELDS)
def test_a_key_is_read_typed_or_as_text_from_a_mapping_or_pairs(key):
    value, needs, _ = CASES[key]
    params = parse_params(needs | {key: value})
    text = value if isinstance(value, str) else json.dumps(value)
    expected = (Metric(value),) if key == "booster.metrics" else value
    assert getattr(params, FIELDS[key].name) == expected
    assert parse_params([*needs.items(), (key, text)]) == params


@pytest.mark.parametrize("key", FIELDS)
def test_a_bad_value_is_refused_with_its_key(key):
    _, needs, out_of_range = CASES[key]
    nonsense = NONSENSE + ([] if key == "tree.vector_leaves" else [True, np.True_])
    for value in out_of_range + nonsense + ([] if key == "data.categorical" else ["many", ""]):
        with pytest.raises(ValueError, match=f"^{re.escape(key)} is .*, but must "):
            parse_params(needs | {key: value})


@pytest.mark.parametrize("spelling", [100, 100.0, "100", "1e2", np.int8(100), np.float32(100)])
def test_a_whole_number_has_many_spellings(spelling):
    n_iters = parse_params({"booster.n_iters": spelling}).n_iters
    assert (type(n_iters), n_iters) == (int, 100)


@pytest.mark.parametrize(
    "spelling",
    ["(0,-1,0)", "0, -1, 0", '{"f1": -1}', '{"1": -1}', {1: -1}, {"f1": -1}, np.array([0, -1, 0])],
)
def test_a_constraint_goes_by_position_or_by_name(spelling):
    key = "tree.monotone_constraints"
    listed = fitted_bytes(FEW | {key: [0, -1, 0]}, *table())
    assert fitted_bytes(FEW | {key: spelling}, *table()) == listed != fitted_bytes(FEW, *table())


@pytest.mark.parametrize("spelling", [[0.9, 0.1], "0.1,0.9", "(0.9, 0.1)", np.array([0.1, 0.9])])
def test_several_quantiles_become_ascending(spelling):
    params = parse_params({"objective.name": "quantile", "objective.quantile_alpha": spelling})
    assert params.quantile_alpha == (0.1, 0.9)


@pytest.mark.parametrize(
    ("unknown", "meant"),
    [
        ("tree.max_dept", "tree.max_depth"),
        ("booster.max_depth", "tree.max_depth"),
        ("Learning_Rate", "booster.learning_rate"),
        ("subsample", "sampler.subsample"),
        ("booster", "booster.n_iters"),
        *synonyms.KEYS.items(),
    ],
)
def test_an_unknown_key_suggests_the_nearest(unknown, meant):
    assert meant in FIELDS
    with pytest.raises(ValueError, match=f"parameter '{unknown}'; did you mean '{meant}'"):
        parse_params({unknown: 1})


@pytest.mark.parametrize(
    ("params", "expected"),
    [
        ({"n_jobs": 2}, "pass n_threads= to bonsai.train"),
        ({"zzz": 2}, "the keys are objective.name, "),
        ({3: 2}, "unknown parameter 3"),
        ({"objective.name": "binary:logistic"}, "did you mean 'logloss'?"),
        ({"objective.name": "poison"}, "did you mean 'poisson'?"),
        (None, "params must be a mapping or a list of (key, value) pairs"),
        (["tree.max_depth"], "params must be a mapping or a list of (key, value) pairs"),
        ({"tree.monotone_constraints": [1]}, "has 1 entries, but X has 3 columns"),
        ({"tree.monotone_constraints": {"F1": 1}}, "did you mean 'f1'?"),
        ({"tree.monotone_constraints": {1: 1, "f1": 1}}, "names the column 'f1' twice"),
        ({"tree.interaction_constraints": [[0], ["F1"]]}, "did you mean 'f1'?"),
        ({"tree.grower": "lossguide"}, "did you mean 'leafwise'?"),
        ({"tree.grower": "oblivious", "tree.max_depth": 17}, "tree.grower oblivious is 16"),
        ({"sampler.name": "goss", "sampler.top_rate": 0.95}, "add up to more than 1"),
        ({"bins.cuts": {3: [1]}}, "bins.cuts names the column 3"),
        ({"bins.cuts": {0: [1, 2]}, "bins.max_bin": 2}, "with bins.max_bin 2 the limit is 1"),
    ],
)
def test_a_mistake_says_the_way_out(params, expected):
    assert expected in refusal(params, *table())


@pytest.mark.parametrize(
    ("key", "others"),
    [
        ("objective.huber_delta", {}),
        ("objective.quantile_alpha", {"objective.name": "mae"}),
        ("booster.early_stopping_rounds", {}),
        ("objective.classes", {}),
        ("booster.metrics", {}),
        ("objective.tweedie_power", {"objective.name": "gamma"}),
        ("tree.vector_leaves", {}),
        ("tree.max_leaves", {"tree.grower": "oblivious"}),
        ("sampler.name", {}),
        ("sampler.subsample", {"sampler.name": "goss"}),
        ("sampler.top_rate", {}),
        ("sampler.other_rate", {"sampler.subsample": 0.5}),
        ("bins.max_bin", {"tree.splitter": "exact"}),
        ("bins.cuts", {"tree.splitter": "exact"}),
    ],
)
def test_a_setting_without_effect_is_refused(key, others):
    assert refusal(others | {key: CASES[key][0]}, *table()).startswith(f"{key} has no effect")


def test_the_seed_and_the_defaults_are_never_idle():
    defaults = {key: spec.default for key, spec in FIELDS.items()}
    assert parse_params(defaults | {"booster.random_seed": 5}) == Params(random_seed=5)
