"""One example, with all that a fit knows about it."""


class Row:
    """Its data, its raw scores so far, and this round's derivatives in whole units."""

    def __init__(self, features: list[float], label: float, weight: float, offset: float) -> None:
        self.features = features
        self.label = label
        self.weight = weight
        self.offset = offset
        self.bins: list[int] = []
        self.scores: list[float] = []
        self.normaliser = 0.0  # under `softmax`, that of the scores at the start of the round
        self.gradient = 0
        self.hessian = 0
