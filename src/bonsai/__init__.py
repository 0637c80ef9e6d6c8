"""Gradient-boosted trees with an executable specification."""

import ctypes
from contextlib import suppress
from importlib import import_module
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any

from bonsai.reference import EvalSet, Metric, Progress

if TYPE_CHECKING:
    from bonsai.cross_validation import cv
    from bonsai.dataset import Dataset
    from bonsai.estimators import BonsaiClassifier as BonsaiClassifier
    from bonsai.estimators import BonsaiRanker as BonsaiRanker
    from bonsai.estimators import BonsaiRegressor as BonsaiRegressor
    from bonsai.exchange import export, load
    from bonsai.explaining.bridge import to_shap
    from bonsai.fast import Model, train

__version__ = "0.1.0"
__all__ = [
    "Dataset",
    "EvalSet",
    "Metric",
    "Model",
    "Progress",
    "cv",
    "export",
    "load",
    "to_shap",
    "train",
]
# These are not in __all__, since they need scikit-learn.
_ESTIMATORS = ("BonsaiClassifier", "BonsaiRanker", "BonsaiRegressor")

# threadpoolctl limits only the runtimes that are loaded, and our kernels load at the first fit.
with suppress(OSError):
    ctypes.CDLL("libgomp.so.1")


def __getattr__(name: str) -> Any:
    """Import on first use, so that `bonsai.reference` loads no NumPy and no extension."""
    if name in ("Model", "train"):
        return getattr(import_module("bonsai.fast"), name)
    if name == "Dataset":
        return import_module("bonsai.dataset").Dataset
    if name in ("export", "load"):
        return getattr(import_module("bonsai.exchange"), name)
    if name == "cv":
        return import_module("bonsai.cross_validation").cv
    if name == "to_shap":
        return import_module("bonsai.explaining.bridge").to_shap
    if name in _ESTIMATORS:
        return getattr(import_module("bonsai.estimators"), name)
    if name in ("auto", "dask", "fast", "gbdt", "plot"):
        return import_module(f"bonsai.{name}")
    raise AttributeError(f"module 'bonsai' has no attribute {name!r}")


def __dir__() -> list[str]:
    estimators = _ESTIMATORS if find_spec("sklearn") else ()  # help(bonsai) opens all these names
    return sorted({*globals(), *__all__, *estimators, "auto", "fast", "gbdt"})
