"""What earlier fits worked out about a table that does not change."""

from collections.abc import Callable, Hashable
from typing import Any, Final, TypeVar

T = TypeVar("T")

MOST_ENTRIES: Final = 4


class Cache:
    """The results that were last used.

    It has no lock, which a fork could inherit closed. Two threads may thus make the same result,
    and one may drop the other's entry, which costs only time.
    """

    def __init__(self) -> None:
        self.entries: dict[Hashable, Any] = {}

    def get(self, key: Hashable, make: Callable[[], T]) -> T:
        """What `make` returned for this key, now or before."""
        known = self.entries
        value: T = known[key] if key in known else make()
        others = [entry for entry in self.entries.items() if entry[0] != key]
        self.entries = dict([*others, (key, value)][-MOST_ENTRIES:])
        return value

    def __reduce__(self) -> tuple[Any, ...]:
        """A pickle leaves the results behind, since they are one machine's."""
        return Cache, ()
