"""The reference, showing no more than the gate may ask of a backend."""

from types import SimpleNamespace

from bonsai import reference

REFUSES = {"tree.splitter": "exact"}


def train(params, X, y, *, init_model=None, **arguments):
    if dict(params).get("tree.splitter") == "exact":
        raise ValueError("this backend does not have tree.splitter = exact")
    init = getattr(init_model, "wrapped", init_model)
    model = reference.train(params, X, y, init_model=init, **arguments)
    shown = ("predict", "dump", "to_bytes", "save", "eval_history")
    return SimpleNamespace(wrapped=model, **{name: getattr(model, name) for name in shown})
