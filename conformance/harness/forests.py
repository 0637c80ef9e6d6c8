"""Random forests of chosen shapes, which no fit would give on demand, and rows that try them."""

import math
from dataclasses import dataclass

import numpy as np

from bonsai.reference.forest import Column, Forest, Node, Objective, Tree

# A shape is None for a leaf, or the pair of its subtrees' shapes.


def full(depth):
    return (full(depth - 1),) * 2 if depth else None


def chain(depth):
    """One leaf at each level, on alternate sides."""
    return ((None, chain(depth - 1))[:: 1 if depth % 2 else -1]) if depth else None


def ragged(rng, n_leaves, depth=64):
    """A tree of so many leaves, within that depth, divided at random."""
    if n_leaves == 1:
        return None
    room = min(n_leaves - 1, 2 ** (depth - 1))
    n_left = int(rng.integers(n_leaves - room, room + 1))
    return ragged(rng, n_left, depth - 1), ragged(rng, n_leaves - n_left, depth - 1)


@dataclass
class Nursery:
    """Makes trees and rows. `cuts` has each column's thresholds, or its number of categories."""

    cuts: list
    precision: str = "float32"
    seed: int = 0

    def __post_init__(self):
        self.rng = np.random.default_rng(self.seed)

    def question(self, feature=None):
        """The fields of a split, and its set if it has one."""
        feature = int(self.rng.integers(len(self.cuts))) if feature is None else feature
        cuts = self.cuts[feature]
        if isinstance(cuts, int):
            codes = self.rng.choice(cuts, 1 + min(cuts // 2, 300), replace=False)
            return {"feature": feature}, codes.tolist()
        threshold = float(cuts[self.rng.integers(len(cuts))])
        return self.threshold(feature, threshold)

    def threshold(self, feature, threshold):
        missing_left = self.rng.random() < 0.5
        return {"feature": feature, "threshold": threshold, "missing_left": missing_left}, None

    def tree(self, shape, *, levels=(), output=0, width=1):
        """The first levels ask the questions in `levels`, and all other splits their own."""
        nodes, sets = [], []

        def grow(shape, depth):
            index = len(nodes)
            nodes.append(Node(cover=1))
            if shape:
                fields, codes = levels[depth] if depth < len(levels) else self.question()
                if codes:
                    fields = fields | {"category_set": len(sets)}
                    sets.append(codes)
                left, right = grow(shape[0], depth + 1), grow(shape[1], depth + 1)
                nodes[index] = Node(cover=1, left=left, right=right, **fields)
            return index

        grow(shape, 0)
        values = self.rng.standard_normal((width, len(nodes))).tolist()
        return Tree.of(nodes, 0.1, output, sets).with_values(values)

    def oblivious(self, shape, depth):
        return self.tree(shape, levels=[self.question() for _ in range(depth)])

    def stumps(self, feature):
        """A tree for each of a column's thresholds."""
        questions = [self.threshold(feature, float(cut)) for cut in self.cuts[feature]]
        return [self.tree(full(1), levels=[question]) for question in questions]

    def forest(self, trees, objective=None):
        objective = objective or Objective("mse")
        columns = tuple(
            Column(f"f{i}", self.precision, "category", tuple(range(cuts)))
            if isinstance(cuts, int)
            else Column(f"f{i}", self.precision)
            for i, cuts in enumerate(self.cuts)
        )
        bases = tuple(self.rng.standard_normal(objective.n_outputs).tolist())
        return Forest(objective, columns, bases, tuple(trees))

    def rows(self, n_rows, dtype=None, missing=0.1):
        """Values on the thresholds and next to them, and categories both known and not."""
        X = np.empty((n_rows, len(self.cuts)), dtype or self.precision)
        with np.errstate(all="ignore"):
            for column, cuts in zip(X.T, self.cuts, strict=True):
                if isinstance(cuts, int):
                    column[:] = self.rng.integers(-1, cuts + 1, n_rows)
                else:
                    on = np.array([*cuts, -math.inf, math.inf]).astype(X.dtype)
                    near = [np.nextafter(on, X.dtype.type(end)) for end in (-math.inf, math.inf)]
                    column[:] = self.rng.choice(np.concatenate([on, *near]), n_rows)
        X[self.rng.random(X.shape) < missing] = math.nan
        return X
