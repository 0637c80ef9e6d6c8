"""How much a forest relies on each of its columns."""

from collections.abc import Callable
from typing import Final

from bonsai.reference.forest import Forest, Node
from bonsai.reference.parsing import choice

CREDITS: Final[dict[str, Callable[[Node], float]]] = {
    "gain": lambda split: split.gain,
    "splits": lambda split: 1.0,
    "cover": lambda split: split.weight,
}


def importance(forest: Forest, kind: str) -> list[float]:
    """For each column, the total credit of the splits on it, added in the order of the file."""
    try:
        credit = CREDITS[choice(*CREDITS)(kind)]
    except ValueError as problem:
        raise ValueError(f"kind is {kind!r:.60}, but {problem}") from None
    totals = [0.0] * len(forest.columns)
    for tree in forest.trees:
        for node in tree.nodes:
            if not node.is_leaf:
                totals[node.feature] += credit(node)
    return totals
