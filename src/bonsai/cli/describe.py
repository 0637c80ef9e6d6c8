"""`bonsai dump`, `importance`, `info` and `params`."""

import platform
import sys
from pathlib import Path
from typing import Any

from bonsai import __version__
from bonsai.cli.messages import show, spelt
from bonsai.reference.params import FIELDS


def show_trees(path: Path) -> None:
    from bonsai import load

    sys.stdout.writelines(load(path).dump().splitlines(keepends=True))


def show_importance(path: Path, kind: str, as_json: bool) -> None:
    from bonsai import load

    model = load(path)
    pairs = zip(model.feature_names, model.feature_importance(kind).tolist(), strict=True)
    show(dict(sorted(pairs, key=lambda pair: -pair[1])), as_json)


def show_info(path: Path | None, as_json: bool) -> None:
    show(summary(path) if path else installation(), as_json)


def summary(path: Path) -> dict[str, Any]:
    from bonsai import load

    forest = load(path).forest
    classes, outputs = list(forest.objective.classes), forest.objective.output_keys
    noun = "targets" if forest.objective.n_targets > 1 else "quantiles"
    return {
        "objective": forest.objective.name,
        **({"classes": classes} if classes else {}),
        **({noun: outputs} if len(outputs) > 1 else {}),
        **({"calibration_rows": len(forest.intervals.stretches)} if forest.intervals else {}),
        "rounds": forest.n_iters,
        "trees": len(forest.trees),
        "leaves": sum(node.is_leaf for tree in forest.trees for node in tree.nodes),
        "features": {column.name: column.kind for column in forest.columns},
    }


def installation() -> dict[str, Any]:
    from bonsai.fast.backends import NAMES, cpu_variants
    from bonsai.fast.cpu.threads import allowed_threads

    return {
        "version": __version__,
        "python": platform.python_version(),
        "backends": [name for name in NAMES if name != "auto" and can_run(name)],
        "instruction_set": cpu_variants()[-1].removeprefix("cpu-"),
        "threads": allowed_threads(),
    }


def can_run(backend: str) -> bool:
    """Whether a backend trains here. Only trying shows that of a card."""
    from bonsai.fast import train

    params = {"booster.n_iters": 1, "tree.min_data_in_leaf": 1}
    try:
        train(params, [[0.0], [1.0]], [0.0, 1.0], backend=backend)
    except (ImportError, ValueError, RuntimeError):
        return False
    return True


def show_params(as_json: bool) -> None:
    """Each parameter's range is in the words with which its reader refuses a value."""
    facts = {
        key: {"default": spec.default, "values": range_of(key)} for key, spec in FIELDS.items()
    }
    lines = {key: f"{spelt(x['default']):<10} {x['values']}" for key, x in facts.items()}
    show(facts if as_json else lines, as_json)


def range_of(key: str) -> str:
    try:
        FIELDS[key].metadata["read"](object())
    except ValueError as refusal:
        return str(refusal).removeprefix("must ").removeprefix("be ")
    return "any value"
