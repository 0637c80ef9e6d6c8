"""Twin of `reference/intervals.py`, on all rows at once."""

import numpy as np

from bonsai.fast.data import Floats
from bonsai.reference.data import label_range
from bonsai.reference.forest import Forest
from bonsai.reference.intervals import intervals_of

OUTWARD = np.array([-1.0, 1.0])


def arms_of(errors: Floats, least_arm: float) -> Floats:
    """From the low and the high quantile of each row's error, its arms, negative and positive."""
    arms: Floats = np.maximum(errors * OUTWARD, least_arm) * OUTWARD
    return arms


def intervals(forest: Forest, predictions: Floats, errors: Floats, stretch: float) -> Floats:
    """Each row's `interval`."""
    arms, labels = arms_of(errors, intervals_of(forest).least_arm), label_range(forest.objective)
    return np.clip(predictions[:, None] + stretch * arms, labels.low, labels.high)
