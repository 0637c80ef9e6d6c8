"""Splits of a category column: a set of its values against all the others.

Of all sets, the best is one of those that take the categories in the order of their gradient ratio
up to some point. So the categories are ranked, and scanned like the bins of a number.

Choosing among that many sets finds gain in pure noise: about 2/π of `noise` for each category.
Two rules keep rare values and ID-like columns from overfitting: a category with few rows in the
node counts as missing there, and the gain pays a toll for each of the others.
"""

import math

from .bud import Bud
from .gain import Newton
from .histogram import ListedAxis, Sums
from .rows import Row
from .split import Split, scan
from .summation import BITS, LIMB


def noise(rows: list[Row], newton: Newton, output: int) -> float:
    """Σg² / Σh over all rows: about what one free choice gains by chance."""
    squares = hessian = 0
    for row in rows:
        squares += row.gradients[output] * row.gradients[output] >> BITS
        hessian += row.hessians[output]
    if hessian == 0:
        return 0.0
    unit = newton.gradient_unit
    return float(squares) * LIMB * unit / (float(hessian) * newton.hessian_unit) * unit


def tally(rows: list[Row], feature: int, output: int, least_rows: int) -> dict[int, Sums]:
    """The sums of each category that has enough rows, in the order of the codes."""
    by_code: dict[int, Sums] = {}
    for row in rows:
        if not math.isnan(row.features[feature]):
            code = int(row.features[feature])
            if code not in by_code:
                by_code[code] = Sums()
            by_code[code].include(row, output)
    return {code: by_code[code] for code in sorted(by_code) if by_code[code].count >= least_rows}


def promise(by_code: dict[int, Sums], newton: Newton) -> float:
    """Σ G² / (H + λ): what an output would score with a leaf for each category."""
    total = 0.0
    for sums in by_code.values():
        total += newton.gradient(sums) * newton.ratio(sums)
    return total


def ranking(by_code: dict[int, Sums], newton: Newton) -> list[int]:
    """The categories by rising gradient ratio, and if equal by code."""
    return [code for _, code in sorted([(newton.ratio(s), code) for code, s in by_code.items()])]


def best_set(
    buds: list[Bud], feature: int, least_rows: int, tolls: list[float], draw: float | None
) -> Split | None:
    """The best split on one category column, with the toll taken off its gain.

    The rows of all the buds rank the categories together, by the output that promises most.
    """
    rows = [row for bud in buds for row in bud.rows]
    newtons = [part.newton for part in buds[0].parts]
    tallies = [tally(rows, feature, output, least_rows) for output in range(len(newtons))]
    promises = [promise(tallies[output], newton) for output, newton in enumerate(newtons)]
    leader = promises.index(max(promises))
    ranked = ranking(tallies[leader], newtons[leader])

    ranks = [float(rank) for rank in range(len(ranked) - 1)]
    split = scan(buds, ListedAxis(feature, ranks, [float(code) for code in ranked]), 0, draw)
    if split is None:
        return None
    has_missing = sum([sums.count for sums in tallies[leader].values()]) < len(rows)
    n_groups = len(ranked) + has_missing
    if n_groups > 2:  # two groups leave no more choice than a flag does
        split.gain -= tolls[leader] * float(n_groups - 2)
    return as_set(split, ranked)


def as_set(split: Split, ranked: list[int]) -> Split:
    """The split of the ranks as a set. Whichever side the missing rows took becomes the right."""
    n_low = split.last_bin + 1
    split.categories = ranked[n_low:] if split.missing_left else ranked[:n_low]
    split.threshold, split.missing_left = 0.0, False
    return split
