"""The reference engine: all of a fit that touches the rows. `boosting.Engine` says what it owes."""

from bonsai.reference.base_score import Term
from bonsai.reference.data import Examples
from bonsai.reference.forest import Column, Forest, Tree
from bonsai.reference.monitor import Outcomes
from bonsai.reference.plan import Plan

from .arithmetic import exp
from .binning import bin_of, quantile_cuts
from .categories import noise
from .gain import Bounds, Newton
from .grow import Grower
from .metrics import measure
from .objectives import loss_of, normaliser
from .predict import advance, as_asked, as_trained, linked, raw_scores, shaped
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
        for row, own_scores in zip(self.rows, scores, strict=True):
            row.scores = own_scores

    def add(self, tree: Tree) -> None:
        for row in self.rows:
            advance(row.scores, tree, row.features)


class ReferenceEngine:
    """Grows trees one row at a time, with no thought for speed."""

    def __init__(self, plan: Plan, training: Examples, evaluation: list[Examples]) -> None:
        self.plan = plan
        self.loss = loss_of(plan.objective)
        self.is_softmax = plan.objective.name == "softmax"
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
        if self.plan.columns[feature].kind == "category":
            return []
        column = [row.features[feature] for row in self.training.rows]
        return quantile_cuts(column, self.plan.params.max_bin)

    def label(self, row: Row, output: int) -> float:
        """What one output is to predict."""
        if self.is_softmax:
            return 1.0 if int(row.label) == output else 0.0
        return row.label

    def mean(self, term: Term, base: float, output: int = 0) -> float:
        rows = self.training.rows
        terms = [self.term(term, base + row.offset, self.label(row, output)) for row in rows]
        return mean(terms, self.training.examples.weights)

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

    def differentiate(self, output: int) -> Newton:
        """Give every row, sampled or not, its weighted gradient and hessian in whole units.

        All trees of a round are grown on the scores that the round began with.
        """
        rows = self.training.rows
        gradients, hessians = [], []
        for row in rows:
            if self.is_softmax and output == 0:
                row.normaliser = normaliser(row.scores)
            score = row.scores[output] - row.normaliser
            gradients.append(self.loss.gradient(score, self.label(row, output)) * row.weight)
            hessians.append(self.loss.hessian(score) * row.weight)
        gradient_unit, hessian_unit = unit_of(gradients), unit_of(hessians)
        for index, row in enumerate(rows):
            row.gradient = nearest_units(gradients[index], gradient_unit)
            row.hessian = units_above(hessians[index], hessian_unit)
        params = self.plan.params
        return Newton(gradient_unit, hessian_unit, params.lambda_l1, params.lambda_l2)

    def grow(self, round_index: int, output: int) -> Tree:
        plan, rows = self.plan, self.training.rows
        tree_index = round_index * plan.objective.n_outputs + output
        sample = [rows[index] for index in sample_rows(plan.params, round_index, len(rows))]
        features = sample_features(plan.params, tree_index, len(plan.columns))
        newton = self.differentiate(output)
        toll = plan.params.category_penalty * noise(rows, newton)
        grower = Grower(plan, self.loss, newton, toll, features, self.cuts)
        grower.grow(sample, 0, Bounds(-plan.max_step, plan.max_step))
        return Tree.of(grower.nodes, plan.params.learning_rate, output, grower.sets)

    def add(self, tree: Tree) -> None:
        self.training.add(tree)
        for scored in self.evaluation:
            scored.add(as_asked(tree, self.plan.columns, scored.examples.table))

    def measure(self, index: int, metric: str) -> float:
        return measure(metric, self.plan.objective, self.evaluation[index].rows)

    def outcomes(self, index: int) -> Outcomes:
        scored = self.evaluation[index]
        predictions = shaped(linked(self.plan.objective, [row.scores for row in scored.rows]))
        return Outcomes(scored.examples.labels, predictions, scored.examples.weights)
