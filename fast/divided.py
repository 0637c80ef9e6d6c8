"""One process's part of a fit whose rows several hold: the usual engine and boosting loop."""

import re
from functools import partial
from operator import or_
from typing import Any, NamedTuple

import numpy as np

from bonsai.fast.backends import backend_named
from bonsai.fast.data import read_examples
from bonsai.fast.model import Model
from bonsai.fast.peers import Peers
from bonsai.fast.shared import shared_mean
from bonsai.fast.shares import Share, read_share
from bonsai.reference.boosting import Callback, Engine, Keeper, boost
from bonsai.reference.cells import as_category, in_order
from bonsai.reference.classes import CLASSIFIERS
from bonsai.reference.data import EvalSet
from bonsai.reference.job import InitModel, prepare
from bonsai.reference.params import Params, parse_params


class Terms(NamedTuple):
    """What is the same for all processes."""

    params: dict[str, Any]
    init_model: InitModel | None = None
    backend: str = "cpu"


def check_divisible(params: Params) -> None:
    """Refuse what needs rows side by side that may lie in different processes."""
    if params.splitter == "exact":
        raise ValueError("tree.splitter is 'exact', which needs all rows in one process")
    if params.function is not None:
        raise ValueError("objective.name is a function, which needs all rows in one process")


def fit_share(
    terms: Terms,
    sets: list[dict[int, EvalSet]],
    peers: Peers,
    n_threads: int | None,
    callbacks: list[Callback],
    keeper: Keeper | None = None,
) -> Model:
    """`sets` has this process's partitions of the training set, and then of each evaluation set."""
    given = []
    for index, partitions in enumerate(sets):
        try:
            given.append(read_share(partitions, peers))
        except ValueError as problem:
            raise ValueError(f"eval_set {index - 1}: {problem}" if index else problem) from None
    read = partial(read_examples, partial(shared_mean, peers))
    params = terms.params if terms.init_model else with_classes(terms.params, given[0].y, peers)
    try:
        job = prepare(read, params, given[0], given[1:], terms.init_model)
    except ValueError as problem:
        raise located(str(problem), [one.X.table for one in given]) from None

    def loop(engine: Engine) -> Model:
        return boost(job, engine, callbacks, Model, np.array, keeper)

    return backend_named(terms.backend).fit(job, loop, n_threads)


def with_classes(params: dict[str, Any], y: Any, peers: Peers) -> dict[str, Any]:
    """Where labels are text, the classes are those that any process has."""
    checked = parse_params(params)
    if checked.objective not in CLASSIFIERS or checked.classes:
        return params
    if not peers.merge(y.dtype == object and any(isinstance(x, str) for x in y.flat), or_):
        return params
    present = {as_category(x) for x in set(y.flat) - {None} if x == x}
    return params | {"objective.classes": in_order(peers.merge(present, or_))}


def located(message: str, shares: list[Share]) -> ValueError:
    """A complaint about one of this process's rows, with the row as the user can find it."""
    found = re.match(r"eval_set (\d+): ", message)
    share = shares[int(found[1]) + 1 if found else 0]
    by_row = r"^((?:eval_set \d+: )?(?:column \d+ of )?y holds .* in )row (\d+)"
    return ValueError(re.sub(by_row, lambda row: row[1] + share.place(int(row[2])), message))
