"""The real kernels and the real host code pass the quick part of the gate, under emulation."""

import os
import re
import subprocess
import sys

from ..support import ROOT
from .support import EMULATED_PATH


def test_the_gate_passes_under_emulation():
    arguments = ["conformance", "--backend=bonsai.fast.cuda", "-m", "not large", "-q", "-x"]
    done = subprocess.run(
        [sys.executable, "-m", "pytest", *arguments],
        env=os.environ | {"PYTHONPATH": EMULATED_PATH},
        cwd=ROOT,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stdout + done.stderr
    assert int(re.search(r"(\d+) passed", done.stdout)[1]) > 200
