"""An editable install keeps running old extensions after an edit, so the tests refuse those."""

import signal
from importlib.util import find_spec
from pathlib import Path

import pytest

from tools import freshness


def pytest_sessionstart():
    signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job would ignore Ctrl-C
    package = find_spec("bonsai")
    if package is None:
        raise pytest.UsageError("bonsai is not installed; `make test` sets everything up")
    is_this_checkout = Path(package.origin).resolve().is_relative_to(freshness.ROOT / "src")
    if is_this_checkout and (reason := freshness.staleness()):
        raise pytest.UsageError(
            f"{reason}; run `make build`, or `python setup.py build_ext --inplace`"
        )
