"""The copies of projects that a process follows, within a bound on memory and on time."""

import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any, Generic, NamedTuple, TypeVar

from crowdd.engine.ledger.ledger import Ledger
from crowdd.engine.views.pages import TaskListing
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
# Keeping a project's views fresh gets this share of a core. A small one may save up some seconds.
_REFRESH_SHARE = 0.1
_SAVED_SECONDS = 2.0
# A request waits for a full fit of a project this small, unless the last one took too long.
_QUICK_FIT_ANSWERS = 20_000
_QUICK_SECONDS = 1.0
_QUIET_SECONDS = 5.0  # A larger project gets its full fit once it has not changed for this long.
_WATCHED_SECONDS = 60.0  # A view that nobody has asked for in this time is no longer kept fresh.
# While so many entries wait for the daemon, it gets the machine, and views may grow this old.
_BACKLOG_ENTRIES = 100
_BACKLOG_SECONDS = 30.0


class View(NamedTuple, Generic[T]):
    """Something that was worked out from a project, and the state of the project then."""

    value: T
    commit: int
    epoch: str
    erased: int
    exact: bool
    made: float
    is_quick: bool


class _Followed:
    def __init__(self, server: Server, name: str) -> None:
        self.copy = Copy(server, name)
        self.lock = threading.RLock()
        self.views: dict[Callable[..., Any], View[Any]] = {}
        self.asked: dict[Callable[..., Any], float] = {}
        self.bytes = 0
        self.used = time.monotonic()
        self.refreshing = False
        self._spent_until = 0.0

    @property
    def has_time(self) -> bool:
        return self._spent_until <= time.monotonic()

    def spend(self, seconds: float, saved: float) -> None:
        earliest = time.monotonic() - saved / _REFRESH_SHARE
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
        view, now = followed.views.get(make), time.monotonic()
        was_watched = followed.asked.get(make, now) > now - _WATCHED_SECONDS
        followed.asked[make] = now
        if view is None or (view.epoch, view.erased) != (meta.epoch, meta.erased):
            return self._refresh(followed, make, meta, fresh)
        is_behind = view.commit != meta.commit
        if (fresh and (is_behind or not view.exact)) or (is_behind and not was_watched):
            return self._refresh(followed, make, meta, fresh)
        is_due = is_behind or (not view.exact and view.made < now - _QUIET_SECONDS)
        if not (is_due and followed.has_time) or followed.refreshing:
            return view
        if view.made > now - _BACKLOG_SECONDS and self._has_backlog(followed):
            return view
        if is_behind and view.is_quick:
            return self._refresh(followed, make, meta, False)
        followed.refreshing = True
        self._background.submit(self._refresh_all, followed, meta, not is_behind)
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

    def _has_backlog(self, followed: _Followed) -> bool:
        with self._server.plain_errors():
            return bool(self._server.client.xlen(followed.copy.log.keys.input) > _BACKLOG_ENTRIES)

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
            following, is_small = time.thread_time() - started, is_quick_to_fit(reader)
            value = make(reader, exact := exact or is_small)
            if view and isinstance(value, TaskListing):
                value.prepare_as(view.value)
            seconds = time.thread_time() - started
            followed.spend(seconds, _SAVED_SECONDS if is_small else 0)
            is_quick = is_small and seconds - following <= _QUICK_SECONDS
            followed.views[make] = view = View(value, *state, exact, time.monotonic(), is_quick)
            return view

    def _refresh_all(self, followed: _Followed, meta: Meta, exact: bool) -> None:
        """All go together, or the one that is asked for most often would use up the time."""
        try:
            for make, asked in list(followed.asked.items()):
                if make in followed.views and asked > time.monotonic() - _WATCHED_SECONDS:
                    self._refresh(followed, make, meta, exact)
        except Exception:
            # The next request then makes its view itself, and is told what is wrong.
            followed.views = {}
        finally:
            followed.refreshing = False


def is_quick_to_fit(reader: Reader) -> bool:
    return reader.project.ledger.answers.size <= _QUICK_FIT_ANSWERS


def size_of(ledger: Ledger) -> int:
    """About how many bytes a copy takes with its views. benchmarks/web.py checks it."""
    per_task = 600 + 32 * len(ledger.settings.label_names) + 1_000 * ledger.kind.has_values
    return (
        100_000
        + 150 * ledger.answers.size
        + per_task * ledger.tasks.size
        + 1_000 * ledger.workers.size
        + 50 * ledger.predictions.count
        + 500 * len(ledger.values.forms)
        + ledger.content.log.bytes
        + ledger.task_data.bytes
    )
