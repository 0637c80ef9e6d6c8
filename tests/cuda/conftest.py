"""The card of a test: an emulated one, or a real one if this machine has it."""

import sys

import pytest

from bonsai.fast.cuda.driver import load_cupy, obstacle

from .emulation import cupy as emulated_cupy


@pytest.fixture
def machine(monkeypatch):
    """Puts the emulation in CuPy's place, and gives its state."""
    monkeypatch.setitem(sys.modules, "cupy", emulated_cupy)
    return emulated_cupy._machine


@pytest.fixture
def card():
    """The real CuPy, on a real card."""
    if reason := obstacle():
        pytest.skip(reason)
    return load_cupy()


@pytest.fixture(params=["emulated", "card"])
def cupy(request):
    """CuPy, for a test that runs on both."""
    request.getfixturevalue("card" if request.param == "card" else "machine")
    return load_cupy()
