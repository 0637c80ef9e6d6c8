"""Gradient-boosted trees with an executable specification."""

import ctypes
from contextlib import suppress
from importlib import import_module
from typing import TYPE_CHECKING, Any

from bonsai.reference import EvalSet, Metric, Progress

if TYPE_CHECKING:
    from bonsai.cross_validation import cv
    from bonsai.fast import Dataset, Model, load, train

__version__ = "0.1.0"
__all__ = ["Dataset", "EvalSet", "Metric", "Model", "Progress", "cv", "load", "train"]

# threadpoolctl limits only the runtimes that are loaded, and our kernels load at the first fit.
with suppress(OSError):
    ctypes.CDLL("libgomp.so.1")


def __getattr__(name: str) -> Any:
    """Import on first use, so that `bonsai.reference` loads no NumPy and no extension."""
    if name in ("Dataset", "Model", "load", "train"):
        return getattr(import_module("bonsai.fast"), name)
    if name == "cv":
        return import_module("bonsai.cross_validation").cv
    if name in ("fast", "gbdt"):
        return import_module(f"bonsai.{name}")
    raise AttributeError(f"module 'bonsai' has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__, "fast", "gbdt"})
