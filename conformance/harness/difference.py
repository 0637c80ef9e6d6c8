"""Where two runs first part ways."""

import json

import numpy as np

from .script import script

# Causes before effects: a node's rows, then its question, then what follows from those.
NODE_FIELDS = ("cover", "hessian", "feature", "threshold", "set", "missing_left", "gain", "value")
SCRIPT_HEADING = "This script repeats it:\n\n"


def assert_same(expected, actual):
    """Two runs must agree in every bit. A failure says where, and how to repeat it."""
    __tracebackhide__ = True
    try:
        if difference := first_difference(expected, actual):
            raise AssertionError(f"{actual.backend} differs from {expected.backend}: {difference}")
    except Exception as failure:
        failure.add_note(SCRIPT_HEADING + script(expected, actual))
        raise


def first_difference(expected, actual):
    """In the model, else in the metrics, else in the predictions. None if there is none."""
    return (
        model_difference(expected.content, actual.content)
        or differ("eval_history", expected.model.eval_history, actual.model.eval_history)
        or prediction_difference(expected.predictions, actual.predictions)
    )


def model_difference(expected, actual):
    """The first tree, node and field in which two model files differ."""
    if expected == actual:
        return None
    ours, theirs = json.loads(expected), json.loads(actual)
    for key in ("objective", "columns", "base_scores"):
        if difference := differ(key, ours[key], theirs.get(key)):
            return difference
    for index, trees in enumerate(zip(ours["trees"], theirs.get("trees", []), strict=False)):
        if difference := tree_difference(*trees):
            n_outputs = len(ours["base_scores"])
            where = " (round {}, output {})".format(*divmod(index, n_outputs))
            return f"tree {index}{where if n_outputs > 1 else ''}, {difference}"
    unsealed = {"sha256": None}
    return differ("model", ours | unsealed, theirs | unsealed) or spelling(expected, actual)


def tree_difference(expected, actual):
    """Nodes are in preorder. A child's index also moves when a later node differs, so it waits."""
    if difference := differ("outputs", expected["outputs"], actual["outputs"]):
        return difference
    for index, nodes in enumerate(zip(nodes_of(expected), nodes_of(actual), strict=False)):
        for name, *values in zip(NODE_FIELDS, *nodes, strict=True):
            if difference := differ(f"node {index}, {name}", *values):
                return difference
    return None


def nodes_of(tree):
    """Each node's fields, with its set's codes and a value for each of the tree's outputs."""
    fields = tree | {"value": list(map(list, zip(*tree["value"], strict=True)))}
    sets = dict(enumerate(tree["sets"]))
    fields["set"] = [sets.get(place, []) for place in tree["category_set"]]
    return zip(*(fields[name] for name in NODE_FIELDS), strict=True)


def spelling(expected, actual):
    """The first byte that differs between two files with the same values."""
    pairs = enumerate(zip(expected, actual, strict=False))
    at = next((i for i, (a, b) in pairs if a != b), min(len(expected), len(actual)))
    return f"byte {at}: expected {expected[at : at + 40]!r}, got {actual[at : at + 40]!r}"


def prediction_difference(expected, actual):
    """The first prediction and row whose bits differ."""
    for index, (ours, theirs) in enumerate(zip(expected, actual, strict=True)):
        if (ours.dtype, ours.shape, ours.tobytes()) != (
            theirs.dtype,
            theirs.shape,
            theirs.tobytes(),
        ):
            place = f"prediction {index}, row"
            kinds = f"prediction {index}: expected {ours.dtype}, got {theirs.dtype}"
            return differ(place, ours.tolist(), theirs.tolist()) or kinds
    return None


def differ(place, expected, actual):
    """The first difference between two nests of dictionaries, lists and scalars."""
    if isinstance(expected, dict) and isinstance(actual, dict):
        parts = (
            (f"{place}.{key}", expected[key], actual[key]) for key in expected if key in actual
        )
        outlines = (f"{place}, keys", ", ".join(expected), ", ".join(actual))
    elif isinstance(expected, list) and isinstance(actual, list):
        pairs = enumerate(zip(expected, actual, strict=False))
        parts = ((f"{place}[{index}]", *pair) for index, pair in pairs)
        outlines = (f"{place}, length", len(expected), len(actual))
    else:
        ours, theirs = shown(expected), shown(actual)
        return None if ours == theirs else f"{place}: expected {ours}, got {theirs}"
    return next(filter(None, (differ(*part) for part in parts)), None) or differ(*outlines)


def shown(value):
    """A float in hex, which shows every bit, and in decimal."""
    if isinstance(value, float | np.floating):
        return f"{float(value).hex()} ({float(value)!r})"
    return repr(value)
