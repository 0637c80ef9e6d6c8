"""An objective as `scalar.h` takes it: a number for its kind, and its one setting."""

from bonsai.reference.forest import Objective
from bonsai.reference.params import OBJECTIVES


def kind_of(objective: Objective) -> int:
    """Its place in the header's enumeration."""
    return OBJECTIVES.index(objective.name)


def setting_of(objective: Objective) -> float:
    """Huber's δ, or the quantile's α."""
    return objective.huber_delta if objective.name == "huber" else objective.quantile_alpha
