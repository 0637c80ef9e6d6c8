"""A table that is never whole: its rows come in pieces, as often as they are asked for."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from copy import copy as shallow_copy
from functools import cached_property
from operator import add
from typing import Any, Final, Self

import numpy as np
from numpy.typing import NDArray

from bonsai.fast.room import Room
from bonsai.fast.table import Features, Frame, Grid, Rows, Table
from bonsai.reference.forest import Category, Column
from bonsai.reference.schema import Field, precision_read

# Gives the columns at some positions, piece after piece. Each call gives the same rows.
Reader = Callable[[list[int]], Iterable[Table]]

PIECE_CELLS: Final = 1 << 22
PIECE_ROWS: Final = range(1 << 13, 1 << 17)


def piece_rows(n_columns: int) -> int:
    """The rows that are worth sorting together, and can be held together."""
    return max(PIECE_ROWS.start, min(PIECE_CELLS // max(1, n_columns), PIECE_ROWS.stop))


def narrowed(piece: Table, positions: list[int]) -> Table:
    """Some columns of a table that is in memory."""
    if positions == list(range(piece.n_columns)):
        return piece
    arrays = [piece.stored(position) for position in positions]
    return Frame(arrays, tuple(piece.fields[i] for i in positions), piece.n_rows, piece.kept)


class Streamed(Table):
    """Whatever is done to this table is done to each piece as it comes."""

    is_in_memory = False  # whether all pieces are, so that they may be held together

    def __init__(self, read: Reader, fields: tuple[Field, ...], n_rows: int, room: Room) -> None:
        super().__init__(fields, n_rows, None)
        self.read = read
        self.room = room
        self.places = list(range(len(fields)))  # where the reader has each column
        self.selected: tuple[Column, ...] = ()
        self.trained: tuple[Column, ...] = ()
        self.tallies: dict[int, dict[Category, int]] = {}  # as far as they are known
        self.dtype = np.dtype("float64" if "float64" in self.precisions else "float32")

    def changed(self, **changes: Any) -> Self:
        other = shallow_copy(self)
        vars(other).pop("whole", None)
        vars(other).update(changes, tallies={})
        return other

    def pieces(self, positions: Sequence[int] | None = None) -> Iterator[tuple[int, Table]]:
        wanted = range(self.n_columns) if positions is None else positions
        n_read = n_given = 0
        for piece in self.read([self.places[i] for i in wanted]):
            first, n_read = n_read, n_read + piece.n_rows
            if self.kept is not None:
                piece = piece.subset(self.kept[n_given : self.kept.searchsorted(n_read)] - first)
            if not piece.n_rows:
                continue
            if self.selected:
                columns = tuple(self.selected[i] for i in wanted)
                piece = piece.select(list(range(len(wanted))), columns)
            if self.trained:
                piece = piece.as_trained(tuple(self.trained[i] for i in wanted))
            yield n_given, piece
            n_given += piece.n_rows

    def runs(self, positions: Sequence[int]) -> Iterator[list[Table]]:
        """The pieces, with small ones taken together."""
        run: list[Table] = []
        end = 0
        for first, piece in self.pieces(positions):
            if not run:
                end = first + piece_rows(self.n_columns) // 2
            run.append(piece)
            if first + piece.n_rows >= end:
                yield run
                run = []
        if run:
            yield run

    def tally(self, position: int) -> dict[Category, int]:
        """One pass tallies all coded columns, since the others will be asked for next."""
        if position not in self.tallies:
            coded = (i for i, field in enumerate(self.fields) if field.kind == "category")
            wanted = [i for i in sorted({position, *coded}) if i not in self.tallies]
            tallies: list[Counter[Category]] = [Counter() for _ in wanted]
            for _, piece in self.pieces(wanted):
                for place, tally in enumerate(tallies):
                    tally.update(piece.tally(place))
            for i, tally in zip(wanted, tallies, strict=True):
                self.tallies[i] = self.peers.merge(tally, add)
        return self.tallies[position]

    def subset(self, rows: Rows) -> Table:
        if (np.diff(rows) <= 0).any():
            raise ValueError("rows that are read in pieces must be chosen in order, and each once")
        return self.changed(kept=self.among_stored(rows), n_rows=len(rows))

    def select(self, positions: list[int], columns: tuple[Column, ...]) -> Table:
        fields = tuple(
            Field(
                None,
                "float32" if column.kind == "category" else precision_read(self.fields[i], column),
            )
            for i, column in zip(positions, columns, strict=True)
        )
        return self.changed(
            fields=fields,
            n_columns=len(fields),
            dtype=np.dtype(max(field.precision for field in fields)),
            places=[self.places[i] for i in positions],
            selected=columns,
        )

    def as_trained(self, columns: tuple[Column, ...]) -> Table:
        roundings = map(min, self.precisions, (column.precision for column in columns))
        return self.changed(trained=columns, dtype=np.dtype(max(roundings)))

    def copy(self) -> Table:
        return self

    def stored(self, position: int) -> NDArray[Any]:
        raise TypeError("a streamed table stores no column")

    def at_hand(self) -> Table:
        grid = Grid(self.whole, "float64" if self.dtype == np.float64 else "float32")
        grid.fields = self.fields
        return grid

    @cached_property
    def whole(self) -> Features:
        """All cells, for the few uses that must have them in any order. They may be on disk."""
        cells = self.room.array((self.n_rows, self.n_columns), self.dtype)
        for first, piece in self.pieces():
            rows = cells[first : first + piece.n_rows]
            for block in piece.blocks():
                rows[block] = piece.cells(block, range(self.n_columns))
        return cells

    def cells(self, block: slice, group: range) -> Features:
        return self.whole[block, group.start : group.stop]
