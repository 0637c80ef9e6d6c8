"""Twin of `reference/lambdarank.py`."""

import numpy as np

from bonsai.fast.cuda.arguments import Struct
from bonsai.fast.cuda.card import Card
from bonsai.fast.cuda.summation import Groups, only
from bonsai.fast.data import Examples
from bonsai.fast.queries import Members


class Queries:
    """The queries of one set. `rows` is that set's `Rows`."""

    def __init__(self, card: Card, examples: Examples, members: Members) -> None:
        self.card, self.n_rows, self.size = card, examples.n_rows, len(members.starts) - 1
        longest = int(np.diff(members.starts).max())
        discounts = card.empty("double", longest)
        card.spread("take_discounts", longest, longest, discounts)
        self.struct = Struct(
            "Queries",
            members=card.copy_of("int", members.rows.astype(np.int32)),
            starts=card.copy_of("i64", members.starts.astype(np.int64)),
            discounts=discounts,
            ranks=card.empty("Rank", self.n_rows),
        )
        self.whole, self.weights = Groups(card, np.array([self.size])), None
        if examples.weights is not None:
            heaviest = np.maximum.reduceat(examples.weights[members.rows], members.starts[:-1])
            self.weights = card.copy_of("double", heaviest)

    def set_derivatives(self, rows: Struct, top_ranks: int) -> None:
        entries = self.card.empty("Entry", self.n_rows)
        self.card.launch("set_derivatives", self.size, rows, self.struct, top_ranks, entries)

    def measure(self, rows: Struct, family: str, cutoff: int) -> float:
        """`measure_ranking`."""
        terms, is_ndcg = self.card.empty("double", self.size), family == "ndcg"
        self.card.launch("judge_queries", self.size, rows, self.struct, is_ndcg, cutoff, terms)
        return only(self.whole.means(terms, self.weights))
