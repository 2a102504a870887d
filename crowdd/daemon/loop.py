"""A serving process: find its projects, read their input, and advance each in turn."""

import time
from collections.abc import Mapping
from contextlib import suppress

import redis

from crowdd.daemon import logs
from crowdd.daemon.blame import Blame, Remedy
from crowdd.daemon.context import ProcessContext
from crowdd.daemon.health import release_free_memory
from crowdd.daemon.reader import InputReader
from crowdd.daemon.runner import ProjectRunner
from crowdd.errors import CrowddError, StoreError
from crowdd.store import members
from crowdd.store.connection import REDIS_ERRORS
from crowdd.store.log import ProjectLog, StaleError
from crowdd.store.meta import Meta, NoProjectError

ASSIGN_SECONDS = 0.5  # This often, the process looks for projects that came, went or moved.
REDIS_RETRY_SECONDS = 0.25
BROKEN_RETRY_SECONDS = 5.0  # A project that cannot be served is loaded again after this long.
SET_ASIDE_CHECK_SECONDS = 1.0
_UNDER_LOAD_ENTRIES = 500  # A pass that reads this many leaves little time for refits.
_BACKLOG_SECONDS = 1.0  # After so long with backlogs, the other projects' input is read again.
_LARGE_BACKLOG_EVENTS = 50_000  # Working off so many leaves megabytes of the heap unused.
_SAVING_SECONDS = 15.0  # When stopping, no snapshot is begun after this long.
_REDIS_ITSELF = ""  # It stands for a project's name in an error that concerns them all.


class ServingLoop:
    def __init__(self, context: ProcessContext, member: str, blames: Mapping[str, Blame]) -> None:
        self._context, self._server, self._member = context, context.server, member
        self._blames = dict(blames)
        self._settings_when_set_aside: dict[str, str] = {}
        self.stopping = False
        self._runners: dict[str, ProjectRunner] = {}
        self._load_at: dict[str, float] = {}  # These projects are ours, but not loaded yet.
        self._reader = InputReader(self._server, self._runners, self._redis_failed)
        self._logged_errors: dict[str, str] = {}  # Each lasts until its project recovers.
        self._out_of_memory: set[str] = set()  # These projects last found their Redis full.
        self._membership: tuple[list[str], set[bytes]] | None = None
        self._assign_at = 0.0
        self._backlog_events = 0.0  # So many were worked off since memory was last released.

    def run_once(self) -> None:
        context, started = self._context, time.monotonic()
        context.health.passes += 1
        context.dismiss_idle_jobs()
        try:
            if not context.health.blames_stored:
                self._store_blames()
            if started >= self._assign_at:
                self._assign_projects()
            return_by = min([self._assign_at, *self._load_at.values()])
            n_entries = self._reader.read(return_by, skipped=self._logged_errors)
        except REDIS_ERRORS as error:
            context.health.redis_up = False
            self._redis_failed(_REDIS_ITSELF, error)
            time.sleep(REDIS_RETRY_SECONDS)
            return
        context.health.redis_up = True
        context.health.redis_full = bool(self._out_of_memory)
        self._recovered(_REDIS_ITSELF)
        now, n_events = time.monotonic(), context.health.events
        due = [name for name, runner in self._runners.items() if runner.due_at <= now]
        behind = [name for name in due if not self._runners[name].inbox.caught_up]
        current = [name for name in due if self._runners[name].inbox.caught_up]
        for name in current + [name for name, at in self._load_at.items() if at <= now]:
            if not self.stopping:
                self._advance(name)
        self._work_off_backlogs(behind)
        ended = time.monotonic()
        context.health.busy_seconds += ended - now
        under_load = n_entries >= _UNDER_LOAD_ENTRIES or any(
            runner.inbox.entries for name in due if (runner := self._runners.get(name))
        )
        context.spare_time.earn(ended - started, under_load)
        if behind:
            self._backlog_events += context.health.events - n_events
        elif self._backlog_events >= _LARGE_BACKLOG_EVENTS:
            self._backlog_events = 0.0
            release_free_memory()

    def close(self) -> None:
        deadline = time.monotonic() + _SAVING_SECONDS
        for name in list(self._runners):
            self._release(name, save=self._context.health.redis_up and time.monotonic() < deadline)

    def _assign_projects(self) -> None:
        # The process sends its first heartbeat itself, and the supervisor all later ones.
        joining = [self._member] if self._membership is None else []
        membership = (members.heartbeat(self._server, joining), members.stored_names(self._server))
        self._assign_at = time.monotonic() + ASSIGN_SECONDS
        if membership == self._membership:
            return
        alive, stored = self._membership = membership
        names = (name.decode() for name in stored)
        ours = {name for name in names if members.owner(name, alive) == self._member}
        for name in self._runners.keys() - ours:
            self._release(name, save=False)  # A snapshot would make the new owner reload.
        self._load_at = {name: self._load_at.get(name, 0.0) for name in ours - self._runners.keys()}
        for name in self._logged_errors.keys() - ours - {_REDIS_ITSELF}:
            self._recovered(name)
        self._out_of_memory &= ours
        self._context.health.projects = len(ours)
        self._context.tidy_seconds = max(1.0, 0.03 * len(ours))

    def _work_off_backlogs(self, names: list[str]) -> None:
        """Give each a turn while time lasts. Those that had one go last in the next pass."""
        runners, deadline = self._runners, time.monotonic() + _BACKLOG_SECONDS
        for name, following in zip(names, names[1:] + names[:1], strict=True):
            if self.stopping or (name != names[0] and time.monotonic() > deadline):
                return
            runner = runners[name] = runners.pop(name)
            with self._reader.reading_ahead(runner, runners.get(following, runner)):
                self._advance(name)

    def _advance(self, name: str) -> None:
        health = self._context.health
        health.passes += 1
        log = self._runners[name].log if name in self._runners else ProjectLog(self._server, name)
        health.project, health.head = name.encode(), log.head.encode()
        try:
            if name not in self._runners:
                self._load(log)
            if runner := self._runners.get(name):
                runner.advance()
            self._recovered(name)
            self._note_memory(name, log.redis_is_full)
        except REDIS_ERRORS as error:
            self._redis_failed(name, error)
        except NoProjectError:  # It is being created or deleted.
            self._reload(name, after=ASSIGN_SECONDS)
        except StaleError:
            self._context.health.conflicts += 1
            logs.debug("loading the project again", project=name)
            # First learn whether it is still ours, or two daemons would take it in turns.
            self._assign_at = 0.0
            self._reload(name, after=0.1)
        except BaseException as error:  # Signals have handlers, so even SystemExit is a fault.
            self._cannot_serve(log, error)
        health.project = health.head = b""

    def _store_blames(self) -> None:
        """Do this before any project runs, since the next crash may come with the first."""
        for name, blame in self._blames.items():
            if not blame.is_stored:
                log = ProjectLog(self._server, name)
                with suppress(StoreError, redis.ResponseError):  # It has moved on, or is broken.
                    log.head = blame.head or log.read_meta().head
                    log.mark_halted(blame.cause)
        self._context.health.blames_stored = True

    def _is_set_aside(self, name: str, meta: Meta) -> bool:
        blame = self._blames.get(name)
        if not blame or blame.remedy is not Remedy.SET_ASIDE or blame.cause != meta.halted:
            return False
        return self._settings_when_set_aside.setdefault(name, meta.settings) == meta.settings

    def _load(self, log: ProjectLog) -> None:
        meta = log.read_meta()
        if self._is_set_aside(log.name, meta):
            self._load_at[log.name] = time.monotonic() + SET_ASIDE_CHECK_SECONDS
            return
        self._context.health.head = meta.head.encode()
        self._runners[log.name] = ProjectRunner(self._context, log, self._blames.get(log.name))
        del self._load_at[log.name]
        self._reader.read_all_next()
        logs.debug("serving project", project=log.name, commit=log.commit_number)

    def _cannot_serve(self, log: ProjectLog, error: BaseException) -> None:
        expected = isinstance(error, CrowddError)
        cause = str(error) if expected else f"a fault in crowdd: {type(error).__name__}: {error}"
        if self._logged_errors.get(log.name) != cause:
            self._logged_errors[log.name] = cause
            logs.error(
                "cannot serve project", None if expected else error, project=log.name, cause=cause
            )
        with suppress(StoreError, *REDIS_ERRORS):
            log.mark_halted(cause)
        self._reload(log.name, after=BROKEN_RETRY_SECONDS)

    def _reload(self, name: str, after: float) -> None:
        self._release(name, save=False)
        self._load_at[name] = time.monotonic() + after

    def _release(self, name: str, save: bool) -> None:
        if runner := self._runners.pop(name, None):
            with suppress(StoreError, *REDIS_ERRORS):  # The journal has all that is committed.
                runner.close(save)

    def _redis_failed(self, name: str, error: Exception) -> None:
        self._context.health.redis_errors += 1
        cause, retry_at = self._server.describe(error), time.monotonic() + REDIS_RETRY_SECONDS
        if cause not in self._logged_errors.values():
            logs.warning("waiting for Redis", cause=cause, **({"project": name} if name else {}))
        self._logged_errors[name] = cause
        if name in self._load_at:
            self._load_at[name] = retry_at
        elif runner := self._runners.get(name):
            runner.due_at = retry_at
            if isinstance(error, redis.ResponseError):
                with suppress(StoreError, *REDIS_ERRORS):
                    runner.log.tidy()  # A service with a quota of its own may need the room.
        if isinstance(error, redis.ReadOnlyError):
            self._server.close()  # This is a replica now, so look for the primary again.

    def _note_memory(self, name: str, is_full: bool) -> None:
        if is_full and not self._out_of_memory:
            logs.warning("Redis is out of memory, and refuses new events", project=name)
        elif not is_full and self._out_of_memory == {name}:
            logs.info("Redis has room again")
        (self._out_of_memory.add if is_full else self._out_of_memory.discard)(name)

    def _recovered(self, name: str) -> None:
        if self._logged_errors.pop(name, None) and not self._logged_errors:
            logs.info("serving again")
