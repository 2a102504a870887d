"""A serving process: find its projects, read their input, and advance each in turn."""

import time
from collections.abc import Mapping
from contextlib import suppress

import redis

from crowdd.daemon import logs
from crowdd.daemon.blame import Blame, Remedy
from crowdd.daemon.context import ProcessContext
from crowdd.daemon.runner import ProjectRunner
from crowdd.errors import CrowddError, StoreError
from crowdd.store import members
from crowdd.store.connection import REDIS_ERRORS
from crowdd.store.log import ProjectLog, StaleError
from crowdd.store.meta import Meta, NoProjectError

ASSIGN_SECONDS = 0.5
RETRY_SECONDS = 0.25  # after a Redis error
BROKEN_RETRY_SECONDS = 5.0  # for a project that cannot be loaded
SET_ASIDE_CHECK_SECONDS = 1.0
BUSY_SECONDS = 1.0  # a project counts as busy this long after its last input
SWEEP_SECONDS_PER_PROJECT = 1e-4  # how often idle projects are read while others are busy
ENTRIES_PER_READ = 4_000
ENTRIES_IN_ALL = 200_000
_THINKING_POLL_SECONDS = 0.002
_UNDER_LOAD_ENTRIES = 500
_SAVING_SECONDS = 15.0


class ServingLoop:
    def __init__(self, context: ProcessContext, member: str, blames: Mapping[str, Blame]) -> None:
        self._context, self._server, self._member = context, context.server, member
        self._blames = dict(blames)
        self._settings_when_set_aside: dict[str, str] = {}
        self.stopping = False
        self._runners: dict[str, ProjectRunner] = {}
        self._unloaded: dict[str, float] = {}  # projects that are ours, and when to load them
        self._busy_until: dict[str, float] = {}
        self._logged_errors: dict[str, str] = {}  # the last of each project; "" is Redis itself
        self._out_of_memory: set[str] = set()  # projects that Redis has no room for
        self._membership: tuple[list[str], list[str]] | None = None
        self._assign_at = self._sweep_at = 0.0

    def run_once(self) -> None:
        context, started = self._context, time.monotonic()
        context.health.passes += 1
        try:
            if not context.health.blames_stored:
                self._store_blames()
            if started >= self._assign_at:
                self._assign_projects()
            n_entries = self._read()
        except REDIS_ERRORS as error:
            context.health.redis_up = False
            self._redis_failed("", error)
            time.sleep(RETRY_SECONDS)
            return
        context.health.redis_up = True
        context.health.redis_full = bool(self._out_of_memory)
        self._recovered("")
        now = time.monotonic()
        due = [name for name, runner in self._runners.items() if runner.due_at <= now]
        for name in due + [name for name, at in self._unloaded.items() if at <= now]:
            if not self.stopping:
                self._advance(name)
        ended = time.monotonic()
        context.health.busy_seconds += ended - now
        under_load = n_entries >= _UNDER_LOAD_ENTRIES or any(
            runner.entries for name in due if (runner := self._runners.get(name))
        )
        context.spare_time.earn(ended - started, under_load)

    def close(self) -> None:
        deadline = time.monotonic() + _SAVING_SECONDS
        for name in list(self._runners):
            self._release(name, save=self._context.health.redis_up and time.monotonic() < deadline)

    def _assign_projects(self) -> None:
        joining = [self._member] if self._membership is None else []  # later, the supervisor beats
        membership = (members.heartbeat(self._server, joining), members.project_names(self._server))
        self._assign_at = time.monotonic() + ASSIGN_SECONDS
        if membership == self._membership:
            return
        alive, names = self._membership = membership
        ours = {name for name in names if members.owner(name, alive) == self._member}
        for name in self._runners.keys() - ours:
            self._release(name, save=False)  # a snapshot now would only unsettle the new owner
        self._unloaded = {
            name: self._unloaded.get(name, 0.0) for name in ours - self._runners.keys()
        }
        for name in self._logged_errors.keys() - ours - {""}:
            self._recovered(name)
        self._out_of_memory &= ours
        self._context.health.projects = len(ours)
        self._context.tidy_seconds = max(1.0, 0.03 * len(ours))

    def _read(self) -> int:
        """Fetch input for the projects that have none in hand, waiting until other work is due."""
        now, runners = time.monotonic(), self._runners
        self._busy_until = {
            name: at for name, at in self._busy_until.items() if at > now and name in runners
        }
        sweep = now >= self._sweep_at or not self._busy_until
        chosen = runners.values() if sweep else [runners[name] for name in self._busy_until]
        to_read = {
            t.log.keys.input: t
            for t in chosen
            if not t.entries and t.log.name not in self._logged_errors
        }
        if sweep:
            self._sweep_at = now + SWEEP_SECONDS_PER_PROJECT * len(runners)
        wait = self._time_to_spare(now, sweep)
        can_block = wait >= 0.001 and self._server.can_block(len(to_read))
        count = min(ENTRIES_PER_READ, max(ENTRIES_IN_ALL // max(len(to_read), 1), 10))
        found = {}
        if to_read:
            cursors = {key: runner.read_cursor for key, runner in to_read.items()}
            block = (
                round(wait * 1000)
                if can_block and all(t.caught_up for t in to_read.values())
                else 0
            )
            found = self._server.read(cursors, count, block)
        n_entries = 0
        for key, runner in to_read.items():
            entries = found.get(key)
            if isinstance(entries, Exception):
                self._redis_failed(runner.log.name, entries)
            elif entries:
                runner.receive(entries, caught_up=len(entries) < count)
                self._busy_until[runner.log.name] = now + BUSY_SECONDS
                n_entries += len(entries)
            elif not runner.caught_up:
                runner.receive([], caught_up=True)
                wait = 0.0
        if not n_entries and not can_block:
            time.sleep(self._time_to_sleep(wait, polled=bool(to_read)))
        return n_entries

    def _time_to_spare(self, now: float, sweep: bool) -> float:
        soonest = min(self._assign_at, *self._unloaded.values(), now + ASSIGN_SECONDS)
        for runner in self._runners.values():
            if runner.due_at < soonest:
                soonest = runner.due_at
        if not sweep:
            soonest = min(soonest, self._sweep_at)
        return max(soonest - now, 0.0)

    def _time_to_sleep(self, wait: float, polled: bool) -> float:
        """Where Redis does not do the waiting: it cannot block, or has no stream to wait on."""
        if not wait:
            now = time.monotonic()
            due = [runner for runner in self._runners.values() if runner.due_at <= now]
            only_waiting = due and all(runner.thinking for runner in due)
            return _THINKING_POLL_SECONDS if only_waiting else 0.0
        idle = 0.05 + 10 * SWEEP_SECONDS_PER_PROJECT * len(self._runners)
        return min(wait, 0.002 if self._busy_until else idle) if polled else wait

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
        except NoProjectError:  # it is being created or deleted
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
            self._unloaded[log.name] = time.monotonic() + SET_ASIDE_CHECK_SECONDS
            return
        self._context.health.head = meta.head.encode()
        self._runners[log.name] = ProjectRunner(self._context, log, self._blames.get(log.name))
        del self._unloaded[log.name]
        self._sweep_at = 0.0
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
        self._unloaded[name] = time.monotonic() + after

    def _release(self, name: str, save: bool) -> None:
        if runner := self._runners.pop(name, None):
            with suppress(StoreError, *REDIS_ERRORS):  # the journal holds all that a snapshot would
                runner.close(save)

    def _redis_failed(self, name: str, error: Exception) -> None:
        self._context.health.redis_errors += 1
        cause, retry_at = self._server.describe(error), time.monotonic() + RETRY_SECONDS
        if cause not in self._logged_errors.values():
            logs.warning("waiting for Redis", cause=cause, **({"project": name} if name else {}))
        self._logged_errors[name] = cause
        if name in self._unloaded:
            self._unloaded[name] = retry_at
        elif runner := self._runners.get(name):
            runner.due_at = retry_at
            if isinstance(error, redis.ResponseError):
                with suppress(StoreError, *REDIS_ERRORS):
                    runner.log.tidy()  # a service with a quota of its own may need the room
        if isinstance(error, redis.ReadOnlyError):
            self._server.close()  # this is a replica now: look for the primary again

    def _note_memory(self, name: str, is_full: bool) -> None:
        if is_full and not self._out_of_memory:
            logs.warning("Redis is out of memory, and refuses new events", project=name)
        elif not is_full and self._out_of_memory == {name}:
            logs.info("Redis has room again")
        (self._out_of_memory.add if is_full else self._out_of_memory.discard)(name)

    def _recovered(self, name: str) -> None:
        if self._logged_errors.pop(name, None) and not self._logged_errors:
            logs.info("serving again")
