"""The seam at which other processes' shares of a fit are merged in.

Every process runs the same fit on its own rows. Whatever it learns from them goes through `merge`,
so all learn the same, decide the same, and make the same calls in the same order.
"""

from collections.abc import Callable
from typing import Final, TypeVar

T = TypeVar("T")


class Peers:
    """The processes that hold a table's rows. This one holds them all."""

    size = 1

    def merge(self, share: T, combine: Callable[[T, T], T]) -> T:
        """All processes' shares, combined. `combine` is associative, and changes no argument."""
        return share


ALONE: Final = Peers()
