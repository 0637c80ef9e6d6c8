"""The CUDA backend: kernels that NVRTC compiles at first use, launched through CuPy.

The Python modules decide, and the `.cu` files loop. `source.py` lists those in reading order.
Importing this package neither imports CuPy nor starts CUDA.
"""

from functools import partial
from typing import Final

from bonsai.fast import training

REFUSES: Final = {"tree.splitter": "exact"}

train = partial(training.train, backend="cuda")
