"""One tree, level by level.

The host does not know how many buds a level has. It launches for the most there can be, and blocks
without work return. It asks only where that guess grows large, so a tree of depth 9 or less whose
histograms fit is queued whole before the host first waits.
"""

from typing import Any, Final

import numpy as np
from numpy.typing import NDArray

from bonsai.fast.cuda.arguments import Struct
from bonsai.fast.cuda.binning import CODES, TILE, Bins
from bonsai.fast.cuda.card import Buffer, Card, pieces_in
from bonsai.fast.cuda.nodes import NODE
from bonsai.fast.cuda.objectives import Rows
from bonsai.fast.cuda.sampling import rows_left_out
from bonsai.fast.cuda.source import CONSTANTS
from bonsai.reference.job import Plan
from bonsai.reference.sampling import sample_features

PARTITION_PIECE: Final = CONSTANTS["PARTITION_PIECE"]
LONGEST_PIECE: Final = CONSTANTS["LONGEST_HISTOGRAM_PIECE"]
SHORTEST_PIECE: Final = 4096  # below this, adding a block's sums to the histogram dominates
BLOCKS_A_PROCESSOR: Final = 8  # of the root's histogram, so that none idles long at the end
THREADS_A_PROCESSOR: Final = 2048

LEVEL_BYTES: Final = 1 << 28  # of histograms, for each of two levels. A wider one goes in batches
WIDEST_GUESS: Final = 256


class Grower:
    """Grows the trees of one fit, each in the memory of the last."""

    def __init__(self, card: Card, plan: Plan, rows: Rows, bins: Bins, cuts: Buffer) -> None:
        self.card, self.plan, self.rows, self.bins, self.cuts = card, plan, rows, bins, cuts
        params, n_rows = plan.params, rows.n_rows
        self.n_quantities = 2 if rows.hessians_vary else 1
        self.blocks_a_piece = bins.n_tiles * self.n_quantities
        even_share = n_rows * self.blocks_a_piece // (BLOCKS_A_PROCESSOR * card.n_processors)
        self.piece = min(max(even_share, SHORTEST_PIECE), LONGEST_PIECE)

        self.widest = max(1, min(2 ** (params.max_depth - 1), n_rows // params.min_data_in_leaf))
        self.slot_size = bins.n_tiles * (1 + self.n_quantities) * CODES * TILE
        self.n_slots = min(self.widest, max(1, LEVEL_BYTES // (8 * self.slot_size)))

        self.progress = card.empty("Progress", 1)
        self.buds = card.empty("Bud", 1)
        self.derivatives = card.empty("int", self.n_quantities * n_rows)
        self.orders = [card.empty("int", n_rows) for _ in range(2)]  # levels take turns
        self.histograms = [card.empty("i64", 0) for _ in range(2)]
        self.histogram_pieces = card.empty("Piece", n_rows // self.piece + self.n_slots)
        self.partition_pieces = card.empty("Piece", n_rows // PARTITION_PIECE + self.n_slots)
        self.candidates = card.empty("Candidate", self.n_slots * bins.n_tiles)
        self.directions = card.copy_of("int", np.array(plan.directions, np.int32))
        self.is_offered = card.empty("u8", bins.n_tiles * TILE)
        self.offer(list(range(len(plan.columns))))
        self.growth = self.describe()

    def describe(self) -> Struct:
        """The `Growth` of the present buffers."""
        params = self.plan.params
        return Struct(
            "Growth",
            progress=self.progress,
            buds=self.buds,
            derivatives=self.derivatives,
            cuts=self.cuts,
            directions=self.directions,
            is_offered=self.is_offered,
            n_quantities=self.n_quantities,
            min_data_in_leaf=params.min_data_in_leaf,
            l1=params.lambda_l1,
            l2=params.lambda_l2,
            min_child_hess=params.min_child_hess,
            min_gain_to_split=params.min_gain_to_split,
            max_step=self.plan.max_step,
        )

    def grow(self, round_index: int, orders_leaves: bool) -> NDArray[Any]:
        """The nodes in preorder. If asked, `leaf_order` then has the sampled rows leaf by leaf."""
        max_depth = self.plan.params.max_depth
        self.plant(round_index)
        n_above, width = 0, 1  # at most so many buds lie above the level, and in it
        has_parents = False
        for depth in range(max_depth):
            if 2**depth > WIDEST_GUESS or width > self.n_slots:
                n_above, width = self.count_level(depth)
                if width == 0:
                    break
            self.make_room(depth, n_above + 3 * width, min(width, self.n_slots))
            fits = width <= self.n_slots
            subtracts = has_parents and fits
            for offset in range(0, width, self.n_slots):
                n_slots = min(self.n_slots, width - offset)
                batch = self.batch(depth, offset, n_slots, subtracts)
                self.split(batch, n_slots, subtracts)
                if orders_leaves or depth + 1 < max_depth:
                    self.partition(batch, n_slots, self.orders[(depth + 1) % 2])
            n_above, width, has_parents = n_above + width, min(2 * width, self.widest), fits
        return self.nodes()

    @property
    def leaf_order(self) -> Buffer:
        return self.orders[self.plan.params.max_depth % 2]

    def offer(self, features: list[int]) -> None:
        flags = np.zeros(self.is_offered.size, bool)
        flags[features] = True
        self.is_offered.write(flags)

    def plant(self, round_index: int) -> None:
        card, params, rows = self.card, self.plan.params, self.rows
        if params.feature_fraction < 1.0:
            self.offer(sample_features(params, round_index, len(self.plan.columns)))
        left_out = rows_left_out(card, params, round_index, rows.n_rows)
        self.progress.zero()
        self.buds.zero(1)
        n_threads = min(rows.n_rows, THREADS_A_PROCESSOR * card.n_processors)
        card.spread("find_units", n_threads, rows.struct, self.growth)
        n_blocks = pieces_in(rows.n_rows, PARTITION_PIECE)
        card.launch("plant", n_blocks, rows.struct, self.growth, left_out, self.orders[0])

    def count_level(self, depth: int) -> tuple[int, int]:
        """Wait for the card, and say how many buds lie above a level and how many in it."""
        progress = self.progress.read(np.int64)
        n_buds, n_above = int(progress[0]), int(progress[1 + depth])
        return n_above, n_buds - n_above

    def make_room(self, depth: int, n_buds: int, n_slots: int) -> None:
        if n_buds > self.buds.size:
            self.buds = self.card.enlarged(self.buds, 2 * n_buds)
            self.growth = self.describe()
        if n_slots * self.slot_size > self.histograms[depth % 2].size:
            self.histograms[depth % 2] = self.card.empty("i64", 0)
            self.card.trim()
            self.histograms[depth % 2] = self.card.empty("i64", n_slots * self.slot_size)

    def batch(self, depth: int, offset: int, n_slots: int, subtracts: bool) -> Struct:
        self.histograms[depth % 2].zero(n_slots * self.slot_size)
        return Struct(
            "Batch",
            histograms=self.histograms[depth % 2],
            parents=self.histograms[(depth - 1) % 2] if subtracts else None,
            order=self.orders[depth % 2],
            histogram_pieces=self.histogram_pieces,
            partition_pieces=self.partition_pieces,
            depth=depth,
            offset=offset,
            n_slots=n_slots,
        )

    def split(self, batch: Struct, n_slots: int, subtracts: bool) -> None:
        """Give children to the buds that have a split."""
        card, scene = self.card, (self.growth, batch, self.bins.struct)
        n_pieces = self.rows.n_rows // self.piece + n_slots
        if subtracts:
            n_pieces //= 2  # the smaller siblings are half the buds, with at most half the rows
        card.launch("plan_batch", 1, self.growth, batch, self.piece)
        shared = CONSTANTS["MOST_SHARED_BYTES"]
        card.launch("build_histograms", n_pieces * self.blocks_a_piece, *scene, shared_bytes=shared)
        card.launch("scan_histograms", n_slots * self.bins.n_tiles, *scene, self.candidates)
        card.spread("take_splits", n_slots, *scene, self.candidates)

    def partition(self, batch: Struct, n_slots: int, next_order: Buffer) -> None:
        n_pieces = self.rows.n_rows // PARTITION_PIECE + n_slots
        self.card.launch("partition", n_pieces, self.growth, batch, self.bins.struct, next_order)

    def nodes(self) -> NDArray[Any]:
        n_buds = int(self.progress.read(np.int64, 1)[0])
        nodes = self.card.empty("Node", n_buds)
        self.card.spread("count_descendants", n_buds, self.growth)
        self.card.spread("write_nodes", n_buds, self.growth, nodes)
        return nodes.read(NODE)
