"""The specification of bonsai: plain Python that defines every bit of a model.

Read it from the inside out. The first three steps are the whole of plain gradient boosting.

1. The numbers, which are why every backend can return the same bytes: `arithmetic`, `summation`.
   What a fit makes of them: `forest`, `predict`.
2. One tree: `rows`, `objectives`, `binning`, `histogram`, `gain`, `bud`, `split`, `sampling`,
   `splitter`, `grow`, `leaves`.
3. One fit: `params`, `plan`, `base_score`, `engine`, `boosting`, `training`.
4. Further rules, in any order: `categories`, `constrain`, `goss`, `dart`, `custom`, `lambdarank`,
   `metrics` with `monitor`, `contributions` with `quadrature`, `intervals`.

The rest takes arguments in and models out, and can be looked up when needed.

- In: `job`, `data`, `table`, `schema`, `cells`, `classes`, `queries`, `parsing`, `synonyms`,
  `limits`, `notices`.
- Out: `model`, `list_model`, `evaluation`, `importance`, `dump`, `model_file`, `checkpoint`,
  `checkpoint_file`, `fingerprint`, `atomic`.

mypyc compiles the modules that touch rows a second time, into `bonsai.fast.compiled`. That is why
they import each other by relative names, and all else by full ones.
"""

from bonsai.reference.boosting import Progress
from bonsai.reference.data import EvalSet
from bonsai.reference.monitor import Metric
from bonsai.reference.training import load, train

__all__ = ["EvalSet", "Metric", "Progress", "load", "train"]
