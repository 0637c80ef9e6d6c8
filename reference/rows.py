"""One example, with all that a fit knows about it."""


class Row:
    """Its data, its raw score so far, and this round's derivatives in whole units."""

    def __init__(self, features: list[float], label: float, weight: float, offset: float) -> None:
        self.features = features
        self.label = label
        self.weight = weight
        self.offset = offset
        self.bins: list[int] = []
        self.score = 0.0
        self.gradient = 0
        self.hessian = 0
