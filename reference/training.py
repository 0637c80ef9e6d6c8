"""`train` and `load`: the reference put together."""

import os
from collections.abc import Iterable
from functools import partial
from typing import Any

from bonsai.reference.boosting import Callback, boost, checked_callbacks
from bonsai.reference.data import EvalSet, read_examples
from bonsai.reference.job import InitModel, prepare
from bonsai.reference.model import Model
from bonsai.reference.model_file import read_forest
from bonsai.reference.params import GivenParams

from .engine import ReferenceEngine
from .predict import predict


def train(
    params: GivenParams,
    X: Any,
    y: Any,
    *,
    sample_weight: Any = None,
    offset: Any = None,
    group: Any = None,
    eval_set: Any = None,
    init_model: InitModel | None = None,
    callbacks: Iterable[Callback] = (),
) -> Model:
    """Fit a forest to a list of rows or an array. `bonsai.train` describes the arguments."""
    listeners = checked_callbacks(callbacks)
    given = EvalSet(X, y, sample_weight, offset)
    job = prepare(read_examples, params, given, group, eval_set, init_model)
    engine = ReferenceEngine(job.plan, job.training, job.evaluation)
    return boost(job, engine, listeners, partial(Model, predict))


def load(path: str | os.PathLike[str]) -> Model:
    """Open a model file, whichever backend wrote it."""
    return Model(predict, read_forest(path), {})
