"""The CPU backend with the rows divided among threads, which stand in for processes.

They meet only at `Peers.merge`, as Dask's workers do.
"""

import threading
from concurrent.futures import ThreadPoolExecutor
from functools import reduce

import numpy as np

from bonsai import EvalSet
from bonsai.fast.divided import Terms, fit_share
from bonsai.fast.peers import Peers
from bonsai.reference.job import eval_sets


class Threads(Peers):
    def __init__(self, rank, shares, barrier):
        self.rank, self.shares, self.barrier, self.size = rank, shares, barrier, len(shares)

    def merge(self, share, combine):
        self.shares[self.rank] = share
        self.barrier.wait()
        merged = reduce(combine, self.shares)
        self.barrier.wait()
        return merged


def dealt(rows, n_workers, random):
    """For each worker, its partitions by their numbers. Some are empty, and some workers idle."""
    arrays = [x if x is None or hasattr(x, "shape") else np.array(x, object) for x in rows]
    ends = np.sort(random.integers(0, len(rows.y) + 1, random.integers(0, 6))).tolist()
    if rows.group is not None:
        ids = list(arrays[-1])
        ends = [end for end in ends if set(ids[:end]).isdisjoint(ids[end:])]
    held = [{} for _ in range(n_workers)]
    for number, part in enumerate(map(slice, [0, *ends], [*ends, None])):
        held[random.integers(n_workers)][number] = EvalSet(
            *(None if values is None else values[part] for values in arrays)
        )
    return held


def train(params, X, y, *, seed, backend, n_threads=1, eval_set=None, init_model=None, **rest):
    random = np.random.default_rng(seed)
    n_workers = random.integers(2, 5)
    sets = [dealt(one, n_workers, random) for one in [EvalSet(X, y, **rest), *eval_sets(eval_set)]]
    terms = Terms(dict(params), init_model, backend)
    shares, barrier = [None] * n_workers, threading.Barrier(n_workers)

    def work(rank):
        try:
            own = [held[rank] for held in sets]
            return fit_share(terms, own, Threads(rank, shares, barrier), n_threads, [])
        except BaseException:
            barrier.abort()
            raise

    with ThreadPoolExecutor(n_workers) as pool:
        fits = [pool.submit(work, rank) for rank in range(n_workers)]
    for fit in fits:
        if not isinstance(fit.exception(), threading.BrokenBarrierError):
            fit.result()
    assert len({fit.result().to_bytes() for fit in fits}) == 1, "the workers disagree"
    return fits[0].result()
