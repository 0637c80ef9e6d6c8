"""Wrong: a class's tree sees what the trees before it in its round have added."""

from unittest.mock import patch

from bonsai import reference
from bonsai.reference.engine import ReferenceEngine
from bonsai.reference.objectives import normaliser


class EagerEngine(ReferenceEngine):
    def differentiate(self, output):
        for row in self.training.rows if output else []:
            row.normaliser = normaliser(row.scores)
        return super().differentiate(output)


def train(params, X, y, **arguments):
    with patch("bonsai.reference.training.ReferenceEngine", EagerEngine):
        return reference.train(params, X, y, **arguments)
