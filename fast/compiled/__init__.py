"""The mypyc backend: the reference's own source, which `setup.py` compiles into this package."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from bonsai.reference.training import load, train
else:
    from bonsai.fast.compiled.training import load, train

__all__ = ["load", "train"]
