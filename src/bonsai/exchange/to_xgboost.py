"""A forest as XGBoost's JSON model. `from_xgboost` has the rules by which that predicts."""

import json
import math
import re
from itertools import accumulate, pairwise
from typing import Any, Final

import numpy as np

from bonsai.exchange import adapt, note
from bonsai.exchange.from_xgboost import MENDED, Members
from bonsai.reference.arithmetic import LARGEST_FLOAT32, clamp
from bonsai.reference.forest import Column, Forest, Node, Objective, Tree
from bonsai.reference.model_file import require
from bonsai.reference.schema import is_unnamed

OBJECTIVES: Final = {  # XGBoost's name, and the base score that its link makes a raw score of 0
    "mse": ("reg:squarederror", "0"),
    "mae": ("reg:absoluteerror", "0"),
    "huber": ("reg:pseudohubererror", "0"),
    "quantile": ("reg:quantileerror", "0"),
    "logloss": ("binary:logistic", "0.5"),
    "softmax": ("multi:softprob", "0"),
    "poisson": ("count:poisson", "1"),
    "gamma": ("reg:gamma", "1"),
    "tweedie": ("reg:tweedie", "1"),
    "lambdarank": ("rank:ndcg", "0"),
    "custom": ("reg:squarederror", "0"),
}
NO_PARENT: Final = 2**31 - 1
INT64_ARRAY: Final = 15  # among XGBoost's kinds of JSON value
UNSPELLABLE: Final = r"[\x00-\x08\x0b\x0c\x0e-\x1f]"  # its parser knows no escape for these


def encode(forest: Forest) -> bytes:
    check(forest)
    columns, objective = forest.columns, forest.objective
    codes, trees = adapt.codes_for(columns), list(adapt.plain_trees(forest))
    n_outputs, is_softmax = objective.n_outputs, objective.name == "softmax"
    model = {
        "cats": encode_labels(columns),
        "gbtree_model_param": {"num_parallel_tree": "1", "num_trees": str(len(trees))},
        "iteration_indptr": list(range(0, len(trees) + 1, n_outputs)),
        "tree_info": [tree.output for tree in trees],
        "trees": [encode_tree(tree, columns, codes) | {"id": i} for i, tree in enumerate(trees)],
    }
    learner = {
        "attributes": {note.KEY: note.note_of(forest)},
        "feature_names": [] if is_unnamed(columns) else [c.name for c in columns],
        "feature_types": ["c" if column.kind == "category" else "float" for column in columns],
        "gradient_booster": {"model": model, "name": "gbtree"},
        "learner_model_param": {
            "base_score": OBJECTIVES[objective.name][1],
            "boost_from_average": "0",
            "num_class": str(n_outputs if is_softmax else 0),
            "num_feature": str(len(columns)),
            "num_target": str(1 if is_softmax else n_outputs),
        },
        "objective": encode_objective(objective),
    }
    document = {"learner": learner, "version": [*MENDED, 0]}
    return json.dumps(document, separators=(",", ":"), ensure_ascii=False).encode()


def check(forest: Forest) -> None:
    """Refuse what XGBoost could not predict as we do."""
    is_sorted = adapt.sorts_outputs(forest.objective)
    require(not is_sorted, "XGBoost before 3.4 would leave several quantiles unsorted; use onnx")
    for column in forest.columns:
        shown = f"column {column.name!r}"
        require(not re.search(UNSPELLABLE, column.name), f"{shown} has a control character")
        require(column.reading != "zero_missing", f"zero counts as missing in {shown}; use onnx")
    for feature, thresholds in adapt.number_splits(forest).items():
        column = forest.columns[feature]
        for low, high in pairwise(thresholds if column.precision == "float64" else ()):
            require(
                adapt.for_float32(low, column) < adapt.for_float32(high, column),
                f"column {column.name!r} is split at {low!r} and at {high!r}, which XGBoost's "
                "float32 cannot tell apart; train on float32, or use onnx or lightgbm",
            )


def encode_objective(objective: Objective) -> Members:
    """XGBoost's name, and the group of settings that it expects with that name."""
    groups: dict[str, Members] = {
        "huber": {"pseudo_huber_param": {"huber_slope": str(objective.huber_delta)}},
        "quantile": {"quantile_loss_param": {"quantile_alpha": str(objective.alpha_of(0))}},
        "softmax": {"softmax_multiclass_param": {"num_class": str(objective.n_outputs)}},
        "poisson": {"poisson_regression_param": {"max_delta_step": "0.7"}},
        "tweedie": {
            "tweedie_regression_param": {"tweedie_variance_power": str(objective.tweedie_power)}
        },
        "lambdarank": {"lambdarank_param": {}},
    }
    usual = {"reg_loss_param": {"scale_pos_weight": "1"}}
    return {"name": OBJECTIVES[objective.name][0], **groups.get(objective.name, usual)}


def encode_labels(columns: tuple[Column, ...]) -> Members:
    """The values behind the codes, by which XGBoost reads a data frame's categories."""
    if adapt.takes_codes(columns) or not any(column.categories for column in columns):
        return {"enc": [], "feature_segments": [], "sorted_idx": []}
    encodings = [encode_values(column) for column in columns]
    order = []
    for column in columns:
        keys = [x.encode() if isinstance(x, str) else x for x in column.categories]
        order += sorted(range(len(keys)), key=keys.__getitem__)
    segments = list(accumulate((len(column.categories) for column in columns), initial=0))
    return {"enc": encodings, "feature_segments": segments, "sorted_idx": order}


def encode_values(column: Column) -> Members:
    values = column.categories
    if values and all(isinstance(x, int) and -(2**63) <= x < 2**63 for x in values):
        return {"type": INT64_ARRAY, "values": values}
    texts = [x.encode() for x in values if isinstance(x, str)]
    require(
        len(texts) == len(values),
        f"the categories of column {column.name!r} are neither all text nor all 64-bit integers",
    )
    offsets = list(accumulate(map(len, texts), initial=0)) if texts else []
    return {"offsets": offsets, "values": np.frombuffer(b"".join(texts), np.int8).tolist()}


def encode_tree(tree: Tree, columns: tuple[Column, ...], codes: list[Any]) -> Members:
    """Level by level, since XGBoost takes a right child to follow its sibling."""
    nodes, parents, sets = [tree.nodes[0]], [NO_PARENT], {}
    for place, node in enumerate(nodes):  # which grows on the way
        if node.is_leaf:
            require(abs(node.value) <= LARGEST_FLOAT32, f"the leaf {node.value} exceeds float32")
            continue
        column = columns[node.feature]
        if node.category_set < 0:
            node = as_number_split(node, column)
        else:
            node, members = as_set_split(node, column, tree.sets[node.category_set])
            sets[place] = sorted(codes[node.feature][member] for member in members)
        nodes[place] = node._replace(left=len(nodes), right=len(nodes) + 1)
        nodes += [tree.nodes[node.left], tree.nodes[node.right]]
        parents += [place, place]
    sizes = [len(members) for members in sets.values()]
    return {
        "base_weights": as_float32([node.value for node in nodes]),
        "categories": [code for members in sets.values() for code in members],
        "categories_nodes": list(sets),
        "categories_segments": list(accumulate(sizes, initial=0))[:-1],
        "categories_sizes": sizes,
        "default_left": [int(node.missing_left) for node in nodes],
        "left_children": [node.left for node in nodes],
        "loss_changes": as_float32([clamp(node.gain, 0.0, LARGEST_FLOAT32) for node in nodes]),
        "parents": parents,
        "right_children": [node.right for node in nodes],
        "split_conditions": as_float32([x.value if x.is_leaf else x.threshold for x in nodes]),
        "split_indices": [max(node.feature, 0) for node in nodes],
        "split_type": [int(place in sets) for place in range(len(nodes))],
        "sum_hessian": as_float32([node.weight for node in nodes]),  # by which its SHAP goes
        "tree_param": {
            "num_deleted": "0",
            "num_feature": str(len(columns)),
            "num_nodes": str(len(nodes)),
            "size_leaf_vector": "1",
        },
    }


def as_float32(values: list[float]) -> list[float]:
    """The nearest float32 of each, in the nine digits that are enough to name it."""
    return [float(f"{value:.9g}") for value in np.array(values, np.float32).tolist()]


def turned(split: Node) -> Node:
    return split._replace(left=split.right, right=split.left, missing_left=not split.missing_left)


def as_number_split(split: Node, column: Column) -> Node:
    """`x ≤ t` as `x <` the next float32. Nothing follows +inf, but nothing is below −inf."""
    threshold = adapt.for_float32(split.threshold, column)
    if threshold == math.inf:
        return turned(split)._replace(threshold=-math.inf)
    return split._replace(threshold=adapt.next_float32(threshold, math.inf))


def as_set_split(split: Node, column: Column, left: frozenset[int]) -> tuple[Node, frozenset[int]]:
    """The split, and the codes that go right. Any other code goes left, even one never seen."""
    n_codes = len(column.categories)
    if column.reading == "catch_all" and n_codes - 1 in left:
        return split, frozenset(range(n_codes)) - left
    return turned(split), left
