"""How a table's columns become a model's: which is which, and which categories each has."""

import math
from collections import Counter
from collections.abc import Collection, Sequence
from typing import Final, NamedTuple, Protocol, Self, TypeVar

from bonsai.reference import limits
from bonsai.reference.cells import in_order
from bonsai.reference.forest import Category, Column, Kind, Precision
from bonsai.reference.parsing import suggestion

HOLDS: Final = {"number": "numbers", "time": "dates", "duration": "durations"}
WIDENING: Final = ("widened", "zero_missing")
NEAR_ZERO: Final = 1.0000000180025095e-35  # the float32 1e-35, up to which LightGBM sees a zero


class Field(NamedTuple):
    """A column as the user gave it. Those of arrays and lists have no name."""

    name: str | None
    precision: Precision
    kind: Kind = "number"
    levels: Sequence[Category] = ()  # its values, in any order, if rows hold places in them
    first_text: tuple[int, str] | None = None  # a row and its value, for errors

    @property
    def is_coded(self) -> bool:
        """Numbers have levels too, where they are mixed with text or too large for a float."""
        return self.kind == "category" or len(self.levels) > 0


class AnyTable(Protocol):
    """What this module needs of a backend's table."""

    @property
    def fields(self) -> tuple[Field, ...]: ...

    def tally(self, position: int) -> dict[Category, int]:
        """How many rows have each value that is present in a column."""

    def select(self, positions: list[int], columns: tuple[Column, ...]) -> Self:
        """These columns, each by its `reading` in `columns`, and categories as their codes."""


T = TypeVar("T", bound=AnyTable)


def default_name(position: int) -> str:
    """The name of an array's column."""
    return f"f{position}"


def columns_of(table: AnyTable) -> tuple[Column, ...]:
    """The columns of a new model, before any are declared categorical and any category is known."""
    check_names_differ(table.fields)
    return tuple(
        Column(default_name(position), field.precision)
        if field.name is None
        else Column(field.name, field.precision, field.kind)
        for position, field in enumerate(table.fields)
    )


def check_names_differ(fields: Sequence[Field]) -> None:
    """Columns are matched by name, so two must not share one."""
    for name, count in Counter(field.name for field in fields).items():
        if name is not None and count > 1:
            raise ValueError(f"X has {count} columns named {name!r}; each needs a name of its own")


def with_categories(
    table: AnyTable, columns: tuple[Column, ...], least_rows: int
) -> tuple[Column, ...]:
    """The columns, with every category added that has enough rows in the table to be split on."""
    learnt = list(columns)
    for index, position in enumerate(positions_of(table.fields, columns)):
        column = columns[index]
        if column.kind == "category" and column.reading != "catch_all":
            tally = table.tally(position)
            check_identifiable(column, table.fields[position], tally)
            common = {value for value, count in tally.items() if count >= least_rows}
            new = sorted(in_order(common - set(column.categories)), key=lambda x: -tally[x])
            kept = in_order(set(new[: limits.CATEGORIES - len(column.categories)]))
            learnt[index] = column._replace(categories=column.categories + kept)
    return tuple(learnt)


def check_identifiable(column: Column, field: Field, values: Collection[Category]) -> None:
    """An array's numbers are read as floats, which from 2^53 on no longer tell integers apart."""
    limit = 2**53 if field.name is None else float("inf")
    for value in values:
        if not isinstance(value, str) and abs(value) >= limit:
            raise ValueError(
                f"column {column.name!r} has the category {value!r}; give values so large as text"
            )


def codes_of(column: Column) -> dict[Category, float]:
    """Each category's code, as the number that stands for it in a table."""
    return {value: float(code) for code, value in enumerate(column.categories)}


def code_of_others(column: Column) -> float:
    """What stands for a value that is present, but is none of the column's categories."""
    return float(len(column.categories) - 1) if column.reading == "catch_all" else math.nan


def precision_read(field: Field, column: Column) -> Precision:
    """The precision with which a table's column meets the model's."""
    return "float64" if column.reading in WIDENING else field.precision


def conform(table: T, columns: tuple[Column, ...]) -> T:
    """The table with exactly the model's columns, all of them numbers."""
    positions = positions_of(table.fields, columns)
    for column, position in zip(columns, positions, strict=True):
        field = table.fields[position]
        if field.kind != column.kind or field.is_coded:
            check_kind(table, position, column)
    return table.select(positions, columns)


def is_by_name(names: Collection[str | None], columns: tuple[Column, ...]) -> bool:
    """Columns are matched by name, unless the table or the model's training table had none."""
    if None in names:
        return False
    return not is_unnamed(columns) or any(column.name in names for column in columns)


def is_unnamed(columns: tuple[Column, ...]) -> bool:
    """Whether these are the columns of an array."""
    return all(column.name == default_name(i) for i, column in enumerate(columns))


def names_as_saved(names: list[str], columns: tuple[Column, ...]) -> list[str]:
    """A table's names as the model has them. LightGBM saves a space as an underscore."""
    if not any(column.reading in WIDENING for column in columns):
        return names
    lacking = {column.name for column in columns}.difference(names)
    return [saved if (saved := name.replace(" ", "_")) in lacking else name for name in names]


def positions_of(fields: Sequence[Field], columns: tuple[Column, ...]) -> list[int]:
    """Where the table has each of the model's columns. By name, others may lie between."""
    places = {field.name: position for position, field in enumerate(fields)}
    if not is_by_name(places, columns):
        if len(fields) != len(columns):
            raise ValueError(f"X has {len(fields)} columns, but training had {len(columns)}")
        return list(range(len(columns)))
    wanted = {column.name for column in columns}
    check_names_differ([field for field in fields if field.name in wanted])
    lacking = [column.name for column in columns if column.name not in places]
    if lacking:
        others = [str(name) for name in places if name not in wanted]
        more = f" and {len(lacking) - 1} more" if len(lacking) > 1 else ""
        raise ValueError(
            f"X lacks the column {lacking[0]!r}{more}, which training had"
            + suggestion(lacking[0], others)
        )
    return [places[column.name] for column in columns]


def check_kind(table: AnyTable, position: int, column: Column) -> None:
    """Refuse a column that holds another kind of thing than it did, unless it holds nothing."""
    field = table.fields[position]
    if column.kind == "category" and not column.categories:
        return  # every value counts as missing
    if column.kind == "category" and field.kind in ("category", "number"):
        known = {isinstance(value, str) for value in column.categories}
        given = {isinstance(value, str) for value in field.levels} or {False}
        if known & given:
            return
        was, now = ("text", "numbers") if True in known else ("numbers", "text")
    elif field.name is None and field.first_text:
        row, text = field.first_text
        raise ValueError(
            f"X holds text ({text!r:.60}) in row {row}, column {position}; it must be a number, "
            "unless data.categorical lists that column in training"
        )
    elif field.name is None:
        return  # an array gives dates and durations as seconds
    elif column.kind == "number" and field.is_coded and not field.first_text:
        return  # numbers by value, though they come as categories
    elif column.kind == field.kind and field.first_text:
        row, text = field.first_text
        raise ValueError(
            f"column {column.name!r} holds text ({text!r:.60}, row {row}) among its numbers; "
            "it must not, unless data.categorical lists that column in training"
        )
    else:
        was = HOLDS.get(column.kind, "categories")
        now = HOLDS.get(field.kind, "text" if field.first_text else "categories")
    if table.tally(position):
        example = (
            f" ({field.first_text[1]!r:.60}, row {field.first_text[0]})" if field.first_text else ""
        )
        raise ValueError(f"column {column.name!r} holds {now}{example}; it held {was} in training")
