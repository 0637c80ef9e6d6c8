"""Some of a table's rows, in a model's columns: to explain, to vary, and to show."""

from dataclasses import dataclass
from typing import Any, Final

import numpy as np

from bonsai.fast import Model
from bonsai.fast.data import Floats, Loaded, read_table
from bonsai.fast.table import Frame, Rows, Table, decoded
from bonsai.reference.cells import as_category
from bonsai.reference.forest import Category
from bonsai.reference.schema import Field, conform, positions_of

MOST_CELLS: Final = 1 << 24  # of a drawn sample's SHAP values: 128 MiB
LEAST_ROWS: Final = 16


@dataclass(frozen=True)
class Sample:
    """`cells` is rows × columns, as the trees see them: codes for categories, seconds for times."""

    model: Model
    given: Table
    cells: Floats
    precisions: tuple[Any, ...]

    @classmethod
    def of(cls, model: Model, X: Any, rows: Rows | None = None) -> "Sample":
        """All rows, or those at some positions."""
        given = filled_table(model, X)
        given = given if rows is None else given.subset(rows)
        table = conform(given, model.forest.columns)
        return cls(model, given, table.rows(slice(None)).astype(np.float64), table.precisions)

    @classmethod
    def drawn(cls, model: Model, X: Any, most_rows: int) -> "Sample":
        """Rows at random, and the same ones every time. A very wide table gives fewer."""
        table = filled_table(model, X)
        width = len(model.forest.columns) * len(model.forest.base_scores)
        size = min(table.n_rows, most_rows, max(LEAST_ROWS, MOST_CELLS // width))
        rows = np.random.default_rng(0).choice(table.n_rows, size, replace=False)
        return cls.of(model, Loaded(table), np.sort(rows))

    def contributions(self, n_threads: int | None) -> Floats:
        """`pred_contribs`, as rows × outputs × (columns + 1) even if there is one output."""
        totals = self.model.pred_contribs(Loaded(self.given), n_threads=n_threads)
        return totals.reshape(len(totals), -1, totals.shape[-1])

    def mean_predictions(self, place: int, values: Floats, raw: bool, n_threads: int | None) -> Any:
        """Values × outputs: the mean prediction when one column holds that value in all rows."""
        arrays, fields = map(list, zip(*map(self.as_read, range(self.cells.shape[1])), strict=True))
        means = []
        for value in values:
            arrays[place], _ = self.as_read(place, np.full(len(self.cells), value))
            table = Loaded(Frame(arrays, tuple(fields), len(self.cells)))
            means.append(self.model.predict(table, raw=raw, n_threads=n_threads).mean(axis=0))
        return np.reshape(means, (len(values), -1))

    def as_read(self, place: int, cells: Floats | None = None) -> tuple[Any, Field]:
        """A column's cells, or others in their stead, as if they had come in a frame."""
        column, precision = self.model.forest.columns[place], self.precisions[place]
        cells = self.cells[:, place] if cells is None else cells
        field = Field(column.name, precision, column.kind, column.categories)
        if column.kind == "category":
            return np.nan_to_num(cells, nan=-1).astype(np.int32), field
        return cells.astype(precision), field

    def categories(self) -> dict[int, list[Category | None]]:
        """For each column of categories, the user's own values, even those that have no code."""
        columns = self.model.forest.columns
        return {
            place: own_values(self.given, position)
            for place, position in enumerate(positions_of(self.given.fields, columns))
            if columns[place].kind == "category"
        }


def filled_table(model: Model, X: Any) -> Table:
    table = read_table(X, model.forest.columns)
    if table.n_rows == 0:
        raise ValueError("X has no rows to explain")
    return table


def own_values(table: Table, position: int) -> list[Category | None]:
    field, stored = table.fields[position], table.stored(position)[table.among_stored(slice(None))]
    if field.is_coded:
        return [x if x == x else None for x in decoded(stored, field.levels, object)]
    return [as_category(x, field.precision) if x == x else None for x in stored.tolist()]
