"""Models that travel: those of XGBoost and LightGBM come in, and ours go out to them and to ONNX.

Each `from_*` module has a `decode` and each `to_*` module an `encode`, between a forest and a
file's content. The readers share `draft`, and the writers `adapt`.
"""

from bonsai.exchange.formats import export, load

__all__ = ["export", "load"]
