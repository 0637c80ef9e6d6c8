"""What the reference's `train` returns: a model that takes and gives lists."""

from collections.abc import Callable, Iterator
from copy import deepcopy
from typing import Any, NamedTuple

from bonsai.reference.data import EvalSet, Examples, read_examples, read_offsets
from bonsai.reference.evaluation import measuring_plan, report
from bonsai.reference.forest import Forest
from bonsai.reference.importance import importance
from bonsai.reference.intervals import interval, intervals_of, stretch_for
from bonsai.reference.job import read_evaluation
from bonsai.reference.model import BaseModel
from bonsai.reference.monitor import History, Measurer
from bonsai.reference.plan import Plan
from bonsai.reference.schema import conform
from bonsai.reference.table import Table, read_table

Predictions = list[float] | list[list[float]]


class Rules(NamedTuple):
    """The functions that take rows through a forest: the reference's, or their mypyc build."""

    predict: Callable[[Forest, Table, list[float], bool], Predictions]
    stages: Callable[[Forest, Table, list[float], bool], Iterator[Predictions]]
    leaves: Callable[[Forest, Table], list[list[int]]]
    contributions: Callable[[Forest, Table], list[list[list[float]]]]
    measurer: Callable[[Plan, Forest, Examples], Measurer]


class Model(BaseModel):
    """A model that predicts lists, by the reference's rules. `bonsai.Model` describes its calls."""

    def __init__(self, rules: Rules, forest: Forest, eval_history: History) -> None:
        super().__init__(forest, eval_history)
        self.rules = rules

    def predict(
        self, X: Any, *, raw: bool = False, offset: Any = None, n_iters: int | None = None
    ) -> Predictions:
        """One prediction a row, or one a class, in the label's scale unless `raw`."""
        forest = self.forest.first_rounds(self.rounds_to_use(n_iters))
        table, offsets = self.read(X, offset)
        return self.rules.predict(forest, table, offsets, bool(raw))

    def predict_interval(
        self, X: Any, coverage: float = 0.9, *, offset: Any = None
    ) -> list[list[float]]:
        """For each row, a low and a high end."""
        intervals = intervals_of(self.forest)
        stretch = stretch_for(intervals, coverage)
        errors: Any = Model(self.rules, intervals.quantiles, {}).predict(X)
        predictions: Any = self.predict(X, offset=offset)
        return [interval(self.forest, x, errors[row], stretch) for row, x in enumerate(predictions)]

    def staged_predict(
        self, X: Any, *, raw: bool = False, offset: Any = None
    ) -> Iterator[Predictions]:
        """The predictions after each round."""
        table, offsets = self.read(X, offset)
        return self.rules.stages(self.forest, table, offsets, bool(raw))

    def predict_leaf(self, X: Any) -> list[list[int]]:
        """For each row and tree, the index of the node at which the row arrives."""
        return self.rules.leaves(self.forest, self.read(X, None)[0])

    def pred_contribs(self, X: Any) -> list[list[float]] | list[list[list[float]]]:
        """For each row, and output if there are several: SHAP values, then the expected score."""
        totals = self.rules.contributions(self.forest, self.read(X, None)[0])
        return totals if len(self.forest.base_scores) > 1 else [row[0] for row in totals]

    def evaluate(
        self,
        X: Any,
        y: Any,
        *,
        metrics: Any = None,
        sample_weight: Any = None,
        offset: Any = None,
        group: Any = None,
    ) -> dict[str, float]:
        """Each metric by name, as `eval_history` would show it for these rows."""
        plan = measuring_plan(self.forest, metrics)
        given = EvalSet(X, y, sample_weight, offset, group)
        examples = read_evaluation(read_examples, given, plan)
        return report(plan, deepcopy, self.rules.measurer(plan, self.forest, examples))

    def feature_importance(self, kind: str = "gain") -> list[float]:
        """For each of `feature_names`, the total `gain`, `splits` or `cover` of its splits."""
        return importance(self.forest, kind)

    def read(self, X: Any, offset: Any) -> tuple[Table, list[float]]:
        """Rows in the model's columns, and their offsets. No rows suit any model."""
        self.check_offset(offset)
        table = read_table(X)
        offsets = read_offsets(offset, len(table.rows))
        return conform(table, self.forest.columns) if table.rows else table, offsets
