"""What the readers share: another library's trees, checked and made into a forest of ours."""

import json
from collections.abc import Container, Iterable, Sequence
from itertools import chain
from typing import Any, Final, NamedTuple

import numpy as np
from numpy.typing import NDArray

from bonsai.reference import limits
from bonsai.reference.cells import as_category
from bonsai.reference.classes import check_count
from bonsai.reference.forest import Category, Column, Forest, Node, Objective, Tree
from bonsai.reference.model_file import require
from bonsai.reference.params import read_setting
from bonsai.reference.parsing import integer, is_label

MOST_TRIALS: Final = 2**29  # categories × splits on them. A few bytes can ask for a large set


class Draft(NamedTuple):
    """A tree with the root first, and its other nodes in any order.

    A row goes left at a split that has a set if its code is in the set, and at any other if its
    number or code is at most the threshold. In both, a missing value follows `missing_left`.
    """

    nodes: list[Node]  # whose `value` and `category_set` are not used
    values: NDArray[np.float64]  # nodes × outputs
    sets: dict[int, list[int]]  # by node
    output: int


def parsed_json(text: str | bytes) -> Any:
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        raise ValueError("its JSON is damaged or cut off") from None


def whole(value: Any, name: str, low: int, high: int) -> int:
    """A count, which both formats write as text."""
    try:
        return integer(low, high)(value)
    except ValueError as problem:
        raise ValueError(f"its {name} is {value!r:.40}, but {problem}") from None


def checked(values: NDArray[Any], name: str, size: int, low: float, high: float) -> NDArray[Any]:
    """One of a tree's lists, which must have `size` entries in a range. NaN is in none."""
    require(values.shape == (size,), f"a tree's {name} does not have {size} entries")
    require(bool(((values >= low) & (values <= high)).all()), f"a tree's {name} is out of range")
    return values


def objective_of(name: str, **settings: Any) -> Objective:
    """One of our objectives, by the checks of the parameters."""
    if name == "tweedie" and float(settings["tweedie_power"]) == 1.0:
        return Objective("poisson")
    given = {key: read_setting(f"objective.{key}", x) for key, x in settings.items()}
    objective = Objective(name, **given)
    check_count(objective)
    return objective


def categories_of(values: Sequence[Any]) -> tuple[Category, ...]:
    require(isinstance(values, list) and all(map(is_label, values)), "a category is bad")
    return tuple(map(as_category, values))


def codes_in_use(drafts: Iterable[Draft]) -> dict[int, set[int]]:
    """For each column that is split by sets, every code that one of them holds."""
    used: dict[int, set[int]] = {}
    for draft in drafts:
        for index, codes in draft.sets.items():
            used.setdefault(draft.nodes[index].feature, set()).update(codes)
    return used


def checked_columns(columns: Sequence[Column]) -> tuple[Column, ...]:
    names = {column.name for column in columns if isinstance(column.name, str)}
    require(len(names) == len(columns), "two columns share a name, or one has none")
    for name, _, _, values, _ in columns:
        most = limits.CATEGORIES
        require(len(values) <= most, f"column {name!r:.60} has more than {most:,} categories")
        require(len(set(values)) == len(values), f"column {name!r:.60} repeats a category")
    return tuple(columns)


def forest_of(
    objective: Objective,
    columns: Sequence[Column],
    base_scores: Sequence[float],
    drafts: Sequence[Draft],
    labelled: Container[int],
) -> Forest:
    """The checked forest.

    In the `labelled` columns a draft's codes are places among the categories. In the others they
    are the categories themselves.
    """
    columns = checked_columns(columns)
    require(len(drafts) <= limits.TREES, f"it has more than {limits.TREES:,} trees")
    require(all(abs(x) <= limits.LEAF for x in base_scores), "its base score is out of range")
    codes = {
        index: np.arange(len(column.categories))
        if index in labelled
        else np.array(column.categories)
        for index, column in enumerate(columns)
        if column.kind == "category"
    }
    splits = (node for draft in drafts for node in draft.nodes if node.feature in codes)
    is_modest = sum(len(codes[node.feature]) for node in splits) <= MOST_TRIALS
    require(is_modest, "it has too many splits on columns with so many categories")
    trees = in_rounds([tree_of(draft, codes) for draft in drafts], len(base_scores))
    return Forest(objective, columns, tuple(base_scores), trees)


def tree_of(draft: Draft, codes: dict[int, NDArray[Any]]) -> Tree:
    """The nodes that the root reaches, in preorder. `codes` has the draft's for each of ours."""
    nodes: list[Node] = []
    sets: list[bytes] = []
    order: list[int] = []
    seen: set[int] = set()

    def add(index: int, depth: int) -> int:
        require(index >= 0 and index not in seen, "a tree's nodes do not form a tree")
        require(depth <= limits.DEPTH, f"a tree is deeper than the limit of {limits.DEPTH}")
        seen.add(index)
        node, place = draft.nodes[index], len(nodes)
        if node.feature in codes:
            node, members = as_set_split(node, draft.sets.get(index), codes[node.feature])
            if not members:
                return add(node.right, depth + 1)
            node = node._replace(category_set=len(sets))
            sets.append(members)
        nodes.append(node)
        order.append(index)
        if not node.is_leaf:
            left, right = add(node.left, depth + 1), add(node.right, depth + 1)
            nodes[place] = node._replace(left=left, right=right)
        return place

    add(0, 0)
    is_leaf = np.array([[node.is_leaf] for node in nodes])
    values = np.where(is_leaf, draft.values[order], 0.0)
    require(bool((abs(values) <= limits.LEAF).all()), "a leaf's value is out of range")
    tree = Tree(b"", 1.0, draft.output, tuple(sets)).with_nodes(nodes)
    return tree.with_values(values.T.tolist())


def as_set_split(split: Node, chosen: list[int] | None, codes: NDArray[Any]) -> tuple[Node, bytes]:
    """The split and its packed set. Where missing values went left, the children change places."""
    goes_left = codes <= split.threshold if chosen is None else np.isin(codes, chosen)
    if split.missing_left:
        split, goes_left = split._replace(left=split.right, right=split.left), ~goes_left
    members = np.flatnonzero(goes_left).astype(np.uint16).tobytes()
    return split._replace(threshold=0.0, missing_left=False), members


def in_rounds(trees: Sequence[Tree], n_outputs: int) -> tuple[Tree, ...]:
    """The trees in turns. A boosted random forest has several in a row for each output."""
    widths = {len(tree.outputs) for tree in trees}
    if widths <= {n_outputs}:
        require(not any(tree.output for tree in trees), "a tree adds to outputs that it lacks")
        return tuple(trees)
    by_output: list[list[Tree]] = [[] for _ in range(n_outputs)]
    for tree in trees:
        by_output[tree.output].append(tree)
    is_even = widths == {1} and len(set(map(len, by_output))) == 1
    require(is_even, "its trees do not make whole rounds")
    return tuple(chain.from_iterable(zip(*by_output, strict=True)))
