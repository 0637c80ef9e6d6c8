"""Prediction intervals, by conformalised quantile regression.

A second forest predicts a low and a high quantile of a row's error. Those are its *arms*, down and
up from the prediction. An interval stretches both by the factor that would have covered the wanted
share of the calibration rows.
"""

import math
from fractions import Fraction

from bonsai.reference.arithmetic import clamp
from bonsai.reference.data import label_range
from bonsai.reference.forest import Forest, Intervals
from bonsai.reference.parsing import to_number


def intervals_of(forest: Forest) -> Intervals:
    if forest.intervals is None:
        raise ValueError(
            "this model has no intervals; fit it by BonsaiRegressor(intervals=True) "
            "or `bonsai fit --intervals`"
        )
    return forest.intervals


def stretch_for(intervals: Intervals, coverage: float) -> float:
    """Of n stretches, number ⌈(n + 1) · coverage⌉: a new row's is as likely to have any rank."""
    if not 0.0 < to_number(coverage) < 1.0:
        raise ValueError(f"coverage is {coverage!r:.60}, but must be above 0 and below 1")
    share, n_rows = Fraction(repr(to_number(coverage))), len(intervals.stretches)  # 0.9 is 9/10
    rank = math.ceil(share * (n_rows + 1))
    if rank > n_rows:
        raise ValueError(
            f"coverage {coverage} needs {math.ceil(share / (1 - share)):,} calibration rows, "
            f"but this model has {n_rows:,}, which reach {n_rows}/{n_rows + 1}"
        )
    return intervals.stretches[rank - 1]


def interval(forest: Forest, prediction: float, errors: list[float], stretch: float) -> list[float]:
    """A row's low and high end, from the quantiles of its error. Both could be labels."""
    least, labels = intervals_of(forest).least_arm, label_range(forest.objective)
    ends = [
        prediction - stretch * max(-errors[0], least),
        prediction + stretch * max(errors[1], least),
    ]
    return [clamp(end, labels.low, labels.high) for end in ends]
