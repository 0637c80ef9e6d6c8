"""The specification's random draws, restated with a plain generator."""

from itertools import islice

ROWS, FEATURES, NODES = 0, 1, 2  # the purposes of a draw
LEFT, RIGHT, NODE_FEATURES, THRESHOLDS = 0, 1, 2, 3  # the keys that follow from a node's
SEEDS = [0, 7, 2**64 - 1]


def splitmix64(state):
    while True:
        z = state = (state + 0x9E3779B97F4A7C15) % 2**64
        for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
            z = (z ^ z >> shift) * factor % 2**64
        yield z ^ z >> 31


def draws(seed, *places):
    """The seed's sequence has a key for each purpose, that key's one for each round, and so on."""
    for place in places:
        seed = next(islice(splitmix64(seed), place, None))
    return ((word >> 12) / 2**52 for word in splitmix64(seed))


def dealt(uniforms, n_cards, n_dealt):
    """The first cards of a Fisher–Yates shuffle."""
    deck = list(range(n_cards))
    for top in range(n_dealt):
        pick = top + int(next(uniforms) * (n_cards - top))
        deck[top], deck[pick] = deck[pick], deck[top]
    return set(deck[:n_dealt])
