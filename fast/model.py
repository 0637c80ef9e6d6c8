"""`bonsai.Model`: a trained forest that predicts arrays."""

import os
from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from bonsai.fast.backends import backend_named, checked_threads
from bonsai.fast.data import Floats, Loaded, read_examples, read_offsets, read_table, shaped
from bonsai.fast.dataset import labelled
from bonsai.fast.intervals import intervals
from bonsai.fast.model_file import decode
from bonsai.fast.narrow import narrowed
from bonsai.fast.parts import in_parts
from bonsai.fast.protocol import Explainer, Leaves, Predictor, Shortcut
from bonsai.fast.row import as_table
from bonsai.fast.sparse import Sparse
from bonsai.fast.table import Grid, Rows, Table
from bonsai.reference.data import EvalSet
from bonsai.reference.evaluation import measuring_plan, report
from bonsai.reference.forest import Forest
from bonsai.reference.importance import importance
from bonsai.reference.intervals import intervals_of, stretch_for
from bonsai.reference.job import read_evaluation
from bonsai.reference.model import BaseModel
from bonsai.reference.model_file import read_forest
from bonsai.reference.monitor import History
from bonsai.reference.schema import conform


class Model(BaseModel):
    """A trained model. It predicts by the backend that trained it, and threads may share it.

    `chosen` is what `bonsai.auto.train` decided. Like `eval_history`, it is not in the model file.
    """

    def __init__(
        self,
        forest: Forest,
        eval_history: History,
        backend: str = "auto",
        chosen: dict[str, Any] | None = None,
    ) -> None:
        super().__init__(forest, eval_history)
        self.backend = backend
        self.chosen = chosen or {}

    @cached_property
    def predictor(self) -> Predictor:
        return backend_named(self.backend).predictor(self.forest)

    @cached_property
    def shortcut(self) -> Shortcut | None:
        return self.predictor.shortcut() if hasattr(self.predictor, "shortcut") else None

    @cached_property
    def explainer(self) -> Explainer:
        return backend_named(self.backend).explainer(self.forest)

    @cached_property
    def error_model(self) -> "Model":
        return Model(intervals_of(self.forest).quantiles, {}, self.backend)

    @cached_property
    def narrow(self) -> tuple[Rows, "Model"]:
        """The columns that the trees use, and the model of those alone."""
        used, trees = narrowed(self.forest.trees)
        columns = tuple(self.forest.columns[position] for position in used)
        return used, Model(replace(self.forest, columns=columns, trees=trees), {}, self.backend)

    def predict(
        self,
        X: Any,
        *,
        raw: bool = False,
        offset: Any = None,
        n_iters: int | None = None,
        n_threads: int | None = None,
    ) -> Floats:
        """One float64 for each row of `X`, in the label's scale: a probability under `logloss`.

        Under `softmax` a row has one for each of `classes`.
        `raw` gives the scores before the link, `offset` is added to those, and `n_iters` uses only
        the first rounds.
        """
        n_trees, n_threads = self.trees_to_use(n_iters), checked_threads(n_threads)
        shortcut = self.shortcut if offset is None else None
        if shortcut and (predictions := shortcut.table(X, n_trees, raw)) is not None:
            return predictions

        def predict_part(X: Any, offset: Any) -> Floats:
            model, table, offsets = self.read_for_trees(X, offset)
            if table.n_rows == 0:
                return shaped(np.empty((len(self.forest.base_scores), 0)))
            return model.predictor(table, offsets, n_trees, bool(raw), n_threads)

        return in_parts(predict_part, X, offset, self.forest)

    def predict_row(
        self,
        row: Any,
        *,
        raw: bool = False,
        offset: float | None = None,
        n_iters: int | None = None,
    ) -> float | Floats:
        """`predict` for one row: a list, a flat array, or a dict by column name.

        It gives a float, or an array where the model has several outputs.
        """
        n_trees, shortcut = self.trees_to_use(n_iters), self.shortcut if offset is None else None
        if shortcut and (prediction := shortcut.row(row, n_trees, raw)) is not None:
            return prediction
        X, offsets = as_table(row, self.forest.columns), None if offset is None else [offset]
        (prediction,) = self.predict(X, raw=raw, offset=offsets, n_iters=n_iters)
        return float(prediction) if np.ndim(prediction) == 0 else prediction

    def predict_interval(
        self, X: Any, coverage: float = 0.9, *, offset: Any = None, n_threads: int | None = None
    ) -> Floats:
        """A low and a high column, between which `coverage` of new rows' labels fall.

        The model must have been fitted with intervals.
        """
        stretch = stretch_for(intervals_of(self.forest), coverage)
        X = Loaded(read_table(X, self.forest.columns))
        predictions = self.predict(X, offset=offset, n_threads=n_threads)
        errors = self.error_model.predict(X, n_threads=n_threads)
        return intervals(self.forest, predictions, errors, stretch)

    def staged_predict(
        self, X: Any, *, raw: bool = False, offset: Any = None, n_threads: int | None = None
    ) -> Iterator[Floats]:
        """`predict(X, n_iters=k)` for k = 1, 2, ..., each an array of its own.

        Every tree is walked once. `X` is checked at once, but read as the rounds are asked for.
        """
        n_outputs, n_threads = len(self.forest.base_scores), checked_threads(n_threads)
        model, table, offsets = self.read_for_trees(X, offset)
        if table.n_rows == 0:
            return (shaped(np.empty((n_outputs, 0))) for _ in range(self.n_iters))
        return model.predictor.stages(table, offsets, bool(raw), n_threads)

    def predict_leaf(self, X: Any, *, n_threads: int | None = None) -> Leaves:
        """For each row and tree, the index of the row's leaf among the tree's nodes, as int32."""
        n_threads, (model, table, _) = checked_threads(n_threads), self.read_for_trees(X, None)
        if table.n_rows == 0:
            return np.empty((0, len(self.forest.trees)), np.int32)
        return model.predictor.leaves(table, n_threads)

    def pred_contribs(self, X: Any, *, n_threads: int | None = None) -> Floats:
        """Each row's SHAP values, one for each of `feature_names`, and then the expected raw score.

        They add up to the row's raw score. With several outputs the shape is rows × outputs ×
        (columns + 1).
        """
        n_threads, (table, _) = checked_threads(n_threads), self.read(X, None)
        shape = len(self.forest.base_scores), len(self.forest.columns) + 1
        totals = self.explainer(table, n_threads) if table.n_rows else np.empty((0, *shape))
        return totals if shape[0] > 1 else totals[:, 0]

    def evaluate(
        self,
        X: Any,
        y: Any = None,
        *,
        metrics: Any = None,
        sample_weight: Any = None,
        offset: Any = None,
        group: Any = None,
        n_threads: int | None = None,
    ) -> dict[str, float]:
        """Each metric by name, with the bits that `eval_history` would show for these rows.

        `metrics` takes what `booster.metrics` does, and is by default the objective's own.
        """
        backend, n_threads = backend_named(self.backend), checked_threads(n_threads)
        plan = measuring_plan(self.forest, metrics)
        given = labelled(EvalSet(X, y, sample_weight, offset, group), "evaluate")
        examples = read_evaluation(partial(read_examples, backend.mean), given, plan)
        measure = partial(report, plan, np.array)
        return backend.evaluate(plan, self.forest, examples, measure, n_threads)

    def feature_importance(self, kind: str = "gain") -> Floats:
        """For each of `feature_names`, the total `gain`, `splits` or `cover` of its splits."""
        return np.array(importance(self.forest, kind), np.float64)

    def trees_to_use(self, n_iters: int | None) -> int:
        return self.forest.round_ends[-1 if n_iters is None else self.rounds_to_use(n_iters)]

    def read(self, X: Any, offset: Any) -> tuple[Table, Floats | None]:
        """Rows in the model's columns, and their offsets. No rows suit any model."""
        self.check_offset(offset)
        table = read_table(X, self.forest.columns)
        offsets = read_offsets(offset, table.n_rows)
        is_ready = not table.n_rows or (type(table) is Grid and table.n_columns == self.plain_width)
        return table if is_ready else conform(table, self.forest.columns), offsets

    @cached_property
    def plain_width(self) -> int | None:
        """The number of columns, if all are numbers that an array gives as they are."""
        columns = self.forest.columns
        is_plain = all(column.kind == "number" and column.reading == "plain" for column in columns)
        return len(columns) if is_plain else None

    def read_for_trees(self, X: Any, offset: Any) -> tuple["Model", Table, Floats | None]:
        """`read`, and the model to ask. A sparse table keeps only the columns that are used."""
        model, table = self, read_table(X, self.forest.columns)
        if isinstance(table, Sparse) and table.n_rows:
            used, model = self.narrow
            table = table.taken(table.positions_of(self.forest.columns, used))
        return model, *model.read(Loaded(table), offset)

    def __reduce__(self) -> tuple[Any, ...]:
        """A pickle holds the model file, so it opens on any machine and in any later release."""
        return from_bytes, (self.to_bytes(), self.eval_history), {"chosen": self.chosen}


def from_bytes(content: bytes, eval_history: History) -> Model:
    """The model in a file's content. Pickles name this function, so it must stay where it is."""
    return Model(decode(content), eval_history)


def load(path: str | os.PathLike[str]) -> Model:
    """Open a model file, whichever backend wrote it."""
    return Model(read_forest(path, decode), {})
