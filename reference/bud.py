"""A node of the growing tree, and what it would gain from a split."""

from typing import Final

from bonsai.reference.params import Params

from .gain import Bounds, Newton
from .histogram import Sums
from .rows import Row

ROUNDING_NOISE: Final = 2.0**-44


class Part:
    """One output's part in a node. A node has several only where leaves are vectors."""

    def __init__(self, newton: Newton, sums: Sums, bounds: Bounds) -> None:
        self.newton = newton
        self.sums = sums
        self.bounds = bounds
        self.score = newton.score(sums, bounds)

    def value(self, sums: Sums) -> float:
        """That of a leaf with these sums, here or beneath."""
        return self.newton.value(sums, self.bounds)

    def is_in_order(self, left: Sums, right: Sums, direction: int) -> bool:
        """Whether the children's values rise or fall as a monotone constraint demands."""
        if direction == 0:
            return True
        rise = self.value(right) - self.value(left)
        return rise >= 0.0 if direction > 0 else rise <= 0.0

    def divide(self, left: Sums, direction: int, gains: bool) -> tuple["Part", "Part"]:
        """The children. Under a monotone constraint neither may pass the midpoint of their values.

        An oblivious tree also splits nodes that gain nothing. There the node's own value serves.
        """
        right = self.sums.minus(left)
        middle = (self.value(left) + self.value(right)) / 2.0 if gains else self.value(self.sums)
        left_bounds, right_bounds = self.bounds.divide(middle, direction)
        return Part(self.newton, left, left_bounds), Part(self.newton, right, right_bounds)


class Bud:
    """A node with its rows. `path` lists the features of the splits above it."""

    def __init__(
        self, params: Params, rows: list[Row], parts: list[Part], path: list[int], key: int
    ) -> None:
        self.min_data_in_leaf = params.min_data_in_leaf
        self.min_child_hess = params.min_child_hess
        self.rows = rows
        self.parts = parts
        self.path = path
        self.key = key  # of its draws
        self.rows_before = 0  # those of the nodes to its left
        self.hessian = 0.0
        self.score = 0.0
        for part in parts:
            self.hessian += part.newton.hessian(part.sums)
            self.score += part.score

    def gain(self, lefts: list[Sums], direction: int) -> float:
        """The children's scores less this node's, or 0 for a split that is not allowed."""
        children = left_hessian = right_hessian = 0.0
        for output, part in enumerate(self.parts):
            left, newton = lefts[output], part.newton
            right = part.sums.minus(left)
            if not part.is_in_order(left, right, direction):
                return 0.0
            children += newton.score(left, part.bounds) + newton.score(right, part.bounds)
            left_hessian += newton.hessian(left)
            right_hessian += newton.hessian(right)
        fewest = min(lefts[0].count, len(self.rows) - lefts[0].count)
        if not self.is_large_enough(fewest, min(left_hessian, right_hessian)):
            return 0.0
        gain = children - self.score
        return gain if gain > ROUNDING_NOISE * abs(children) else 0.0

    def is_large_enough(self, n_rows: int, hessian: float) -> bool:
        """Whether so much is enough for a leaf."""
        return n_rows >= self.min_data_in_leaf and hessian >= self.min_child_hess
