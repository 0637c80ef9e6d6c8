"""Wrong: a row's score advances only in the rounds that sample it."""

from unittest.mock import patch

from bonsai import reference
from bonsai.reference.engine import ReferenceEngine
from bonsai.reference.sampling import sample_rows


class FreezingEngine(ReferenceEngine):
    def grow(self, round_index, outputs):
        rows = self.training.rows
        sampled = set(sample_rows(self.plan.params, round_index, len(rows)))
        self.frozen = [(row, row.scores[:]) for i, row in enumerate(rows) if i not in sampled]
        return super().grow(round_index, outputs)

    def add(self, tree):
        super().add(tree)
        for row, scores in self.frozen:
            row.scores = scores


def train(params, X, y, **arguments):
    with patch("bonsai.reference.training.ReferenceEngine", FreezingEngine):
        return reference.train(params, X, y, **arguments)
