"""A set of rows on the card, with its labels and scores, and what the objective makes of them."""

import numpy as np

from bonsai.fast.cuda.arguments import Struct
from bonsai.fast.cuda.card import Buffer, Card
from bonsai.fast.cuda.lambdarank import Queries
from bonsai.fast.cuda.summation import Groups, only
from bonsai.fast.data import Examples, Floats
from bonsai.fast.objectives import kind_of, settings_of
from bonsai.fast.queries import rows_by_query
from bonsai.reference.base_score import Term
from bonsai.reference.objectives import Loss, loss_of
from bonsai.reference.params import SUPPLIED
from bonsai.reference.plan import Plan


class Rows:
    """The training set or an evaluation set, with the raw scores of the trees so far."""

    def __init__(self, card: Card, plan: Plan, examples: Examples, learns: bool = False) -> None:
        objective = plan.objective
        self.card, self.objective, self.params, self.examples = (
            card,
            objective,
            plan.params,
            examples,
        )
        self.n_rows = examples.n_rows
        self.weights = vector(card, examples.weights)
        self.offsets = vector(card, examples.offsets)
        self.scores = card.empty("double", objective.n_outputs * self.n_rows)
        self.whole = Groups(card, np.array([self.n_rows]))
        has_curvature = type(loss_of(objective)).hessian is not Loss.hessian
        is_supplied = objective.name in SUPPLIED
        self.hessians_vary = has_curvature or is_supplied or self.weights is not None
        self.is_softmax = objective.name == "softmax"
        self.supplied = card.empty("double", 2 * self.scores.size if learns and is_supplied else 0)
        self.queries = None
        if examples.queries is not None:
            self.queries = Queries(card, examples, rows_by_query(examples.queries, examples.labels))
        self.struct = Struct(
            "Rows",
            labels=vector(card, examples.labels),
            weights=self.weights,
            offsets=self.offsets,
            settings=vector(card, settings_of(objective)),
            scores=self.scores,
            normalisers=card.empty("double", self.n_rows) if learns and self.is_softmax else None,
            supplied=self.supplied if self.supplied.size else None,
            n_rows=self.n_rows,
            n_targets=objective.n_targets,
            n_outputs=objective.n_outputs,
            kind=kind_of(objective),
        )

    def begin_round(self) -> None:
        """Work out what the derivatives need of more scores than their own."""
        if self.is_softmax:
            self.card.spread("normalise", self.n_rows, self.struct)
        if self.queries:
            self.queries.set_derivatives(self.struct, self.params.top_ranks)

    def mean(self, term: Term, base: float, output: int) -> float:
        return self.mean_of(self.terms("take_terms", term, base, output))

    def residual_quantile(self, alpha: float, output: int) -> float:
        residuals = self.terms("take_terms", Term.RESIDUAL, 0.0, output)
        return only(self.whole.quantiles(residuals, self.weights, alpha))

    def terms(self, kernel: str, *arguments: object) -> Buffer:
        """The number that a kernel gives each row."""
        values = self.card.empty("double", self.n_rows)
        self.card.spread(kernel, self.n_rows, self.struct, *arguments, values)
        return values

    def mean_of(self, terms: Buffer) -> float:
        return only(self.whole.means(terms, self.weights))


def vector(card: Card, values: Floats | None) -> Buffer | None:
    """Numbers on the card, if there are any."""
    return None if values is None else card.copy_of("double", values)
