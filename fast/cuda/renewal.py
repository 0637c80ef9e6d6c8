"""Twin of `renew` in `reference/objectives.py`: each leaf's value again, from its residuals."""

from typing import Any, Final

import numpy as np
from numpy.typing import NDArray

from bonsai.fast.cuda.arguments import Pointer
from bonsai.fast.cuda.card import Buffer
from bonsai.fast.cuda.objectives import Rows
from bonsai.fast.cuda.summation import Groups
from bonsai.fast.data import Floats
from bonsai.reference.forest import Objective

LEAVES_AT_ONCE: Final = 1 << 14  # choosing a quantile takes 2 KB a leaf


def renew(nodes: NDArray[Any], objective: Objective, rows: Rows, leaf_order: Buffer) -> None:
    """Replace the values of the leaves that have rows. In preorder, those lie end to end."""
    leaves = np.flatnonzero((nodes["feature"] < 0) & (nodes["cover"] > 0))
    n_before = 0
    for first in range(0, len(leaves), LEAVES_AT_ONCE):
        some = leaves[first : first + LEAVES_AT_ONCE]
        sizes = nodes["cover"][some]
        nodes["value"][some] = leaf_values(objective, rows, leaf_order + n_before, sizes)
        n_before += int(sizes.sum())


def leaf_values(objective: Objective, rows: Rows, order: Pointer, sizes: NDArray[Any]) -> Floats:
    card, n_rows = rows.card, int(sizes.sum())
    residuals = card.empty("double", n_rows)
    weights = None if rows.weights is None else card.empty("double", n_rows)
    card.spread("take_residuals", n_rows, rows.struct, order, n_rows, residuals, weights)
    leaves = Groups(card, sizes)
    alpha = objective.quantile_alpha if objective.name == "quantile" else 0.5
    quantiles = leaves.quantiles(residuals, weights, alpha)
    if objective.name != "huber":
        return quantiles.read(np.float64)
    delta = objective.huber_delta
    card.launch("take_deviations", leaves.pieces.size, leaves.pieces, quantiles, delta, residuals)
    means = leaves.means(residuals, weights)
    values: Floats = quantiles.read(np.float64) + means.read(np.float64)
    return values
