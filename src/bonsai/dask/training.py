"""`bonsai.dask.train`: one task on each worker that holds rows, started again if one is lost."""

import pickle
import threading
import time
import uuid
from collections.abc import Iterable
from typing import Any, Final

import cloudpickle
from distributed import Client, KilledWorker

from bonsai.dask.gang import BrokenGangError, open_door
from bonsai.dask.news import ANSWER_SECONDS, Ledger, queues_of
from bonsai.dask.partitions import LostDataError, Rows, holders, start_computing
from bonsai.dask.share import Order, work
from bonsai.fast import Model
from bonsai.fast.backends import checked_threads
from bonsai.fast.divided import Terms, check_divisible
from bonsai.fast.progress import progress_bar
from bonsai.reference.boosting import Callback, checked_callbacks
from bonsai.reference.data import EvalSet
from bonsai.reference.job import InitModel, eval_sets, forest_of
from bonsai.reference.params import GivenParams, parse_params

MOST_FRUITLESS_ATTEMPTS: Final = 4
LOOK_SECONDS: Final = 0.2  # between looks at the rounds, and at which workers are alive
GRACE_SECONDS: Final = 2.0  # for the failure that broke a gang to be reported


class InterruptedFitError(RuntimeError):
    """A fit that lost a worker and cannot go on. `model` has its finished rounds, or is None."""

    def __init__(self, message: str, model: Model | None = None) -> None:
        super().__init__(message)
        self.model = model


def train(
    client: Client,
    params: GivenParams,
    X: Any,
    y: Any,
    *,
    sample_weight: Any = None,
    offset: Any = None,
    group: Any = None,
    eval_set: Any = None,
    init_model: InitModel | None = None,
    callbacks: Iterable[Callback] = (),
    progress: bool | None = None,
    n_threads: int | None = None,
) -> Model:
    """`bonsai.train` on Dask arrays or data frames. How they are divided changes no byte.

    Callbacks run on the client. `n_threads` is for each worker, and by default as many as it has.

    Raises:
        ValueError: A parameter or the data is wrong, or the fit is one that cannot be divided.
        InterruptedFitError: A worker was lost, and its rows cannot be computed again.
    """
    if not isinstance(client, Client) or client.asynchronous:
        raise ValueError("client must be a distributed.Client, and not an asynchronous one")
    checked = parse_params(params)
    check_divisible(checked)
    init = None if init_model is None else Model(forest_of(init_model), {})
    listeners = checked_callbacks(callbacks)
    order = Order(Terms(dict(params), init), bool(listeners), checked_threads(n_threads))
    given = [EvalSet(X, y, sample_weight, offset, group), *eval_sets(eval_set)]
    sets = [start_computing(client, one) for one in given]
    with progress_bar(progress, checked.n_iters, init.forest if init else None) as bar:
        ledger = Ledger(len(init.forest.trees) if init else 0, listeners + bar)
        try:
            return persevere(client, order, sets, ledger)
        except LostDataError as problem:
            kept = f"its {ledger.n_iters} finished rounds are" if ledger.head else "no round is"
            message = f"the fit lost a worker, and {problem}; {kept} in this error's `model`"
            raise InterruptedFitError(message, ledger.model) from None


def persevere(client: Any, order: Order, sets: list[Rows], ledger: Ledger) -> Model:
    """Try again after each loss, for as long as that brings new rounds."""
    n_fruitless = 0
    while True:
        places, n_iters = holders(client, sets, may_be_lost=n_fruitless > 0), ledger.n_iters
        try:
            return attempt(client, order, sets, places, ledger)
        except BrokenGangError as problem:
            n_fruitless = 1 if ledger.n_iters > n_iters else n_fruitless + 1
            if n_fruitless == MOST_FRUITLESS_ATTEMPTS:
                raise LostDataError(f"every new start broke down too ({problem})") from None
            time.sleep(n_fruitless * LOOK_SECONDS)  # the scheduler may not yet know of the loss


def attempt(
    client: Any, order: Order, sets: list[Rows], places: list[list[str]], ledger: Ledger
) -> Model:
    """Run the fit from the ledger's last round. However this ends, the workers are set free."""
    addresses = tuple(sorted({address for held in places for address in held}))
    order = order._replace(
        name=f"bonsai-{uuid.uuid4().hex}", addresses=addresses, saved=ledger.saved
    )
    pickled, queues, tasks = cloudpickle.dumps(order), queues_of(order.name, client), []
    try:
        if any(client.run(open_door, workers=list(addresses), on_error="return").values()):
            raise BrokenGangError("a worker did not answer")
        for rank, address in enumerate(addresses):
            own = [
                [(number, parts) for number, parts in enumerate(rows) if held[number] == address]
                for rows, held in zip(sets, places, strict=True)
            ]
            key = f"{order.name}-{rank}"
            tasks.append(client.submit(work, pickled, rank, own, key=key, workers=[address]))
        return follow(client, order, tasks, queues, ledger)
    finally:
        if client.status == "running":
            client.cancel(tasks)
            for queue in queues:
                queue.close()


def follow(client: Any, order: Order, tasks: list[Any], queues: list[Any], ledger: Ledger) -> Model:
    """Enter the rounds as they come, until the model is there or something has gone wrong."""
    has_ended = threading.Event()
    for task in tasks:
        task.add_done_callback(lambda _: has_ended.set())
    next_look = 0.0
    while True:
        has_ended.wait(ANSWER_SECONDS if order.has_callbacks else LOOK_SECONDS)
        has_ended.clear()
        states = [task.status for task in tasks]
        for message in queues[0].get(batch=True):
            if isinstance(news := pickle.loads(message), Model):
                return news
            must_stop = ledger.enter(news)
            if order.has_callbacks:
                queues[1].put(must_stop)
        if {"error", "cancelled", "lost"} & set(states):
            raise cause_among(tasks)
        if time.monotonic() > next_look:
            next_look = time.monotonic() + LOOK_SECONDS
            if gone := set(order.addresses) - set(client.nthreads()):
                raise BrokenGangError(f"the worker {min(gone)} is gone")


def cause_among(tasks: list[Any]) -> BaseException:
    """One worker's failure breaks the gang for the others. Theirs may be reported first."""
    deadline = time.monotonic() + GRACE_SECONDS
    while True:
        for task in tasks:
            problem: BaseException | None = task.exception() if task.status == "error" else None
            if problem and not isinstance(problem, BrokenGangError | KilledWorker):
                return problem
        if all(task.done() for task in tasks) or time.monotonic() > deadline:
            return BrokenGangError("a worker left the fit")
        time.sleep(ANSWER_SECONDS)
