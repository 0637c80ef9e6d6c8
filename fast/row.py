"""One row as a table, for what no backend has a shorter way."""

import reprlib
from typing import Any

import numpy as np

from bonsai.fast.data import Loaded
from bonsai.fast.levels import from_levels
from bonsai.fast.table import Frame
from bonsai.reference.cells import is_sequence
from bonsai.reference.forest import Column
from bonsai.reference.schema import is_by_name


def as_table(row: Any, columns: tuple[Column, ...]) -> Any:
    """An `X` of this one row. Values with names are read as a frame's are."""
    if getattr(row, "ndim", 1) != 1 or not (is_sequence(row) or hasattr(row, "items")):
        raise ValueError(
            f"row must be a list, a flat array or a dict, not {reprlib.repr(row)}; "
            "predict takes tables"
        )
    if hasattr(row, "items"):
        return Loaded(named_cells([(str(name), cell) for name, cell in row.items()], columns))
    return row[None] if isinstance(row, np.ndarray) else [row]


def named_cells(cells: list[tuple[str, Any]], columns: tuple[Column, ...]) -> Frame:
    """A frame of one row. A value that the model does not want is left unread."""
    kinds = {column.name: column.kind for column in columns}
    if not is_by_name([name for name, _ in cells], columns):
        kinds = {name: "number" for name, _ in cells}
        kinds |= {name: column.kind for (name, _), column in zip(cells, columns, strict=False)}
    arrays, fields = [], []
    for name, cell in cells:
        values = [cell if name in kinds else None]
        try:
            array, field = from_levels(np.zeros(1, np.intp), values, kinds.get(name) == "category")
        except ValueError as problem:
            raise ValueError(f"column {name!r} {problem}") from None
        arrays.append(array)
        fields.append(field._replace(name=name))
    return Frame(arrays, tuple(fields), 1)
