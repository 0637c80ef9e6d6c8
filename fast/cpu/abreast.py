"""The classes of a round, grown abreast: a tree to a thread.

On a small table, threads that share one tree spend much of their time in waiting for each other and
for each other's caches. A round's trees depend on none of the others, so they need not.
"""

from queue import SimpleQueue
from typing import Any, Final

from bonsai.fast.table import Table
from bonsai.reference.forest import Tree
from bonsai.reference.plan import Plan

MOST_BYTES: Final = 32 << 20  # that all growers together keep for the rows
BYTES_A_ROW: Final = 16  # and one for each column
LEAST_BUSY: Final = 0.75  # the share of the time for which the classes must occupy all threads

Packed = tuple[bytes, tuple[bytes, ...], bytes]


def is_faster_abreast(table: Table, plan: Plan, n_threads: int) -> bool:
    """Whether `Abreast` can serve a fit, and is the better way."""
    params, n_classes = plan.params, len(plan.round)
    return (
        params.objective == "softmax"
        and params.splitter != "exact"
        and not params.dart_drop_rate  # which settles a tree's rate after it is grown
        and n_threads > 1
        and n_classes >= LEAST_BUSY * n_threads * -(-n_classes // n_threads)
        and n_threads * table.n_rows * (table.n_columns + BYTES_A_ROW) <= MOST_BYTES
    )


class Abreast:
    """Stands in for a `Grower`. It grows and adds all trees of a round when the first is wanted."""

    def __init__(self, crew: Any, plan: Plan, lead: Any, growers: list[Any]) -> None:
        """`lead` is the `Derivatives` of the whole crew, and each grower has a crew of one."""
        self.crew, self.plan, self.lead = crew, plan, lead
        self.grown: list[Packed] = []
        self.idle: SimpleQueue[Any] = SimpleQueue()
        for grower in growers:
            self.idle.put(grower)

    def start(self) -> None:
        """Nothing is kept from one round to the next."""

    def grow(self, round_index: int) -> Packed:
        if not self.grown:
            self.grown = self.grow_round(round_index)
        return self.grown.pop(0)

    def grow_round(self, round_index: int) -> list[Packed]:
        trees: dict[int, Packed] = {}

        def grow_one(output: int) -> None:
            grower = self.idle.get()
            try:
                grower.follow(self.lead, output)
                trees[output] = packed, _, _ = grower.grow(round_index)
                grower.add(Tree(packed, self.plan.params.learning_rate))
            finally:
                self.idle.put(grower)

        self.lead.normalise_all()
        self.crew.each(grow_one, len(self.plan.round))
        return [trees[output] for output in sorted(trees)]

    def add(self, tree: Tree) -> None:
        """It has been added already."""
