"""One process's share of a table whose partitions several hold between them."""

from collections.abc import Iterator
from functools import reduce
from operator import add, or_
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bonsai.fast.batches import Rest, check_same_parts, rest_of, stacked
from bonsai.fast.data import Loaded, read_table
from bonsai.fast.peers import Peers
from bonsai.fast.room import Room
from bonsai.fast.streamed import Streamed, narrowed
from bonsai.fast.survey import Survey, joined, survey_of
from bonsai.fast.table import Rows, Table
from bonsai.fast.targets import named
from bonsai.reference.data import EvalSet, check_rows_remain, target_names
from bonsai.reference.schema import Field
from bonsai.reference.table import check_shape


class Share(Streamed):
    """Some partitions, in the order of their numbers."""

    is_in_memory = True

    def __init__(
        self, partitions: dict[int, Table], fields: tuple[Field, ...], peers: Peers
    ) -> None:
        self.partitions = partitions
        self.peers = peers
        self.all_numbers: Rows | None = None  # of all rows, process after process
        self.ends = np.cumsum([0, *(piece.n_rows for piece in partitions.values())])
        super().__init__(self.narrowed, fields, int(self.ends[-1]), Room())

    def narrowed(self, positions: list[int]) -> Iterator[Table]:
        return (narrowed(piece, positions) for piece in self.partitions.values())

    def row_numbers(self) -> Rows:
        ends = self.ends if self.kept is None else self.kept.searchsorted(self.ends)
        own = dict(zip(self.partitions, np.diff(ends).tolist(), strict=True))
        sizes = dict(sorted(self.peers.merge(own, or_).items()))
        starts = dict(zip(sizes, np.cumsum([0, *sizes.values()]), strict=False))
        shifts = np.array([starts[number] for number in own], np.intp) - ends[:-1]
        return np.asarray(np.arange(self.n_rows) + np.repeat(shifts, np.diff(ends)))

    def gathered(self, values: NDArray[Any]) -> NDArray[Any]:
        if self.all_numbers is None:
            self.all_numbers = np.concatenate(self.peers.merge([self.row_numbers()], add))
        whole = np.empty((*values.shape[:-1], len(self.all_numbers)))
        whole[..., self.all_numbers] = np.concatenate(self.peers.merge([values.copy()], add), -1)
        return whole

    def place(self, row: int) -> str:
        """Where the user finds one of these rows."""
        index = int(self.ends.searchsorted(row, "right")) - 1
        return f"row {row - self.ends[index]} of partition {list(self.partitions)[index]}"


def read_share(given: dict[int, EvalSet], peers: Peers) -> EvalSet:
    """Partitions by their numbers, as arguments of a fit. There may be none, or only empty ones."""
    partitions: dict[int, Table] = {}
    surveys: list[Survey] = [[]]
    rests: list[Rest] = []
    for number in sorted(given):
        try:
            piece = read_table(given[number].X)
            rest = rest_of(given[number], piece.n_rows)
        except ValueError as problem:
            raise ValueError(f"partition {number}: {problem}") from None
        if piece.n_rows:
            partitions[number] = piece
            surveys.append(survey_of(piece, f"partition {number}", 0))
            rests.append(rest)
    survey = peers.merge(reduce(joined, surveys), joined)
    share = Share(partitions, tuple(one.field for one in survey), peers)
    n_rows = share.n_all_rows
    check_shape((n_rows, share.n_columns))
    check_rows_remain(n_rows, n_rows)
    looks: list[Any] = [
        ([x if x is None else x[:0] for x in rest], target_names(rest[0])) for rest in rests
    ]
    [(empty, names)] = peers.merge(looks[:1], lambda one, other: one or other)
    for rest in rests:
        check_same_parts((named(empty[0], names), *empty[1:]), rest)
    if empty[-1] is not None:
        check_queries_are_whole(
            dict(zip(partitions, (rest[-1] for rest in rests), strict=True)), peers
        )
    return EvalSet(Loaded(share), *stacked(rests or [empty], names))


def check_queries_are_whole(ids: dict[int, Any], peers: Peers) -> None:
    """Each query must lie in one partition, so that it does not matter who holds which."""
    homes = [{}, *(dict.fromkeys(own.tolist(), number) for number, own in ids.items())]

    def joined_homes(one: dict[Any, int], other: dict[Any, int]) -> dict[Any, int]:
        for query in one.keys() & other.keys():
            raise ValueError(
                f"group divides the query {query!r:.60} between the partitions {one[query]} and "
                f"{other[query]}; keep each query in one, for instance by shuffling on its id"
            )
        return one | other

    peers.merge(reduce(joined_homes, homes), joined_homes)
