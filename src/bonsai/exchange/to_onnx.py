"""A forest as an ONNX graph: categories to codes, one `TreeEnsemble` in float64, and the link."""

import math
from collections import defaultdict
from collections.abc import Sequence
from typing import Any, Final

import numpy as np

try:
    import onnx
    from onnx import TensorProto, helper, numpy_helper
except ImportError:
    raise ImportError("ONNX export needs onnx: pip install 'bonsai-boost[onnx]'") from None

from bonsai import __version__
from bonsai.exchange import adapt, note
from bonsai.reference.forest import Column, Forest, Node, Objective
from bonsai.reference.model_file import require
from bonsai.reference.objectives import SCORE_LIMIT
from bonsai.reference.params import LOG_LINKED
from bonsai.reference.schema import NEAR_ZERO, code_of_others

ML: Final = "ai.onnx.ml"
OPSETS: Final = {"": 21, ML: 5}
IR_VERSION: Final = 10  # that which came with those, so that the runtimes since then open the file
AT_MOST: Final = 0  # a split's modes, BRANCH_LEQ and BRANCH_MEMBER
MEMBER: Final = 6


class Graph:
    """A graph as it is built. Its values are passed around by name."""

    def __init__(self) -> None:
        self.names: set[str] = set()
        self.nodes: list[onnx.NodeProto] = []
        self.inputs: list[onnx.ValueInfoProto] = []

    def input(self, name: str, kind: int, *shape: int) -> str:
        self.names.add(name)
        self.inputs.append(helper.make_tensor_value_info(name, kind, ["rows", *shape]))
        return name

    def unused(self, name: str) -> str:
        """The name, with underscores after it if an input has taken it."""
        while name in self.names:
            name += "_"
        return name

    def apply(self, operator: str, *inputs: str, n_outputs: int = 1, **attributes: Any) -> str:
        """The first output of a new node."""
        names = [self.unused(f"{operator}_{len(self.nodes)}_{k}") for k in range(n_outputs)]
        self.nodes.append(helper.make_node(operator, inputs, names, **attributes))
        return names[0]

    def constant(self, values: Any, dtype: type = np.float64) -> str:
        return self.apply("Constant", value=tensor(values, dtype))

    def output(self, name: str, value: str, n_columns: int) -> onnx.ValueInfoProto:
        """A table as one of the graph's outputs, which is a vector if it has one column."""
        shape, name = [n_columns] * (n_columns > 1), self.unused(name)
        inputs = [value, self.constant([-1, *shape], np.int64)]
        self.nodes.append(helper.make_node("Reshape", inputs, [name]))
        return helper.make_tensor_value_info(name, TensorProto.DOUBLE, ["rows", *shape])


def tensor(values: Any, dtype: type = np.float64) -> TensorProto:
    return numpy_helper.from_array(np.array(values, dtype))


def encode(forest: Forest) -> bytes:
    graph, n_outputs = Graph(), len(forest.base_scores)
    features = add_features(graph, forest.columns)
    raw = graph.apply("TreeEnsemble", features, domain=ML, **ensemble_of(forest))
    outputs = [
        graph.output("prediction", add_link(graph, raw, forest.objective), n_outputs),
        graph.output("raw", raw, n_outputs),
    ]
    model = helper.make_model(
        helper.make_graph(graph.nodes, "bonsai", graph.inputs, outputs),
        opset_imports=[helper.make_opsetid(*pair) for pair in OPSETS.items()],
        ir_version=IR_VERSION,
        producer_name="bonsai",
        producer_version=__version__,
    )
    helper.set_model_props(model, {note.KEY: note.note_of(forest)})
    return bytes(model.SerializeToString())


def add_features(graph: Graph, columns: Sequence[Column]) -> str:
    """The table that the trees see: from one matrix, or with categories from an input a column."""
    if any(column.kind == "category" for column in columns):
        require(all(column.name for column in columns), "an input needs a name, and one has none")
        inputs = [graph.input(column.name, type_of(column)) for column in columns]
        axis = graph.constant([1], np.int64)
        vectors = (add_codes(graph, *pair) for pair in zip(inputs, columns, strict=True))
        table = graph.apply("Concat", *(graph.apply("Unsqueeze", x, axis) for x in vectors), axis=1)
    else:
        kind = (
            TensorProto.DOUBLE if TensorProto.DOUBLE in map(type_of, columns) else TensorProto.FLOAT
        )
        table = graph.apply("Cast", graph.input("X", kind, len(columns)), to=TensorProto.DOUBLE)
    bounds = [NEAR_ZERO if column.reading == "zero_missing" else -1.0 for column in columns]
    if NEAR_ZERO not in bounds:
        return table
    is_kept = graph.apply("Greater", graph.apply("Abs", table), graph.constant(bounds))
    return graph.apply("Where", is_kept, table, graph.constant(math.nan))


def type_of(column: Column) -> int:
    """The type of a column's input. Numbers are floats, so that NaN can say that one is missing."""
    values, reason = column.categories, f"the categories of column {column.name!r} are"
    if column.kind != "category":
        return TensorProto.FLOAT if column.precision == "float32" else TensorProto.DOUBLE
    if adapt.has_text(column) or not values:
        require(all(isinstance(x, str) for x in values), f"{reason} both text and numbers")
        return TensorProto.STRING
    if all(isinstance(x, float) or abs(int(x)) < 2**53 for x in values):
        return TensorProto.DOUBLE
    is_int64 = all(isinstance(x, int) and -(2**63) <= x < 2**63 for x in values)
    require(is_int64, f"{reason} neither all float64 nor all int64")
    return TensorProto.INT64


def add_codes(graph: Graph, values: str, column: Column) -> str:
    """A column in float64: its numbers, or its codes with −1, which is in no set, for missing."""
    if column.kind == "category":
        kind, other = type_of(column), code_of_others(column)
        codes = {value: code for code, value in enumerate(column.categories)} or {"": -1}
        if column.reading == "catch_all":
            codes[math.nan] = -1
        values = graph.apply(
            "LabelEncoder",
            values,
            domain=ML,
            keys_tensor=tensor(list(codes), helper.tensor_dtype_to_np_dtype(kind).type),
            values_tensor=tensor(list(codes.values()), np.int64),
            default_tensor=tensor([-1 if math.isnan(other) else other], np.int64),
        )
    return graph.apply("Cast", values, to=TensorProto.DOUBLE)


def ensemble_of(forest: Forest) -> dict[str, Any]:
    """The attributes of `TreeEnsemble`, which numbers the forest's splits and leaves apart."""
    lists: dict[str, list[Any]] = defaultdict(list)
    for tree in adapt.plain_trees(forest):
        nodes = tree.nodes
        if len(nodes) == 1:  # a root must be a split
            nodes = (Node(feature=0, left=1, right=2), nodes[0], nodes[0])
        counts = [len(lists["nodes_modes"]), len(lists["leaf_weights"])]
        lists["tree_roots"].append(counts[0])
        numbers = []
        for node in nodes:
            numbers.append(counts[node.is_leaf])
            counts[node.is_leaf] += 1
        for node in nodes:
            if node.is_leaf:
                entries = {"leaf_weights": node.value, "leaf_targetids": tree.output}
            else:
                entries = {
                    "nodes_modes": AT_MOST if node.category_set < 0 else MEMBER,
                    "nodes_featureids": node.feature,
                    "nodes_splits": adapt.for_float64(node.threshold, forest.columns[node.feature]),
                    "nodes_missing_value_tracks_true": int(node.missing_left),
                    "nodes_truenodeids": numbers[node.left],
                    "nodes_trueleafs": int(nodes[node.left].is_leaf),
                    "nodes_falsenodeids": numbers[node.right],
                    "nodes_falseleafs": int(nodes[node.right].is_leaf),
                }
            for key, entry in entries.items():
                lists[key].append(entry)
        for members in tree.sets:
            lists["membership_values"] += [*sorted(members), math.nan]
    floats = lists.keys() & {"leaf_weights", "nodes_splits", "membership_values"}
    tensors = {key: tensor(lists[key]) for key in floats}
    tensors["nodes_modes"] = tensor(lists["nodes_modes"], np.uint8)
    return {**lists, **tensors, "n_targets": len(forest.base_scores)}


def add_link(graph: Graph, raw: str, objective: Objective) -> str:
    """`predict.linked`."""
    if objective.name == "logloss":
        return graph.apply("Sigmoid", raw)
    if objective.name == "softmax":
        return graph.apply("Softmax", raw, axis=1)
    if objective.name in LOG_LINKED:
        bounds = graph.constant(-SCORE_LIMIT), graph.constant(SCORE_LIMIT)
        return graph.apply("Exp", graph.apply("Clip", raw, *bounds))
    if adapt.sorts_outputs(objective):
        count = graph.constant([objective.n_outputs], np.int64)
        return graph.apply("TopK", raw, count, n_outputs=2, axis=1, largest=0)
    return raw
