"""Feed stream entries to a project, refusing bad events and keeping their neighbours."""

from collections import deque
from dataclasses import dataclass, field
from typing import Any

import msgspec

from crowdd import limits
from crowdd.engine.decoding import Refusal, decode_entry
from crowdd.engine.project import Project
from crowdd.engine.records import Configure
from crowdd.errors import InputError
from crowdd.store.connection import Entry
from crowdd.store.log import Reject

# A batch ends at about this many events, so that a flooded project leaves time for the others.
EVENTS_PER_BATCH = 4_000
_EVENTS_PER_REQUEST = 20  # choosing a query costs about as much
_EVENT_FIELDS = (b"json", b"msgpack")


@dataclass
class Batch:
    cursor: bytes
    entries: int = 0
    configured: bool = False
    rejects: list[Reject] = field(default_factory=list)


def feed(project: Project, entries: deque[Entry], cursor: bytes) -> Batch:
    """Take entries from the front. A change of settings ends the batch."""
    batch, n_events, accept = Batch(cursor), 0, project.accept
    while entries and n_events + _EVENTS_PER_REQUEST * len(project.waiting) < EVENTS_PER_BATCH:
        batch.cursor, fields = entries.popleft()
        batch.entries += 1
        name, payload = fields[0], fields[1]
        try:
            if len(fields) > 2:
                name, payload = _event_field(fields)
            if name == b"settings":
                accept(Configure(_settings(payload)))
                batch.configured = True
                break
            decoded = decode_entry(name, payload)
        except InputError as error:
            _reject(project, batch, None, str(error), name, payload)
            n_events += 1
            continue
        n_events += len(decoded)
        for index, event in enumerate(decoded):
            if isinstance(event, Refusal):
                _reject(project, batch, index, event.reason, b"json", event.text)
                continue
            try:
                accept(event)
            except InputError as error:
                _reject(project, batch, index, str(error), b"json", msgspec.json.encode(event))
    return batch


def _event_field(fields: list[bytes]) -> tuple[bytes, bytes]:
    """A producer's own fields beside the events are harmless."""
    found = [p for p in zip(fields[::2], fields[1::2], strict=True) if p[0] in _EVENT_FIELDS]
    if len(found) != 1:
        raise InputError(f"an entry has one field, json or msgpack; this one has {len(found)} such")
    return found[0]


def _settings(payload: bytes) -> dict[str, Any]:
    try:
        return msgspec.json.decode(payload, type=dict[str, Any])
    except (msgspec.DecodeError, UnicodeError, RecursionError):
        raise InputError("an entry has one field, json or msgpack, not settings") from None


def _reject(
    project: Project, batch: Batch, index: int | None, reason: str, name: bytes, payload: bytes
) -> None:
    entry, reason = batch.cursor.decode(), reason[:1_000].encode(errors="replace").decode()
    event_id = project.reject(entry, index, reason)
    kept = payload[: limits.KEPT_REJECT_BYTES]
    batch.rejects.append(Reject(event_id, entry, reason, name[:100], kept))
