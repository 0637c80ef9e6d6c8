"""The task that each worker runs."""

import pickle
from contextlib import closing
from typing import Any, NamedTuple

from distributed import secede

from bonsai.dask.gang import Gang
from bonsai.dask.news import Reporter
from bonsai.fast import Model
from bonsai.fast.divided import Terms, fit_share
from bonsai.reference.checkpoint_file import State
from bonsai.reference.data import EvalSet

Partitions = list[tuple[int, list[Any]]]  # each one's number, and its fields of an `EvalSet`


class Order(NamedTuple):
    """What all workers are told."""

    terms: Terms
    has_callbacks: bool
    n_threads: int | None
    name: str = ""  # this and the rest are each attempt's own
    addresses: tuple[str, ...] = ()
    saved: State | None = None


def work(pickled_order: bytes, rank: int, sets: list[Partitions]) -> None:
    """Take part in one attempt. The first set is the one to train on."""
    secede()  # or two fits could each hold a thread that the other waits for
    order: Order = pickle.loads(pickled_order)
    given = [{number: EvalSet(*fields) for number, fields in one} for one in sets]
    with (
        Gang(order.name, order.addresses, rank) as gang,
        closing(Reporter(gang, order.saved, order.has_callbacks)) as reporter,
    ):
        n_threads = order.n_threads or gang.worker.state.nthreads
        model: Model = fit_share(order.terms, given, gang, n_threads, [reporter], reporter)
        gang.worker.log_event("bonsai", {"fit": order.name, "bytes_sent": gang.bytes_sent})
        reporter.send(model)
