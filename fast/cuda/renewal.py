"""Twin of `renew` in `reference/objectives.py`: each leaf's value again, from its residuals."""

from typing import Any, Final

import numpy as np
from numpy.typing import NDArray

from bonsai.fast.cuda.card import Buffer
from bonsai.fast.cuda.objectives import Rows
from bonsai.fast.cuda.summation import Groups
from bonsai.fast.data import Floats
from bonsai.reference.params import Params

LEAVES_AT_ONCE: Final = 1 << 14  # choosing a quantile takes 2 KB a leaf


class Renewal:
    """Serves one tree, whose sampled rows are in `leaf_order`, leaf by leaf in preorder."""

    def __init__(self, rows: Rows, leaf_order: Buffer, emphasis: Buffer | None) -> None:
        self.card, self.rows = rows.card, rows
        self.leaf_order, self.emphasis = leaf_order, emphasis

    def renew(self, nodes: NDArray[Any], values: Floats, outputs: range, params: Params) -> None:
        """Replace the `values`, a row for each node, where `leaves.leaf_value` renews them."""
        is_large = nodes["cover"] >= params.min_data_in_leaf
        is_large &= nodes["hessian"] >= params.min_child_hess
        is_large[0] = True
        values[~is_large] = 0.0
        leaves = np.flatnonzero((nodes["feature"] < 0) & (nodes["cover"] > 0))
        n_before = 0
        for first in range(0, len(leaves), LEAVES_AT_ONCE):
            some = leaves[first : first + LEAVES_AT_ONCE]
            groups, is_wanted = Groups(self.card, nodes["cover"][some]), is_large[some]
            run = range(n_before, n_before := n_before + int(nodes["cover"][some].sum()))
            for place, output in enumerate(outputs):
                values[some[is_wanted], place] = self.leaf_values(groups, run, output)[is_wanted]

    def leaf_values(self, leaves: Groups, run: range, output: int) -> Floats:
        """One output's values of some leaves, which have this run of the order."""
        card, rows, objective = self.card, self.rows, self.rows.objective
        residuals = card.empty("double", len(run))
        weights = card.empty("double", len(run)) if rows.weights or self.emphasis else None
        source = rows.struct, output, self.emphasis, self.leaf_order + run.start, len(run)
        card.spread("take_residuals", len(run), *source, residuals, weights)
        alpha = objective.alpha_of(output) if objective.name == "quantile" else 0.5
        quantiles = leaves.quantiles(residuals, weights, alpha)
        if objective.name != "huber":
            return quantiles.read(np.float64)
        pieces, delta = leaves.pieces, objective.huber_delta
        card.launch("take_deviations", pieces.size, pieces, quantiles, delta, residuals)
        means = leaves.means(residuals, weights)
        values: Floats = quantiles.read(np.float64) + means.read(np.float64)
        return values
