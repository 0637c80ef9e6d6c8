"""The kinds of tree that are tried. They err in different ways, so a blend beats each of them."""

import math
from dataclasses import dataclass, replace
from typing import Any, Final, Self

from bonsai.fast.data import Examples
from bonsai.reference import limits
from bonsai.reference.job import Job
from bonsai.reference.params import Params
from bonsai.reference.plan import LEAST_CATEGORY_ROWS
from bonsai.reference.sampling import WORD

Settings = dict[str, Any]

RATE: Final = "booster.learning_rate"
ROUNDS: Final = "booster.n_iters"
PATIENCE: Final = "booster.early_stopping_rounds"
VECTORS: Final = "tree.vector_leaves"
SHAPE: Final = ("tree.grower", "tree.max_depth", "tree.max_leaves")

# Those with a low `category_penalty` learn from rare categories. The others ignore an ID column.
RECIPES: Final[dict[str, Settings]] = {
    # Sharp edges, and interactions in a small part of the table.
    "leafwise": {
        RATE: 0.12,
        "tree.grower": "leafwise",
        "tree.max_leaves": 32,  # at least
        "tree.min_data_in_leaf": 10,
        "tree.lambda_l2": 3.0,
        "tree.node_feature_fraction": 0.4,
    },
    # Smooth surfaces, since every tree cuts somewhere else.
    "random": {
        RATE: 0.12,
        "tree.splitter": "random",
        "tree.max_depth": 8,
        "tree.min_data_in_leaf": 2,
        "tree.lambda_l2": 1.0,
        "bins.max_bin": 64,
    },
    # Effects that hold throughout the table.
    "oblivious": {
        RATE: 0.15,
        "tree.grower": "oblivious",
        "tree.max_depth": 6,
        "tree.min_data_in_leaf": 1,
        "tree.lambda_l2": 3.0,
        "tree.node_feature_fraction": 0.3,
        "tree.category_penalty": 0.2,
        "bins.max_bin": 64,
    },
    # Weak effects, which a search of all thresholds would mistake for noise.
    "sparing": {
        RATE: 0.15,
        "tree.grower": "leafwise",
        "tree.splitter": "random",
        VECTORS: False,
        "tree.max_leaves": 24,
        "tree.min_data_in_leaf": 3,
        "tree.lambda_l2": 3.0,
        "tree.node_feature_fraction": 0.5,
        "bins.max_bin": 64,
    },
    # Effects that merely add up, under much noise.
    "shallow": {
        RATE: 0.18,
        "tree.max_depth": 3,
        "tree.min_data_in_leaf": 5,
        "tree.category_penalty": 0.3,
        "tree.lambda_l2": 3.0,
        "tree.node_feature_fraction": 0.4,
    },
}

LARGE_ROWS: Final = 200_000  # from here on, one member with more leaves is the best use of time
MOST_LEAVES: Final = 255
LEAST_LEAVES: Final = 10  # a small table gets a row minimum that leaves room for so many
ROWS_A_BIN: Final = 64
MOST_ROUNDS: Final = 2000
LEAST_ROUNDS: Final = 100
WAITED_ROUNDS: Final = 40


@dataclass(frozen=True)
class Member:
    """A kind of tree: what the user gave, and what is chosen for the rest."""

    name: str
    given: Settings
    chosen: Settings

    @property
    def settings(self) -> Settings:
        return self.given | self.chosen

    def choosing(self, settings: Settings) -> Self:
        return replace(self, chosen=self.chosen | settings)


def members_for(given: Settings, job: Job[Examples]) -> list[Member]:
    """The members that the user's settings leave distinct."""
    params, n_rows = job.plan.params, job.training.n_rows
    names = list(RECIPES)
    if params.dart_drop_rate or n_rows >= LARGE_ROWS:  # DART's rounds cannot be taken apart
        names = ["leafwise"]
    elif any(key in given for key in SHAPE):
        names = ["leafwise"] if "tree.splitter" in given else ["leafwise", "random"]

    members = []
    for place, name in enumerate(names):
        recipe = RECIPES[name] | suited(RECIPES[name], given, job)
        chosen = {key: x for key, x in recipe.items() if is_open(key, given)}
        chosen[ROUNDS] = most_rounds(given, job, len(names))
        chosen[PATIENCE] = params.early_stopping_rounds if PATIENCE in given else WAITED_ROUNDS
        chosen["booster.random_seed"] = (params.random_seed + place) % WORD
        members.append(Member(name, given, chosen))
    return members


def suited(recipe: Settings, given: Settings, job: Job[Examples]) -> Settings:
    """What the table's size and the objective change in a recipe."""
    params, n_rows = job.plan.params, job.training.n_rows
    most_in_leaf = max(1, int(n_rows * params.sampled_share) // LEAST_LEAVES)
    if "tree.min_data_in_leaf" in given:
        most_in_leaf = params.min_data_in_leaf
    settings: Settings = {
        "tree.min_data_in_leaf": min(recipe["tree.min_data_in_leaf"], most_in_leaf),
        # The same for all members, so that their trees give each category the same code.
        "tree.min_data_per_category": min(LEAST_CATEGORY_ROWS, most_in_leaf),
    }
    if "bins.max_bin" in recipe:  # on a small table, scanning the bins takes most of the time
        n_bins = max(n_rows // ROWS_A_BIN, recipe["bins.max_bin"])
        settings["bins.max_bin"] = min(n_bins, Params.max_bin)
    if recipe is RECIPES["leafwise"]:
        n_leaves = max(math.isqrt(n_rows) // 2, recipe["tree.max_leaves"])
        settings["tree.max_leaves"] = min(n_leaves, MOST_LEAVES)
    if params.objective == "softmax":
        is_shared = params.vector_leaves if VECTORS in given else recipe.get(VECTORS, True)
        settings |= for_classes(recipe, job.plan.objective.n_outputs, is_shared)
    return settings


def for_classes(recipe: Settings, n_classes: int, is_shared: bool) -> Settings:
    """Each of many classes has little curvature, and little say in a tree that all share."""
    settings = {"tree.lambda_l2": recipe["tree.lambda_l2"] * min(1.0, 5.0 / n_classes)}
    if is_shared:
        settings |= {VECTORS: True, RATE: min(recipe[RATE] * breadth(n_classes), 0.3)}
    return settings


def breadth(n_outputs: int) -> float:
    """A measure of many outputs that grows slowly: 1 for one, and 2 for sixteen."""
    return math.sqrt(math.sqrt(n_outputs))


def is_open(key: str, given: Settings) -> bool:
    """Whether the user has left a setting, and those that go with it, to be chosen."""
    if key in SHAPE:
        return not any(other in given for other in SHAPE)
    if key == "bins.max_bin" and ("bins.cuts" in given or given.get("tree.splitter") == "exact"):
        return False
    return key not in given


def most_rounds(given: Settings, job: Job[Examples], n_members: int) -> int:
    """How long a member's trial may last."""
    if ROUNDS in given:
        return job.plan.params.n_iters
    room = limits.TREES - (len(job.init.trees) if job.init else 0)
    most = min(max(job.training.n_rows, LEAST_ROUNDS), MOST_ROUNDS)
    return max(1, min(most, room // (n_members * job.plan.objective.n_outputs)))
