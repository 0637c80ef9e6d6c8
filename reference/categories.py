"""Splits of a category column: a set of its values against all the others.

Of all sets, the best is one of those that take the categories in the order of their gradient ratio
up to some point. So the categories are ranked, and scanned like the bins of a number.

Choosing among that many sets finds gain in pure noise: about 2/π of `noise` for each category.
Two rules keep rare values and ID-like columns from overfitting: a category with few rows in the
node counts as missing there, and the gain pays a toll for each of the others.
"""

import math

from .gain import Newton
from .histogram import Histogram, Sums
from .rows import Row
from .split import Search, Split, candidates
from .summation import BITS, LIMB


def noise(rows: list[Row], newton: Newton) -> float:
    """Σg² / Σh over all rows: about what one free choice gains by chance."""
    squares = hessian = 0
    for row in rows:
        squares += row.gradient * row.gradient >> BITS
        hessian += row.hessian
    if hessian == 0:
        return 0.0
    unit = newton.gradient_unit
    return float(squares) * LIMB * unit / (float(hessian) * newton.hessian_unit) * unit


def sums_by_category(rows: list[Row], feature: int) -> dict[int, Sums]:
    """The sums of each category that the node has, by its code."""
    by_code: dict[int, Sums] = {}
    for row in rows:
        if not math.isnan(row.features[feature]):
            code = int(row.features[feature])
            if code not in by_code:
                by_code[code] = Sums()
            by_code[code].include(row)
    return by_code


def ranking(by_code: dict[int, Sums], newton: Newton, least_rows: int) -> list[int]:
    """The categories that have enough rows, by rising gradient ratio, and if equal by code."""
    ratios = [(newton.ratio(s), code) for code, s in by_code.items() if s.count >= least_rows]
    return [code for _, code in sorted(ratios)]


def best_set(
    search: Search, rows: list[Row], feature: int, least_rows: int, toll: float
) -> Split | None:
    """The best split of a node on one category column, with the toll taken off its gain."""
    by_code = sums_by_category(rows, feature)
    ranked = ranking(by_code, search.newton, least_rows)
    histogram = Histogram([float(rank) for rank in range(len(ranked) - 1)])
    histogram.missing = search.node
    for rank, code in enumerate(ranked):
        histogram.bins[rank] = by_code[code]
        histogram.missing = histogram.missing.minus(by_code[code])

    best: Split | None = None
    for split in candidates(feature, histogram, search.node):
        split.gain = search.gain(split.left, search.node.minus(split.left), 0)
        if split.gain > (best.gain if best else 0.0):
            best = split
    if best is None:
        return None
    n_groups = len(ranked) + (histogram.missing.count > 0)
    if n_groups > 2:  # two groups leave no more choice than a flag does
        best.gain -= toll * float(n_groups - 2)
    return as_set(best, ranked, search.node)


def as_set(split: Split, ranked: list[int], node: Sums) -> Split:
    """The split of the ranks as a set. Whichever side the missing rows took becomes the right."""
    n_low = len(ranked) if math.isinf(split.threshold) else int(split.threshold) + 1
    split.categories = ranked[:n_low]
    if split.missing_left:
        split.categories, split.left = ranked[n_low:], node.minus(split.left)
    split.threshold, split.missing_left = 0.0, False
    return split
