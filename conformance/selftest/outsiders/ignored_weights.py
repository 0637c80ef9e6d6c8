"""Wrong: a weight only says whether its row is there."""

import numpy as np

from bonsai import reference


def train(params, X, y, *, sample_weight=None, **arguments):
    signs = None if sample_weight is None else np.sign(sample_weight)
    return reference.train(params, X, y, sample_weight=signs, **arguments)
