"""The two ways to take rows through trees, and the choice between them.

A *walker* takes each row from node to node. A *sieve* answers each distinct question for a band of
rows at once. It is several times faster, but pays for every node however few the rows are.
"""

from collections.abc import Callable, Sequence
from functools import cached_property
from itertools import accumulate
from types import ModuleType
from typing import Any, Final, NamedTuple

import numpy as np

from bonsai.fast.cpu.questions import Questions
from bonsai.fast.data import Floats
from bonsai.fast.table import Table
from bonsai.reference.forest import Tree

BAND_ROWS: Final = 512
LEAST_SIFTED_ROWS: Final = 16
MOST_SIFTED_NODES: Final = 2**17 - 1  # of one tree, whose leaves then have codes of 16 bits
MOST_NODES_IN_ALL: Final = 2**24  # so that 32 bits reach every byte of the planes
CYCLES_A_STEP: Final = 4


class Route(NamedTuple):
    """A way to advance a block's scores, and about how many processor cycles a row takes by it."""

    add_scores: Callable[[slice, Floats], None]
    cycles: float
    is_sieve: bool = False


class Layouts:
    """Some trees, laid out for input of one precision when that is first needed.

    It has no lock, which a fork could inherit closed, so two threads may make the same layout.
    """

    def __init__(self, kernels: ModuleType, trees: Sequence[Tree], rounds: bytes) -> None:
        """`rounds` marks the float64 columns that will be given as float32."""
        self.kernels = kernels
        self.trees = trees
        self.rounds = rounds
        self.sieves: dict[np.dtype[Any], Any] = {}
        sizes = [tree.n_nodes for tree in trees]
        self.can_sift = max(sizes, default=0) <= MOST_SIFTED_NODES
        self.can_sift &= sum(sizes) <= MOST_NODES_IN_ALL
        self.steps = list(accumulate((size.bit_length() for size in sizes), initial=0))

    @cached_property
    def walker(self) -> Any:
        return self.kernels.Walker(self.trees, self.rounds)

    def sieve(self, dtype: np.dtype[Any]) -> Any:
        if dtype not in self.sieves:
            questions = Questions(self.trees, self.rounds, dtype)
            self.sieves[dtype] = self.kernels.Sieve(self.trees, questions)
        return self.sieves[dtype]

    def walking_cycles(self, n_trees: int) -> int:
        """For one row, were the trees balanced."""
        return CYCLES_A_STEP * self.steps[n_trees] + len(self.rounds)

    def route(self, table: Table, n_trees: int) -> Route:
        """The faster way for a table's rows through the first trees."""

        def walk(block: slice, scores: Floats) -> None:
            for part, rows in table.batches(block):
                self.walker.add_scores(rows, scores[:, part], 0, n_trees, None)

        def sift(block: slice, scores: Floats) -> None:
            cells = table.cells(block, range(table.n_columns))
            sieve.add_scores(cells if cells.flags.aligned else cells.copy(), scores, n_trees)

        walking = Route(walk, self.walking_cycles(n_trees))
        can_sift = self.can_sift and table.batch_rows >= BAND_ROWS
        if table.n_rows < LEAST_SIFTED_ROWS or not (n_trees and can_sift):
            return walking
        sieve = self.sieve(table.dtype)
        cycles = sieve.cycles_a_row(min(table.n_rows, BAND_ROWS), n_trees)
        return Route(sift, cycles, is_sieve=True) if cycles < walking.cycles else walking
