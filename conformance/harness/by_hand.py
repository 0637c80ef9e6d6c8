"""Fits small enough to work out on paper, and their trees as the model file gives them."""

import json
from dataclasses import dataclass

import numpy as np
import pytest

from bonsai.reference.params import FIELDS

KEYS = {spec.name: key for key, spec in FIELDS.items()}

# One split, taken in full, with no penalty and no minimum: a leaf is −G/H and its score G²/H.
BARE_STUMP = {
    "n_iters": 1,
    "learning_rate": 1.0,
    "max_depth": 1,
    "min_data_in_leaf": 1,
    "min_child_hess": 0.0,
    "lambda_l2": 0.0,
}


def fit(backend, x, y, **settings):
    """A bare stump, but for `settings`: parameters by their last name, and arguments of `train`."""
    settings = BARE_STUMP | settings
    params = {KEYS[name]: value for name, value in settings.items() if name in KEYS}
    arguments = {name: value for name, value in settings.items() if name not in KEYS}
    return Fitted(backend.train(params, table(x), y, **arguments))


def table(x):
    """A flat list is one column."""
    if np.ndim(x) == 2:
        return x
    return [[cell] for cell in x] if np.asarray(x).dtype.kind in "OU" else np.reshape(x, (-1, 1))


def call(fitted, name, *arguments, **options):
    """One of a model's optional calls. A backend that lacks it is not asked."""
    if not hasattr(fitted.model, name):
        pytest.skip(f"the backend's model has no {name}")
    return getattr(fitted.model, name)(*arguments, **options)


def about(expected):
    """Equal to a figure worked out in real numbers. A fit rounds each gradient to 30 bits."""
    return pytest.approx(expected, rel=1e-7, abs=0.0)


@dataclass(frozen=True)
class Node:
    """A node with its subtrees. A leaf has none."""

    feature: int
    threshold: float
    missing_left: bool
    gain: float
    value: float  # of a vector, the first
    hessian: float
    cover: int
    categories: set  # the values that go left, in a split of a category column
    left: "Node | None"
    right: "Node | None"

    @staticmethod
    def at(tree, index, columns):
        plain = ("feature", "missing_left", "gain", "hessian", "cover")
        children = {side: tree[side][index] for side in ("left", "right")}
        place = tree["category_set"][index]
        codes = tree["sets"][place] if place >= 0 else []
        return Node(
            categories={columns[tree["feature"][index]]["categories"][code] for code in codes},
            threshold=float(tree["threshold"][index]),
            value=tree["value"][0][index],
            **{name: tree[name][index] for name in plain},
            **{
                side: None if at < 0 else Node.at(tree, at, columns)
                for side, at in children.items()
            },
        )

    @property
    def is_leaf(self):
        return self.left is None

    @property
    def leaves(self):
        """The leaves' values, from left to right."""
        return [self.value] if self.is_leaf else self.left.leaves + self.right.leaves

    @property
    def splits(self):
        """The nodes that are not leaves, from left to right."""
        return [] if self.is_leaf else [*self.left.splits, self, *self.right.splits]

    @property
    def leftmost_splits(self):
        """Those on the way to the first leaf."""
        return [] if self.is_leaf else [self, *self.left.leftmost_splits]


class Fitted:
    """A backend's model, read through its bytes."""

    def __init__(self, model):
        self.model = model
        self.document = json.loads(model.to_bytes())
        self.bases, self.columns = self.document["base_scores"], self.document["columns"]
        self.trees = [Node.at(tree, 0, self.columns) for tree in self.document["trees"]]

    @property
    def base(self):
        """Of a model with one output."""
        (base,) = self.bases
        return base

    @property
    def root(self):
        """Of the first tree."""
        return self.trees[0]

    def predict(self, x, **keywords):
        return np.asarray(self.model.predict(table(x), **keywords)).tolist()
