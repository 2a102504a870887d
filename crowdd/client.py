"""Talk to a crowdd daemon from Python."""

import secrets
import time
import weakref
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import ExitStack, suppress
from typing import Any, NamedTuple, Self

import msgspec
import redis

from crowdd import limits
from crowdd.engine.audit.certificate import FullCertificate
from crowdd.engine.ingest.decoding import as_event, several
from crowdd.engine.ledger.ledger import Ledger
from crowdd.engine.project import Project
from crowdd.engine.strategy_runner import StrategyRunner
from crowdd.engine.views.answers import AnswerList, Payout
from crowdd.engine.views.content import StoredContent
from crowdd.engine.views.explanation import Explanation
from crowdd.engine.views.models import ModelReport
from crowdd.engine.views.results import Results
from crowdd.engine.views.workers import WorkerReport
from crowdd.errors import InputError
from crowdd.events import Inbound, Outbound, WorkerErase
from crowdd.registry import installed
from crowdd.settings import Settings
from crowdd.store import catalog, erasure, members, reconfigure, scripts
from crowdd.store.catalog import Status
from crowdd.store.connection import REDIS_ERRORS, VALUES_PER_COMMAND
from crowdd.store.embedded import reach
from crowdd.store.erasure import Erasure
from crowdd.store.follower import Follower
from crowdd.store.keys import Keys

_EVENTS_PER_ENTRY = 5_000
_LONGEST_BLOCK_SECONDS = 1.0  # well inside the socket's timeout
_USABLE = {
    "priority": "a finite number",
    "price": f"a number from 0 to {limits.PRICE:,.0f}",
    "needs": "a list of names",
    "skills": "a list of names",
    "data": f"an object of at most {limits.TASK_DATA_BYTES:,} bytes as JSON",
}
_DECODERS = {
    b"json": msgspec.json.Decoder(Outbound).decode,
    b"msgpack": msgspec.msgpack.Decoder(Outbound).decode,
}


class Delivery(NamedTuple):
    """An output, and the stream entry to acknowledge once it is handled."""

    entry: str
    event: Outbound


class Client:
    """A connection to the Redis at url, by default CROWDD_REDIS_URL or else the embedded one.

    Every method raises a CrowddError, never the Redis library's own.
    """

    def __init__(self, url: str | None = None, *, retry_seconds: float = 10.0) -> None:
        self._retry_seconds = retry_seconds
        held = ExitStack()
        self._server = held.enter_context(reach(url))
        self._release = weakref.finalize(self, held.close)
        self._follower = Follower(self._server)
        # For each reader, how far it has been given again what it left unacknowledged.
        self._replayed: dict[tuple[str, str, str], str] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        self._release()
        self._follower = Follower(self._server)  # This lets go of its copies.

    def send(self, project: str, events: Iterable[Inbound | Mapping[str, Any]]) -> list[str]:
        """Send events in order, and return their ids. Raises InputError if any is malformed.

        An event without an id gets one, so that a failed write can be tried again for
        retry_seconds. Give your own ids to make sending again safe after that, too.
        """
        checked = [_with_id(as_event(event)) for event in several(events)]
        key = Keys(project).input
        with self._server.plain_errors():
            self._patiently(catalog.require, self._server, project)
            for payload in list(_entries(checked)):
                self._patiently(self._server.client.xadd, key, {"json": payload})
        return [str(event.id) for event in checked]

    def read(
        self,
        project: str,
        group: str,
        consumer: str = "main",
        *,
        count: int = 100,
        wait: float = 1.0,
        again: bool = False,
    ) -> list[Delivery]:
        """Up to count outputs, waiting up to so many seconds for the first.

        A new group starts at the oldest output that is kept. After an error, in a new Client and
        with again, what this consumer has not acknowledged is delivered again first. Entries that
        are no output of this version are acknowledged and left out.
        """
        reader, deadline = (project, group, consumer), time.monotonic() + wait
        position = "0" if again else self._replayed.pop(reader, "0")
        entries: list[Any] = []
        with self._server.plain_errors():
            while not entries:
                left = min(deadline - time.monotonic(), _LONGEST_BLOCK_SECONDS)
                block = round(left * 1000) if position == ">" and left >= 0.001 else None
                entries = self._read_group(reader, position, count, block)
                if position != ">":
                    position = entries[-1][0].decode() if entries else ">"
                elif time.monotonic() >= deadline:
                    break
        if not again:
            self._replayed[reader] = position
        decoded = {entry.decode(): decode_output(fields or {}) for entry, fields in entries}
        self._ack(project, group, [entry for entry, event in decoded.items() if not event])
        return [Delivery(entry, event) for entry, event in decoded.items() if event]

    def peek(
        self, project: str, after: str = "0-0", *, count: int = 100, wait: float = 1.0
    ) -> list[Delivery]:
        """Up to count outputs that follow an entry, waiting up to so many seconds for the first.

        It joins no consumer group, so an output that every group has acknowledged may be gone.
        """
        key, deadline = Keys(project).output, time.monotonic() + wait
        with self._server.plain_errors():
            while True:
                left = min(deadline - time.monotonic(), _LONGEST_BLOCK_SECONDS)
                block = round(left * 1000) if left >= 0.001 else None
                reply = self._patiently(self._server.client.xread, {key: after}, count, block)
                found = []
                for entry, fields in reply[0][1] if reply else ():
                    after = entry.decode()
                    if event := decode_output(fields):
                        found.append(Delivery(after, event))
                if found or (not reply and time.monotonic() >= deadline):
                    return found

    def ack(self, project: str, group: str, deliveries: Iterable[Delivery | str]) -> None:
        """Say that outputs, or their entries, are handled, so that crowdd may trim them."""
        self._ack(project, group, [d if isinstance(d, str) else d.entry for d in deliveries])

    def create(self, project: str, settings: Settings | Mapping[str, Any]) -> None:
        """Create a project. Raises SettingsError if its strategies cannot serve the settings."""
        checked = Settings.of(settings)
        StrategyRunner(checked, installed())
        with self._server.plain_errors():
            catalog.create(
                self._server, project, Project(Ledger(checked), installed(), ""), checked
            )

    def configure(self, project: str, changes: Mapping[str, Any]) -> Settings:
        """Change settings, as Settings.changed does. They apply before any event sent later.

        Raises SettingsError if they cannot. Going past 20 labels loads the whole project to tell.
        """
        with self._server.plain_errors():
            return reconfigure.configure(self._server, project, changes, installed())

    def set_tasks(
        self,
        project: str,
        tasks: Iterable[str],
        *,
        priority: float | None = None,
        needs: Iterable[str] | None = None,
        data: dict[str, Any] | None = None,
    ) -> None:
        """Send a task.add for each. What is not given stays. Raises InputError for a bad value."""
        fields = {"type": "task.add", "priority": priority, "needs": _listed(needs), "data": data}
        self.send(project, [_whole({**fields, "task": task}) for task in _listed(tasks) or ()])

    def set_worker(
        self,
        project: str,
        worker: str,
        *,
        skills: Iterable[str] | None = None,
        price: float | None = None,
    ) -> None:
        """Send a worker.add in the same way."""
        fields = {"type": "worker.add", "worker": worker, "skills": _listed(skills), "price": price}
        self.send(project, [_whole(fields)])

    def relabel(self, project: str, renames: Mapping[str, str]) -> Settings:
        """Give each old label its new name, or merge it into the label that has that name.

        Later events may still use the old names. Raises SettingsError if it cannot be done.
        """
        with self._server.plain_errors():
            return reconfigure.relabel(self._server, project, renames, installed())

    def erase(self, project: str, worker: str, *, wait: float = 600.0) -> Erasure:
        """Remove a worker's id from all that crowdd stores, and return when that is done.

        It needs a daemon. If there is none, or after wait seconds, it raises StoreError, and the
        erasure stays queued.
        """
        event = msgspec.json.encode(as_event(WorkerErase(worker)))
        self._follower = Follower(self._server)  # Its copies hold the id too.
        with self._server.plain_errors():
            return erasure.erase(self._server, project, event, wait)

    def delete(self, project: str) -> None:
        """Delete a project with all its answers and both its streams."""
        with self._server.plain_errors():
            catalog.delete(self._server, project)

    def projects(self) -> list[str]:
        with self._server.plain_errors():
            names = members.project_names(self._server)
            return [name for name in names if catalog.exists(self._server, name)]

    def settings(self, project: str) -> Settings:
        with self._server.plain_errors():
            return catalog.settings_of(self._server, project)

    def status(self, project: str) -> Status:
        """Counts, spend and lag. It is cheap enough to poll."""
        with self._server.plain_errors():
            alive, crash_loop = members.heartbeat(self._server), members.crash_loop(self._server)
            return catalog.status(self._server, project, alive, crash_loop)

    def results(self, project: str) -> Results:
        """The best label for each task, given every processed event.

        The first read loads the whole project. Later ones fetch only what has happened since.
        """
        with self._follower.reading(project, installed()) as reader:
            return reader.results()

    def workers(self, project: str) -> list[WorkerReport]:
        """How good each worker is."""
        with self._follower.reading(project, installed()) as reader:
            return reader.workers()

    def models(self, project: str) -> list[ModelReport]:
        """How good each model is and how much it counts."""
        with self._follower.reading(project, installed()) as reader:
            return reader.models()

    def explain(self, project: str, task: str) -> Explanation:
        """Why a task has its label."""
        with self._follower.reading(project, installed()) as reader:
            return reader.explain(task)

    def certificate(self, project: str) -> FullCertificate | None:
        """The certificate for the labels that results gives, or None while there is none."""
        with self._follower.reading(project, installed()) as reader:
            return reader.certificate()

    def content(self, project: str, tasks: Iterable[str]) -> dict[str, StoredContent]:
        """The text and features of each task. A task that the project does not know is left out."""
        with self._follower.reading(project, installed()) as reader:
            return reader.content(tasks)

    def answers(self, project: str) -> AnswerList:
        """Every answer, with its time, price and standing."""
        with self._follower.reading(project, installed()) as reader:
            return reader.answers()

    def payouts(
        self,
        project: str,
        since: float | None = None,
        until: float | None = None,
        *,
        by_arrival: bool = False,
    ) -> list[Payout]:
        """What each worker is owed for the answers from since up to, but not at, until.

        Times are Unix seconds. An answer's own time counts if it has one, unless by_arrival.
        """
        with self._follower.reading(project, installed()) as reader:
            return reader.payouts(since, until, by_arrival)

    def _patiently(self, command: Callable[..., Any], *args: Any) -> Any:
        deadline = time.monotonic() + self._retry_seconds
        while True:
            try:
                return command(*args)
            except REDIS_ERRORS as error:
                hopeless = isinstance(
                    error, redis.AuthenticationError | redis.exceptions.NoPermissionError
                )
                if hopeless or time.monotonic() >= deadline:
                    raise
                time.sleep(0.1)

    def _read_group(
        self, reader: tuple[str, str, str], position: str, count: int, block: int | None
    ) -> Any:
        """The group is made if it is missing."""
        project, group, consumer = reader
        client, key = self._server.client, Keys(project).output
        try:
            reply = client.xreadgroup(group, consumer, {key: position}, count, block)
        except redis.ResponseError:
            catalog.require(self._server, project)
            with suppress(redis.ResponseError):  # another consumer was first, or the read says why
                self._server.run(scripts.CREATE_GROUP, [key], group)
            reply = client.xreadgroup(group, consumer, {key: position}, count, block)
        return reply[0][1] if reply else []

    def _ack(self, project: str, group: str, entries: list[str]) -> None:
        with self._server.plain_errors():
            for start in range(0, len(entries), VALUES_PER_COMMAND):
                some = entries[start : start + VALUES_PER_COMMAND]
                self._server.client.xack(Keys(project).output, group, *some)


def decode_output(fields: Mapping[bytes, bytes]) -> Outbound | None:
    """None for an entry that is no output that this version knows."""
    for field, decode in _DECODERS.items():
        with suppress(KeyError, msgspec.DecodeError, UnicodeError):
            event: Outbound = decode(fields[field])
            return event
    return None


def _listed(names: Iterable[str] | None) -> list[str] | None:
    """A lone name is a list of one, not of its letters."""
    return None if names is None else [names] if isinstance(names, str) else list(names)


def _whole(values: dict[str, Any]) -> Inbound:
    """The event, unless a field of it would be ignored."""
    event = as_event(values)
    for field in getattr(event, "unusable", ()):
        raise InputError(f"{field} must be {_USABLE[field]}")
    return event


def _with_id(event: Inbound) -> Inbound:
    return event if event.id else msgspec.structs.replace(event, id=secrets.token_urlsafe(15))


def _entries(events: list[Inbound]) -> Iterator[bytes]:
    """The events as few entries, each within the limits."""
    payload = msgspec.json.encode(events) if len(events) <= _EVENTS_PER_ENTRY else None
    if payload is not None and len(payload) <= limits.ENTRY_BYTES:
        yield from [payload] if events else []
    elif len(events) == 1:
        raise InputError(f"an event may take {limits.ENTRY_BYTES:,} bytes at most")
    else:
        yield from _entries(events[: len(events) // 2])
        yield from _entries(events[len(events) // 2 :])
