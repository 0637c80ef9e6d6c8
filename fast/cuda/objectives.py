"""A set of rows on the card, with its labels and scores, and what the objective makes of them."""

import numpy as np

from bonsai.fast.cuda.arguments import Struct
from bonsai.fast.cuda.card import Buffer, Card
from bonsai.fast.cuda.summation import Groups, only
from bonsai.fast.data import Examples, Floats
from bonsai.fast.objectives import kind_of, setting_of
from bonsai.reference.base_score import Term
from bonsai.reference.forest import Objective
from bonsai.reference.objectives import Loss, loss_of


class Rows:
    """The training set or an evaluation set, with the raw scores of the trees so far."""

    def __init__(self, card: Card, objective: Objective, examples: Examples) -> None:
        self.card = card
        self.n_rows = examples.n_rows
        self.weights = vector(card, examples.weights)
        self.offsets = vector(card, examples.offsets)
        self.scores = card.empty("double", self.n_rows)
        self.whole = Groups(card, np.array([self.n_rows]))
        has_curvature = type(loss_of(objective)).hessian is not Loss.hessian
        self.hessians_vary = has_curvature or self.weights is not None
        self.struct = Struct(
            "Rows",
            labels=vector(card, examples.labels),
            weights=self.weights,
            offsets=self.offsets,
            scores=self.scores,
            n_rows=self.n_rows,
            kind=kind_of(objective),
            setting=setting_of(objective),
        )

    def mean(self, term: Term, base: float) -> float:
        return only(self.whole.means(self.terms(term, base), self.weights))

    def residual_quantile(self, alpha: float) -> float:
        return only(self.whole.quantiles(self.terms(Term.RESIDUAL, 0.0), self.weights, alpha))

    def terms(self, term: Term, base: float) -> Buffer:
        values = self.card.empty("double", self.n_rows)
        self.card.spread("take_terms", self.n_rows, self.struct, term, base, values)
        return values

    def loss(self) -> float:
        values = self.card.empty("double", self.n_rows)
        self.card.spread("take_losses", self.n_rows, self.struct, values)
        return only(self.whole.means(values, self.weights))


def vector(card: Card, values: Floats | None) -> Buffer | None:
    """One number a row, on the card."""
    return None if values is None else card.copy_of("double", values)
