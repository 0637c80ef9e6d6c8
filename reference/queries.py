"""Queries: the sets of rows that are ranked against each other, from the argument `group`."""

from collections import Counter
from typing import Any

from bonsai.reference import limits
from bonsai.reference.cells import as_list, is_sequence


def check_use(group: Any, objective: str) -> None:
    """Ranking needs queries, and nothing else has a use for them."""
    if group is None and objective == "lambdarank":
        raise ValueError(
            "lambdarank needs group, a query id for each row; "
            "an evaluation set is EvalSet(X, y, group=...)"
        )
    if group is not None and objective != "lambdarank":
        raise ValueError(
            f"group is for ranking, and has no effect on {objective}; "
            "set objective.name to lambdarank"
        )


def check_length(length: int, n_rows: int) -> None:
    """Some libraries take the queries' sizes under this name."""
    if length != n_rows:
        raise ValueError(
            f"X has {n_rows} rows but group has {length}; it must hold a query id for each row. "
            "Sizes of consecutive queries become ids by np.repeat(range(len(sizes)), sizes)"
        )


def check_size(largest: int) -> None:
    """The sums over a query's pairs must fit 64 bits."""
    if largest > limits.QUERY_ROWS:
        raise ValueError(f"a query has {largest:,} rows; the limit is {limits.QUERY_ROWS:,}")


def is_id(value: Any) -> bool:
    """Whether this can name a query. A gap does not equal itself, and a list has no hash."""
    try:
        hash(value)
        return value is not None and bool(value == value)
    except TypeError:
        return False


def read_queries(group: Any, n_rows: int) -> list[int]:
    """Each row's query, numbered in the order of first appearance."""
    ids = group.tolist() if hasattr(group, "tolist") else group
    ids = as_list(ids, "group")
    check_length(len(ids), n_rows)
    numbers: dict[Any, int] = {}
    queries = []
    for row, cell in enumerate(ids):
        value = cell[0] if is_sequence(cell) and len(cell) == 1 else cell
        if not is_id(value):
            raise ValueError(f"group holds {value!r:.60} in row {row}; every row needs a query id")
        queries.append(numbers.setdefault(value, len(numbers)))
    check_size(max(Counter(queries).values(), default=0))
    return queries
