"""One tree, grown depthwise: every node takes its best split until none is left or allowed."""

from bonsai.reference.forest import Node
from bonsai.reference.plan import Plan

from .arithmetic import without_negative_zero
from .categories import best_set
from .gain import Bounds, Newton
from .histogram import Histogram, Sums, binned_histogram, exact_histogram, sums_of
from .objectives import Loss, RenewedLoss
from .predict import goes_left, is_member
from .rows import Row
from .split import Search, Split


class Grower:
    """Collects the nodes of one tree in preorder: a node, its left subtree, its right subtree."""

    def __init__(
        self,
        plan: Plan,
        loss: Loss,
        newton: Newton,
        toll: float,
        features: list[int],
        cuts: list[list[float]],
    ) -> None:
        self.params = plan.params
        self.directions = plan.directions
        self.is_category = [column.kind == "category" for column in plan.columns]
        self.least_category_rows = plan.least_category_rows
        self.toll = toll
        self.loss = loss
        self.newton = newton
        self.features = features
        self.cuts = cuts
        self.nodes: list[Node] = []
        self.sets: list[list[int]] = []

    def grow(self, rows: list[Row], depth: int, bounds: Bounds) -> int:
        """Add the subtree of these rows, and return the index of its top node."""
        sums = sums_of(rows)
        index = len(self.nodes)
        node = Node(cover=sums.count, hessian=self.newton.hessian(sums))
        self.nodes.append(node)
        split = self.best_split(rows, sums, bounds) if depth < self.params.max_depth else None
        if split is None:
            self.nodes[index] = node._replace(value=self.leaf_value(rows, sums, bounds))
            return index

        left_rows, right_rows = partition(rows, split)
        left_bounds, right_bounds = self.child_bounds(split, sums, bounds)
        if split.categories:
            node = node._replace(category_set=len(self.sets))
            self.sets.append(split.categories)
        self.nodes[index] = node._replace(
            feature=split.feature,
            threshold=without_negative_zero(split.threshold),
            missing_left=split.missing_left,
            gain=split.gain,
            left=self.grow(left_rows, depth + 1, left_bounds),
            right=self.grow(right_rows, depth + 1, right_bounds),
        )
        return index

    def best_split(self, rows: list[Row], sums: Sums, bounds: Bounds) -> Split | None:
        search = Search(self.params, self.newton, sums, bounds)
        for feature in self.features:
            if not self.is_category[feature]:
                search.scan(feature, self.histogram(rows, feature), self.directions[feature])
            elif split := best_set(search, rows, feature, self.least_category_rows, self.toll):
                search.offer(split)
        return search.best

    def histogram(self, rows: list[Row], feature: int) -> Histogram:
        if self.params.splitter == "exact":
            return exact_histogram(rows, feature)
        return binned_histogram(rows, feature, self.cuts[feature])

    def child_bounds(self, split: Split, sums: Sums, bounds: Bounds) -> tuple[Bounds, Bounds]:
        """Under a monotone constraint, neither side may pass the midpoint of their two values."""
        left = self.newton.value(split.left, bounds)
        right = self.newton.value(sums.minus(split.left), bounds)
        return bounds.divide((left + right) / 2.0, self.directions[split.feature])

    def leaf_value(self, rows: list[Row], sums: Sums, bounds: Bounds) -> float:
        """The Newton step, or the value that the objective renews it with."""
        if isinstance(self.loss, RenewedLoss) and rows:
            residuals = [row.label - row.scores[0] for row in rows]
            return self.loss.renew(residuals, [row.weight for row in rows])
        return without_negative_zero(self.newton.value(sums, bounds))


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
