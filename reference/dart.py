"""DART: a round's trees are grown as if some earlier rounds were gone, and then share their place.

With k rounds dropped and the learning rate η, the new trees get the rate η / (k + η) and the
dropped ones keep k / (k + η) of theirs. Where none is dropped, this is plain boosting.

Trees are taken off the scores and put back, which rounds. A resumed fit therefore goes through the
same steps again, so that its scores have the bits of an unbroken one.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import chain, pairwise
from typing import Final

from bonsai.reference.arithmetic import clamp, log
from bonsai.reference.forest import Forest, Tree
from bonsai.reference.params import Params
from bonsai.reference.sampling import DROP_PURPOSE, stream, uniform

MOST_DROPPED: Final = 50.0  # on average, so that a round's cost stops growing
EPSILON: Final = 2.0**-53

Round = Sequence[Tree]
Shift = Callable[[list[Tree]], None]


def dropped_rounds(params: Params, round_index: int) -> list[int]:
    """None if the round skips, or else each earlier one by its own chance. The gaps are drawn."""
    if params.dart_drop_rate == 0.0 or round_index == 0:
        return []
    key = stream(params.random_seed, DROP_PURPOSE, round_index)
    if uniform(key, 0) < params.dart_skip_rate:
        return []
    chance = min(params.dart_drop_rate, MOST_DROPPED / float(round_index))
    log_kept = log(clamp(1.0 - chance, EPSILON, 1.0 - EPSILON))
    dropped: list[int] = []
    index = -1
    while True:
        index += 1 + math.floor(log(1.0 - uniform(key, 1 + len(dropped))) / log_kept)
        if index >= round_index:
            return dropped
        dropped.append(index)


class Dart:
    """The rounds of a fit at their present rates. `shift` adds trees to the scores."""

    def __init__(self, params: Params, forest: Forest, shift: Shift = lambda trees: None) -> None:
        self.params, self.shift = params, shift
        self.rounds = rounds_of(forest)
        self.dropped: list[int] = []

    @property
    def trees(self) -> list[Tree]:
        return list(chain.from_iterable(self.rounds))

    def begin_round(self) -> float:
        """Take some rounds off the scores, and return the rate of the trees to come."""
        self.dropped = dropped_rounds(self.params, len(self.rounds))
        rate = self.params.learning_rate
        if not self.dropped:
            return rate
        self.shift([tree for i in self.dropped for tree in scaled(self.rounds[i], -1.0)])
        return rate / (float(len(self.dropped)) + rate)

    def end_round(self, new: Round) -> None:
        """Put the dropped rounds back, lighter. The new trees are already in the scores."""
        if self.dropped:
            count = float(len(self.dropped))
            share = count / (count + self.params.learning_rate)
            for index in self.dropped:
                self.rounds[index] = scaled(self.rounds[index], share)
            self.shift([tree for index in self.dropped for tree in self.rounds[index]])
        self.rounds.append(new)

    def replay(self, forest: Forest) -> None:
        """Go through the forest's further rounds, whatever rates their trees have there."""
        for grown in rounds_of(forest)[len(self.rounds) :]:
            rate = self.begin_round()
            new = [replace(tree, rate=rate) for tree in grown]
            self.shift(new)
            self.end_round(new)


def rounds_of(forest: Forest) -> list[Round]:
    """The trees of each round."""
    return [forest.trees[start:end] for start, end in pairwise(forest.round_ends)]


def scaled(trees: Round, factor: float) -> list[Tree]:
    """The trees, with their rates multiplied."""
    return [replace(tree, rate=tree.rate * factor) for tree in trees]


def as_of(params: Params, forest: Forest, n_iters: int, origin: Forest) -> Forest:
    """The forest as it was after so many rounds of a fit that began with `origin`."""
    first = forest.first_rounds(n_iters)
    if params.dart_drop_rate == 0.0:
        return first
    dart = Dart(params, origin)
    dart.replay(first)
    return first.with_trees(dart.trees)


def origin_of(params: Params, given: Forest) -> Forest:
    """Where to replay from: the base scores if these settings gave the forest its rates."""
    bare = given.first_rounds(0)
    is_ours = params.dart_drop_rate > 0.0 and as_of(params, given, given.n_iters, bare) == given
    return bare if is_ours else given
