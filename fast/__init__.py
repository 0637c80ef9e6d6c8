"""Training and prediction on NumPy arrays, by any backend. All of them return the same bytes."""

from bonsai.fast.model import Model, load
from bonsai.fast.training import train

__all__ = ["Model", "load", "train"]
