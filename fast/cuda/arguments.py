"""Python values as kernel arguments.

A launch copies bytes and checks nothing: an int given for a double would arrive as garbage. So each
value is converted to the type that the kernel declares, and a pointer must point to that type.
"""

import operator
import struct
from typing import Any, Final

import numpy as np

from bonsai.fast.cuda.source import SIZES, STRUCTS, Declared

SCALARS: Final = {
    "i64": struct.Struct("=q"),
    "u64": struct.Struct("=Q"),
    "double": struct.Struct("=d"),
}


class Pointer:
    """An address on the card. It keeps the owner of that memory alive."""

    def __init__(self, type: str, address: int, owner: object) -> None:
        self.type = type
        self.address = address
        self.owner = owner

    def __add__(self, items: int) -> "Pointer":
        return Pointer(self.type, self.address + items * SIZES[self.type], self)


class Struct:
    """A struct of the source, passed by value. Every field has 8 bytes, so none is padded."""

    def __init__(self, type: str, **fields: Any) -> None:
        self.type = type
        self.fields = fields  # keeps their memory alive
        names = [field.name for field in STRUCTS[type]]
        if set(names) != set(fields):
            raise TypeError(f"{type} has the fields {names}, not {list(fields)}")
        self.value = by_value(
            b"".join(packed(field, fields[field.name]) for field in STRUCTS[type])
        )


def packed(declared: Declared, value: Any) -> bytes:
    """A pointer or a number, as its 8 bytes."""
    if not declared.is_pointer:
        number = float(value) if declared.type == "double" else operator.index(value)
        return SCALARS[declared.type].pack(number)
    if value is not None:
        check_type(declared, value, Pointer)
    return SCALARS["u64"].pack(0 if value is None else value.address)


def argument(declared: Declared, value: Any) -> Any:
    """What CuPy is given for a parameter."""
    if declared.is_pointer or declared.type in SCALARS:
        return by_value(packed(declared, value))
    check_type(declared, value, Struct)
    return value.value


def check_type(declared: Declared, value: Any, kind: type[Pointer | Struct]) -> None:
    if not isinstance(value, kind) or value.type != declared.type:
        found = getattr(value, "type", type(value).__name__)
        raise TypeError(
            f"{declared.name} must be a {kind.__name__} of {declared.type}, not {found}"
        )


def by_value(content: bytes) -> Any:
    """CuPy passes the bytes of a NumPy array of one item as they are."""
    return np.frombuffer(content, (np.void, len(content)))
