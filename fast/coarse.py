"""A table that knows each number only by its bin, as a saved dataset does.

The upper edge of its bin stands for a value. That is right for every threshold among the cuts, and
for no other use, so all others are refused.
"""

from dataclasses import dataclass
from typing import Final, NoReturn

import numpy as np

from bonsai.fast.counted_cuts import Cuts, Each, counted_cuts
from bonsai.fast.data import Examples
from bonsai.fast.streamed import Streamed
from bonsai.fast.table import Features, Rows
from bonsai.reference.forest import Category, Column
from bonsai.reference.job import Job
from bonsai.reference.plan import Plan

WAY_OUT: Final = "use the data that it was made from"


@dataclass(frozen=True)
class Binning:
    """How a table was binned. Columns go by their place in it."""

    columns: tuple[Column, ...]
    max_bin: int
    cuts: dict[int, Cuts]  # of all columns but those of categories
    given: list[int]  # the columns whose cuts the user gave


class Coarse(Streamed):
    """The upper edges of bins, and categories as they were."""

    binning: Binning
    counted: Rows | None  # the rows that the cuts were found in, if not all

    def tally(self, position: int) -> dict[Category, int]:
        if self.places[position] in self.binning.cuts:
            refuse(f"has the column {self.fields[position].name or position!r} as binned numbers")
        return super().tally(position)

    @property
    def whole(self) -> Features:
        refuse(
            "holds only bins, which serve to train the cpu backend and not to predict or measure"
        )


def refuse(reason: str) -> NoReturn:
    raise ValueError(f"a saved dataset {reason}; {WAY_OUT}")


def check_bins_suffice(job: Job[Examples]) -> None:
    """Refuse a fit whose model would differ from that of the data itself."""
    table, plan = job.training.table, job.plan
    if not isinstance(table, Coarse):
        return
    binning = table.binning
    if plan.params.splitter == "exact" or plan.params.dart_drop_rate:
        refuse("holds only bins, but the exact splitter and DART need the values")
    if plan.params.max_bin != binning.max_bin:
        refuse(f"has bins.max_bin {binning.max_bin}, but params has {plan.params.max_bin}")
    if not np.array_equal(np.asarray(table.kept), np.asarray(table.counted)):
        refuse("has the cuts of all its rows, so no subset or weight of zero can leave some out")
    thresholds: dict[int, set[float]] = {}
    for tree in job.init.trees if job.init else ():
        for node in tree.nodes:
            thresholds.setdefault(node.feature, set()).add(node.threshold)
    for feature, (place, column) in enumerate(zip(table.places, plan.columns, strict=True)):
        if place in binning.cuts:
            cuts = binning.cuts[place].values.tolist()
            if plan.cuts.get(feature) != (cuts if place in binning.given else None):
                refuse(f"has other bins.cuts for the column {column.name!r} than params has")
            is_rounded = (
                column.precision < binning.columns[place].precision or column.reading != "plain"
            )
            if is_rounded or not thresholds.get(feature, set()) <= {*cuts, np.inf}:
                refuse(f"lacks cuts at which init_model splits the column {column.name!r}")


def cuts_of(table: Streamed, plan: Plan, each: Each) -> dict[int, Cuts]:
    """The cuts of the columns that neither hold categories nor have the user's."""
    features = [
        i for i, c in enumerate(plan.columns) if c.kind != "category" and i not in plan.cuts
    ]
    if isinstance(table, Coarse):
        return {feature: table.binning.cuts[table.places[feature]] for feature in features}
    return counted_cuts(table, features, plan.params.max_bin, each)
