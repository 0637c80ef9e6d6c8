"""Twin of `reference/splitter.py`: the search for the splits of a level, in batches that fit."""

from functools import partial
from typing import Final

import numpy as np

from bonsai.fast.cuda.arguments import Struct
from bonsai.fast.cuda.binning import Bins, Cuts
from bonsai.fast.cuda.card import Buffer, Scratch, pieces_in
from bonsai.fast.cuda.growth import Growth
from bonsai.fast.cuda.source import CONSTANTS

LEVEL_BYTES: Final = 1 << 27  # of histograms, for each of two levels. A wider one goes in batches
LONGEST_PIECE: Final = CONSTANTS["LONGEST_HISTOGRAM_PIECE"]
SHORTEST_PIECE: Final = 4096  # below this, adding a block's sums to the histogram dominates
BLOCKS_A_PROCESSOR: Final = 8  # of the root's histogram, so that none idles long at the end
SPARSE_PIECE: Final = 128  # its sums go straight to the histogram, so short pieces cost nothing
SHARED_CELLS: Final = CONSTANTS["SHARED_CELLS"]


class Splitter:
    """Gives each open bud of a level its best split, if it has one."""

    def __init__(self, growth: Growth, bins: Bins, cuts: Cuts) -> None:
        self.card = card = growth.card
        self.growth, self.bins, self.n_tiles = growth, bins.struct, bins.n_tiles
        plan, params = growth.plan, growth.plan.params
        self.is_oblivious = params.grower == "oblivious"
        self.slot_size = (1 + growth.n_quantities) * growth.n_cells
        fitting = max(1, LEVEL_BYTES // (8 * self.slot_size))
        self.n_slots = 2**plan.max_depth if self.is_oblivious else fitting

        n_blocks = BLOCKS_A_PROCESSOR * card.n_processors
        even_share = growth.n_rows * bins.n_tiles * growth.n_quantities // n_blocks
        self.piece = min(max(even_share, SHORTEST_PIECE), LONGEST_PIECE)
        self.is_sparse, self.has_narrow = bins.entries is not None, not cuts.is_wide.all()
        if self.is_sparse:
            self.piece = SPARSE_PIECE
        self.windows = card.copy_of("Piece", np.array(windows_of(cuts), np.int32))
        self.categories = card.copy_of("int", growth.categories.astype(np.int32))

        self.offers_vary = len(plan.groups) > 1 or params.node_feature_fraction < 1.0
        is_member = np.zeros((len(plan.groups), growth.n_features), bool)
        for flags, group in zip(is_member, plan.groups, strict=True):
            flags[list(group)] = True
        self.groups = card.copy_of("u8", is_member)

        self.scratch = Scratch(card)
        self.kept: Buffer | None = None  # the histograms of the last level, if all of them fitted

    def search(self, depth: int, width: int, order: Buffer) -> None:
        """Queue the search of a level of at most `width` buds."""
        fits = width <= self.n_slots
        parents, self.kept = self.kept if depth and fits else None, None
        for offset in range(0, width, self.n_slots):
            n_slots = min(self.n_slots, width - offset)
            batch = self.batch(depth, offset, n_slots, order, parents)
            self.build_histograms(batch, n_slots, subtracts=parents is not None)
            self.scan(batch, n_slots)
            self.kept = batch.fields["histograms"] if fits else None

    def batch(
        self, depth: int, offset: int, n_slots: int, order: Buffer, parents: Buffer | None
    ) -> Struct:
        growth, take = self.growth, self.scratch.take
        n_teams = 1 if self.is_oblivious else n_slots
        n_offers, n_ranks = n_teams * growth.n_features, n_teams * growth.n_cells
        histograms = take(f"histograms {depth % 2}", "i64", n_slots * self.slot_size)
        histograms.zero(n_slots * self.slot_size)
        return Struct(
            "Batch",
            histograms=histograms,
            parents=parents,
            order=order,
            pieces=take("pieces", "Piece", growth.n_rows // self.piece + n_slots),
            up_to=take("up_to", "Sums", n_slots * growth.n_outputs * growth.n_cells),
            rankings=take("rankings", "Rank", n_ranks) if self.categories.size else None,
            candidates=take("candidates", "Candidate", n_offers),
            is_offered=take("is_offered", "u8", n_offers) if self.offers_vary else None,
            depth=depth,
            offset=offset,
            n_slots=n_slots,
        )

    def build_histograms(self, batch: Struct, n_slots: int, subtracts: bool) -> None:
        card, growth = self.card, self.growth
        scene, n_pieces = (growth.struct, batch), growth.n_rows // self.piece + n_slots
        if subtracts:
            n_pieces //= 2  # the smaller siblings are half the buds, with at most half the rows
        card.launch("plan_batch", 1, *scene, self.piece)
        if self.is_sparse:
            card.spread("fill_histograms", n_slots * growth.n_features, *scene, self.bins)
            card.launch("move_entries", n_pieces, *scene, self.bins)
        else:
            self.sum_in_shared_memory(batch, n_pieces * growth.n_quantities)
        if subtracts:
            n_parts = pieces_in(self.slot_size, CONSTANTS["DERIVED_PIECE"])
            card.launch("derive_histograms", n_slots // 2 * n_parts, *scene, n_parts)

    def sum_in_shared_memory(self, batch: Struct, n_tasks: int) -> None:
        """Each task is one quantity of one piece, and has a block for each tile and window."""
        launch = partial(self.card.launch, shared_bytes=CONSTANTS["MOST_SHARED_BYTES"])
        scene, n_windows = (self.growth.struct, batch, self.bins), self.windows.size
        if self.has_narrow:
            launch("build_histograms", n_tasks * self.n_tiles, *scene)
        launch("build_wide_histograms", n_tasks * n_windows, *scene, self.windows, n_windows)

    def scan(self, batch: Struct, n_slots: int) -> None:
        card, growth, plan = self.card, self.growth, self.growth.plan
        scene, n_teams = (growth.struct, batch), 1 if self.is_oblivious else n_slots
        if self.offers_vary:
            decks = self.scratch.take("decks", "int", n_teams * growth.n_features)
            offers = self.groups, len(plan.groups), plan.params.node_feature_fraction, decks
            card.launch("offer_features", n_teams, *scene, *offers)
        n_listed = self.categories.size
        card.launch("rank_categories", n_teams * n_listed, *scene, self.categories, n_listed)
        n_warps = n_slots * growth.n_features * growth.n_outputs
        card.spread("accumulate", n_warps * CONSTANTS["WARP"], *scene)
        card.launch("scan", n_teams * growth.n_features, *scene)
        card.launch("take_splits", n_slots, *scene)


def windows_of(cuts: Cuts) -> list[tuple[int, int, int]]:
    """The bins of the wide features, in runs that fit shared memory: feature, first bin, end."""
    return [
        (feature, first, min(first + SHARED_CELLS, int(cuts.n_bins[feature])))
        for feature in np.flatnonzero(cuts.is_wide).tolist()
        for first in range(0, cuts.n_bins[feature], SHARED_CELLS)
    ]
