"""Wrong: a tie goes to the highest feature."""

from unittest.mock import patch

from bonsai import reference
from bonsai.reference.sampling import sample_features


def train(params, X, y, **arguments):
    with patch("bonsai.reference.engine.sample_features", lambda *a: sample_features(*a)[::-1]):
        return reference.train(params, X, y, **arguments)
