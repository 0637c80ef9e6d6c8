"""One example, with all that a fit knows about it."""


class Row:
    """Its data, its raw scores so far, and its part in the tree that is growing."""

    def __init__(
        self, features: list[float], labels: list[float], weight: float, offset: float
    ) -> None:
        self.features = features
        self.labels = labels  # one for each target
        self.weight = weight
        self.offset = offset
        self.bins: list[int] = []
        self.scores: list[float] = []
        self.normaliser = 0.0  # under `softmax`, that of the scores at the start of the round
        self.supplied: list[tuple[float, float]] = []  # derivatives that no `Loss` gives, by output
        self.gradients: list[int] = []  # in whole units, one for each output of the tree
        self.hessians: list[int] = []
        self.emphasis = 1.0  # under GOSS, how many rows it stands for

    def label(self, output: int) -> float:
        """The target that an output predicts. Classes and quantiles share one."""
        return self.labels[output % len(self.labels)]
