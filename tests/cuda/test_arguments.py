"""A launch gets the types that its kernel declares, or is refused."""

import struct

import numpy as np
import pytest

from bonsai.fast.cuda.arguments import Pointer, Struct, argument
from bonsai.fast.cuda.source import Declared


def test_numbers_take_the_declared_type():
    assert argument(Declared("x", "double", False), 3).tobytes() == struct.pack("d", 3.0)
    assert argument(Declared("x", "i64", False), np.int32(-3)).tobytes() == struct.pack("q", -3)
    assert argument(Declared("x", "u64", False), 2**64 - 1).tobytes() == b"\xff" * 8
    with pytest.raises(TypeError):
        argument(Declared("x", "i64", False), 3.5)


def test_a_pointer_steps_by_items_and_must_have_the_declared_type():
    pointer = Pointer("int", 1000, None)
    assert argument(Declared("x", "int", True), pointer + 3).tobytes() == struct.pack("Q", 1012)
    for wrong in (pointer, np.zeros(3), 1000):
        with pytest.raises(TypeError, match="x must be a Pointer of double"):
            argument(Declared("x", "double", True), wrong)


def test_a_struct_has_the_declared_fields_in_their_order():
    bins = Struct("Bins", n_tiles=2, n_rows=1, codes=None, wide=None)
    assert argument(Declared("x", "Bins", False), bins).tobytes() == struct.pack("4q", 0, 0, 1, 2)
    with pytest.raises(TypeError, match="Bins has the fields"):
        Struct("Bins", n_rows=1)
    with pytest.raises(TypeError, match="x must be a Struct of Rows, not Bins"):
        argument(Declared("x", "Rows", False), bins)
