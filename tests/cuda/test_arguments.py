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
    rank = Struct("Rank", code=2, value=1)
    assert argument(Declared("x", "Rank", False), rank).tobytes() == struct.pack("dq", 1, 2)
    with pytest.raises(TypeError, match="Rank has the fields"):
        Struct("Rank", code=1)
    with pytest.raises(TypeError, match="x must be a Struct of Rows, not Rank"):
        argument(Declared("x", "Rows", False), rank)
