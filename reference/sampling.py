"""Which rows and features a tree sees, and which features and thresholds a node does.

No generator carries state from draw to draw. A draw is a hash of (seed, purpose, round, index), so
any thread can make it alone, and a resumed fit draws what an unbroken one would.
"""

import math
from typing import Final

from bonsai.reference.params import Params

WORD: Final = 2**64
GOLDEN_RATIO: Final = 0x9E3779B97F4A7C15

ROW_PURPOSE: Final = 0
FEATURE_PURPOSE: Final = 1
NODE_PURPOSE: Final = 2
DROP_PURPOSE: Final = 3


def mix(key: int, counter: int) -> int:
    """Output number `counter` of the SplitMix64 sequence that starts from `key`."""
    z = (key + (counter + 1) * GOLDEN_RATIO) % WORD
    z = (z ^ (z >> 30)) * 0xBF58476D1CE4E5B9 % WORD
    z = (z ^ (z >> 27)) * 0x94D049BB133111EB % WORD
    return z ^ (z >> 31)


def stream(seed: int, purpose: int, round_index: int) -> int:
    """The key of all draws for one purpose in one round."""
    return mix(mix(seed, purpose), round_index)


def uniform(key: int, index: int) -> float:
    """A number in [0, 1), from the hash's top 52 bits."""
    return math.ldexp(float(mix(key, index) >> 12), -52)


def sample_size(population: int, fraction: float) -> int:
    """The whole number nearest to a fraction of the population, and at least one."""
    return max(1, round(fraction * float(population)))


def bernoulli(key: int, population: int, fraction: float) -> list[int]:
    """Each index by its own toss of a coin."""
    return [index for index in range(population) if uniform(key, index) < fraction]


def fisher_yates(key: int, population: int, fraction: float) -> list[int]:
    """A fixed number of indices, in ascending order: the front of a shuffled deck."""
    deck = list(range(population))
    size = sample_size(population, fraction)
    for place in range(size):
        other = place + math.floor(uniform(key, place) * float(population - place))
        deck[place], deck[other] = deck[other], deck[place]
    return sorted(deck[:size])


def row_key(params: Params, round_index: int) -> int:
    """The key of a round's draws of rows."""
    return stream(params.random_seed, ROW_PURPOSE, round_index)


def sample_rows(params: Params, round_index: int, n_rows: int) -> list[int]:
    """The rows from which this round's trees are grown."""
    if params.subsample == 1.0:
        return list(range(n_rows))
    draw = bernoulli if params.sampler == "bernoulli" else fisher_yates
    return draw(row_key(params, round_index), n_rows, params.subsample)


def sample_features(params: Params, tree_index: int, n_features: int) -> list[int]:
    """The features on which a tree may split. Each tree of a round has its own."""
    key = stream(params.random_seed, FEATURE_PURPOSE, tree_index)
    return fisher_yates(key, n_features, params.feature_fraction)


def root_key(params: Params, tree_index: int) -> int:
    """The key of a root's draws."""
    return stream(params.random_seed, NODE_PURPOSE, tree_index)


def child_key(node_key: int, side: int) -> int:
    """A node's key follows from its path, 0 for left and 1 for right, and not from its turn."""
    return mix(node_key, side)


def sample_node_features(params: Params, node_key: int, allowed: list[int]) -> list[int]:
    """Those of the allowed features that a node tries."""
    if params.node_feature_fraction == 1.0 or not allowed:
        return allowed
    places = fisher_yates(mix(node_key, 2), len(allowed), params.node_feature_fraction)
    return [allowed[place] for place in places]


def threshold_draw(node_key: int, feature: int) -> float:
    """The number by which the random splitter chooses a node's threshold on one feature."""
    return uniform(mix(node_key, 3), feature)
