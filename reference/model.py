"""What `train` returns: a forest that can predict, show and save itself."""

import os
from collections.abc import Callable
from typing import Any

from bonsai.reference.data import Table, read_offsets, read_table
from bonsai.reference.dump import dump
from bonsai.reference.forest import Column, Forest
from bonsai.reference.model_file import encode, write_atomically
from bonsai.reference.parsing import to_integer

History = dict[str, dict[str, list[float]]]
Predictor = Callable[[Forest, Table, list[float], bool], list[float]]


class BaseModel:
    """All of a model but `predict`, which each backend brings."""

    def __init__(self, forest: Forest, eval_history: History) -> None:
        self.forest = forest
        self.eval_history = eval_history

    def __repr__(self) -> str:
        shape = f"{self.n_iters} trees on {len(self.forest.columns)} features"
        return f"<bonsai model: {self.forest.objective.name}, {shape}>"

    @property
    def n_iters(self) -> int:
        """The number of boosting rounds in the model."""
        return len(self.forest.trees)

    @property
    def feature_names(self) -> list[str]:
        """The columns' names: `f0`, `f1` and so on."""
        return [column.name for column in self.forest.columns]

    def dump(self) -> str:
        """The trees as text."""
        return dump(self.forest)

    def to_bytes(self) -> bytes:
        """The model file's content: the same bytes from every backend, on every machine."""
        return encode(self.forest)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model file. A file that is already there stays whole until the new one is."""
        write_atomically(path, self.to_bytes())

    def rounds_to_use(self, n_iters: int | None) -> int:
        """The checked `n_iters` of a prediction."""
        whole = self.n_iters if n_iters is None else to_integer(n_iters)
        if whole is None or not 0 <= whole <= self.n_iters:
            raise ValueError(
                f"n_iters is {n_iters!r}, but must be a whole number from 0 to {self.n_iters}"
            )
        return whole


class Model(BaseModel):
    """A model that predicts lists, by the reference's rules."""

    def __init__(self, predictor: Predictor, forest: Forest, eval_history: History) -> None:
        super().__init__(forest, eval_history)
        self.predictor = predictor

    def predict(
        self, X: Any, *, raw: bool = False, offset: Any = None, n_iters: int | None = None
    ) -> list[float]:
        """One prediction a row, in the label's scale unless `raw`, by the first `n_iters` trees."""
        forest = self.forest.with_trees(self.forest.trees[: self.rounds_to_use(n_iters)])
        table = read_table(X)
        if table.rows:
            check_width(len(table.precisions), forest.columns)
        offsets = read_offsets(offset, len(table.rows))
        return self.predictor(forest, table, offsets, bool(raw)) if table.rows else []


def check_width(n_columns: int, columns: tuple[Column, ...]) -> None:
    """A table must have the columns of training."""
    if n_columns != len(columns):
        raise ValueError(f"X has {n_columns} columns, but training had {len(columns)}")
