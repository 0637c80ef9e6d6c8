"""Training and prediction on NumPy arrays, by any backend. All of them return the same bytes."""

from contextlib import suppress
from importlib import import_module

from bonsai.fast.dataset import Dataset
from bonsai.fast.model import Model, load
from bonsai.fast.training import train

__all__ = ["Dataset", "Model", "load", "train"]

# threadpoolctl limits only the libraries that are loaded, so OpenMP cannot wait for the first fit.
with suppress(ImportError):  # `backend_named` reports that, to those who ask for the backend
    import_module("bonsai.fast.cpu.machine")
