"""XGBoost's JSON model, as `save_model` writes it.

XGBoost rounds its input to float32. A row goes left if its number is *below* the condition, or if
its category is *not* in the set. The base score is kept in the label's scale.
"""

import math
from itertools import pairwise
from typing import Any, Final

import numpy as np
from numpy.typing import NDArray

from bonsai.exchange import note
from bonsai.exchange.draft import (
    Draft,
    categories_of,
    checked,
    codes_in_use,
    forest_of,
    objective_of,
    parsed_json,
    whole,
)
from bonsai.reference import limits
from bonsai.reference.arithmetic import LARGEST_FLOAT32, log, to_float32
from bonsai.reference.forest import Category, Column, Forest, Node, Objective
from bonsai.reference.model_file import require
from bonsai.reference.params import LOG_LINKED
from bonsai.reference.parsing import items_of, to_number
from bonsai.reference.schema import default_name

Members = dict[str, Any]

OBJECTIVES: Final = {  # `custom` has no link, and stands for any loss that we lack
    "reg:squarederror": "mse",
    "reg:linear": "mse",
    "reg:absoluteerror": "mae",
    "reg:quantileerror": "quantile",
    "reg:pseudohubererror": "custom",
    "reg:squaredlogerror": "custom",
    "binary:logitraw": "custom",
    "binary:logistic": "logloss",
    "reg:logistic": "logloss",
    "multi:softprob": "softmax",
    "multi:softmax": "softmax",
    "count:poisson": "poisson",
    "reg:gamma": "gamma",
    "reg:tweedie": "tweedie",
    "rank:pairwise": "lambdarank",
    "rank:ndcg": "lambdarank",
    "rank:map": "lambdarank",
}
MOST_CODES: Final = 2**24  # from where float32 no longer tells neighbours apart
MENDED: Final = [3, 4]  # the release that first sorts quantiles, and saves all text whole


def decode(content: bytes) -> Forest:
    document = parsed_json(content)
    learner, is_mended = document["learner"], document["version"] >= MENDED
    booster, shape = learner["gradient_booster"], learner["learner_model_param"]
    kind = booster["name"]
    require(kind in ("gbtree", "dart"), f"its booster is {kind!r:.40}, which has no trees")
    model = booster.get("gbtree", booster)["model"]
    n_columns = whole(shape["num_feature"], "num_feature", 1, limits.COLUMNS)
    objective = read_objective(learner["objective"], shape, is_mended)
    weights = booster.get("weight_drop", model.get("weight_drop"))
    drafts = read_trees(model, weights, n_columns, objective.n_outputs)
    labels = read_labels(model.get("cats", {}).get("enc", []), is_mended)
    columns = read_columns(learner, n_columns, labels, drafts)
    attributes = learner.get("attributes", {})
    drafts = drafts[: trees_in_use(attributes, model, objective.n_outputs)]
    forest = forest_of(objective, columns, read_base(shape, objective), drafts, labels)
    return note.with_note(forest, attributes.get(note.KEY))


def read_objective(stored: Members, shape: Members, is_mended: bool) -> Objective:
    theirs = stored["name"]
    require(theirs in OBJECTIVES, f"bonsai has no objective that predicts as {theirs!r:.40} does")
    name = OBJECTIVES[theirs]
    n_targets = whole(shape.get("num_target", 1), "num_target", 1, limits.CLASSES)
    if name == "softmax":
        n_classes = whole(shape["num_class"], "num_class", 2, limits.CLASSES)
        return Objective(name, classes=tuple(range(n_classes)))
    # With an objective of the user's own, the classes are outputs with no link.
    n_targets = max(n_targets, whole(shape["num_class"], "num_class", 0, limits.CLASSES))
    if name == "quantile":
        alphas = stored["quantile_loss_param"]["quantile_alpha"].strip("()[], ")
        objective = objective_of(name, quantile_alpha=alphas)
        if objective.n_outputs == n_targets and (is_mended or n_targets == 1):
            return objective
        name = "custom"  # the columns stay as they come, even where they cross
    is_single = name in ("logloss", "lambdarank")
    require(n_targets == 1 or not is_single, f"it has several targets under {theirs}")
    settings = {}
    if name == "tweedie":
        settings["tweedie_power"] = stored["tweedie_regression_param"]["tweedie_variance_power"]
    return objective_of(name, **settings)._replace(n_targets=n_targets)


def read_base(shape: Members, objective: Objective) -> list[float]:
    """The raw score before any tree. The file has one for each output, or one for all."""
    stored = items_of(shape["base_score"], "its base_score is damaged")
    require(len(stored) in (1, objective.n_outputs), "its base_score does not suit its outputs")
    scores = [unlinked(to_float32(to_number(value)), objective.name) for value in stored]
    return scores * (objective.n_outputs // len(scores))


def unlinked(value: float, objective: str) -> float:
    """A value in the label's scale as a raw score, or NaN if it has none."""
    if objective == "logloss":
        return log(value / (1.0 - value)) if 0.0 < value < 1.0 else math.nan
    if objective in LOG_LINKED:
        return log(value) if 0.0 < value < math.inf else math.nan
    return value


def trees_in_use(attributes: Members, model: Members, n_outputs: int) -> int | None:
    """An estimator that stopped early predicts with its best round. A `Booster` uses all."""
    if "scikit_learn" not in attributes or "best_iteration" not in attributes:
        return None
    n_rounds = 1 + whole(attributes["best_iteration"], "best_iteration", 0, limits.TREES)
    if ends := model.get("iteration_indptr"):
        return whole(ends[min(n_rounds, len(ends) - 1)], "iteration_indptr", 0, limits.TREES)
    n_parallel = model["gbtree_model_param"].get("num_parallel_tree", 1)
    return n_rounds * n_outputs * whole(n_parallel, "num_parallel_tree", 1, limits.TREES)


def floats(owner: Members, name: str, size: int, most: float = LARGEST_FLOAT32) -> NDArray[Any]:
    """A list of float32. JSON has the shortest decimal of each, which is not its exact value."""
    require(set(map(type, owner[name])) <= {int, float}, f"a tree's {name} is not all numbers")
    with np.errstate(over="ignore"):
        return checked(np.array(owner[name], np.float32), name, size, -most, most)


def integers(owner: Members, name: str, size: int, low: int, high: int) -> NDArray[Any]:
    require(set(map(type, owner[name])) <= {int, bool}, f"a tree's {name} is not all integers")
    return checked(np.array(owner[name], np.int64), name, size, low, high)


def read_trees(model: Members, weights: Any, n_columns: int, n_outputs: int) -> list[Draft]:
    """Every tree. Under DART each has a weight."""
    n_trees = whole(model["gbtree_model_param"]["num_trees"], "num_trees", 0, limits.TREES)
    require(len(model["trees"]) == n_trees, "its num_trees is not the number of its trees")
    outputs = integers(model, "tree_info", n_trees, 0, n_outputs - 1).tolist()
    rates = floats({"weight_drop": weights or [1] * n_trees}, "weight_drop", n_trees).tolist()
    return [
        read_tree(tree, output, rate, n_columns)
        for tree, output, rate in zip(model["trees"], outputs, rates, strict=True)
    ]


def read_tree(tree: Members, output: int, rate: float, n_columns: int) -> Draft:
    require("sum_hessian" in tree, "its trees lack their covers, as vector leaves did before 3.2")
    size = len(tree["left_children"])
    require(size > 0, "a tree has no nodes")
    lefts = integers(tree, "left_children", size, -1, size - 1)
    rights = integers(tree, "right_children", size, -1, size - 1)
    features = integers(tree, "split_indices", size, 0, 2**32)  # a deleted node has the greatest
    require(bool((features[lefts >= 0] < n_columns).all()), "a tree splits a column that it lacks")
    sets = read_sets(tree, lefts >= 0)
    conditions = tree["split_conditions"]  # that of a split by a set may be NaN
    filled = [0 if index in sets else x for index, x in enumerate(conditions)]
    values = read_values(tree, lefts < 0, rights)
    if values.shape[1] > 1:
        filled = [0 if left < 0 else x for left, x in zip(lefts.tolist(), filled, strict=False)]
    below = floats({"split_conditions": filled}, "split_conditions", size, math.inf)
    with np.errstate(over="ignore"):
        thresholds = np.nextafter(below, np.float32(-np.inf))
    is_turned = below == -np.inf  # nothing is below that, which is to say all is at most +inf
    thresholds[is_turned] = np.inf
    is_turned[list(sets)] = True
    missing_left = integers(tree, "default_left", size, 0, 1).astype(bool) ^ is_turned
    lists = (
        thresholds,
        floats(tree, "loss_changes", size),
        abs(floats(tree, "sum_hessian", size)),
        features,
        np.where(is_turned, rights, lefts),
        np.where(is_turned, lefts, rights),
        missing_left,
        lefts < 0,
    )
    nodes = [
        Node(hessian=hessian)
        if is_leaf
        else Node(threshold, gain, 0.0, hessian, 0, feature, left, right, -1, is_missing_left)
        for threshold, gain, hessian, feature, left, right, is_missing_left, is_leaf in zip(
            *(one.tolist() for one in lists), strict=True
        )
    ]
    return Draft(nodes, rate * values.astype(np.float64), sets, output)


def read_values(tree: Members, is_leaf: NDArray[np.bool_], rights: NDArray[Any]) -> NDArray[Any]:
    """Nodes × outputs. A leaf's value stands in place of its condition, unless it is a vector."""
    size, stored = len(is_leaf), tree["tree_param"].get("size_leaf_vector", 1)
    width = whole(stored, "size_leaf_vector", 0, limits.CLASSES)
    if width <= 1:
        pairs = zip(tree["split_conditions"], is_leaf.tolist(), strict=False)
        return floats({"leaves": [x if leaf else 0 for x, leaf in pairs]}, "leaves", size)[:, None]
    n_leaves = int(is_leaf.sum())  # each one's right child is its place among them
    require(n_leaves > size // 2, "a tree's nodes do not form a tree")
    vectors = floats(tree, "leaf_weights", n_leaves * width).reshape(n_leaves, width)
    places = checked(np.where(is_leaf, rights, 0), "right_children", size, 0, n_leaves - 1)
    return vectors.take(places, axis=0)


def read_sets(tree: Members, is_split: NDArray[np.bool_]) -> dict[int, list[int]]:
    """For each split by categories, the codes that go right."""
    if "split_type" not in tree:
        return {}
    size, n_sets, n_codes = len(is_split), len(tree["categories_nodes"]), len(tree["categories"])
    owners = integers(tree, "categories_nodes", n_sets, 0, size - 1).tolist()
    starts = integers(tree, "categories_segments", n_sets, 0, n_codes)
    ends = starts + integers(tree, "categories_sizes", n_sets, 0, n_codes)
    require(bool((ends <= [*starts[1:], n_codes]).all()), "a tree's sets of categories overlap")
    codes = integers(tree, "categories", n_codes, 0, MOST_CODES - 1).tolist()
    sets = {node: codes[start:end] for node, start, end in zip(owners, starts, ends, strict=True)}
    is_by_set = integers(tree, "split_type", size, 0, 1).astype(bool) & is_split
    require(all(node in sets for node in np.flatnonzero(is_by_set)), "a split lacks its categories")
    return {node: members for node, members in sets.items() if is_by_set[node]}


def read_labels(encodings: list[Members], is_mended: bool) -> dict[int, tuple[Category, ...]]:
    """The values behind the codes of a data frame's categories, which XGBoost keeps since 3.1."""
    labels = {
        index: read_texts(one, is_mended) if "offsets" in one else categories_of(one["values"])
        for index, one in enumerate(encodings)
    }
    return {index: values for index, values in labels.items() if values}


def read_texts(encoding: Members, is_mended: bool) -> tuple[str, ...]:
    """Strings as Arrow keeps them: signed bytes of UTF-8, and where each string begins."""
    content, offsets = bytes(byte % 256 for byte in encoding["values"]), encoding["offsets"]
    require(
        is_mended or content.isascii(),
        "XGBoost before 3.4 garbles categories that are not ASCII as it saves them; "
        "train with a later release, or on their codes",
    )
    is_sound = offsets == sorted(offsets) and offsets[:1] + offsets[-1:] in ([], [0, len(content)])
    require(is_sound, "the text of its categories is damaged")
    return tuple(content[start:end].decode() for start, end in pairwise(offsets))


def read_columns(
    learner: Members, n_columns: int, labels: dict[int, tuple[Category, ...]], drafts: list[Draft]
) -> list[Column]:
    """Where the file has no values for a column's codes, the codes are its categories."""
    names = learner.get("feature_names") or [default_name(index) for index in range(n_columns)]
    require(len(names) == n_columns, "its feature_names do not suit its num_feature")
    used, columns = codes_in_use(drafts), [Column(name, "float32") for name in names]
    for draft in drafts:
        for index, node in enumerate(draft.nodes):
            is_mixed = node.feature in used and index not in draft.sets
            require(not is_mixed, "a column is split both as a number and as a category")
    for index, codes in used.items():
        others = max(codes, default=0) + 1  # a code in no set need not go where missing values do
        columns[index] = Column(
            names[index], "float32", "category", (*sorted(codes), others), "catch_all"
        )
    for index, values in labels.items():
        require(
            max(used.get(index) or [0]) < len(values), "a set holds a code that has no category"
        )
        columns[index] = Column(names[index], "float32", "category", values)
    return columns
