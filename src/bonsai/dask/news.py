"""Finished rounds, from the first worker to the client, which outlives any worker."""

import pickle
import time
from collections import deque
from concurrent.futures import Future, ThreadPoolExecutor
from operator import or_
from typing import Any, Final, NamedTuple

from distributed import Queue

from bonsai.dask.gang import Gang
from bonsai.fast import Model
from bonsai.reference.boosting import Callback, Progress, is_true
from bonsai.reference.checkpoint import restore
from bonsai.reference.checkpoint_file import State
from bonsai.reference.forest import Forest, Tree
from bonsai.reference.monitor import History, Monitor

ANSWER_SECONDS: Final = 0.002  # between looks for a message that somebody waits for


class Round(NamedTuple):
    """What has changed since the last message."""

    n_iters: int
    head: Forest | None  # the model less its trees, in an attempt's first message
    trees: dict[int, Tree]
    values: dict[str, dict[str, float]]
    best: tuple[float | None, int]
    has_stalled: bool


class Reporter:
    """The workers' side: a fit's checkpoint, which brings it up to date, and its callback."""

    def __init__(self, gang: Gang, saved: State | None, is_asking: bool) -> None:
        self.gang, self.saved, self.is_asking = gang, saved, is_asking
        self.queues: list[Any] = queues_of(gang.name, None) if gang.rank == 0 else []
        self.courier = ThreadPoolExecutor(1)  # so that no tree waits for the scheduler
        self.letters: deque[Future[None]] = deque()
        self.sent: tuple[Tree, ...] = ()

    def resume(self, trees: list[Tree], monitor: Monitor) -> None:
        self.monitor = monitor
        if self.saved:
            restore(self.saved, trees, monitor)

    def end_round(self) -> None:
        """The callback has told all."""

    def __call__(self, progress: Progress) -> bool:
        self.gang.check_wanted()
        if self.queues:
            self.send(self.news_of(progress))
        return self.is_asking and self.gang.merge(bool(self.queues) and self.answer(), or_)

    def send(self, news: Round | Model) -> None:
        if self.queues:
            self.letters.append(self.courier.submit(self.queues[0].put, pickle.dumps(news)))
            while self.letters and (self.letters[0].done() or isinstance(news, Model)):
                self.letters.popleft().result()

    def news_of(self, progress: Progress) -> Round:
        forest, known = progress.model.forest, self.sent
        self.sent = tuple(forest.trees)
        return Round(
            progress.n_iters,
            None if known else forest.with_trees([]),
            {i: x for i, x in enumerate(forest.trees) if i >= len(known) or x is not known[i]},
            {k: {m: c[-1] for m, c in x.items()} for k, x in progress.eval_history.items()},
            (self.monitor.best_value, self.monitor.best_n_iters),
            self.monitor.has_stalled(progress.n_iters),
        )

    def answer(self) -> bool:
        """Whether one of the user's callbacks has said to stop."""
        while not (answers := self.queues[1].get(batch=True)):
            self.gang.check_wanted()
            time.sleep(ANSWER_SECONDS)
        return bool(answers[0])

    def close(self) -> None:
        self.courier.shutdown()
        for queue in self.queues:
            queue.close()


class Ledger:
    """The client's side: the rounds so far, of which the callbacks hear once each."""

    def __init__(self, n_given: int, callbacks: list[Callback]) -> None:
        self.n_given, self.callbacks = n_given, callbacks  # `n_given` trees are `init_model`'s
        self.head: Forest | None = None
        self.trees: dict[int, Tree] = {}
        self.history: History = {}
        self.model: Model | None = None  # as of the latest round
        self.must_stop = False
        self.saved: State | None = None  # after the last round from which the fit went on

    @property
    def n_iters(self) -> int:
        return self.model.n_iters if self.model else 0

    def enter(self, news: Round) -> bool:
        """Note a round, and say whether a callback wants it to be the last."""
        if news.head and self.head and news.head != self.head:
            raise ValueError("the data came out otherwise when it was computed again")
        self.head = news.head or self.head
        if self.head and news.n_iters > self.n_iters:  # a last round may be done a second time
            self.trees |= news.trees
            self.history = {
                name: {m: [*self.history.get(name, {}).get(m, ()), x] for m, x in values.items()}
                for name, values in news.values.items()
            }
            self.model = model = Model(self.head.with_trees(self.trees.values()), self.history)
            progress = Progress(news.n_iters, self.history, lambda _: model)
            stops = [callback(progress) for callback in self.callbacks]
            self.must_stop = any(map(is_true, stops))
            if not (self.must_stop or news.has_stalled):
                trees = list(model.forest.trees[self.n_given :])
                self.saved = State(trees, self.history, *news.best)
        return self.must_stop


def queues_of(name: str, client: Any) -> list[Any]:
    """An attempt's queue of rounds, and that of the client's answers."""
    return [Queue(f"{name}-{purpose}", client) for purpose in ("rounds", "answers")]
