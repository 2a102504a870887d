"""The copies of projects that a process follows, within a bound on memory and on time."""

import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any, Generic, NamedTuple, TypeVar

from crowdd.engine.ledger.ledger import Ledger
from crowdd.engine.views.reader import Reader
from crowdd.errors import StoreError
from crowdd.registry import installed
from crowdd.store.connection import Server
from crowdd.store.follower import Copy
from crowdd.store.log import ProjectLog
from crowdd.store.meta import Meta

T = TypeVar("T")
IDLE_SECONDS = 300
_MOST_COPIES = 100
_WAIT_SECONDS = 30.0
# Keeping a project's views fresh gets this share of a core, and may save up so many seconds.
_REFRESH_SHARE = 0.1
_SAVED_SECONDS = 2.0
_QUICK_SECONDS = 0.1  # A request waits for a refresh that took no longer than this last time.
_QUICK_FIT_ANSWERS = 20_000
_QUIET_SECONDS = 5.0


class View(NamedTuple, Generic[T]):
    """Something that was worked out from a project, and the state of the project then."""

    value: T
    commit: int
    epoch: str
    erased: int
    exact: bool
    made: float
    seconds: float


class _Followed:
    def __init__(self, server: Server, name: str) -> None:
        self.copy = Copy(server, name)
        self.lock = threading.RLock()
        self.views: dict[Callable[..., Any], View[Any]] = {}
        self.bytes = 0
        self.used = time.monotonic()
        self.refreshing = False
        self._spent_until = 0.0

    @property
    def has_time(self) -> bool:
        return self._spent_until <= time.monotonic()

    def spend(self, seconds: float) -> None:
        earliest = time.monotonic() - _SAVED_SECONDS / _REFRESH_SHARE
        self._spent_until = max(self._spent_until, earliest) + seconds / _REFRESH_SHARE


class Copies:
    def __init__(self, server: Server, most_bytes: int) -> None:
        self._server, self._most_bytes = server, most_bytes
        self._followed: dict[str, _Followed] = {}  # The one used last comes last.
        self._lock = threading.Lock()
        self._background = ThreadPoolExecutor(1, "crowdd-refresh")

    @property
    def names(self) -> list[str]:
        return list(self._followed)

    def close(self) -> None:
        self._background.shutdown(cancel_futures=True)

    @contextmanager
    def reading(self, name: str) -> Iterator[tuple[Reader, ProjectLog]]:
        """The project as of its last commit. Threads take turns at each project."""
        self._meta(name)
        with self._turn(self._use(name)) as turn:
            yield turn

    def view(self, name: str, make: Callable[[Reader, bool], T], fresh: bool = False) -> View[T]:
        """What make gives, given a reader and whether to be exact. It is kept for others to share.

        Where that is slow, the last one is given at once, and the next is made in the background.
        """
        meta, followed = self._meta(name), self._use(name)
        view = followed.views.get(make)
        if view is None or (view.epoch, view.erased) != (meta.epoch, meta.erased):
            return self._refresh(followed, make, meta, fresh)
        is_behind = view.commit != meta.commit
        if fresh and (is_behind or not view.exact):
            return self._refresh(followed, make, meta, True)
        if followed.has_time and not followed.refreshing:
            if is_behind and view.seconds <= _QUICK_SECONDS and view.exact:
                return self._refresh(followed, make, meta, False)
            if is_behind or (not view.exact and view.made < time.monotonic() - _QUIET_SECONDS):
                followed.refreshing = True
                self._background.submit(self._refresh_later, followed, make, meta, not is_behind)
        return view

    def drop(self, name: str) -> None:
        with self._lock:
            self._followed.pop(name, None)

    def trim(self) -> None:
        """Drop the idle copies, and the oldest while there is too much. The newest may stay."""
        with self._lock:
            total = sum(each.bytes for each in self._followed.values())
            for name, followed in list(self._followed.items()):
                count = len(self._followed)
                is_crowded = count > _MOST_COPIES or (count > 1 and total > self._most_bytes)
                if is_crowded or followed.used < time.monotonic() - IDLE_SECONDS:
                    total -= self._followed.pop(name).bytes

    def _meta(self, name: str) -> Meta:
        with self._server.plain_errors():
            return ProjectLog(self._server, name).read_meta()

    def _use(self, name: str) -> _Followed:
        with self._lock:
            followed = self._followed.pop(name, None) or _Followed(self._server, name)
            self._followed[name], followed.used = followed, time.monotonic()
        return followed

    @contextmanager
    def _turn(self, followed: _Followed) -> Iterator[tuple[Reader, ProjectLog]]:
        if not followed.lock.acquire(timeout=_WAIT_SECONDS):
            raise StoreError(f"project {followed.copy.log.name} is still being read; try again")
        try:
            reader = followed.copy.up_to_date(installed())
            followed.bytes = size_of(reader.project.ledger)
            self.trim()
            yield reader, followed.copy.log
        finally:
            followed.lock.release()

    def _refresh(
        self, followed: _Followed, make: Callable[[Reader, bool], T], meta: Meta, exact: bool
    ) -> View[T]:
        started = time.thread_time()
        with self._turn(followed) as (reader, log):
            view = followed.views.get(make)
            state = log.commit_number, log.epoch, meta.erased
            if view and view[1:4] == state and view.exact >= exact:
                return view
            following = time.thread_time() - started
            exact = exact or is_quick_to_fit(reader)
            value = make(reader, exact)
            seconds = time.thread_time() - started - following
            followed.spend(seconds + following)
            followed.views[make] = view = View(value, *state, exact, time.monotonic(), seconds)
            return view

    def _refresh_later(self, followed: _Followed, make: Any, meta: Meta, exact: bool) -> None:
        try:
            self._refresh(followed, make, meta, exact)
        except Exception:
            # The next request then makes it itself, and is told what is wrong.
            followed.views.pop(make, None)
        finally:
            followed.refreshing = False


def is_quick_to_fit(reader: Reader) -> bool:
    return reader.project.ledger.answers.size <= _QUICK_FIT_ANSWERS


def size_of(ledger: Ledger) -> int:
    """About how many bytes a copy takes with its views. benchmarks/web.py checks it."""
    per_task = 450 + 32 * len(ledger.settings.label_names)
    return (
        100_000
        + 90 * ledger.answers.size
        + per_task * ledger.tasks.size
        + 1_000 * ledger.workers.size
        + 50 * ledger.predictions.count
        + ledger.content.log.bytes
    )
