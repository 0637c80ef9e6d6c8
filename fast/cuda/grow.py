"""Twin of `reference/grow.py`: one tree, level by level under every grower.

The host does not know how many buds a level has. It launches for the most there can be, and blocks
without work return. It asks only where that guess grows large, so a tree of depth 9 or less whose
histograms fit is queued whole before the host first waits.

Under `max_leaves` the reference takes one split at a time. But a bud's split does not depend on its
turn, so here each level is searched whole, and the host then undoes every split whose turn would
not come. Further buds can only delay a turn, so what is undone is never wanted again.
"""

from heapq import heappop, heappush
from typing import Any, Final

import numpy as np
from numpy.typing import NDArray

from bonsai.fast.cuda.binning import Bins, Cuts
from bonsai.fast.cuda.card import Scratch, pieces_in
from bonsai.fast.cuda.growth import BUD, Growth
from bonsai.fast.cuda.leaves import finished_tree
from bonsai.fast.cuda.objectives import Rows
from bonsai.fast.cuda.renewal import Renewal
from bonsai.fast.cuda.sampling import Sample, sample_rows
from bonsai.fast.cuda.source import CONSTANTS, KERNELS
from bonsai.fast.cuda.splitter import Splitter
from bonsai.reference.forest import Tree
from bonsai.reference.objectives import RenewedLoss, loss_of
from bonsai.reference.plan import Plan
from bonsai.reference.sampling import root_key, sample_features

PARTITION_PIECE: Final = CONSTANTS["PARTITION_PIECE"]
WIDEST_GUESS: Final = 256


class Grower:
    """Grows the trees of one fit."""

    def __init__(self, plan: Plan, rows: Rows, bins: Bins, cuts: Cuts) -> None:
        self.card, self.plan, self.rows, self.bins = rows.card, plan, rows, bins.struct
        self.growth = Growth(plan, rows, cuts)
        self.splitter = Splitter(self.growth, bins, cuts)
        self.orders = [self.card.empty("int", rows.n_rows) for _ in range(2)]  # levels take turns
        self.scratch = Scratch(self.card)
        self.renews = isinstance(loss_of(plan.objective), RenewedLoss)
        self.widest = max(1, min(plan.max_leaves, rows.n_rows // plan.params.min_data_in_leaf))

    def grow(self, round_index: int, outputs: range) -> Tree:
        sample = self.plant(round_index, outputs)
        n_levels = self.grow_levels()
        leaf_order = self.orders[(n_levels - 1) % 2]
        renewal = Renewal(self.rows, leaf_order, sample.emphasis) if self.renews else None
        return finished_tree(self.growth, n_levels, outputs, renewal)

    def plant(self, round_index: int, outputs: range) -> Sample:
        """Give the rows their derivatives, and put a sample of them in the root."""
        card, growth, params, n_rows = self.card, self.growth, self.plan.params, self.rows.n_rows
        tree_index = round_index * self.plan.objective.n_outputs + outputs.start
        if params.feature_fraction < 1.0:
            growth.offer(sample_features(params, tree_index, growth.n_features))
        if outputs.start == 0:
            self.rows.begin_round()
        growth.clear()
        for kernel in ("find_units", "differentiate"):
            n_blocks = pieces_in(min(n_rows, card.n_threads), KERNELS[kernel].threads)
            scene = self.rows.struct, growth.struct, outputs.start
            card.launch(kernel, n_blocks * len(outputs), *scene)
        sample = sample_rows(growth, round_index)
        root = sample.left_out, root_key(params, tree_index), self.orders[0]
        card.launch("plant", pieces_in(n_rows, PARTITION_PIECE), growth.struct, n_rows, *root)
        return sample

    def grow_levels(self) -> int:
        """Queue the tree's levels, and return their number. The last ones may be empty."""
        max_depth, max_leaves = self.plan.max_depth, self.plan.max_leaves
        n_above, width = 0, 1  # at most so many buds lie above the level, and in it
        for depth in range(max_depth):
            if 2**depth > WIDEST_GUESS or width > self.splitter.n_slots or n_above >= max_leaves:
                level = self.growth.level(depth)
                n_above, width = level.start, len(level)
                if width == 0:
                    return depth + 1
            self.growth.make_room(n_above + 3 * width)
            self.splitter.search(depth, width, self.orders[depth % 2])
            if n_above + width >= max_leaves:
                self.prune(n_above + width)
            self.divide(depth, width, moves_rows=self.renews or depth + 1 < max_depth)
            n_above, width = n_above + width, min(2 * width, self.widest)
        return max_depth + 1

    def prune(self, n_buds: int) -> None:
        """Undo the splits that the reference would not take before its leaves run out."""
        buds = self.growth.buds.read(BUD, n_buds)
        is_undone = np.ones(n_buds, bool)
        is_undone[taken_splits(buds, self.plan)] = False
        buds["has_split"][is_undone] = buds["fork"]["left"][is_undone] = 0
        self.growth.buds.write(buds)

    def divide(self, depth: int, width: int, moves_rows: bool) -> None:
        """Give children to the buds of a level that have a split."""
        n_pieces = self.rows.n_rows // PARTITION_PIECE + width
        growth, pieces = self.growth.struct, self.scratch.take("pieces", "Piece", n_pieces)
        self.card.launch("divide", 1, growth, depth, pieces)
        if moves_rows:
            orders = self.orders[depth % 2], self.orders[(depth + 1) % 2]
            self.card.launch("partition", n_pieces, growth, self.bins, pieces, *orders)


def taken_splits(buds: NDArray[Any], plan: Plan) -> list[int]:
    """The buds that `Grower.grow_by_nodes` would split, if those of the last level had no issue."""
    has_split, gains, begins = (buds[name].tolist() for name in ("has_split", "gain", "begin"))
    lefts, step = buds["fork"]["left"].tolist(), int(plan.params.grower == "depthwise")
    waiting = [(0, 0.0, 0, 0)] if has_split[0] else []
    taken: list[int] = []
    while waiting and len(taken) + 1 < plan.max_leaves:
        level, _, _, bud = heappop(waiting)
        taken.append(bud)
        for child in (lefts[bud], lefts[bud] + 1) if lefts[bud] else ():
            if has_split[child]:
                heappush(waiting, (level + step, -gains[child], begins[child], child))
    return taken
