"""Twin of `reference/leaves.py`: the grown tree as the forest keeps it."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from bonsai.fast.cuda.growth import Growth
from bonsai.fast.cuda.renewal import Renewal
from bonsai.fast.nodes import NODE
from bonsai.reference.forest import Tree


def finished_tree(growth: Growth, n_levels: int, outputs: range, renewal: Renewal | None) -> Tree:
    """The tree of the buds in the first levels, which adds to these outputs."""
    card, params, n_buds = growth.card, growth.plan.params, growth.buds.size
    card.spread("count_descendants", n_buds, growth.struct, n_levels)
    n_nodes = 2 * int(growth.progress.read(np.int64, 1)[0]) - 1
    written = card.empty("Node", n_nodes)
    vectors = card.empty("double", n_nodes * len(outputs)) if len(outputs) > 1 else None
    card.spread("write_nodes", n_buds, growth.struct, n_levels, growth.thresholds, written, vectors)
    nodes = written.read(NODE)
    values = (vectors.read(np.float64) if vectors else nodes["value"]).reshape(n_nodes, -1)
    if renewal:
        renewal.renew(nodes, values, outputs, params)
    sets = take_sets(growth, nodes)
    packed_vectors = values.tobytes() if vectors else b""
    return Tree(nodes.tobytes(), params.learning_rate, outputs.start, sets, packed_vectors)


def take_sets(growth: Growth, nodes: NDArray[Any]) -> tuple[bytes, ...]:
    """The sets of the splits of categories. Those then name their set, in place of their bud."""
    has_set = nodes["category_set"] >= 0
    buds = nodes["category_set"][has_set]
    if not len(buds):
        return ()
    nodes["category_set"][has_set] = np.arange(len(buds))
    words = growth.members.read(np.uint32, (int(buds.max()) + 1) * growth.set_words)
    bits = words.reshape(-1, growth.set_words)[buds].view(np.uint8)
    sets = (np.flatnonzero(np.unpackbits(one, bitorder="little")) for one in bits)
    return tuple(codes.astype(np.uint16).tobytes() for codes in sets)
