"""The specification of bonsai: plain Python that defines every bit of a model.

Read it in the order of a fit: `params`, `data`, `boosting`, `base_score`, and then `engine`, which
leads to `binning`, `objectives` and `sampling`. One tree is `grow`, `splitter`, `split`,
`histogram`, `bud`, `gain` and `leaves`, and `predict` walks it. `categories`, `constrain`, `goss`,
`lambdarank`, `custom`, `dart` and `intervals` can wait. Beneath them all lie `arithmetic` and
`summation`, the reason why every backend can return the same bytes.
"""

from bonsai.reference.boosting import Progress
from bonsai.reference.data import EvalSet
from bonsai.reference.monitor import Metric
from bonsai.reference.training import load, train

__all__ = ["EvalSet", "Metric", "Progress", "load", "train"]
