"""The reference engine: all of a fit that touches the rows. `boosting.Engine` says what it owes."""

from bonsai.reference.base_score import Term
from bonsai.reference.data import Examples
from bonsai.reference.forest import Column, Forest, Node, Tree
from bonsai.reference.job import Plan

from .arithmetic import exp
from .binning import bin_of, quantile_cuts
from .gain import Bounds, Newton
from .grow import Grower
from .objectives import loss_of
from .predict import as_asked, as_trained, leaf_of, raw_scores
from .rows import Row
from .sampling import sample_features, sample_rows
from .summation import mean, nearest_units, quantile, unit_of, units_above


class ScoredSet:
    """The training set or an evaluation set, with the raw scores of the trees so far."""

    def __init__(self, examples: Examples, columns: tuple[Column, ...]) -> None:
        self.examples = examples
        self.rows = [
            Row(features, examples.labels[i], examples.weights[i], examples.offsets[i])
            for i, features in enumerate(as_trained(examples.table, columns))
        ]

    def start(self, forest: Forest) -> None:
        scores = raw_scores(forest, self.examples.table, self.examples.offsets)
        for row, score in zip(self.rows, scores, strict=True):
            row.score = score

    def add(self, nodes: tuple[Node, ...], rate: float) -> None:
        for row in self.rows:
            row.score += rate * leaf_of(nodes, row.features).value

    def mean(self, values: list[float]) -> float:
        return mean(values, self.examples.weights)


class ReferenceEngine:
    """Grows trees one row at a time, with no thought for speed."""

    def __init__(self, plan: Plan, training: Examples, evaluation: list[Examples]) -> None:
        self.plan = plan
        self.loss = loss_of(plan.objective)
        self.training = ScoredSet(training, plan.columns)
        self.evaluation = [ScoredSet(examples, plan.columns) for examples in evaluation]
        self.cuts: list[list[float]] = []
        if plan.params.splitter == "histogram":
            self.cuts = [self.cuts_of(feature) for feature in range(len(plan.columns))]
            for row in self.training.rows:
                row.bins = [bin_of(row.features[i], cuts) for i, cuts in enumerate(self.cuts)]

    def cuts_of(self, feature: int) -> list[float]:
        if feature in self.plan.cuts:
            return self.plan.cuts[feature]
        column = [row.features[feature] for row in self.training.rows]
        return quantile_cuts(column, self.plan.params.max_bin)

    def mean(self, term: Term, base: float) -> float:
        rows = self.training.rows
        return self.training.mean([self.term(term, base + row.offset, row.label) for row in rows])

    def term(self, term: Term, score: float, label: float) -> float:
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
                return self.loss.gradient(score, label)
            case Term.HESSIAN:
                return self.loss.hessian(score)

    def residual_quantile(self, alpha: float) -> float:
        residuals = [row.label - row.offset for row in self.training.rows]
        return quantile(residuals, self.training.examples.weights, alpha)

    def start(self, forest: Forest) -> None:
        for scored in [self.training, *self.evaluation]:
            scored.start(forest)

    def differentiate(self) -> Newton:
        """Give every row, sampled or not, its weighted gradient and hessian in whole units."""
        rows = self.training.rows
        gradients = [self.loss.gradient(row.score, row.label) * row.weight for row in rows]
        hessians = [self.loss.hessian(row.score) * row.weight for row in rows]
        gradient_unit, hessian_unit = unit_of(gradients), unit_of(hessians)
        for index, row in enumerate(rows):
            row.gradient = nearest_units(gradients[index], gradient_unit)
            row.hessian = units_above(hessians[index], hessian_unit)
        params = self.plan.params
        return Newton(gradient_unit, hessian_unit, params.lambda_l1, params.lambda_l2)

    def grow(self, round_index: int) -> Tree:
        plan, rows = self.plan, self.training.rows
        sample = [rows[index] for index in sample_rows(plan.params, round_index, len(rows))]
        features = sample_features(plan.params, round_index, len(plan.columns))
        grower = Grower(plan, self.loss, self.differentiate(), features, self.cuts)
        grower.grow(sample, 0, Bounds(-plan.max_step, plan.max_step))
        return Tree.of(grower.nodes, plan.params.learning_rate)

    def add(self, tree: Tree) -> None:
        self.training.add(tree.nodes, tree.rate)
        for scored in self.evaluation:
            scored.add(as_asked(tree, self.plan.columns, scored.examples.table), tree.rate)

    def losses(self) -> list[float]:
        return [
            scored.mean([self.loss.loss(row.score, row.label) for row in scored.rows])
            for scored in self.evaluation
        ]
