"""A checkpoint's bytes, which `docs/long-fits.md` describes. Reading builds plain values only.

The nodes stay packed, since spelling them as a model file does can take longer than growing them.
"""

import hashlib
import io
import json
import struct
from typing import Any, Final, NamedTuple

from bonsai.reference.forest import Tree
from bonsai.reference.job import D, Job
from bonsai.reference.model_file import are_whole_rounds, decode_tree, encode_tree, require
from bonsai.reference.monitor import History, Monitor

TITLE: Final = b"bonsai checkpoint 1\n"
SEAL_LENGTH: Final = hashlib.sha256().digest_size


class State(NamedTuple):
    """All that the rounds so far have added to a fit. The scores follow from the trees."""

    trees: list[Tree]  # without those of `init_model`
    history: History
    best_value: float | None
    best_n_iters: int


def heading(fingerprint: dict[str, str]) -> bytes:
    """How every checkpoint of one fit begins."""
    return TITLE + json.dumps(fingerprint).encode() + b"\n"


def encode(fingerprint: dict[str, str], state: State) -> bytes:
    """The heading, a line of JSON, the nodes, and the checksum of all those."""
    trees = [
        [len(t.packed), t.rate, t.output, [s.hex() for s in t.packed_sets], len(t.packed_vectors)]
        for t in state.trees
    ]
    line = json.dumps(state._asdict() | {"trees": trees}).encode() + b"\n"
    body = b"".join(
        [heading(fingerprint), line, *(t.packed + t.packed_vectors for t in state.trees)]
    )
    return body + hashlib.sha256(body).digest()


def decode(content: bytes, fingerprint: dict[str, str], job: Job[D]) -> State:
    """The state in a file that begins with the title, if it is whole and belongs to this fit."""
    body, seal = content[:-SEAL_LENGTH], content[-SEAL_LENGTH:]
    require(hashlib.sha256(body).digest() == seal, "it is cut off, edited or damaged")
    file = io.BytesIO(body.removeprefix(TITLE))
    try:
        theirs = json.loads(file.readline())
        for part, own in fingerprint.items():
            require(theirs.get(part) == own, f"it belongs to a fit with a different {part}")
        return decode_state(json.loads(file.readline()), file, job)
    except (LookupError, TypeError, AttributeError, RecursionError, struct.error) as problem:
        raise ValueError(f"a field is missing or malformed ({problem})") from None


def decode_state(fields: dict[str, Any], nodes: io.BytesIO, job: Job[D]) -> State:
    """The state, with its trees held to the checks of a model file."""
    plan, trees = job.plan, []
    for size, rate, output, sets, vectors_size in fields["trees"]:
        packed, packed_sets = nodes.read(size), tuple(map(bytes.fromhex, sets))
        unchecked = Tree(packed, rate, output, packed_sets, nodes.read(vectors_size))
        trees.append(decode_tree(encode_tree(unchecked), plan.columns))
    state = State(**fields)._replace(trees=trees)
    n_rounds = len(trees) // len(plan.round)
    is_whole = are_whole_rounds(trees, plan.objective.n_outputs)
    require(is_whole and n_rounds <= plan.params.n_iters, "its trees are not this fit's rounds")
    blank = Monitor(plan.metrics, len(job.evaluation), 0).history
    expected = {name: {key: [float] * n_rounds for key in blank[name]} for name in blank}
    found = {
        name: {key: list(map(type, curve)) for key, curve in curves.items()}
        for name, curves in state.history.items()
    }
    has_best = isinstance(state.best_value, float | None) and type(state.best_n_iters) is int
    require(found == expected and has_best, "its history is not that of its rounds")
    return state
