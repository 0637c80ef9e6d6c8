"""Trees as NumPy sees them."""

from collections.abc import Iterable
from typing import Any, Final

import numpy as np
from numpy.typing import NDArray

from bonsai.reference.forest import Node, Tree

# forest.NODE_LAYOUT
NODE: Final = np.dtype(
    list(zip(Node._fields, ["f8"] * 4 + ["i8"] + ["i4"] * 4 + ["?"], strict=True)), align=True
)


def nodes_of(trees: Iterable[Tree]) -> NDArray[Any]:
    """The nodes of all, end to end."""
    return np.frombuffer(b"".join(tree.packed for tree in trees), NODE)
