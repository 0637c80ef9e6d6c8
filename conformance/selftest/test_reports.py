"""A failure names the first difference in hex, and its script repeats it."""

import json
import tempfile
from dataclasses import replace
from math import inf, nan

import numpy as np
import pytest
from hypothesis import given

from ..harness.backends import REFERENCE, Backend
from ..harness.by_hand import BARE_STUMP, KEYS
from ..harness.cases import Case, Run
from ..harness.difference import assert_same, differ, model_difference, prediction_difference
from ..harness.script import LARGEST_LITERAL, script
from ..harness.strategies import cases, examples

pytestmark = pytest.mark.selftest

ONE_ULP = Backend("one_ulp", f"{__package__}.outsiders.one_ulp")
PARAMS = {KEYS[name]: value for name, value in BARE_STUMP.items()}
PARAMS |= {"booster.n_iters": 3, "booster.learning_rate": 0.5}


def halving(n_pairs):
    """The leaves are ±4, ±2 and ±1."""
    return Case(PARAMS, np.tile([[-inf], [nan]], (n_pairs, 1)), np.tile([0.0, 8.0], n_pairs))


@pytest.mark.parametrize("n_pairs", [1, LARGEST_LITERAL], ids=["literals", "files"])
def test_a_failure_names_the_place_and_its_script_fails_too(n_pairs, tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    case = halving(n_pairs)
    with pytest.raises(AssertionError) as failure:
        assert_same(Run(REFERENCE, case), Run(ONE_ULP, case))
    assert str(failure.value) == (
        "one_ulp differs from reference: tree 2, node 2, value[0]: "
        "expected 0x1.0000000000000p+0 (1.0), got 0x1.0000000000001p+0 (1.0000000000000002)"
    )
    _, source = failure.value.__notes__[0].split("\n\n", 1)
    with pytest.raises(AssertionError, match="the models differ"):
        exec(source, {})


def test_a_crash_comes_with_a_script_too():
    case = halving(1)
    with pytest.raises(ValueError, match="max_depth") as failure:
        assert_same(Run(REFERENCE, case), Run(REFERENCE, case.with_params({"tree.max_depth": 0})))
    assert "'tree.max_depth': 0" in failure.value.__notes__[0]


@pytest.mark.filterwarnings("ignore:no tree found a split")
@examples(0.3)
@given(cases())
def test_a_script_rebuilds_its_case_to_the_bit(case):
    run = Run(REFERENCE, replace(case, earlier=case))
    names = {}
    exec(script(run, run), names)
    assert names["actual"].to_bytes() == run.content
    assert names["actual"].eval_history == run.model.eval_history
    assert (
        prediction_difference(run.predictions, map(np.array, names["actual_predictions"])) is None
    )


@pytest.mark.parametrize(
    ("edit", "place"),
    [
        (lambda model: model.update(base_scores=[4.5]), "base_scores[0]: expected 0x1.0"),
        (lambda model: model["trees"][1].update(cover=[2, 1, 9]), "tree 1, node 2, cover"),
        (lambda model: model["trees"][0].update(gain=[32.0, -0.0, 0.0]), "tree 0, node 1, gain"),
        (lambda model: model["trees"][2].update(rate=1.0), "model.trees[2].rate"),
        (lambda model: model["trees"].pop(), "model.trees, length: expected 3, got 2"),
        (lambda model: model.update(device="gpu"), "model, keys"),
        (lambda model: None, "byte 10"),
    ],
)
def test_any_edit_of_a_model_is_placed(edit, place):
    content = Run(REFERENCE, halving(1)).content
    model = json.loads(content)
    edit(model)
    assert model_difference(content, json.dumps(model).encode()).startswith(place)


@pytest.mark.parametrize(
    ("edit", "place"),
    [
        ({"sets": [[0, 2]]}, "tree 4 (round 1, output 1), node 0, set[0]: expected 1, got 0"),
        ({"sets": []}, "tree 4 (round 1, output 1), node 0, set, length: expected 1, got 0"),
        ({"outputs": [0]}, "tree 4 (round 1, output 1), outputs[0]: expected 1, got 0"),
    ],
)
def test_a_wrong_set_or_output_is_placed(edit, place):
    params = PARAMS | {"objective.name": "softmax", "data.categorical": [0]}
    content = Run(REFERENCE, Case(params, [[0], [1], [2]], [0, 1, 2])).content
    model = json.loads(content)
    model["trees"][4].update(edit)
    assert model_difference(content, json.dumps(model).encode()) == place


def test_predictions_and_metrics_are_compared_by_their_bits():
    zeros = [np.array([1.0, 0.0])]
    assert prediction_difference(zeros, zeros) is None
    assert "row[1]" in prediction_difference(zeros, [np.array([1.0, -0.0])])
    assert "length" in prediction_difference(zeros, [np.array([1.0])])
    assert "float32" in prediction_difference(zeros, [np.float32([1.0, 0.0])])
    assert differ("history", {"rmse": [0.0]}, {"rmse": [-0.0]}).startswith("history.rmse[0]")
