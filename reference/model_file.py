"""The model file: one line of JSON with exact floats, sealed by a checksum.

`docs/model-format.md` describes it. Reading builds plain values only, and checks all of them.
"""

import hashlib
import json
import math
import os
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, Final, get_args

from bonsai.reference import limits
from bonsai.reference.atomic import replacing
from bonsai.reference.cells import as_category
from bonsai.reference.classes import CLASSIFIERS, check_count
from bonsai.reference.forest import (
    NODE_LAYOUT,
    Column,
    Forest,
    Intervals,
    Kind,
    Node,
    Objective,
    Tree,
    pack_sets,
)
from bonsai.reference.params import read_setting
from bonsai.reference.parsing import is_label
from bonsai.reference.schema import WIDENING

FORMAT: Final = "bonsai"
VERSION: Final = 1
SEAL_LENGTH: Final = len(',"sha256":""}') + 64
INFINITIES: Final = {"inf": math.inf, "-inf": -math.inf}
BAD_NODE: Final = "a node holds a bad value"

Packer = Callable[[list[Any], int], bytes]


def encode(forest: Forest) -> bytes:
    """The file's content. Python's shortest spelling of a float reads back to the same bits."""
    document = {"format": FORMAT, "version": VERSION, **encode_forest(forest)}
    if intervals := forest.intervals:
        document["intervals"] = vars(intervals) | {"quantiles": encode_forest(intervals.quantiles)}
    body = json.dumps(document, separators=(",", ":"), allow_nan=False).encode()[:-1]
    return body + seal(body)


def encode_forest(forest: Forest) -> dict[str, Any]:
    """All of it but its intervals."""
    return {
        "objective": encode_objective(forest.objective),
        "columns": [encode_column(column) for column in forest.columns],
        "base_scores": forest.base_scores,
        "trees": [encode_tree(tree) for tree in forest.trees],
    }


def encode_objective(objective: Objective) -> dict[str, Any]:
    """Its fields, less `target_names` if there are none."""
    return {key: x for key, x in objective._asdict().items() if (key, x) != ("target_names", ())}


def encode_column(column: Column) -> dict[str, Any]:
    """Its fields, less a `reading` that is plain."""
    return {key: x for key, x in column._asdict().items() if (key, x) != ("reading", "plain")}


def encode_tree(tree: Tree) -> dict[str, Any]:
    """A list for each field of the nodes. `value` has one for each of the tree's outputs."""
    fields: dict[str, Any] = dict(zip(Node._fields, zip(*tree.nodes, strict=True), strict=True))
    fields["threshold"] = [repr(x) if math.isinf(x) else x for x in fields["threshold"]]
    fields["value"] = list(tree.values)
    return {
        "rate": tree.rate,
        "outputs": list(tree.outputs),
        "sets": list(map(sorted, tree.sets)),
        **fields,
    }


def seal(body: bytes) -> bytes:
    """The last member of the document: the checksum of every byte before it."""
    return f',"sha256":"{hashlib.sha256(body).hexdigest()}"}}'.encode()


def decode(
    content: bytes, parse: Callable[[bytes], Any] = json.loads, pack: Packer | None = None
) -> Forest:
    """The forest in a file's content. A backend may bring a faster `parse` and `pack_nodes`."""
    try:
        document = parse(content)
    except (ValueError, RecursionError):
        raise ValueError("it is not JSON, or it is cut off") from None
    require(isinstance(document, dict) and document.get("format") == FORMAT, "it is not bonsai's")
    version = document.get("version")
    require(version == VERSION, f"its format version is {version!r:.20}, and we read {VERSION}")
    content = content.strip()
    is_sealed = content[-SEAL_LENGTH:] == seal(content[:-SEAL_LENGTH])
    require(is_sealed, "its checksum does not match, so it was edited or damaged")
    try:
        return decode_document(document, pack)
    except (KeyError, TypeError, AttributeError) as problem:
        raise ValueError(f"a field is missing or malformed ({problem})") from None


def decode_document(document: dict[str, Any], pack: Packer | None) -> Forest:
    """The forest in a parsed file, with its intervals if it has any."""
    others = ("format", "version", "intervals", "sha256")
    forest = decode_forest({key: x for key, x in document.items() if key not in others}, pack)
    if "intervals" not in document:
        return forest
    return replace(forest, intervals=decode_intervals(document["intervals"], forest, pack))


def decode_intervals(fields: dict[str, Any], forest: Forest, pack: Packer | None) -> Intervals:
    """The calibration of a forest."""
    require_keys(fields, "quantiles least_arm stretches")
    quantiles, least_arm = decode_forest(fields["quantiles"], pack), fields["least_arm"]
    stretches = tuple(fields["stretches"])
    require(
        (forest.objective.n_outputs, len(quantiles.objective.quantile_alpha)) == (1, 2)
        and quantiles.objective.name == "quantile"
        and [one.name for one in quantiles.columns] == [one.name for one in forest.columns]
        and all(is_float(x, limits.LEAF) and x >= 0.0 for x in (least_arm, *stretches))
        and least_arm > 0.0
        and len(stretches) > 0
        and stretches == tuple(sorted(stretches)),
        "its intervals are bad",
    )
    return Intervals(quantiles, least_arm, stretches)


def decode_forest(document: dict[str, Any], pack: Packer | None) -> Forest:
    """All of a forest but its intervals."""
    require_keys(document, "objective columns base_scores trees")
    objective = decode_objective(Objective(**document["objective"]))
    columns = tuple(decode_column(Column(**column)) for column in document["columns"])
    require(0 < len(columns) <= limits.COLUMNS, "it has no columns, or too many")
    require(len({column.name for column in columns}) == len(columns), "two columns share a name")
    base_scores = tuple(document["base_scores"])
    n_outputs = len(base_scores)
    require(n_outputs == objective.n_outputs > 0, "its outputs are not those of its objective")
    require(all(is_float(x, limits.LEAF) for x in base_scores), "its base score is out of range")
    require(len(document["trees"]) <= limits.TREES, "it has too many trees")
    trees = tuple(decode_tree(tree, columns, pack) for tree in document["trees"])
    require(are_whole_rounds(trees, n_outputs), "its trees do not make whole rounds")
    return Forest(objective, columns, base_scores, trees)


def are_whole_rounds(trees: Sequence[Tree], n_outputs: int) -> bool:
    """Whether each round is one tree for all outputs, or one for each in turn."""
    due = 0
    for tree in trees:
        if tree.output != due or tree.outputs not in (range(due, due + 1), range(n_outputs)):
            return False
        due = tree.outputs.stop % n_outputs
    return due == 0


def decode_objective(stored: Objective) -> Objective:
    """The objective, by the checks of the parameters."""
    settings = {key: x for key, x in stored._asdict().items() if (key, x) != ("classes", [])}
    n_targets, names = settings.pop("n_targets"), settings.pop("target_names")
    require(type(n_targets) is int and n_targets > 0, "its number of targets is bad")
    are_names = isinstance(names, list) and set(map(type, names)) == {str}
    is_one_each = are_names and 1 < n_targets == len(names) == len(set(names))
    require(names == () or is_one_each, "the names of its targets are bad")
    if stored.name == "custom":  # the function is not in the file, and no prediction needs it
        del settings["name"]
    checked = {key: read_setting(f"objective.{key}", x) for key, x in settings.items()}
    objective = stored._replace(classes=(), target_names=tuple(names))._replace(**checked)
    require(objective.name in CLASSIFIERS or not objective.classes, "its objective has no classes")
    check_count(objective)
    return objective


def decode_column(stored: Column) -> Column:
    """One column, with its categories."""
    name, precision, kind, values, reading = stored
    require(isinstance(name, str) and precision in ("float32", "float64"), "a column is bad")
    require(kind in get_args(Kind) and (kind == "category" or not values), "a column is bad")
    require(isinstance(values, list) and all(map(is_label, values)), "a category is bad")
    require(len(set(values)) == len(values) <= limits.CATEGORIES, "a category is bad")
    readings = ("catch_all",) if values else () if kind == "category" else WIDENING
    require(reading == "plain" or reading in readings, "a column's reading is bad")
    require(reading not in WIDENING or precision == "float64", "a column's reading is bad")
    return stored._replace(categories=tuple(map(as_category, values)))


def decode_tree(
    fields: dict[str, Any], columns: tuple[Column, ...], pack: Packer | None = None
) -> Tree:
    """One tree, safe for compiled code to walk."""
    require_keys(fields, " ".join(("rate", "outputs", "sets", *Node._fields)))
    outputs, values, thresholds = fields["outputs"], fields["value"], fields["threshold"]
    require(set(map(type, outputs)) == {int}, "a tree has no outputs")
    require(outputs == [*range(outputs[0], outputs[0] + len(values))], "a tree has other outputs")
    vectors = values if len(values) > 1 else []
    lists = fields | {
        "threshold": list(map(INFINITIES.get, thresholds, thresholds)),
        "value": [0.0] * len(thresholds) if vectors else values[0],
    }
    by_field = [lists[key] for key in Node._fields]
    require(len(set(map(len, [*vectors, *by_field]))) == 1, "a tree's lists are uneven")
    require(all(is_float(x, limits.LEAF) for one in vectors for x in one), BAD_NODE)
    packed = (pack or pack_nodes)(by_field, len(columns))
    require(are_sets_sound(fields, columns), "a set of categories is bad")
    rate = read_setting("booster.learning_rate", fields["rate"])
    tree = Tree(packed, rate, outputs[0], pack_sets(fields["sets"]))
    return tree.with_values(vectors) if vectors else tree


def pack_nodes(by_field: list[Any], n_columns: int) -> bytes:
    """`Tree.packed`, from a list for each field of the nodes."""
    nodes = list(map(Node, *by_field))
    require(all(is_sound(node, n_columns) for node in nodes), BAD_NODE)
    require(is_preorder(nodes), "a tree's nodes do not form a tree, or it is too deep")
    return b"".join(NODE_LAYOUT.pack(*node) for node in nodes)


def are_sets_sound(lists: dict[str, Any], columns: tuple[Column, ...]) -> bool:
    """Whether the splits of category columns, and no other nodes, have the sets in their order."""
    features, places, sets = lists["feature"], lists["category_set"], lists["sets"]
    coded = {f for f in set(features) if f >= 0 and columns[f].kind == "category"}
    owners = [index for index, feature in enumerate(features) if feature in coded] if coded else []
    if not len(owners) == len(sets) == len(places) - places.count(-1):
        return False
    return all(
        places[owner] == place
        and not lists["missing_left"][owner]
        and set(map(type, codes)) == {int}
        and codes == sorted(set(codes))
        and 0 <= codes[0] <= codes[-1] < len(columns[features[owner]].categories)
        for place, (owner, codes) in enumerate(zip(owners, sets, strict=True))
    )


def is_float(value: Any, limit: float) -> bool:
    """Whether this is a float within ±limit. NaN is not."""
    return type(value) is float and abs(value) <= limit


def is_sound(node: Node, n_columns: int) -> bool:
    """Whether each field has its type and range."""
    return (
        is_float(node.threshold, math.inf)
        and is_float(node.gain, 1e308)
        and is_float(node.value, limits.LEAF)
        and is_float(node.hessian, 1e308)
        and type(node.missing_left) is bool
        and type(node.cover) is type(node.feature) is type(node.left) is type(node.right) is int
        and type(node.category_set) is int
        and -1 <= node.category_set < 2**31
        and 0 <= node.cover < 2**63
        and -1 <= node.feature < n_columns
        and (not node.is_leaf or node.left == node.right == -1)
    )


def is_preorder(nodes: list[Node]) -> bool:
    """Whether a walk from the root meets each node once, in order, within the depth limit."""
    waiting = [(0, 0)]
    for index, node in enumerate(nodes):
        if not waiting:
            return False
        expected, depth = waiting.pop()
        if expected != index or depth > limits.DEPTH:
            return False
        if not node.is_leaf:
            waiting += [(node.right, depth + 1), (node.left, depth + 1)]
    return not waiting


def require(condition: bool, otherwise: str) -> None:
    """Refuse the file, with the reason."""
    if not condition:
        raise ValueError(otherwise)


def require_keys(members: dict[str, Any], expected: str) -> None:
    """A member that we do not know may change what the model means, so it is never skipped."""
    odd = sorted(members.keys() ^ set(expected.split()))
    require(not odd, f"the fields {odd!r:.100} are missing or unknown")


def read_forest(path: str | os.PathLike[str], decode: Callable[[bytes], Forest] = decode) -> Forest:
    """The forest in a file. Another `decode` reads another format."""
    try:
        with Path(path).open("rb") as file:
            size = os.fstat(file.fileno()).st_size
            check_size(size)
            return decode(file.read(size or limits.FILE_BYTES))  # a pipe reports no size
    except ValueError as problem:
        raise ValueError(f"cannot load the model file {os.fspath(path)!r}: {problem}") from None


def check_size(size: int) -> None:
    """What could not be loaded is not saved either."""
    limit = limits.FILE_BYTES
    require(size <= limit, f"a model file of {size:,} bytes is too large; the limit is {limit:,}")


def write_atomically(path: str | os.PathLike[str], content: bytes) -> None:
    """Replace a file by a model's bytes, if they could be loaded again."""
    check_size(len(content))
    with replacing(path) as file:
        file.write(content)
