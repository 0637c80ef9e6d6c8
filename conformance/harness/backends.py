"""A backend, as the gate sees it: a module with a `train`."""

import inspect
import re
import warnings
from dataclasses import dataclass, field, replace
from importlib import import_module
from unittest import SkipTest

import pytest

# All that a backend may declare in its `REFUSES`. "callable" stands for any Python function.
MAY_REFUSE = {"tree.splitter": "exact", "booster.metrics": "callable", "objective.name": "callable"}
THREAD_COUNTS = (1, 2, 3, 5)


@dataclass(frozen=True)
class Backend:
    """A module's name, and the keywords that its `train` gets besides the reference's."""

    name: str
    module: str
    options: dict = field(default_factory=dict)

    def __str__(self):
        return self.name

    @property
    def refuses(self):
        """The settings that the module declares it cannot serve."""
        return getattr(import_module(self.module), "REFUSES", {})

    @property
    def refuses_too_much(self):
        return not (isinstance(self.refuses, dict) and self.refuses.items() <= MAY_REFUSE.items())

    def refused(self, params):
        """The keys of those settings that it refuses."""
        return [key for key, x in dict(params).items() if asks_for(x, self.refuses.get(key))]

    def accepts(self, params):
        return not self.refused(params)

    def train(self, params, X, y, **arguments):
        """Fit a model. A setting that the module refuses must be refused, and ends the test."""
        if not self.accepts(params):
            self.check_refusal(params, X, y, **arguments)
            pytest.skip(f"{self} declares that it refuses {self.refuses}")
        return self.call(params, X, y, **arguments)

    def call(self, params, X, y, **arguments):
        """The module's own `train`, which may not skip a test."""
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "no tree found a split")
            try:
                return import_module(self.module).train(params, X, y, **arguments, **self.options)
            except (pytest.skip.Exception, SkipTest) as excuse:
                raise AssertionError(f"{self} cannot run: {excuse}") from excuse

    def check_refusal(self, params, X, y, **arguments):
        """A declared refusal is a `ValueError` that names the setting."""
        with pytest.raises(ValueError, match="|".join(map(re.escape, self.refused(params)))):
            self.call(params, X, y, **arguments)

    def at_each_thread_count(self):
        """This backend on several numbers of threads, or as it is if `train` takes none."""
        if not takes_threads(import_module(self.module).train):
            return [self]
        return [
            replace(self, name=f"{self} (n_threads={n})", options=self.options | {"n_threads": n})
            for n in THREAD_COUNTS
        ]


REFERENCE = Backend("reference", "bonsai.reference")
MYPYC = Backend("mypyc", "bonsai.fast.compiled")


def built_in():
    """Every backend of the project that this machine can run. A new one is added here."""
    from bonsai.fast.backends import cpu_variants
    from bonsai.fast.cuda.driver import obstacle

    cpu = [Backend(name, "bonsai.fast", {"backend": name}) for name in cpu_variants()]
    cuda = [] if obstacle() else [Backend("cuda", "bonsai.fast.cuda")]
    return [REFERENCE, MYPYC, *cpu, *cuda]


def outside(name):
    """The backend that `--backend` names. One that cannot run stops the gate."""
    try:
        module = import_module(name)
    except (Exception, pytest.skip.Exception) as problem:
        raise pytest.UsageError(f"--backend {name} cannot be imported: {problem!r}") from problem
    if not callable(getattr(module, "train", None)):
        raise pytest.UsageError(f"--backend {name} has no function `train`")
    backend = Backend(name, name)
    if backend.refuses_too_much:
        raise pytest.UsageError(
            f"--backend {name} declares REFUSES = {backend.refuses}, "
            f"but only {MAY_REFUSE} may be refused"
        )
    return backend


def asks_for(value, refused):
    """Whether a setting's value is the refused one. A function may lie in a list or a `Metric`."""
    if refused != "callable":
        return isinstance(value, str) and value == refused
    is_nested = isinstance(value, list | tuple)
    return any(asks_for(item, refused) for item in value) if is_nested else callable(value)


def takes_threads(function):
    """Whether a `train` or a `predict` has the parameter `n_threads`."""
    try:
        return "n_threads" in inspect.signature(function).parameters
    except ValueError:  # a compiled function need not have a signature
        return False
