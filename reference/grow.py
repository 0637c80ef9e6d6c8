"""One tree. A grower is a policy: which nodes are split next, and whether they choose together."""

from heapq import heappop, heappush

from bonsai.reference.plan import Plan

from .bud import Bud
from .histogram import sums_of
from .predict import goes_left, is_member
from .rows import Row
from .sampling import child_key
from .split import Split
from .splitter import Splitter


class Fork:
    """What has become of a bud that was split."""

    def __init__(self, split: Split, gain: float, left: Bud, right: Bud) -> None:
        self.split = split
        self.gain = gain
        self.left = left
        self.right = right


class Grower:
    """Splits buds, and notes each in `forks`. Those that it leaves out are the leaves."""

    def __init__(self, plan: Plan, splitter: Splitter) -> None:
        self.plan = plan
        self.splitter = splitter
        self.forks: dict[Bud, Fork] = {}

    def grow(self, root: Bud) -> dict[Bud, Fork]:
        if self.plan.params.grower == "oblivious":
            self.grow_by_levels(root)
        else:
            self.grow_by_nodes(root)
        return self.forks

    def grow_by_nodes(self, root: Bud) -> None:
        """Every bud finds its own split, and the most urgent takes it while leaves are left."""
        waiting: list[tuple[tuple[int, float, int], Bud, Split]] = []
        newborn = [root]
        while len(self.forks) + 1 < self.plan.max_leaves:
            for bud in newborn:
                if self.is_open(bud) and (found := self.splitter.best_split([bud])):
                    heappush(waiting, (self.turn(bud, found), bud, found))
            if not waiting:
                break
            _, bud, split = heappop(waiting)
            newborn = self.divide(bud, split, True)

    def turn(self, bud: Bud, split: Split) -> tuple[int, float, int]:
        """The greatest gain goes first, then the leftmost. Depthwise, only within a level."""
        level = len(bud.path) if self.plan.params.grower == "depthwise" else 0
        return level, -split.gain, bud.rows_before

    def grow_by_levels(self, root: Bud) -> None:
        """All open buds of a level take the one split that gains most in them together."""
        level = [root] if self.is_open(root) else []
        while level and (split := self.splitter.best_split(level)):
            children = [
                child for bud in level for child in self.divide(bud, split, len(level) == 1)
            ]
            level = [child for child in children if self.is_open(child)]

    def is_open(self, bud: Bud) -> bool:
        """Whether a bud is shallow enough to split, and has the rows for two leaves."""
        return len(bud.path) < self.plan.max_depth and len(bud.rows) >= 2 * bud.min_data_in_leaf

    def divide(self, bud: Bud, split: Split, chose_alone: bool) -> list[Bud]:
        """Split a bud, and return its children."""
        sides, direction = partition(bud.rows, split), self.plan.directions[split.feature]
        lefts = [sums_of(sides[0], output) for output in range(len(bud.parts))]
        gain = split.gain if chose_alone else bud.gain(lefts, direction)
        pairs = [part.divide(lefts[i], direction, gain > 0.0) for i, part in enumerate(bud.parts)]
        params, path = self.plan.params, [*bud.path, split.feature]
        left = Bud(params, sides[0], [pair[0] for pair in pairs], path, child_key(bud.key, 0))
        right = Bud(params, sides[1], [pair[1] for pair in pairs], path, child_key(bud.key, 1))
        left.rows_before, right.rows_before = bud.rows_before, bud.rows_before + len(left.rows)
        self.forks[bud] = Fork(split, gain, left, right)
        return [left, right]


def partition(rows: list[Row], split: Split) -> tuple[list[Row], list[Row]]:
    """The rows that go left, and those that go right."""
    left: list[Row] = []
    right: list[Row] = []
    members = frozenset(split.categories)
    for row in rows:
        value = row.features[split.feature]
        if members:
            is_left = is_member(value, members)
        else:
            is_left = goes_left(value, split.threshold, split.missing_left)
        (left if is_left else right).append(row)
    return left, right
