"""The real kernels and the real host code pass the quick part of the gate, under emulation."""

import os
import re
import subprocess
import sys

import pytest

from ..support import ROOT
from .support import EMULATED_PATH


@pytest.mark.parametrize(
    ("chosen", "least_passed"),
    [
        (["conformance", "-m", "not large", "--effort=brief"], 300),
        # These two have several outputs, and so reach the most code.
        (["conformance/test_agreement.py", "-k", "softmax or quantile"], 2),
    ],
    ids=["all of it briefly", "two objectives at length"],
)
def test_the_gate_passes_under_emulation(chosen, least_passed):
    arguments = [*chosen, "--backend=bonsai.fast.cuda", "-q", "-x"]
    done = subprocess.run(
        [sys.executable, "-m", "pytest", *arguments],
        env=os.environ | {"PYTHONPATH": EMULATED_PATH},
        cwd=ROOT,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stdout + done.stderr
    assert int(re.search(r"(\d+) passed", done.stdout)[1]) >= least_passed
