"""Wrong: features pass through float32, though the model claims their own precision."""

import numpy as np

from bonsai import reference


def train(params, X, y, **arguments):
    X = np.asarray(X)
    with np.errstate(over="ignore"):
        return reference.train(params, X.astype(np.float32).astype(X.dtype), y, **arguments)
