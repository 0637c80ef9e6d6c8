"""`train` and `load`: the reference put together."""

import os
from collections.abc import Iterable
from copy import deepcopy
from functools import partial
from typing import Any, Final

from bonsai.reference.boosting import Callback, boost, checked_callbacks
from bonsai.reference.checkpoint import checkpoint_at
from bonsai.reference.data import EvalSet, Examples, read_examples
from bonsai.reference.fingerprint import numbers_of
from bonsai.reference.forest import Forest
from bonsai.reference.job import InitModel, prepare
from bonsai.reference.list_model import Model, Rules
from bonsai.reference.model_file import read_forest
from bonsai.reference.monitor import Measurer
from bonsai.reference.params import GivenParams
from bonsai.reference.plan import Plan
from bonsai.reference.table import Table

from .contributions import contributions
from .engine import ReferenceEngine
from .predict import leaves, predict, stages


def measurer(plan: Plan, forest: Forest, examples: Examples) -> Measurer:
    """An engine with no rows to learn from, whose one evaluation set is at the forest's scores."""
    no_rows = Examples(Table([], examples.table.fields), [], [], [], [])
    engine = ReferenceEngine(plan, no_rows, [examples])
    engine.start(forest)
    return engine


RULES: Final = Rules(predict, stages, leaves, contributions, measurer)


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
    checkpoint: str | os.PathLike[str] | None = None,
) -> Model:
    """Fit a forest to a list of rows or an array. `bonsai.train` describes the arguments."""
    listeners = checked_callbacks(callbacks)
    given = EvalSet(X, y, sample_weight, offset, group)
    job = prepare(read_examples, params, given, eval_set, init_model)
    with checkpoint_at(checkpoint, job, numbers_of) as kept:
        engine = ReferenceEngine(job.plan, job.training, job.evaluation)
        return boost(job, engine, listeners, partial(Model, RULES), deepcopy, kept)


def load(path: str | os.PathLike[str]) -> Model:
    """Open a model file, whichever backend wrote it."""
    return Model(RULES, read_forest(path), {})
