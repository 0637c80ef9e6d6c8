"""What the pieces of a table have in common: the fields that it would have if it were whole."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from bonsai.fast.table import Table
from bonsai.reference.parsing import suggestion
from bonsai.reference.schema import HOLDS, Field, default_name


class Finding(NamedTuple):
    """A column's field, as far as it has been seen."""

    field: Field
    source: str  # the piece that showed it, as the user knows that piece
    has_values: bool  # a piece with none has whatever type its library gives to nothing

    @property
    def holds(self) -> str:
        kind, precision = self.field.kind, self.field.precision
        return f"{precision} numbers" if kind == "number" else HOLDS.get(kind, "categories")

    def joined(self, later: "Finding", position: int) -> "Finding":
        """Levels only tell whether a column has text, numbers or both, so one of each will do."""
        if not (self.has_values and later.has_values):
            return later if later.has_values else self
        if self.holds != later.holds:
            name = self.field.name or default_name(position)
            raise ValueError(
                f"{later.source}: column {name!r} holds {later.holds}, "
                f"but in {self.source} it holds {self.holds}"
            )
        levels = {isinstance(x, str): x for x in (*self.field.levels, *later.field.levels)}
        text = self.field.first_text or later.field.first_text
        return self._replace(field=self.field._replace(levels=[*levels.values()], first_text=text))


Survey = list[Finding]


def survey_of(piece: Table, source: str, first_row: int) -> Survey:
    """The findings in one piece, which begins at `first_row` of the table."""
    findings = []
    for position, field in enumerate(piece.fields):
        if field.first_text:
            field = field._replace(
                first_text=(first_row + field.first_text[0], field.first_text[1])
            )
        field = field._replace(levels=[*{isinstance(x, str): x for x in field.levels}.values()])
        values = piece.stored(position)
        is_coded = piece.fields[position].is_coded
        has_values = any(
            np.any(part >= 0 if is_coded else part == part) for part in (values[:1], values)
        )
        findings.append(Finding(field, source, has_values))
    return findings


def joined(earlier: Survey, later: Survey) -> Survey:
    """The findings in two runs of pieces. Their columns must agree."""
    if not (earlier and later):
        return earlier or later
    names, later_names = ([one.field.name for one in survey] for survey in (earlier, later))
    check_names(later_names, later[0].source, names, earlier[0].source)
    if names != later_names:
        raise ValueError(
            f"{later[0].source}: its columns are not in the order of {earlier[0].source}"
        )
    return [one.joined(later[position], position) for position, one in enumerate(earlier)]


def check_names(
    names: Sequence[str | None], source: str, expected: Sequence[str | None], model: str
) -> None:
    """Refuse a piece that has other columns than the one that was taken as the `model`."""
    known, given = set(expected), set(names)
    lacking = [name for name in expected if name and name not in given]
    extra = [name for name in names if name and name not in known]
    if lacking:
        hint = suggestion(lacking[0], extra)
        raise ValueError(f"{source}: it lacks the column {lacking[0]!r}, which {model} has{hint}")
    if extra:
        raise ValueError(f"{source}: it has the column {extra[0]!r}, which {model} lacks")
    if len(names) != len(expected):
        raise ValueError(f"{source}: it has {len(names)} columns, but {model} has {len(expected)}")
