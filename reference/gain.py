"""What a leaf is worth: its best value, and how far that value lowers the loss.

Near the present scores, moving a leaf's rows by v changes the loss by about
G·v + ½·(H + λ)·v² + l1·|v|, where G and H are the sums of their gradients and hessians.
"""

from .arithmetic import clamp
from .histogram import Sums


class Bounds:
    """The values that the leaves under a node may take."""

    def __init__(self, low: float, high: float) -> None:
        self.low = low
        self.high = high

    def clamp(self, value: float) -> float:
        return clamp(value, self.low, self.high)

    def divide(self, middle: float, direction: int) -> tuple["Bounds", "Bounds"]:
        """The left and right child's bounds. A monotone feature gives each one side of `middle`."""
        if direction == 0:
            return self, self
        lower, upper = Bounds(self.low, middle), Bounds(middle, self.high)
        return (lower, upper) if direction > 0 else (upper, lower)


class Newton:
    """The quadratic model of one round's loss: the units of its sums, and the penalties."""

    def __init__(self, gradient_unit: float, hessian_unit: float, l1: float, l2: float) -> None:
        self.gradient_unit = gradient_unit
        self.hessian_unit = hessian_unit
        self.l1 = l1
        self.l2 = l2

    def gradient(self, sums: Sums) -> float:
        """G."""
        return float(sums.gradient) * self.gradient_unit

    def hessian(self, sums: Sums) -> float:
        """H."""
        return float(sums.hessian) * self.hessian_unit

    def step(self, sums: Sums) -> float:
        """The Newton step −T(G) / (H + λ), or 0 where there is no curvature."""
        curvature = self.hessian(sums) + self.l2
        if curvature == 0.0:
            return 0.0
        return -soft_threshold(self.gradient(sums), self.l1) / curvature

    def ratio(self, sums: Sums) -> float:
        """G / (H + λ), by which categories are ranked."""
        curvature = self.hessian(sums) + self.l2
        return 0.0 if curvature == 0.0 else self.gradient(sums) / curvature

    def value(self, sums: Sums, bounds: Bounds) -> float:
        """A leaf's value: the step, kept within the node's bounds."""
        return bounds.clamp(self.step(sums))

    def score(self, sums: Sums, bounds: Bounds) -> float:
        """Twice the fall in loss at the leaf's value: T(G)² / (H + λ), unless the bounds bite."""
        gradient, curvature = self.gradient(sums), self.hessian(sums) + self.l2
        if curvature == 0.0:
            return 0.0
        step = self.step(sums)
        value = bounds.clamp(step)
        if value == step:
            return -soft_threshold(gradient, self.l1) * step
        slope = gradient + self.l1 if value > 0.0 else gradient - self.l1
        return -value * (2.0 * slope + curvature * value)


def soft_threshold(gradient: float, l1: float) -> float:
    """T(G): the gradient, shrunk toward zero by the L1 penalty."""
    return gradient - clamp(gradient, -l1, l1)
