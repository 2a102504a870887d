"""What the routes of one process share. All of it can be lost at any time."""

import asyncio
import math
import time
from collections import deque
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeAlias, TypeVar
from weakref import WeakValueDictionary

from litestar import Request

from crowdd.client import Client
from crowdd.engine.views.reader import Reader
from crowdd.store import catalog, members
from crowdd.store.connection import Server
from crowdd.web.config import Config
from crowdd.web.copies import Copies
from crowdd.web.waiting import Waiting

T = TypeVar("T")
Call: TypeAlias = Request[Any, Any, Any]
SMALL_BYTES = 2**16  # A larger body is handled in a thread, so that others need not wait for it.
# Handing a call to a thread costs about this much, so a quicker one is made in the event loop.
_HANDOVER_SECONDS = 0.0004
_STALLED_SECONDS = 0.05
_THREADS_PER_PROJECT = 4


class Services:
    def __init__(self, server: Server, config: Config) -> None:
        self.server, self.config = server, config
        self.client = Client(server.url, retry_seconds=0)
        self.copies = Copies(server, config.memory_mib * 2**20)
        self.waiting = Waiting(server.url)
        # There are two pools, so that no slow report holds up a platform's events.
        self._quick = ThreadPoolExecutor(16, "crowdd-quick")
        self._slow = ThreadPoolExecutor(16, "crowdd-slow")
        self._turns = WeakValueDictionary[str, asyncio.Semaphore]()
        self._add_seconds = deque([math.inf], maxlen=16)

    def close(self) -> None:
        for pool in (self._quick, self._slow):
            pool.shutdown(wait=False, cancel_futures=True)
        self.copies.close()
        self.client.close()

    async def quick(self, work: Callable[..., T], *args: Any) -> T:
        """Run, in a thread, what needs no more than a few calls to Redis."""
        return await asyncio.get_running_loop().run_in_executor(self._quick, self._run, work, args)

    async def slow(self, work: Callable[..., T], *args: Any) -> T:
        return await asyncio.get_running_loop().run_in_executor(self._slow, self._run, work, args)

    async def slow_in(self, name: str, work: Callable[..., T], *args: Any) -> T:
        """For work that may wait for one project, which must leave threads for the others."""
        async with self._turns.setdefault(name, asyncio.Semaphore(_THREADS_PER_PROJECT)):
            return await self.slow(work, *args)

    async def add_input(self, name: str, payload: bytes) -> str:
        """Returns the entry's id. A Redis that hangs holds up the loop for one call at most."""

        def add() -> str:
            started = time.perf_counter()
            try:
                return catalog.add_input(self.server, name, payload).decode()
            finally:
                self._add_seconds.append(time.perf_counter() - started)

        # The best of the last calls tells how far away Redis is, even while it is busy.
        times = self._add_seconds
        is_near = min(times) < _HANDOVER_SECONDS and times[-1] < _STALLED_SECONDS
        return (
            self._run(add, ()) if is_near and len(payload) < SMALL_BYTES else await self.quick(add)
        )

    async def read(self, name: str, ask: Callable[[Reader], T]) -> T:
        """Ask this process's copy of a project, as of its last commit."""

        def work() -> T:
            with self.copies.reading(name) as (reader, _):
                return ask(reader)

        return await self.slow_in(name, work)

    def is_served(self, name: str) -> bool:
        """Raises NoProjectError if there is no such project."""
        catalog.require(self.server, name)
        return bool(members.heartbeat(self.server))

    def _run(self, work: Callable[..., T], args: tuple[Any, ...]) -> T:
        with self.server.plain_errors():
            return work(*args)


def services_of(request: Call) -> Services:
    services: Services = request.app.state.services
    return services
