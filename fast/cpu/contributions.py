"""SHAP values on the CPU: blocks of rows, shared among threads."""

from functools import cache
from types import ModuleType
from typing import Final

import numpy as np

from bonsai.fast.cpu.predict import rounded_thresholds
from bonsai.fast.cpu.threads import threads_for
from bonsai.fast.data import Floats
from bonsai.fast.table import Table
from bonsai.reference.forest import Forest
from bonsai.reference.quadrature import gauss_points

BAND_ROWS: Final = 32  # a multiple of the rows that any build of the kernel takes at once
VISITS_A_THREAD: Final = 1 << 17  # rows × splits, below which starting a thread costs more
VISITS_A_TASK: Final = 1 << 21  # a few milliseconds, so that threads end together


@cache
def points_of(n: int) -> Floats:
    return np.array(gauss_points(n))


class CpuExplainer:
    """Explains one forest, which it lays out once."""

    def __init__(self, kernels: ModuleType, forest: Forest) -> None:
        self.kernels = kernels
        self.forest = forest
        self.games = kernels.Games(forest, points_of)

    def __call__(self, table: Table, n_threads: int | None) -> Floats:
        columns, n_splits = self.forest.columns, self.games.n_forks + 1
        rounds, table = rounded_thresholds(columns, table), table.as_trained(columns).at_hand()
        totals = np.zeros((table.n_rows, len(self.forest.base_scores), len(columns) + 1))
        size = threads_for(n_threads, table.n_rows * n_splits // VISITS_A_THREAD)
        n_bands = min(VISITS_A_TASK // n_splits, table.n_rows // size) // BAND_ROWS
        blocks = table.blocks(max(n_bands, 1) * BAND_ROWS)

        def explain_block(task: int) -> None:
            self.games.play(table.rows(blocks[task]), rounds, totals[blocks[task]])

        crew = self.kernels.Crew(min(size, len(blocks)))
        crew.lead(lambda: crew.each(explain_block, len(blocks)))
        return totals
