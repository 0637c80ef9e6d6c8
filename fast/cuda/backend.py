"""The CUDA backend as `bonsai.train` sees it."""

from bonsai.fast.backends import backend_named
from bonsai.fast.cuda import REFUSES
from bonsai.fast.cuda.card import open_card
from bonsai.fast.cuda.dlpack import card_for
from bonsai.fast.cuda.engine import CudaEngine, start_at
from bonsai.fast.cuda.metrics import CudaMeasurer
from bonsai.fast.cuda.objectives import Rows
from bonsai.fast.cuda.predict import CudaPredictor
from bonsai.fast.cuda.table import Reader
from bonsai.fast.data import Examples, Floats
from bonsai.fast.protocol import Explainer, Loop, M, Report
from bonsai.reference.forest import Forest
from bonsai.reference.job import Job
from bonsai.reference.params import FIELDS
from bonsai.reference.plan import Plan


class CudaBackend:
    """The card of one number. With None, the one that holds the data, or else CuPy's current."""

    def __init__(self, index: int | None) -> None:
        self.index = index

    def fit(self, job: Job[Examples], loop: Loop[M], n_threads: int | None) -> M:
        for key, value in REFUSES.items():
            if getattr(job.plan.params, FIELDS[key].name) == value:
                raise ValueError(f'{key} is {value!r}, which runs on the CPU; pass backend="cpu"')
        tables = [examples.table for examples in (job.training, *job.evaluation)]
        with open_card(card_for(self.index, tables)) as card:
            return loop(CudaEngine(card, job, n_threads))

    def evaluate(
        self, plan: Plan, forest: Forest, examples: Examples, report: Report, n_threads: int | None
    ) -> dict[str, float]:
        with open_card(card_for(self.index, [examples.table])) as card:
            rows = Rows(card, plan, examples)
            start_at(forest, Reader(card, examples.table, plan.columns, n_threads), rows)
            return report(CudaMeasurer([rows]))

    def predictor(self, forest: Forest) -> CudaPredictor:
        return CudaPredictor(self.index, forest)

    def explainer(self, forest: Forest) -> Explainer:
        """The card has no kernel for SHAP values, as `docs/explanations.md` tells its users."""
        return backend_named("cpu").explainer(forest)

    def mean(self, values: Floats) -> float:
        """`summation.mean` with equal weights. The weights are checked on the host."""
        return backend_named("cpu").mean(values)
