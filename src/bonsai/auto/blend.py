"""Several forests as one, whose raw score is the weighted mean of theirs."""

from fractions import Fraction

from bonsai.auto.weights import Judge
from bonsai.fast import Model
from bonsai.reference.dart import rounds_of, scaled
from bonsai.reference.forest import Forest
from bonsai.reference.monitor import History, Monitor


def blended(forests: list[Forest], weights: list[float], n_given: int) -> Forest:
    """The forests share their base scores and their first `n_given` rounds.

    Their other rounds are dealt in evenly, so that the blend's first part is that of every member.
    """
    dealt = []
    for forest, weight in zip(forests, weights, strict=True):
        own = rounds_of(forest)[n_given:] if weight else []
        dealt += [(Fraction(i, len(own)), scaled(trees, weight)) for i, trees in enumerate(own)]
    dealt.sort(key=lambda pair: pair[0])
    start = forests[0].first_rounds(n_given)
    return start.with_trees([*start.trees, *(tree for _, trees in dealt for tree in trees)])


def history_of(model: Model, judges: list[Judge], n_given: int) -> History:
    """What a fit that grew these trees in turn would have measured."""
    metrics = judges[0].plan.metrics
    history = Monitor(metrics, len(judges), 0).history
    for judge, curves in zip(judges, history.values(), strict=True):
        offset, n_threads = judge.examples.offsets, judge.n_threads
        stages = model.staged_predict(judge.X, raw=True, offset=offset, n_threads=n_threads)
        for index, scores in enumerate(stages):
            if index >= n_given:
                for name, value in judge.measure(scores, metrics).items():
                    curves[name].append(value)
    return history
