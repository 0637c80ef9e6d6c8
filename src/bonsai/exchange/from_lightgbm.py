"""LightGBM's text model, as `save_model` writes it.

LightGBM reads its input as float64, and takes what is within `NEAR_ZERO` of zero for zero. Splits
and leaves are numbered apart. The base score and the learning rate are already in the leaves.
"""

import math
import re
from collections.abc import Sequence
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
from bonsai.reference.forest import Category, Column, Forest, Node, Objective
from bonsai.reference.model_file import require
from bonsai.reference.parsing import to_number
from bonsai.reference.schema import NEAR_ZERO, default_name

Lines = dict[str, str]
Labels = dict[int, tuple[Category, ...]]

OBJECTIVES: Final = {  # `custom` has no link, and stands for any loss that we lack
    "regression": "mse",
    "regression_l1": "mae",
    "huber": "huber",
    "quantile": "quantile",
    "fair": "custom",
    "mape": "custom",
    "custom": "custom",
    "binary": "logloss",
    "cross_entropy": "logloss",
    "multiclass": "softmax",
    "poisson": "poisson",
    "gamma": "gamma",
    "tweedie": "tweedie",
    "lambdarank": "lambdarank",
    "rank_xendcg": "lambdarank",
}
SETTINGS: Final = {  # an objective's setting, and the parameter that holds it, with its default
    "huber": ("huber_delta", "alpha", "0.9"),
    "quantile": ("quantile_alpha", "alpha", "0.9"),
    "tweedie": ("tweedie_power", "tweedie_variance_power", "1.5"),
}
LAST_LINES: Final = ("end of parameters", "end of parser", "pandas_categorical:")

# The bits of a split's `decision_type`. With neither of the last two, NaN counts as zero.
BY_SET: Final = 1
MISSING_LEFT: Final = 2
ZERO_IS_MISSING: Final = 4
NAN_IS_MISSING: Final = 8


def decode(content: bytes) -> Forest:
    body, _, rest = content.decode("utf-8-sig").replace("\r\n", "\n").partition("\nend of trees")
    tail, last_line = lines_of(rest, ":"), rest.rstrip().rpartition("\n")[2]
    require(last_line.startswith(LAST_LINES), "it is cut off, or something follows its end")
    head, *blocks = (lines_of(block, "=") for block in body.split("\nTree="))
    if "tree_sizes" in head:
        require(len(head["tree_sizes"].split()) == len(blocks), "it lacks some of its trees")
    parameters = {key[1:]: x.strip(" ]") for key, x in tail.items() if key.startswith("[")}
    names = read_names(head)
    objective, scale = read_objective(head, parameters)
    if "average_output" in head:  # a random forest
        scale *= objective.n_outputs / max(len(blocks), 1)
    drafts, zeros = read_trees(blocks, len(names), objective.n_outputs, scale)
    lists = parsed_json(tail.get("pandas_categorical", "null")) or []
    labels = read_labels(lists, head["feature_infos"].split(), parameters)
    columns = read_columns(names, labels, drafts, zeros)
    forest = forest_of(objective, columns, [0.0] * objective.n_outputs, drafts, labels)
    return note.with_note(forest, tail.get(note.KEY))


def lines_of(text: str, separator: str) -> Lines:
    parts = (line.strip(" \t").partition(separator) for line in text.split("\n"))
    return {key: value for key, _, value in parts}


def read_names(head: Lines) -> list[str]:
    """The columns' names. Those of an array become the names that we give an array's."""
    n_columns = 1 + whole(head["max_feature_idx"], "max_feature_idx", 0, limits.COLUMNS - 1)
    names = head["feature_names"].split(" ")
    is_even = len(names) == len(head["feature_infos"].split()) == n_columns
    require(is_even, "its feature_names or feature_infos do not suit its max_feature_idx")
    is_unnamed = all(name == f"Column_{index}" for index, name in enumerate(names))
    return [default_name(index) for index in range(n_columns)] if is_unnamed else names


def read_objective(head: Lines, parameters: Lines) -> tuple[Objective, float]:
    """The objective, and the factor by which its link multiplies a score."""
    theirs, *options = head.get("objective", "custom").split(" ")
    is_known = theirs in OBJECTIVES and "sqrt" not in options
    shown = head.get("objective")
    require(is_known, f"bonsai has no objective that predicts as {shown!r:.60} does")
    name, stored = OBJECTIVES[theirs], head.get("num_tree_per_iteration", head["num_class"])
    n_outputs = whole(stored, "number of classes", 2 if name == "softmax" else 1, limits.CLASSES)
    if name == "softmax":
        return Objective(name, classes=tuple(range(n_outputs))), 1.0
    require(n_outputs == 1 or theirs == "custom", f"it has several outputs under {theirs}")
    settings = {}
    if name in SETTINGS:
        ours, key, default = SETTINGS[name]
        settings[ours] = parameters.get(key, default)
    scale = to_number(lines_of("\n".join(options), ":").get("sigmoid", 1))
    require(0.0 < scale < limits.LEAF, "its sigmoid is out of range")
    return objective_of(name, **settings)._replace(n_targets=n_outputs), scale


def numbers(
    tree: Lines, name: str, size: int, low: float, high: float, kind: type = np.int64
) -> NDArray[Any]:
    try:
        values: NDArray[Any] = np.array(tree[name].split(), kind)
    except (ValueError, OverflowError):
        raise ValueError(f"a tree's {name} holds something that is not a number") from None
    return checked(values, name, size, low, high)


def read_trees(
    blocks: list[Lines], n_columns: int, n_outputs: int, scale: float
) -> tuple[list[Draft], set[int]]:
    """Every tree, and the columns in which zero counts as missing."""
    drafts, zeros, apart = [], set[int](), set[int]()
    for index, block in enumerate(blocks):
        draft, decisions = read_tree(block, index % n_outputs, n_columns, scale)
        drafts.append(draft)
        for split, decision in zip(draft.nodes, decisions, strict=False):
            if decision & ZERO_IS_MISSING and not decision & BY_SET:
                zeros.add(split.feature)
            elif split.missing_left != (split.threshold >= 0.0):
                apart.add(split.feature)
    require(not zeros & apart, "zero counts as missing in only some of the splits on one column")
    return drafts, zeros


def read_tree(tree: Lines, output: int, n_columns: int, scale: float) -> tuple[Draft, list[int]]:
    """A tree with its splits before its leaves, and each split's `decision_type`."""
    require(tree.get("is_linear", "0") == "0", "its leaves are linear models (linear_tree)")
    n_leaves = whole(tree["num_leaves"], "num_leaves", 1, limits.ROWS)
    leaves = scale * numbers(tree, "leaf_value", n_leaves, -limits.LEAF, limits.LEAF, float)
    size = n_leaves - 1
    values = np.concatenate([np.zeros(size), leaves])[:, None]
    leaf_nodes = [Node(hessian=h, cover=c) for h, c in read_covers(tree, "leaf", n_leaves)]
    if size == 0:
        return Draft(leaf_nodes, values, {}, output), []
    decisions = numbers(tree, "decision_type", size, 0, NAN_IS_MISSING | MISSING_LEFT | BY_SET)
    thresholds = numbers(tree, "threshold", size, -math.inf, math.inf, float)
    lefts, rights = (
        numbers(tree, name, size, -n_leaves, size - 1) for name in ("left_child", "right_child")
    )
    has_default = decisions & (ZERO_IS_MISSING | NAN_IS_MISSING) > 0
    missing_left = np.where(has_default, decisions & MISSING_LEFT > 0, thresholds >= 0.0)
    lists = (
        around_zero(thresholds),
        np.nan_to_num(numbers(tree, "split_gain", size, -math.inf, math.inf, float)),
        numbers(tree, "split_feature", size, 0, n_columns - 1),
        np.where(lefts < 0, size + ~lefts, lefts),  # leaf k is written as ~k
        np.where(rights < 0, size + ~rights, rights),
        missing_left & (decisions & BY_SET == 0),
    )
    splits = [
        Node(threshold, gain, 0.0, hessian, cover, feature, left, right, -1, is_missing_left)
        for (hessian, cover), threshold, gain, feature, left, right, is_missing_left in zip(
            read_covers(tree, "internal", size), *(one.tolist() for one in lists), strict=True
        )
    ]
    sets = read_sets(tree, np.flatnonzero(decisions & BY_SET), thresholds)
    return Draft(splits + leaf_nodes, values, sets, output), decisions.tolist()


def read_covers(tree: Lines, kind: str, size: int) -> list[tuple[float, int]]:
    """The hessian and the rows of each `leaf` or `internal` node. A lone leaf may have neither."""
    zeros = {
        name: "0 " * size for name in (f"{kind}_weight", f"{kind}_count") if not tree.get(name)
    }
    hessians = numbers(tree | zeros, f"{kind}_weight", size, -limits.LEAF, limits.LEAF, float)
    counts = numbers(tree | zeros, f"{kind}_count", size, 0, limits.ROWS)
    return list(zip(abs(hessians).tolist(), counts.tolist(), strict=True))


def around_zero(thresholds: NDArray[np.float64]) -> NDArray[np.float64]:
    """Thresholds that send all that LightGBM takes for zero the way that zero goes."""
    outside = np.where(thresholds < 0.0, math.nextafter(-NEAR_ZERO, -1.0), NEAR_ZERO)
    return np.where(abs(thresholds) <= NEAR_ZERO, outside, thresholds)


def read_sets(tree: Lines, owners: NDArray[Any], thresholds: NDArray[Any]) -> dict[int, list[int]]:
    """For each split by categories, the codes that go left. Its threshold numbers its bit set."""
    n_sets = len(owners)
    if n_sets == 0:
        return {}
    n_words = len(tree["cat_threshold"].split())
    words = numbers(tree, "cat_threshold", n_words, 0, 2**32 - 1).astype("<u4").view(np.uint8)
    ends = (4 * numbers(tree, "cat_boundaries", n_sets + 1, 0, n_words)).tolist()
    is_sound = ends == sorted(ends) and sorted(thresholds[owners]) == list(range(n_sets))
    require(is_sound, "a tree's sets of categories overlap")
    bits = (words[ends[place] : ends[place + 1]] for place in thresholds[owners].astype(int))
    return {int(node): members_of(one) for node, one in zip(owners, bits, strict=True)}


def members_of(bits: NDArray[np.uint8]) -> list[int]:
    is_modest = np.bitwise_count(bits).sum() <= limits.CATEGORIES
    require(bool(is_modest), f"a set has more than {limits.CATEGORIES:,} categories")
    return np.flatnonzero(np.unpackbits(bits, bitorder="little")).tolist()


def read_labels(lists: list[Any], infos: list[str], parameters: Lines) -> Labels:
    """The values behind the codes of each pandas column, by the column's position.

    The file lists them in order, but does not say for which columns. Usually those are just the
    categorical features. But an ordered column is split as a number, and a column of integers can
    be declared categorical, so otherwise there must be only one way for the lists to fit.
    """
    values = [categories_of(one) for one in lists]
    listed = set(parameters.get("categorical_feature", "").split(","))
    declared = [
        index
        for index, info in enumerate(infos)
        if str(index) in listed or not (info == "none" or info.startswith("["))
    ]
    if len(declared) == len(values):
        pairs = list(zip(declared, values, strict=True))
        if all(fits(infos[index], len(one)) for index, one in pairs):
            return dict(pairs)
    candidates = sorted({*declared, *(i for i, info in enumerate(infos) if info != "none")})
    earliest = first_fits(values, candidates, infos)
    latest = first_fits(values[::-1], candidates[::-1], infos)[::-1]
    require(
        earliest == latest and len(earliest) == len(values),
        "it does not say to which columns its pandas_categorical belongs; "
        "train with exactly the pandas categories as categorical_feature",
    )
    return dict(zip(earliest, values, strict=True))


def first_fits(
    values: Sequence[Sequence[Category]], candidates: list[int], infos: list[str]
) -> list[int]:
    """For each list in turn, the next column that it fits, while there is one."""
    places: list[int] = []
    for index in candidates:
        if len(places) < len(values) and fits(infos[index], len(values[len(places)])):
            places.append(index)
    return places


def fits(info: str, n_categories: int) -> bool:
    """Whether a column's range in training, or its list of codes, suits so many categories."""
    if info.startswith("["):
        return info == f"[0:{n_categories - 1}]"
    return all(int(code) < n_categories for code in re.findall(r"-?\d{1,10}", info))


def read_columns(
    names: list[str], labels: Labels, drafts: list[Draft], zeros: set[int]
) -> list[Column]:
    """Where the file has no values for a column's codes, the codes are its categories."""
    used = codes_in_use(drafts)
    ordered = {
        node.feature for one in drafts for i, node in enumerate(one.nodes) if i not in one.sets
    }
    require(not ordered & used.keys(), "a column is split both as a number and as a category")
    require(not zeros & labels.keys(), "it has zero_as_missing on an ordered pandas category")
    columns = [
        Column(name, "float64", reading="zero_missing" if index in zeros else "widened")
        for index, name in enumerate(names)
    ]
    for index in used.keys() | labels.keys():
        codes = tuple(sorted(used.get(index, ())))
        values = labels.get(index, codes)
        is_covered = index not in labels or max(codes, default=-1) < len(values)
        require(is_covered, "a set holds a code that has no category")
        columns[index] = Column(names[index], "float64", "category", values)
    return columns
