"""Training and prediction on Dask collections, with the bytes of a fit in memory.

`training` is the client's side and `share` a worker's. `gang` joins the workers, and `news` joins
them to the client.
"""

try:
    import distributed  # noqa: F401
except ImportError as problem:
    raise ImportError("bonsai.dask needs Dask: pip install 'bonsai-boost[dask]'") from problem

from bonsai.dask.prediction import predict
from bonsai.dask.training import InterruptedFitError, train

__all__ = ["InterruptedFitError", "predict", "train"]
