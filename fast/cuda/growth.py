"""The memory of the growing tree, which `bud.cuh` describes. Each tree reuses that of the last."""

from typing import Final

import numpy as np

from bonsai.fast.cuda.arguments import Struct
from bonsai.fast.cuda.binning import Cuts
from bonsai.fast.cuda.card import pieces_in
from bonsai.fast.cuda.objectives import Rows
from bonsai.fast.cuda.source import dtype_of
from bonsai.reference.plan import Plan

BUD: Final = dtype_of("Bud")


class Growth:
    """`struct` is the `Growth` of its present buffers."""

    def __init__(self, plan: Plan, rows: Rows, cuts: Cuts) -> None:
        self.card = card = rows.card
        self.plan, self.n_rows = plan, rows.n_rows
        self.n_features, self.n_cells = len(plan.columns), len(cuts.thresholds)
        self.n_outputs = len(plan.round[0])
        hessians_vary = rows.hessians_vary or plan.params.sampler == "goss"
        self.n_quantities = self.n_outputs * (2 if hessians_vary else 1)

        features = np.zeros(self.n_features, dtype_of("Feature"))
        features["first_cell"], features["n_bins"] = cuts.starts[:-1], cuts.n_bins
        features["direction"], features["is_wide"] = plan.directions, cuts.is_wide
        features["is_category"] = [column.kind == "category" for column in plan.columns]
        self.categories = np.flatnonzero(features["is_category"])
        self.set_words = pieces_in(int(cuts.n_bins[self.categories].max(initial=0)), 32)

        self.features = card.copy_of("Feature", features)
        self.thresholds = card.copy_of("double", cuts.thresholds)
        self.is_offered = card.copy_of("u8", np.ones(self.n_features, bool))
        self.derivatives = card.empty("int", self.n_quantities * self.n_rows)
        self.progress, self.outputs = (
            card.empty("Progress", 1),
            card.empty("Output", self.n_outputs),
        )
        self.buds, self.parts = card.empty("Bud", 1), card.empty("Part", self.n_outputs)
        self.members = card.empty("u32", self.set_words)
        self.set_headroom(1.0)

    def clear(self) -> None:
        """Leave only an empty root."""
        self.progress.zero()
        self.outputs.zero()
        self.buds.zero(1)
        self.parts.zero(self.n_outputs)

    def offer(self, features: list[int]) -> None:
        flags = np.zeros(self.n_features, bool)
        flags[features] = True
        self.is_offered.write(flags)

    def make_room(self, n_buds: int) -> None:
        if n_buds > self.buds.size:
            self.buds = self.card.enlarged(self.buds, 2 * n_buds)
            self.parts = self.card.enlarged(self.parts, 2 * n_buds * self.n_outputs)
            self.members = self.card.enlarged(self.members, 2 * n_buds * self.set_words)
            self.struct = self.describe()

    def set_headroom(self, headroom: float) -> None:
        self.headroom = headroom
        self.struct = self.describe()

    def describe(self) -> Struct:
        params = self.plan.params
        return Struct(
            "Growth",
            progress=self.progress,
            buds=self.buds,
            parts=self.parts,
            members=self.members,
            outputs=self.outputs,
            derivatives=self.derivatives,
            features=self.features,
            is_offered=self.is_offered,
            n_features=self.n_features,
            n_cells=self.n_cells,
            set_words=self.set_words,
            n_outputs=self.n_outputs,
            n_quantities=self.n_quantities,
            is_oblivious=params.grower == "oblivious",
            is_random=params.splitter == "random",
            min_data_in_leaf=params.min_data_in_leaf,
            least_category_rows=self.plan.least_category_rows,
            l1=params.lambda_l1,
            l2=params.lambda_l2,
            min_child_hess=params.min_child_hess,
            min_gain_to_split=params.min_gain_to_split,
            category_penalty=params.category_penalty,
            max_step=self.plan.max_step,
            headroom=self.headroom,
        )

    def level(self, depth: int) -> range:
        """Wait for the card, and give the numbers of a level's buds."""
        begins = self.progress.read(np.int64)[1:]
        return range(begins[depth], begins[depth + 1])
