"""The flat interface: squared loss and the exact splitter, on flat lists of numbers.

It is a thin view of the same learner as `bonsai.train`, with no penalty.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np

from bonsai.fast import train
from bonsai.fast.data import Floats, as_real_array
from bonsai.reference.cells import is_sequence, to_float
from bonsai.reference.data import label_range, read_vector
from bonsai.reference.forest import Forest, Objective
from bonsai.reference.model_file import decode
from bonsai.reference.parsing import to_integer
from bonsai.reference.predict import goes_left
from bonsai.reference.summation import mean


@dataclass
class GBDTModel:
    """All trees' nodes in parallel lists, with absolute indices and the rate in the leaves.

    A leaf has −1 for its feature and children. A row goes left where its feature is at most
    `split_value`, or is NaN and `missing_left` says so.
    """

    base_score: float = 0.0
    tree_root: list[int] = field(default_factory=list)
    split_feature: list[int] = field(default_factory=list)
    split_value: list[float] = field(default_factory=list)
    left_child: list[int] = field(default_factory=list)
    right_child: list[int] = field(default_factory=list)
    leaf_value: list[float] = field(default_factory=list)
    missing_left: list[bool] = field(default_factory=list)


def gbdt_fit(
    X: Sequence[float],
    y: Sequence[float],
    n_cols: int,
    n_trees: int,
    max_depth: int,
    learning_rate: float,
    min_leaf: int = 1,
    subsample: float = 1.0,
    seed: int = 0,
    *,
    backend: str | Callable[..., Any] = "auto",
) -> GBDTModel:
    """Fit to a flat, row-major `X`. `backend` is a backend's name, or its `train` function.

    Without rows, columns or trees, or if `X` is too short, the model is the mean of `y` alone.
    """
    check_flat(X)
    n_rows, n_cols = len(y), whole_columns(n_cols)
    if n_rows == 0:
        return GBDTModel()
    if n_cols <= 0 or n_trees <= 0 or len(X) < n_rows * n_cols:
        return GBDTModel(
            mean(read_vector(y, label_range(Objective("mse")), n_rows), [1.0] * n_rows)
        )
    if len(X) > n_rows * n_cols:
        raise ValueError(f"X has {len(X)} numbers, but {n_rows} rows of {n_cols} need fewer")
    params = {
        "booster.n_iters": n_trees,
        "booster.learning_rate": learning_rate,
        "booster.random_seed": seed,
        "tree.splitter": "exact",
        "tree.max_depth": max_depth,
        "tree.min_data_in_leaf": min_leaf,
        "tree.min_child_hess": 0.0,
        "tree.lambda_l2": 0.0,
        "sampler.name": "bernoulli" if subsample == 1.0 else "fisher_yates",
        "sampler.subsample": subsample,
    }
    fit = partial(train, backend=backend) if isinstance(backend, str) else backend
    return flatten(decode(fit(params, as_rows(X, n_cols), y).to_bytes()))


def check_flat(X: Sequence[float]) -> None:
    """A list of rows would look like a flat table that is too short."""
    if len(X) and is_sequence(next(iter(X))):
        raise ValueError(
            "X must be flat, row after row, but it holds rows; bonsai.train takes those"
        )


def whole_columns(n_cols: int) -> int:
    """The number of columns as an int."""
    whole = to_integer(n_cols)
    if whole is None:
        raise ValueError(f"n_cols is {n_cols!r}, but must be a whole number")
    return whole


def as_rows(X: Sequence[float], n_cols: int) -> Floats:
    """A flat table as float64 rows."""
    check_flat(X)
    n_cols = whole_columns(n_cols)
    if n_cols <= 0 or len(X) % n_cols:
        raise ValueError(f"X has {len(X)} numbers, which do not make rows of n_cols = {n_cols}")
    array = as_real_array(X)
    if array is None:
        array = np.array([to_float(cell, "X", *divmod(i, n_cols)) for i, cell in enumerate(X)])
    return array.astype(np.float64).reshape(-1, n_cols)


def flatten(forest: Forest) -> GBDTModel:
    """The forest's trees, end to end."""
    model = GBDTModel(forest.base_scores[0])
    for tree in forest.trees:
        root = gbdt_n_nodes(model)
        model.tree_root.append(root)
        for node in tree.nodes:
            model.split_feature.append(node.feature)
            model.split_value.append(node.threshold)
            model.left_child.append(-1 if node.is_leaf else root + node.left)
            model.right_child.append(-1 if node.is_leaf else root + node.right)
            model.leaf_value.append(tree.rate * node.value)
            model.missing_left.append(node.missing_left)
    return model


def gbdt_predict(model: GBDTModel, x: Sequence[float]) -> float:
    """The prediction for one row."""
    return walk(model, [to_float(cell, "x", 0, column) for column, cell in enumerate(x)])


def gbdt_predict_batch(model: GBDTModel, X: Sequence[float], n_cols: int) -> list[float]:
    """The predictions for a flat, row-major `X`, from the model's lists as they now are."""
    return [walk(model, row) for row in as_rows(X, n_cols).tolist()]


def walk(model: GBDTModel, row: list[float]) -> float:
    """The base score plus one leaf of each tree."""
    score = model.base_score
    for node in model.tree_root:
        while (feature := model.split_feature[node]) >= 0:
            if feature >= len(row):
                raise ValueError(f"a row has {len(row)} columns; the model needs column {feature}")
            is_left = goes_left(row[feature], model.split_value[node], model.missing_left[node])
            node = model.left_child[node] if is_left else model.right_child[node]
        score += model.leaf_value[node]
    return score


def gbdt_n_nodes(model: GBDTModel) -> int:
    """The number of splits and leaves in all trees."""
    return len(model.split_feature)
