"""`reference/model_file.py` in less time. What the fast parts refuse, the reference judges."""

import json
from typing import Any

import msgspec

from bonsai.fast.backends import backend_named
from bonsai.reference import model_file
from bonsai.reference.forest import Forest


def decode(content: bytes) -> Forest:
    """The forest in a file's content."""
    return model_file.decode(content, parse, pack_nodes)


def parse(content: bytes) -> Any:
    try:
        return msgspec.json.decode(content)
    except ValueError:  # it takes no half of a surrogate pair, which a Python string may hold
        return json.loads(content)


def pack_nodes(by_field: list[Any], n_columns: int) -> bytes:
    backend: Any = backend_named("cpu")
    packed = backend.kernels.pack_nodes(by_field, n_columns)
    return packed or model_file.pack_nodes(by_field, n_columns)
