"""The gate, run as the author of a backend runs it: it passes the right and fails the wrong."""

import re
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import Phase, given, settings

from ..harness.backends import Backend, outside
from ..harness.strategies import cases, tied_categories
from ..test_agreement import assert_all_agree

pytestmark = pytest.mark.selftest

GATE = Path(__file__).parents[1]
OUTSIDERS = Path(__file__).parent / "outsiders"

# Each wrong backend, and a file of hand-computed cases that must catch it.
WRONG = {
    "one_ulp": "test_sampling.py",
    "highest_feature": "test_split.py",
    "float32_features": "test_binning.py",
    "ignored_weights": "test_data.py",
    "frozen_rows": "test_sampling.py",
    "highest_category": "test_categories.py",
    "eager_classes": "test_classes.py",
}


def run_gate(target, *options, folder=OUTSIDERS):
    """With `-P` only the gate can put the current directory on the path."""
    command = [sys.executable, "-P", "-m", "pytest", target, "-xq", "-p", "no:cacheprovider"]
    return subprocess.run([*command, *options], cwd=folder, capture_output=True, text=True)


def test_a_faithful_backend_in_the_current_directory_passes_under_xdist():
    result = run_gate(GATE, "--backend", "faithful", "--effort=brief", "-m", "not large", "-n", "1")
    assert result.returncode == pytest.ExitCode.OK, result.stdout + result.stderr
    assert int(re.search(r"(\d+) passed", result.stdout)[1]) > 100


@pytest.mark.parametrize(("name", "stage"), WRONG.items())
def test_a_wrong_backend_fails_a_hand_computed_case(name, stage):
    result = run_gate(GATE / stage, "--backend", name)
    assert result.returncode == pytest.ExitCode.TESTS_FAILED, result.stdout + result.stderr
    assert re.search(r"^E +(AssertionError|assert)", result.stdout, re.MULTILINE)


@pytest.mark.parametrize("name", WRONG)
def test_a_wrong_backend_fails_the_generated_cases(name):
    @settings(settings.get_profile("gate"), max_examples=300, phases=[Phase.generate])
    @given(tied_categories() if name == "highest_category" else cases())
    def agrees(case):
        assert_all_agree([Backend(name, f"{__package__}.outsiders.{name}")], case)

    with pytest.raises(AssertionError, match=f"{name} differs from reference"):
        agrees()


def test_the_script_that_the_gate_prints_runs_and_fails():
    test = f"{GATE}/test_sizes.py::test_a_forest_of_many_trees"
    printed = run_gate(test, "--backend", "one_ulp").stdout
    assert re.search(
        r"one_ulp differs from mypyc: tree 2, node \d+, value\[0\]: expected -?0x", printed
    )
    source = re.search(r"script to copy -+\n(.*?)\n=+ ", printed, re.DOTALL)[1]
    result = subprocess.run(
        [sys.executable, "-c", source], cwd=OUTSIDERS, capture_output=True, text=True
    )
    assert result.stderr.endswith("AssertionError: the models differ\n")


def test_a_backend_that_cannot_be_imported_fails():
    result = run_gate(GATE, "--backend", "faithful", "--backend", "absent")
    assert result.returncode == pytest.ExitCode.USAGE_ERROR
    assert "--backend absent cannot be imported" in result.stderr


@pytest.mark.parametrize(
    ("name", "source", "complaint"),
    [
        ("shy", "import pytest; pytest.importorskip('absent')", "cannot be imported"),
        ("idle", "fit = print", "has no function `train`"),
        ("choosy", "train = print; REFUSES = {'objective.name': 'mae'}", "may be refused"),
    ],
)
def test_a_backend_cannot_excuse_itself(tmp_path, monkeypatch, name, source, complaint):
    (tmp_path / f"{name}.py").write_text(source)
    monkeypatch.syspath_prepend(tmp_path)
    with pytest.raises(pytest.UsageError, match=complaint):
        outside(name)


@pytest.mark.parametrize(
    ("name", "body"),
    [
        ("mute", "raise ValueError('no')"),
        ("able", "pass"),
        ("skipping", "pytest.skip('no device')"),
    ],
)
def test_a_refusal_must_be_a_value_error_that_names_the_setting(tmp_path, monkeypatch, name, body):
    source = f"import pytest\nREFUSES = {{'tree.splitter': 'exact'}}\ndef train(*_): {body}"
    (tmp_path / f"{name}.py").write_text(source)
    monkeypatch.syspath_prepend(tmp_path)
    with pytest.raises((AssertionError, pytest.fail.Exception)):
        outside(name).train({"tree.splitter": "exact"}, [[0]], [0])
