"""The workers of one fit as `Peers`. They talk through Dask's comms, on the workers' own ports."""

import asyncio
from collections.abc import Callable, Coroutine
from concurrent.futures import wait
from dataclasses import dataclass
from typing import Any, Final, Self

from distributed import Status, get_worker
from distributed.comm import connect
from distributed.protocol import to_serialize

from bonsai.fast.peers import Peers, T

OPERATION: Final = "bonsai_join"
LOOK_SECONDS: Final = 0.05  # between looks at whether the fit is still wanted
RETRY_SECONDS: Final = 0.005

GANGS: Final[dict[tuple[str, int], "Gang"]] = {}  # in this process, by name and rank


class BrokenGangError(Exception):
    """Another worker has left the fit, or the client has cancelled it."""


@dataclass
class Parcel:
    """Dask pickles this whole, and sends its arrays without a copy."""

    content: Any


def open_door(dask_worker: Any) -> None:
    """Let other workers call on this one."""
    dask_worker.handlers[OPERATION] = answer


async def answer(comm: Any, name: str, rank: int, caller: int) -> Any:
    """Hand the connection to the fit, or say that it has not begun here."""
    if (gang := GANGS.get((name, rank))) is None:
        return False
    await comm.write(True)
    gang.comms[caller] = comm
    await gang.is_over.wait()
    return Status.dont_reply


class Gang(Peers):
    """Merges by recursive doubling: in step k, with the worker whose rank differs in bit k.

    Workers beyond the greatest power of two leave their shares with one below it.
    """

    def __init__(self, name: str, addresses: tuple[str, ...], rank: int) -> None:
        self.name, self.addresses, self.rank, self.size = name, addresses, rank, len(addresses)
        self.worker: Any = get_worker()
        self.key = self.worker.get_current_task()
        core = 1 << (self.size.bit_length() - 1)
        self.is_guest = rank >= core
        self.twin = rank ^ core if rank ^ core < self.size else None
        self.partners = (
            [] if self.is_guest else [rank ^ 1 << k for k in range(core.bit_length() - 1)]
        )
        self.comms: dict[int, Any] = {}
        self.is_over = asyncio.Event()
        self.bytes_sent = 0

    def __enter__(self) -> Self:
        GANGS[self.name, self.rank] = self
        return self

    def __exit__(self, *_: object) -> None:
        del GANGS[self.name, self.rank]
        asyncio.run_coroutine_threadsafe(self.hang_up(), self.worker.loop.asyncio_loop)

    def merge(self, share: T, combine: Callable[[T, T], T]) -> T:
        if self.twin is not None and self.is_guest:
            result: T = self.call(self.swap(self.twin, share))
            return result
        if self.twin is not None:
            share = combine(share, self.call(self.receive(self.twin)))
        for partner in self.partners:
            other = self.call(self.swap(partner, share))
            share = combine(share, other) if self.rank < partner else combine(other, share)
        if self.twin is not None:
            self.call(self.send(self.twin, share))
        return share

    def check_wanted(self) -> None:
        """Dask cannot stop a running task. It only marks it, when its future is given up."""
        task = self.worker.state.tasks.get(self.key)
        is_closing = self.worker.status in (Status.closing, Status.closed)
        if is_closing or task is None or task.state not in ("executing", "long-running"):
            raise BrokenGangError("the fit was cancelled")

    def call(self, coroutine: Coroutine[Any, Any, Any]) -> Any:
        """Run it on the worker's event loop, and wait for as long as the fit is wanted."""
        future = asyncio.run_coroutine_threadsafe(coroutine, self.worker.loop.asyncio_loop)
        try:
            while not wait([future], LOOK_SECONDS).done:
                self.check_wanted()
            return future.result()
        except OSError as problem:
            raise BrokenGangError(f"the connection to another worker broke: {problem}") from None
        finally:
            future.cancel()

    async def swap(self, other: int, content: Any) -> Any:
        await self.send(other, content)
        return await self.receive(other)

    async def send(self, other: int, content: Any) -> None:
        comm = await self.comm_to(other)
        self.bytes_sent += await comm.write({"parcel": to_serialize(Parcel(content))})

    async def receive(self, other: int) -> Any:
        comm = await self.comm_to(other)
        return (await comm.read())["parcel"].content

    async def comm_to(self, other: int) -> Any:
        """Of two workers, the one of higher rank calls."""
        if other < self.rank and other not in self.comms:
            comm = await connect(self.addresses[other], **self.worker.connection_args)
            self.comms[other] = comm
            greeting = {"op": OPERATION, "name": self.name, "rank": other, "caller": self.rank}
            await comm.write(dict(greeting))
            while await comm.read() is not True:
                await asyncio.sleep(RETRY_SECONDS)
                await comm.write(dict(greeting))
        while other not in self.comms:
            await asyncio.sleep(RETRY_SECONDS)
        return self.comms[other]

    async def hang_up(self) -> None:
        """Closing first delivers what was sent."""
        await asyncio.gather(*(c.close() for c in self.comms.values()), return_exceptions=True)
        self.is_over.set()
