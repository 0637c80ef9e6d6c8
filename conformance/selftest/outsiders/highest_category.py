"""Wrong: of two categories with equal ratios, the higher code ranks first."""

from unittest.mock import patch

from bonsai import reference
from bonsai.reference.categories import ranking


def reversed_ties(by_code, newton):
    ranked = ranking(by_code, newton)
    return sorted(ranked, key=lambda code: (newton.ratio(by_code[code]), -code))


def train(params, X, y, **arguments):
    with patch("bonsai.reference.categories.ranking", reversed_ties):
        return reference.train(params, X, y, **arguments)
