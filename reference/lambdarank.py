"""Ranking: the gradients of `lambdarank`, and the metrics NDCG and MAP.

A pair of rows in one query pulls the better row up and the worse one down, by what swapping the
two would change in the query's NDCG. Only pairs with a row in the top ranks count, so the cost is
that of a sort. A pair takes no `exp` of its own, and its forces are whole units, so pairs may be
taken several at a time and added up in any order.
"""

import math
from typing import Final

from .arithmetic import LOG2_E, exp, log
from .rows import Row
from .summation import LIMB, mean

LOWEST_SCORE: Final = -700.0  # from a query's best. Any below that count as equal
NEARNESS: Final = 0.01  # a pair's weight is at most 1 / this < 2^7, which is 2^37 units


def rows_by_query(rows: list[Row], queries: list[int]) -> list[list[Row]]:
    """The rows of each query, the worst label first, and otherwise in the table's order."""
    members: dict[int, list[Row]] = {}
    for index, query in enumerate(queries):
        members.setdefault(query, []).append(rows[index])
    return [sorted(own, key=lambda row: row.labels[0]) for own in members.values()]


def ranked(query: list[Row]) -> list[Row]:
    """The highest score first. Ties keep their order, so a tie never earns a good rank."""
    return sorted(query, key=lambda row: -row.scores[0])


def gain(row: Row) -> float:
    """2^label − 1."""
    return math.ldexp(1.0, int(row.labels[0])) - 1.0


def discount(rank: int) -> float:
    """1 / log₂(rank + 2), where the first rank is 0."""
    return log(2.0) / log(float(rank + 2))


def discounted_gain(rows: list[Row], cutoff: int) -> float:
    """The DCG of the first so many rows."""
    total = 0.0
    for rank, row in enumerate(rows[:cutoff]):
        total += gain(row) * discount(rank)
    return total


def ideal_gain(query: list[Row], cutoff: int) -> float:
    """The DCG of the best order."""
    return discounted_gain(query[::-1], cutoff)


class Entry:
    """A row at its rank, and what its pairs add up to."""

    def __init__(self, row: Row, rank: int, best_score: float, ideal: float) -> None:
        self.score = max(row.scores[0] - best_score, LOWEST_SCORE)
        self.odds = exp(self.score)
        self.worth = gain(row) / ideal
        self.discount = discount(rank)
        self.gradient = 0
        self.hessian = 0


def pull_apart(upper: Entry, lower: Entry, nearness: float) -> int:
    """Add one pair's logistic gradient and hessian to both rows, and return the force.

    The pair weighs the change in NDCG over the distance of its scores, so near ones count most.
    """
    change = (upper.worth - lower.worth) * (upper.discount - lower.discount)
    weight = change / (nearness + (upper.score - lower.score))  # below 0 if the order is wrong
    upset = lower.odds / (upper.odds + lower.odds)  # the chance that the lower row wins
    pull = round(weight * (upset if change > 0.0 else 1.0 - upset) * LIMB)
    curvature = round(abs(weight) * (upset * (1.0 - upset)) * LIMB)
    upper.gradient -= pull
    lower.gradient += pull
    upper.hessian += curvature
    lower.hessian += curvature
    return abs(pull)


def damping(force: float) -> float:
    """log₂(1 + force) / force, so that a query with many pairs does not drown the others."""
    return log(1.0 + force) * LOG2_E / force if force > 0.0 else 1.0


def set_derivatives(query: list[Row], top_ranks: int) -> None:
    """Give each row of a query its gradient and hessian."""
    rows = ranked(query)
    best_score, ideal = rows[0].scores[0], max(ideal_gain(query, top_ranks), 1.0)
    entries = [Entry(row, rank, best_score, ideal) for rank, row in enumerate(rows)]
    nearness = NEARNESS if entries[-1].score < 0.0 else 1.0  # all tie in the first round
    force = 0.0
    for rank, upper in enumerate(entries[:top_ranks]):
        pulls = 0
        for lower in entries[rank + 1 :]:
            pulls += pull_apart(upper, lower, nearness)
        force += 2.0 * float(pulls) / LIMB
    unit = damping(force) / LIMB
    for rank, entry in enumerate(entries):
        rows[rank].supplied = [(float(entry.gradient) * unit, float(entry.hessian) * unit)]


def normalised_gain(query: list[Row], cutoff: int) -> float:
    """NDCG: the DCG over the best that the query allows. Where nothing is relevant, 1."""
    ideal = ideal_gain(query, cutoff)
    return discounted_gain(ranked(query), cutoff) / ideal if ideal > 0.0 else 1.0


def average_precision(query: list[Row], cutoff: int) -> float:
    """The precision at each relevant row, over as many as the cutoff has room for. Of none, 1."""
    most_hits = min(cutoff, len([row for row in query if row.labels[0] > 0.0]))
    hits, total = 0, 0.0
    for rank, row in enumerate(ranked(query)[:cutoff]):
        if row.labels[0] > 0.0:
            hits += 1
            total += float(hits) / float(rank + 1)
    return total / float(most_hits) if most_hits else 1.0


def measure_ranking(family: str, cutoff: int, queries: list[list[Row]]) -> float:
    """The mean of `ndcg` or `map` over the queries. A query weighs what its heaviest row does."""
    of_query = normalised_gain if family == "ndcg" else average_precision
    weights = [max([row.weight for row in query]) for query in queries]
    return mean([of_query(query, cutoff) for query in queries], weights)
