"""`bonsai.train`."""

import os
from collections.abc import Iterable
from functools import partial
from typing import Any

import numpy as np

from bonsai.fast.backends import backend_named, checked_threads
from bonsai.fast.coarse import check_bins_suffice
from bonsai.fast.data import read_examples
from bonsai.fast.dataset import labelled, labelled_sets
from bonsai.fast.fingerprint import numbers_of
from bonsai.fast.model import Model
from bonsai.fast.progress import progress_bar
from bonsai.reference.boosting import Callback, Engine, boost, checked_callbacks
from bonsai.reference.checkpoint import checkpoint_at
from bonsai.reference.data import EvalSet
from bonsai.reference.job import InitModel, prepare
from bonsai.reference.params import GivenParams


def train(
    params: GivenParams,
    X: Any,
    y: Any = None,
    *,
    sample_weight: Any = None,
    offset: Any = None,
    group: Any = None,
    eval_set: Any = None,
    init_model: InitModel | None = None,
    callbacks: Iterable[Callback] = (),
    checkpoint: str | os.PathLike[str] | None = None,
    progress: bool | None = None,
    backend: str = "auto",
    n_threads: int | None = None,
) -> Model:
    """Fit gradient-boosted trees. Neither the backend nor the threads change a byte of the model.

    Args:
        params: A mapping or a list of pairs, such as `{"tree.max_depth": 8}`.
        X: Features, as a data frame, an array, a list of rows or a `Dataset`. NaN is missing.
        y: One label a row. A `Dataset` may bring these, and the next three.
        sample_weight: One weight a row. A row of weight zero counts as deleted.
        offset: One number a row that is added to its raw score, such as a log exposure.
        group: One query id a row, for `lambdarank`. A query's rows need not be adjacent.
        eval_set: An `(X, y)` pair, an `EvalSet`, or a list of those. Each is measured after every
            round, into `eval_history`. Early stopping follows the last.
        init_model: A model or a model file, to which `booster.n_iters` more rounds are added.
        callbacks: Functions that get a `Progress` after every round, and return True to stop.
        checkpoint: A file in which the fit keeps its rounds. If it is killed, the same call goes on
            from there, to the same model. The file is removed when the fit ends.
        progress: Whether to show a bar. By default a long fit does, in a terminal or a notebook.
        backend: `auto`, `cpu`, `cuda`, `mypyc` or `reference`. `cuda:1` names a card.
        n_threads: The most threads to use. By default, as many as this process is allowed.

    Raises:
        ValueError: A parameter or the data is wrong. The message names the key, column or row.
    """
    chosen, n_threads = backend_named(backend), checked_threads(n_threads)
    listeners = checked_callbacks(callbacks)
    given = labelled(EvalSet(X, y, sample_weight, offset, group))
    eval_set = labelled_sets(eval_set)
    job = prepare(partial(read_examples, chosen.mean), params, given, eval_set, init_model)
    check_bins_suffice(job)
    make_model = partial(Model, backend=backend)
    with (
        progress_bar(progress, job.plan.params.n_iters, job.init) as bar,
        checkpoint_at(checkpoint, job, numbers_of) as kept,
    ):

        def loop(engine: Engine) -> Model:
            return boost(job, engine, listeners + bar, make_model, np.array, kept)

        return chosen.fit(job, loop, n_threads)
