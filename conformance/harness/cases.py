"""A case is a fit and some predictions. A run is what one backend makes of it."""

from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from .backends import Backend, takes_threads


@dataclass(frozen=True)
class Case:
    """The arguments of `train`, and those of each `predict` that follows."""

    params: dict
    X: object
    y: object
    arguments: dict = field(default_factory=dict)
    queries: tuple = ()  # pairs of a table and the keywords of `predict`
    earlier: "Case | None" = None  # the fit whose model is this one's `init_model`

    def with_params(self, changes):
        return replace(self, params=self.params | changes)

    def with_arguments(self, **changes):
        return replace(self, arguments=self.arguments | changes)

    def with_rows(self, rows):
        """The same case, trained on these rows in this order."""
        by_row = self.arguments.keys() & {"sample_weight", "offset", "group"}
        chosen = replace(self, X=np.asarray(self.X)[rows], y=self.y[rows])
        return chosen.with_arguments(**{name: self.arguments[name][rows] for name in by_row})


@dataclass(frozen=True)
class Run:
    """One backend on one case. Nothing is computed before it is asked for, or twice."""

    backend: Backend
    case: Case

    @cached_property
    def model(self):
        case = self.case
        init = {"init_model": Run(self.backend, case.earlier).model} if case.earlier else {}
        return self.backend.train(case.params, case.X, case.y, **case.arguments, **init)

    @cached_property
    def content(self):
        return self.model.to_bytes()

    @cached_property
    def predictions(self):
        return [
            np.asarray(self.model.predict(X, **keywords, **self.predict_options))
            for X, keywords in self.case.queries
        ]

    @property
    def predict_options(self):
        """A model predicts on as many threads as trained it, if it can be told to."""
        n_threads = self.backend.options.get("n_threads")
        is_trained = "model" in vars(self)
        can_be_told = n_threads and is_trained and takes_threads(self.model.predict)
        return {"n_threads": n_threads} if can_be_told else {}
