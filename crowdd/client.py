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
from crowdd.engine.views.content import StoredContent
from crowdd.engine.views.explanation import Explanation
from crowdd.engine.views.results import Results
from crowdd.engine.views.workers import WorkerReport
from crowdd.errors import InputError
from crowdd.events import Inbound, Outbound
from crowdd.registry import installed
from crowdd.settings import Settings
from crowdd.store import catalog, members, reconfigure, scripts
from crowdd.store.catalog import Status
from crowdd.store.connection import REDIS_ERRORS, VALUES_PER_COMMAND
from crowdd.store.embedded import reach
from crowdd.store.follower import Follower
from crowdd.store.keys import Keys

_EVENTS_PER_ENTRY = 5_000
_LONGEST_BLOCK_SECONDS = 1.0  # well inside the socket's timeout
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
    ) -> list[Delivery]:
        """Up to count outputs, waiting up to so many seconds for the first.

        A new group starts at the oldest output that is kept. After an error, and in a new Client,
        what this consumer has not acknowledged is delivered again first. Entries that are no
        output of this version are acknowledged and left out.
        """
        reader, deadline = (project, group, consumer), time.monotonic() + wait
        position = self._replayed.pop(reader, "0")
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
        self._replayed[reader] = position
        decoded = {entry.decode(): decode_output(fields or {}) for entry, fields in entries}
        self._ack(project, group, [entry for entry, event in decoded.items() if not event])
        return [Delivery(entry, event) for entry, event in decoded.items() if event]

    def ack(self, project: str, group: str, deliveries: Iterable[Delivery]) -> None:
        """Say that outputs are handled, so that crowdd may trim them."""
        self._ack(project, group, [delivery.entry for delivery in deliveries])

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
