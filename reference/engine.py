"""The reference engine: all of a fit that touches the rows. `boosting.Engine` says what it owes."""

from typing import Any

from bonsai.reference.base_score import Term
from bonsai.reference.custom import GRADIENTS, HESSIANS
from bonsai.reference.data import Examples, read_matrix
from bonsai.reference.forest import Column, Forest, Tree
from bonsai.reference.monitor import Outcomes, cut_off
from bonsai.reference.plan import Plan

from .arithmetic import exp
from .binning import bin_of, quantile_cuts
from .bud import Bud, Part
from .categories import noise
from .gain import Bounds, Newton
from .goss import sample_one_side
from .grow import Grower
from .histogram import sums_of
from .lambdarank import measure_ranking, rows_by_query, set_derivatives
from .leaves import finished_tree
from .metrics import measure
from .objectives import Loss, loss_of, normaliser
from .predict import advance, as_asked, as_trained, linked, raw_scores, shaped
from .rows import Row
from .sampling import root_key, sample_features, sample_rows
from .splitter import Splitter
from .summation import mean, nearest_units, quantile, unit_of, units_above


class ScoredSet:
    """The training set or an evaluation set, with the raw scores of the trees so far."""

    def __init__(self, examples: Examples, columns: tuple[Column, ...]) -> None:
        self.examples = examples
        self.rows = [
            Row(features, examples.labels[i], examples.weights[i], examples.offsets[i])
            for i, features in enumerate(as_trained(examples.table, columns))
        ]
        self.queries = rows_by_query(self.rows, examples.queries)

    def start(self, forest: Forest) -> None:
        scores = raw_scores(forest, self.examples.table, self.examples.offsets)
        for row, own_scores in zip(self.rows, scores, strict=True):
            row.scores = own_scores

    def add(self, tree: Tree) -> None:
        for row in self.rows:
            advance(row.scores, tree, row.features)


class ReferenceEngine:
    """Grows trees one row at a time, with no thought for speed."""

    def __init__(self, plan: Plan, training: Examples, evaluation: list[Examples]) -> None:
        self.plan = plan
        self.losses = [loss_of(plan.objective, i) for i in range(plan.objective.n_outputs)]
        self.is_softmax = plan.objective.name == "softmax"
        self.training = ScoredSet(training, plan.columns)
        self.evaluation = [ScoredSet(examples, plan.columns) for examples in evaluation]
        self.cuts: list[list[float]] = []
        if plan.params.splitter != "exact":
            self.cuts = [self.cuts_of(feature) for feature in range(len(plan.columns))]
            for row in self.training.rows:
                row.bins = [bin_of(row.features[i], cuts) for i, cuts in enumerate(self.cuts)]

    def cuts_of(self, feature: int) -> list[float]:
        if feature in self.plan.cuts:
            return self.plan.cuts[feature]
        if self.plan.columns[feature].kind == "category":
            return []
        column = [row.features[feature] for row in self.training.rows]
        return quantile_cuts(column, self.plan.params.max_bin)

    def label(self, row: Row, output: int) -> float:
        """What one output is to predict."""
        if self.is_softmax:
            return 1.0 if int(row.labels[0]) == output else 0.0
        return row.label(output)

    def mean(self, term: Term, base: float, output: int) -> float:
        loss, rows = self.losses[output], self.training.rows
        terms = [term_of(term, loss, base + row.offset, self.label(row, output)) for row in rows]
        return mean(terms, self.training.examples.weights)

    def residual_quantile(self, alpha: float, output: int) -> float:
        residuals = [row.label(output) - row.offset for row in self.training.rows]
        return quantile(residuals, self.training.examples.weights, alpha)

    def start(self, forest: Forest) -> None:
        for scored in [self.training, *self.evaluation]:
            scored.start(forest)

    def labels_and_scores(self) -> tuple[Any, Any]:
        scores = [row.scores for row in self.training.rows]
        return shaped(self.training.examples.labels), shaped(scores)

    def supply(self, gradients: Any, hessians: Any) -> None:
        rows, width = self.training.rows, self.plan.objective.n_outputs
        slopes = read_matrix(gradients, GRADIENTS, len(rows), width)
        curvatures = read_matrix(hessians, HESSIANS, len(rows), width)
        for index, row in enumerate(rows):
            row.supplied = list(zip(slopes[index], curvatures[index], strict=True))

    def differentiate(self, output: int) -> Newton:
        """Give every row, sampled or not, one more weighted gradient and hessian in whole units.

        All trees of a round are grown on the scores that the round began with.
        """
        loss, rows = self.losses[output], self.training.rows
        gradients, hessians = [], []
        for row in rows:
            if self.is_softmax and output == 0:
                row.normaliser = normaliser(row.scores)
            score, label = row.scores[output] - row.normaliser, self.label(row, output)
            if row.supplied:
                gradient, hessian = row.supplied[output]
            else:
                gradient, hessian = loss.gradient(score, label), loss.hessian(score, label)
            gradients.append(gradient * row.weight)
            hessians.append(hessian * row.weight)
        gradient_unit, hessian_unit = unit_of(gradients), unit_of(hessians)
        for index, row in enumerate(rows):
            row.gradients.append(nearest_units(gradients[index], gradient_unit))
            row.hessians.append(units_above(hessians[index], hessian_unit))
        params = self.plan.params
        return Newton(gradient_unit, hessian_unit, params.lambda_l1, params.lambda_l2)

    def grow(self, round_index: int, outputs: range) -> Tree:
        plan, params, rows = self.plan, self.plan.params, self.training.rows
        for row in rows:
            row.gradients, row.hessians = [], []
        for query in self.training.queries:
            set_derivatives(query, params.top_ranks)
        newtons = [self.differentiate(output) for output in outputs]
        if params.sampler == "goss":
            sample = sample_one_side(params, round_index, rows, newtons)
        else:
            sample = [rows[index] for index in sample_rows(params, round_index, len(rows))]

        tree_index = round_index * plan.objective.n_outputs + outputs.start
        features = sample_features(params, tree_index, len(plan.columns))
        tolls = [params.category_penalty * noise(rows, one, i) for i, one in enumerate(newtons)]
        bounds = Bounds(-plan.max_step, plan.max_step)
        parts = [Part(one, sums_of(sample, i), bounds) for i, one in enumerate(newtons)]
        root = Bud(params, sample, parts, [], root_key(params, tree_index))
        forks = Grower(plan, Splitter(plan, self.cuts, features, tolls)).grow(root)
        return finished_tree(plan, outputs, root, forks)

    def add(self, tree: Tree) -> None:
        self.training.add(tree)
        for scored in self.evaluation:
            scored.add(as_asked(tree, self.plan.columns, scored.examples.table))

    def shift(self, trees: list[Tree]) -> None:
        for scored in [self.training, *self.evaluation]:
            for tree in trees:
                scored.add(as_asked(tree, self.plan.columns, scored.examples.table))

    def measure(self, index: int, metric: str) -> float:
        if queries := self.evaluation[index].queries:
            family, cutoff = cut_off(metric)
            return measure_ranking(family, cutoff, queries)
        return measure(metric, self.plan.objective, self.evaluation[index].rows)

    def outcomes(self, index: int) -> Outcomes:
        scored = self.evaluation[index]
        predictions = shaped(linked(self.plan.objective, [row.scores for row in scored.rows]))
        return Outcomes(shaped(scored.examples.labels), predictions, scored.examples.weights)


def term_of(term: Term, loss: Loss, score: float, label: float) -> float:
    """One row's value of a term."""
    match term:
        case Term.LABEL:
            return label
        case Term.SCORE:
            return score
        case Term.RESIDUAL:
            return label - score
        case Term.EXPOSURE:
            return exp(min(score, 300.0))  # weighted and summed, e^300 is still finite
        case Term.GRADIENT:
            return loss.gradient(score, label)
        case Term.HESSIAN:
            return loss.hessian(score, label)
