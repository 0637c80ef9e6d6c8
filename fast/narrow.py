"""Trees without the columns that they never ask about, of which a sparse table has many."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from bonsai.fast.nodes import NODE
from bonsai.fast.table import Rows
from bonsai.reference.forest import Tree


def narrowed(trees: Sequence[Tree]) -> tuple[Rows, tuple[Tree, ...]]:
    """The columns that the trees use, or else the first, and the trees for a table of those."""
    packed = bytearray().join(tree.packed for tree in trees)
    features = np.frombuffer(packed, NODE)["feature"]
    is_split = features >= 0
    used, features[is_split] = np.unique(features[is_split], return_inverse=True)
    starts = np.cumsum([0, *(len(tree.packed) for tree in trees)]).tolist()
    return used.astype(np.intp) if len(used) else np.zeros(1, np.intp), tuple(
        replace(tree, packed=bytes(packed[start : start + len(tree.packed)]))
        for tree, start in zip(trees, starts, strict=False)
    )
