"""Let any number of requests wait for a project's outputs, on one blocked read of Redis."""

import asyncio
import threading
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import TypeVar

from crowdd.store.connection import REDIS_ERRORS, Server
from crowdd.store.keys import Keys
from crowdd.web import config
from crowdd.web.problems import Refused

T = TypeVar("T")
_LOOK_SECONDS = 0.5  # A request looks this often even if nothing wakes it.
_IDLE_SECONDS = 5.0


class _Watch:
    """A thread that sets `event` at each new output, and ends once nobody has asked for a while."""

    def __init__(self, server: Server, name: str) -> None:
        self.event, self.asked = asyncio.Event(), time.monotonic()
        self.is_ready = False
        self._loop, self._server, self._key = asyncio.get_running_loop(), server, Keys(name).output
        self.thread = threading.Thread(target=self._run, name="crowdd-watch", daemon=True)
        self.thread.start()

    def _run(self) -> None:
        # After an error the requests find the cause themselves. A closed loop raises RuntimeError.
        with suppress(*REDIS_ERRORS, RuntimeError):
            client, last = self._server.client, None
            while time.monotonic() < self.asked + _IDLE_SECONDS:
                if last is None or (found := client.xread({self._key: last}, 1, 1_000)):
                    newest = client.xrevrange(self._key, count=1)
                    last = newest[0][0] if newest else found[0][1][0][0] if last else b"0-0"
                    self._loop.call_soon_threadsafe(self._wake)

    def _wake(self) -> None:
        self.is_ready = True
        event, self.event = self.event, asyncio.Event()
        event.set()


class Waiting:
    def __init__(self, url: str) -> None:
        self._server = Server(url)  # Blocked reads must not use up the others' connections.
        self._watches: dict[str, _Watch] = {}
        self._count = 0
        self.stopping = False

    async def until(
        self, name: str, look: Callable[[], Awaitable[T | None]], seconds: float
    ) -> T | None:
        """The first true thing that look gives. It is called again at each new output."""
        if self._count >= config.WAITING_REQUESTS:
            raise Refused(503, f"{self._count:,} requests are waiting already; try again")
        deadline = time.monotonic() + seconds
        self._count += 1
        try:
            while True:
                watch = self._watches.get(name)
                event = watch.event if watch else None
                if found := await look():
                    return found
                if (left := deadline - time.monotonic()) <= 0 or self.stopping:
                    return None
                # Only a request that has to wait starts a thread, which wakes it once it is ready.
                if (watching := self._watch(name)) is not watch or event is None:
                    event = watching.event
                    if watching.is_ready:
                        continue
                with suppress(TimeoutError):
                    await asyncio.wait_for(event.wait(), min(left, _LOOK_SECONDS))
        finally:
            self._count -= 1

    def _watch(self, name: str) -> _Watch:
        watch = self._watches.get(name)
        if watch is None or not watch.thread.is_alive():
            self._watches = {n: w for n, w in self._watches.items() if w.thread.is_alive()}
            watch = self._watches[name] = _Watch(self._server, name)
        watch.asked = time.monotonic()
        return watch
