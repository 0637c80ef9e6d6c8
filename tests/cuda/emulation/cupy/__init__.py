"""A stand-in for CuPy that runs the real kernels on the host. It is test equipment, not a backend.

It has only what bonsai calls, and errs on the strict side: arrays do no arithmetic and never turn
into NumPy's, and work is done only when the host waits for it. `test_emulation.py` holds each name
and signature here against the real package.
"""

from . import cuda
from ._arrays import asarray, empty, from_dlpack, ndarray
from ._kernels import RawKernel, RawModule

__all__ = ["RawKernel", "RawModule", "asarray", "cuda", "empty", "from_dlpack", "ndarray"]
