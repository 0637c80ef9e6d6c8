"""What importing bonsai loads, and what it says when a part is missing."""

import pytest

import bonsai

from .support import run_python


def test_the_reference_needs_only_the_standard_library():
    script = """
        import sys
        before = set(sys.modules)
        import bonsai.reference
        params = {"tree.min_data_in_leaf": 1}
        bonsai.reference.train(params, [[0], [1]], [0, 1]).predict([[2]])
        for name in set(sys.modules) - before:
            if name.partition(".")[0] not in sys.stdlib_module_names:
                print(name, sys.modules[name].__file__.rpartition(".")[2])
    """
    loaded = dict(line.split() for line in run_python(script).splitlines())
    assert set(loaded.values()) == {"py"}
    assert {name for name in loaded if not name.startswith("bonsai.reference")} == {"bonsai"}


def test_the_mypyc_backend_is_compiled_and_the_reference_is_not():
    from bonsai.fast.compiled import grow as compiled
    from bonsai.reference import grow as interpreted

    assert (compiled.__file__[-3:], interpreted.__file__[-3:]) == (".so", ".py")


def test_a_backend_that_cannot_be_imported_says_what_to_install():
    script = """
        import sys, bonsai
        sys.modules["bonsai.fast.cpu.machine"] = None
        try:
            bonsai.train({}, [[0]], [0], backend="cpu")
        except ImportError as error:
            print(error)
    """
    assert "with a C compiler and OpenMP" in run_python(script)


def test_the_public_names_are_there():
    assert bonsai.train is bonsai.fast.train
    assert all(getattr(bonsai, name) and name in dir(bonsai) for name in bonsai.__all__)
    with pytest.raises(AttributeError, match="no attribute 'trian'"):
        _ = bonsai.trian
