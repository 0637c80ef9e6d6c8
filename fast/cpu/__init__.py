"""The CPU backend: Cython kernels on OpenMP threads.

The Python modules decide, and the `.pxi` files loop. `kernels.pxi` lists those in reading order.
"""

from functools import partial

from bonsai.fast import training

train = partial(training.train, backend="cpu")
