"""An objective as `scalar.h` takes it: a number for its kind, and its one setting."""

import numpy as np
from numpy.typing import NDArray

from bonsai.reference.forest import Objective
from bonsai.reference.objectives import Softmax
from bonsai.reference.params import OBJECTIVES, SUPPLIED


def kind_of(objective: Objective) -> int:
    """Its place in the header's enumeration, whose last stands for all in `SUPPLIED`."""
    return len(OBJECTIVES) if objective.name in SUPPLIED else OBJECTIVES.index(objective.name)


def link_kind_of(objective: Objective) -> int:
    """The kind for `linked`, which sorts several quantiles, but not several targets."""
    is_plain = objective.name == "quantile" and len(objective.quantile_alpha) == 1
    return kind_of(Objective("mse") if is_plain else objective)


def setting_of(objective: Objective, output: int = 0) -> float:
    """Huber's δ, the output's α, Tweedie's power, or the caution of `softmax`."""
    if objective.name == "softmax":
        return Softmax(objective.n_outputs).caution
    settings = {"huber": objective.huber_delta, "tweedie": objective.tweedie_power}
    return settings.get(objective.name, objective.alpha_of(output))


def settings_of(objective: Objective) -> NDArray[np.float64]:
    """That of each output."""
    return np.array([setting_of(objective, output) for output in range(objective.n_outputs)])
