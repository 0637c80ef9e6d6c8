"""A forest as LightGBM's text model. `from_lightgbm` has the rules by which that predicts."""

import json
import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from itertools import accumulate
from typing import Any, Final

import numpy as np

from bonsai.exchange import adapt, note
from bonsai.exchange.from_lightgbm import (
    BY_SET,
    MISSING_LEFT,
    NAN_IS_MISSING,
    SETTINGS,
    ZERO_IS_MISSING,
)
from bonsai.reference.arithmetic import LARGEST_FLOAT32, clamp
from bonsai.reference.forest import Column, Forest, Node, Objective, Tree
from bonsai.reference.model_file import require
from bonsai.reference.params import LOG_LINKED
from bonsai.reference.schema import NEAR_ZERO, is_unnamed

OBJECTIVES: Final = {
    "mse": "regression",
    "mae": "regression_l1",
    "logloss": "binary sigmoid:1",
    "softmax": "multiclass num_class:{}",
}  # the others have our names
UNSPELLABLE: Final = r"[\s\x00-\x1f]"  # in a line of names that spaces part
BESIDE_ZERO: Final = 2.0**-149  # the least float32: so near, a threshold just parts zero from all


def encode(forest: Forest) -> bytes:
    check(forest)
    columns, objective = forest.columns, forest.objective
    codes = adapt.codes_for(columns)
    trees = [
        f"Tree={index}\n{encode_tree(tree, columns, codes)}\n\n"
        for index, tree in enumerate(adapt.plain_trees(forest))
    ]
    head: dict[str, Iterable[Any]] = {
        "version": ["v4"],
        "num_class": [objective.n_outputs],
        "num_tree_per_iteration": [objective.n_outputs],
        "label_index": [0],
        "max_feature_idx": [len(columns) - 1],
        **encode_objective(objective),
        "feature_names": names_of(columns),
        "feature_infos": map(info_of, columns, codes),
        "tree_sizes": map(len, trees),
    }
    lists = [column.categories for column in columns if column.kind == "category"]
    parts = [
        f"tree\n{as_lines(head)}",
        "".join(trees) + "end of trees\n",
        f"{note.KEY}:{note.note_of(forest)}\n",
        f"parameters:\n{encode_parameters(forest)}\nend of parameters\n",
        f"pandas_categorical:{json.dumps(None if adapt.takes_codes(columns) else lists)}\n",
    ]
    return "\n".join(parts).encode()


def check(forest: Forest) -> None:
    """Refuse what LightGBM could not predict as we do."""
    objective = forest.objective
    require(not adapt.sorts_outputs(objective), "LightGBM cannot sort several quantiles; use onnx")
    is_linked = objective.n_targets > 1 and objective.name in LOG_LINKED
    require(not is_linked, f"LightGBM has no {objective.name} of several targets; use onnx")
    for column in forest.columns:
        reason = f"column {column.name!r} tells an unseen category from a missing one; use onnx"
        require(column.reading != "catch_all", reason)
    for feature, thresholds in adapt.number_splits(forest).items():
        for threshold in thresholds:
            require(
                not BESIDE_ZERO < abs(threshold) < NEAR_ZERO,
                f"column {forest.columns[feature].name!r} is split at {threshold!r}, which "
                "LightGBM takes for zero; scale it up, or use onnx",
            )


def as_lines(lists: Mapping[str, Iterable[Any]]) -> str:
    return "".join(f"{key}={' '.join(map(str, values))}\n" for key, values in lists.items())


def encode_objective(objective: Objective) -> dict[str, list[str]]:
    """Its line, if it has one. Without one LightGBM gives raw scores, of any number of outputs."""
    if objective.name == "custom" or objective.n_targets > 1:
        return {}
    return {
        "objective": [OBJECTIVES.get(objective.name, objective.name).format(objective.n_outputs)]
    }


def encode_parameters(forest: Forest) -> str:
    objective = forest.objective
    declared = [str(i) for i, column in enumerate(forest.columns) if column.kind == "category"]
    parameters = {"categorical_feature": ",".join(declared)}
    if objective.name in SETTINGS:
        ours, key, _ = SETTINGS[objective.name]
        parameters[key] = str(np.ravel(getattr(objective, ours))[0])
    return "".join(f"[{key}: {value}]\n" for key, value in parameters.items())


def names_of(columns: tuple[Column, ...]) -> list[str]:
    """The names as LightGBM itself would keep them, with an underscore for each blank."""
    if is_unnamed(columns):
        return [f"Column_{index}" for index in range(len(columns))]
    names = [re.sub(UNSPELLABLE, "_", column.name) or "_" for column in columns]
    name, count = Counter(names).most_common(1)[0]
    require(count == 1, f"{count} columns would be named {name!r}, as LightGBM allows no blanks")
    return names


def info_of(column: Column, codes: Sequence[int]) -> str:
    """A category column's codes. A model of ours does not keep the range of a number."""
    return ":".join(map(str, [-1, *codes])) if column.kind == "category" else "[-inf:inf]"


def encode_tree(tree: Tree, columns: tuple[Column, ...], codes: list[Sequence[int]]) -> str:
    splits = [node for node in tree.nodes if not node.is_leaf]
    leaves = [node for node in tree.nodes if node.is_leaf]
    leaves_before = accumulate((node.is_leaf for node in tree.nodes), initial=0)
    numbers = [  # split k is k, and leaf k is ~k
        ~before if node.is_leaf else index - before
        for index, (node, before) in enumerate(zip(tree.nodes, leaves_before, strict=False))
    ]
    sets = [
        words_of([codes[split.feature][member] for member in tree.sets[split.category_set]])
        for split in splits
        if split.category_set >= 0
    ]
    lists: dict[str, Iterable[Any]] = {
        "num_leaves": [len(leaves)],
        "num_cat": [len(sets)],
        "split_feature": [split.feature for split in splits],
        "split_gain": [clamp(split.gain, 0.0, LARGEST_FLOAT32) for split in splits],
        "threshold": [threshold_of(split, columns[split.feature]) for split in splits],
        "decision_type": [decision_of(split, columns[split.feature]) for split in splits],
        "left_child": [numbers[split.left] for split in splits],
        "right_child": [numbers[split.right] for split in splits],
        "leaf_value": [leaf.value for leaf in leaves],
        "leaf_weight": [leaf.hessian for leaf in leaves],
        "leaf_count": [leaf.cover for leaf in leaves],
        "internal_value": [0] * len(splits),
        "internal_weight": [split.hessian for split in splits],
        "internal_count": [split.cover for split in splits],
    }
    if sets:
        lists["cat_boundaries"] = accumulate(map(len, sets), initial=0)
        lists["cat_threshold"] = [word for words in sets for word in words]
    return as_lines(lists | {"is_linear": [0], "shrinkage": [1]})


def threshold_of(split: Node, column: Column) -> float:
    is_by_set = split.category_set >= 0
    return split.category_set if is_by_set else adapt.for_float64(split.threshold, column)


def decision_of(split: Node, column: Column) -> int:
    if split.category_set >= 0:
        return BY_SET | NAN_IS_MISSING
    missing = ZERO_IS_MISSING if column.reading == "zero_missing" else NAN_IS_MISSING
    return missing | MISSING_LEFT * split.missing_left


def words_of(codes: list[int]) -> list[int]:
    """A bit for each code, in words of 32."""
    words = [0] * (max(codes) // 32 + 1)
    for code in codes:
        words[code // 32] |= 1 << code % 32
    return words
