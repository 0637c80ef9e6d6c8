"""The reference, showing no more than the gate may ask of a backend."""

from types import SimpleNamespace

from bonsai import reference
from bonsai.reference.params import parse_params

REFUSES = {"tree.splitter": "exact", "booster.metrics": "callable"}


def train(params, X, y, *, init_model=None, **arguments):
    if dict(params).get("tree.splitter") == "exact":
        raise ValueError("this backend does not have tree.splitter = exact")
    if any(metric.function for metric in parse_params(params).metrics or ()):
        raise ValueError("this backend takes no function in booster.metrics")
    init = getattr(init_model, "wrapped", init_model)
    model = reference.train(params, X, y, init_model=init, **arguments)
    shown = ("predict", "dump", "to_bytes", "save", "eval_history")
    return SimpleNamespace(wrapped=model, **{name: getattr(model, name) for name in shown})
