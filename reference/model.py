"""What all models have: a forest that can describe, show and save itself."""

import os
from typing import Any

from bonsai.reference.classes import check_offset
from bonsai.reference.dump import dump
from bonsai.reference.forest import Category, Forest
from bonsai.reference.model_file import encode, write_atomically
from bonsai.reference.monitor import History
from bonsai.reference.parsing import to_integer


class BaseModel:
    """All of a model but the calls that take rows, which each backend brings."""

    def __init__(self, forest: Forest, eval_history: History) -> None:
        self.forest = forest
        self.eval_history = eval_history

    def __repr__(self) -> str:
        shape = f"{len(self.forest.trees)} trees on {len(self.forest.columns)} features"
        return f"<bonsai model: {self.forest.objective.name}, {shape}>"

    @property
    def n_iters(self) -> int:
        """The number of boosting rounds in the model."""
        return self.forest.n_iters

    @property
    def feature_names(self) -> list[str]:
        """The columns' names. Those of an array are `f0`, `f1` and so on."""
        return [column.name for column in self.forest.columns]

    @property
    def classes(self) -> list[Category]:
        """The labels in the order of the probabilities. `logloss` predicts that of the second."""
        objective = self.forest.objective
        return list(objective.classes or ((0, 1) if objective.name == "logloss" else ()))

    @property
    def target_names(self) -> list[str]:
        """The names of several targets, in the order of the predictions, if `y` had any."""
        return list(self.forest.objective.target_names)

    def dump(self) -> str:
        """The trees as text."""
        return dump(self.forest)

    def to_bytes(self) -> bytes:
        """The model file's content: the same bytes from every backend, on every machine."""
        return encode(self.forest)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model file. A file that is already there stays whole until the new one is."""
        write_atomically(path, self.to_bytes())

    def check_offset(self, offset: Any) -> None:
        check_offset(offset, self.forest.objective.name)

    def rounds_to_use(self, n_iters: int | None) -> int:
        """The checked `n_iters` of a prediction."""
        whole = self.n_iters if n_iters is None else to_integer(n_iters)
        if whole is None or not 0 <= whole <= self.n_iters:
            raise ValueError(
                f"n_iters is {n_iters!r}, but must be a whole number from 0 to {self.n_iters}"
            )
        return whole
