"""Pictures of a model, on matplotlib.

Each function takes a model or a fitted estimator, draws on `ax` or else on a new figure, and
returns the axes. `output` picks one of several: a class, a quantile's alpha or a target's position.
"""

from importlib.util import find_spec

if find_spec("matplotlib") is None:
    raise ImportError("pictures need matplotlib: pip install matplotlib, or bonsai's extra `plot`")

from bonsai.plot.contributions import shap_summary, waterfall
from bonsai.plot.dependence import partial_dependence
from bonsai.plot.outcomes import calibration, confusion, errors, predictions
from bonsai.plot.training import importance, learning_curves
from bonsai.plot.trees import tree

__all__ = [
    "calibration",
    "confusion",
    "errors",
    "importance",
    "learning_curves",
    "partial_dependence",
    "predictions",
    "shap_summary",
    "tree",
    "waterfall",
]
