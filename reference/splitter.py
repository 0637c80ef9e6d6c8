"""The search for the best split: which features are tried, and along which bins."""

from bonsai.reference.plan import Plan

from .bud import Bud
from .categories import best_set
from .histogram import Axis, exact_axis
from .sampling import sample_node_features, threshold_draw
from .split import Split, scan


class Splitter:
    """Serves one tree, which has drawn its `features`, and has a category toll for each output."""

    def __init__(
        self, plan: Plan, cuts: list[list[float]], features: list[int], tolls: list[float]
    ) -> None:
        self.plan = plan
        self.cuts = cuts
        self.features = features
        self.tolls = tolls

    def best_split(self, buds: list[Bud]) -> Split | None:
        """The one split that gains most in all these buds. Ties go to the lowest feature."""
        best: Split | None = None
        for feature in self.offered(buds[0]):
            split = self.best_on(feature, buds)
            if split and split.gain > (best.gain if best else self.plan.params.min_gain_to_split):
                best = split
        return best

    def offered(self, bud: Bud) -> list[int]:
        """A sample of the tree's features that share an interaction group with the bud's path."""
        groups = [group for group in self.plan.groups if group.issuperset(bud.path)]
        allowed = [f for f in self.features if any(f in group for group in groups)]
        return sample_node_features(self.plan.params, bud.key, allowed)

    def best_on(self, feature: int, buds: list[Bud]) -> Split | None:
        plan, splitter = self.plan, self.plan.params.splitter
        draw = threshold_draw(buds[0].key, feature) if splitter == "random" else None
        if plan.columns[feature].kind == "category":
            return best_set(buds, feature, plan.least_category_rows, self.tolls, draw)
        if splitter == "exact":
            axis = exact_axis([row for bud in buds for row in bud.rows], feature)
        else:
            axis = Axis(feature, self.cuts[feature])
        return scan(buds, axis, plan.directions[feature], draw)
