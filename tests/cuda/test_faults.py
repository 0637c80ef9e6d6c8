"""What is said when the backend cannot run, and what a fit leaves behind."""

import sys

import numpy as np
import pytest

import bonsai

from ..support import FEW, run_python, table
from .support import EMULATED_PATH, assert_same_as_cpu, awkward_table


def fit(params=FEW, backend="cuda", **arguments):
    return bonsai.train(params, *table(), backend=backend, **arguments)


def test_without_cupy(monkeypatch):
    monkeypatch.setitem(sys.modules, "cupy", None)
    with pytest.raises(
        ImportError, match=r'CuPy is not installed; run `pip install "bonsai-boost\[cuda'
    ):
        fit()


@pytest.mark.parametrize(
    ("status", "cause"),
    [(35, "no NVIDIA driver"), (100, "shows no card"), (3, "forked"), (999, "cudaError 999")],
)
def test_a_runtime_that_does_not_start(machine, monkeypatch, status, cause):
    monkeypatch.setattr(machine, "status", status)
    with pytest.raises(RuntimeError, match=f'cannot run: .*{cause}.*backend="cpu"'):
        fit()


def test_the_real_cupy_and_the_gate_without_a_card():
    pytest.importorskip("cupy")
    script = """
        import pytest
        arguments = ["conformance/test_grow.py", "--backend=bonsai.fast.cuda", "-x"]
        raise SystemExit(pytest.main(arguments))
    """
    output = run_python(script, status=1, CUDA_VISIBLE_DEVICES="")
    assert "RuntimeError: the cuda backend cannot run: the" in output


def test_a_card_that_is_too_old(machine, monkeypatch):
    monkeypatch.setattr(machine, "compute_capability", "61")
    with pytest.raises(RuntimeError, match=r"compute capability 6\.1; use one of 7\.0 or later"):
        fit()


def test_choosing_a_card(machine):
    assert fit(backend="cuda:1").to_bytes() == fit(backend="cpu").to_bytes()
    with pytest.raises(ValueError, match="backend is 'cuda:2', but the last card is 'cuda:1'"):
        fit(backend="cuda:2")
    with pytest.raises(ValueError, match="backend is 'cuda:x', but must be one of"):
        fit(backend="cuda:x")


@pytest.mark.parametrize("room", [100, 5_000, 30_000, 100_000])
def test_too_little_memory(machine, monkeypatch, room):
    before = list(machine.allocated)
    monkeypatch.setattr(machine, "memory_limit", before[0] + room)
    with pytest.raises(MemoryError, match=r'card 0 has too little free memory.*backend="cpu"'):
        fit()
    assert machine.allocated == before


def test_a_table_larger_than_the_card_trains_if_its_bins_fit(machine, monkeypatch):
    X, y = awkward_table(20_000, 64, np.float64)
    monkeypatch.setattr(machine, "memory_limit", machine.allocated[0] + X.nbytes // 3)
    assert_same_as_cpu({"tree.max_depth": 2}, X, y, eval_set=(X[:100], y[:100]))


@pytest.mark.parametrize("error", [KeyboardInterrupt, ZeroDivisionError])
def test_memory_is_returned_while_the_traceback_still_lives(machine, error):
    before = list(machine.allocated)

    def interrupt(progress):
        assert machine.allocated != before
        raise error

    with pytest.raises(error) as caught:
        fit(eval_set=table(), callbacks=[interrupt])
    assert caught.tb
    assert machine.allocated == before


def test_a_model_holds_no_memory_on_the_card(machine):
    before = list(machine.allocated)
    model = fit()
    model.predict(table()[0])
    stages = model.staged_predict(table()[0])
    next(stages)
    assert machine.allocated == before


def test_the_host_waits_only_for_the_finished_tree(machine):
    waits = []
    fit(FEW | {"tree.max_depth": 8}, callbacks=[lambda _: waits.append(machine.n_waits)])
    assert waits[2] - waits[1] == 2  # for the number of nodes, and then for them


def test_neither_an_import_nor_auto_loads_cupy():
    script = """
        import sys, bonsai, bonsai.fast.cuda.backend
        from tests.support import FEW, table
        bonsai.train(FEW, *table(100_000)).predict(table()[0])
        print("cupy" in sys.modules)
    """
    assert run_python(script, PYTHONPATH=EMULATED_PATH) == "False"
