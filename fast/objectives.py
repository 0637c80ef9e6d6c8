"""An objective as `scalar.h` takes it: a number for its kind, and its one setting."""

from bonsai.reference.forest import Objective
from bonsai.reference.objectives import Softmax
from bonsai.reference.params import OBJECTIVES


def kind_of(objective: Objective) -> int:
    """Its place in the header's enumeration."""
    return OBJECTIVES.index(objective.name)


def loss_behind(metric: str, objective: Objective) -> Objective:
    """The objective whose loss a metric averages."""
    names = {"rmse": "mse", "pinball": "quantile", "poisson_deviance": "poisson"}
    return objective._replace(name=names.get(metric, metric))


def setting_of(objective: Objective) -> float:
    """Huber's δ, the quantile's α, or the caution of `softmax`."""
    if objective.name == "softmax":
        return Softmax(objective.n_outputs).caution
    return objective.huber_delta if objective.name == "huber" else objective.alpha_of(0)
