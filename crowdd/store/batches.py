"""Feed stream entries to a project, refusing bad events and keeping their neighbours."""

from bisect import bisect_right
from collections import deque
from collections.abc import Mapping
from dataclasses import dataclass, field
from itertools import accumulate, islice
from operator import countOf
from typing import Any, NamedTuple

import msgspec

from crowdd import limits
from crowdd.engine.ingest.decoding import Refusal, decode_strictly, events_of_entry, leading_answers
from crowdd.engine.ledger.records import Configure, Input
from crowdd.engine.project import Project
from crowdd.errors import InputError, SettingsError
from crowdd.events import Answer
from crowdd.settings import Settings
from crowdd.store.connection import Entry
from crowdd.store.log import Reject

# A batch ends at about this many answers, so that a flooded project leaves time for the others.
# Any other event counts twice.
EVENTS_PER_BATCH = 8_000
BYTES_PER_BATCH = 2**20  # Events that carry content are large, so they end it sooner.
_EVENTS_PER_REQUEST = 40  # Choosing a query costs about as much as this many answers.
_LEAST_BACKLOG = 100
_EVENT_FIELDS = (b"json", b"msgpack")


@dataclass
class Batch:
    cursor: bytes
    entries: int = 0
    configured: bool = False
    rejects: list[Reject] = field(default_factory=list)


class LoneAnswers(NamedTuple):
    """The events of the first entries, for as long as each is one answer."""

    answers: list[Answer]
    size: int  # It counts their bytes.


def feed(
    project: Project, entries: deque[Entry], cursor: bytes, decoded_ahead: LoneAnswers | None = None
) -> Batch:
    """Take entries from the front. A change of settings ends the batch."""
    answers, size = decoded_ahead or lone_answers(entries)
    taken = [entries.popleft() for _ in answers]
    starts = list(range(len(taken)))  # Each entry's events begin at these places in inputs.
    unreadable: set[int] = set()
    inputs: list[Input | Refusal] = [*answers]
    room, configured = EVENTS_PER_BATCH, False
    while entries and (place := len(inputs)) < room and size < BYTES_PER_BATCH:
        taken.append(entry := entries.popleft())
        starts.append(place)
        try:
            name, payload = fields if len(fields := entry[1]) == 2 else _event_field(fields)
            size += len(payload)
            if type(decoded := decode_strictly(name, payload)) is Answer:
                inputs.append(decoded)
            elif name == b"settings":
                inputs.append(Configure(_settings(payload)))
                configured = True
                break
            else:
                inputs += (events := events_of_entry(name, payload, decoded))
                room -= len(events) - countOf(map(type, events), Answer)
                room -= _EVENTS_PER_REQUEST * payload.count(b"worker.ready")
        except InputError as error:
            unreadable.add(place)
            inputs.append(Refusal(str(error), b""))

    batch = Batch(taken[-1][0] if taken else cursor, len(taken), configured)
    for place, reason in project.accept_all(inputs):
        number, event = bisect_right(starts, place) - 1, inputs[place]
        entry_id, (name, payload, *_) = taken[number]
        index = None
        if place not in unreadable and not isinstance(event, Configure):
            index, name = place - starts[number], b"json"
            payload = event.text if isinstance(event, Refusal) else msgspec.json.encode(event)
        reason = reason[:1_000].encode(errors="replace").decode()
        event_id = project.reject(entry_id.decode(), index, reason)
        kept = (name[:100], payload[: limits.KEPT_REJECT_BYTES])
        batch.rejects.append(Reject(event_id, entry_id.decode(), reason, *kept))
        # An entry holds all the settings, so labels that are refused must not block a pause.
        if isinstance(event, Configure) and (
            rest := with_labels_of(project.ledger.settings, event.settings)
        ):
            project.accept(Configure(rest.to_stored()))
    return batch


def lone_answers(entries: deque[Entry]) -> LoneAnswers:
    """A backlog is mostly such entries."""
    if len(entries) < _LEAST_BACKLOG:
        return LoneAnswers([], 0)
    name, stretch = entries[0][1][0], islice(entries, EVENTS_PER_BATCH)
    payloads = [each[1] if len(each) == 2 and each[0] == name else b"" for _, each in stretch]
    sizes = list(accumulate(map(len, payloads), initial=0))
    answers = leading_answers(name, payloads[: bisect_right(sizes, BYTES_PER_BATCH) - 1])
    return LoneAnswers(answers, sizes[len(answers)])


def with_labels_of(in_force: Settings, wanted: Mapping[str, Any]) -> Settings | None:
    """The wanted settings with the labels that are in force, if the project can take those."""
    try:
        checked = Settings.from_stored(wanted)
        thresholds = {
            label: threshold
            for label, threshold in checked.confidence_by_label.items()
            if label in in_force.labels
        }
        rest = Settings.from_dict(
            {
                **checked.to_dict(),
                "labels": in_force.labels,
                "confidence_by_label": thresholds,
                "renamed_labels": in_force.renamed_labels,
            }
        )
        rest.check_follows(in_force)
    except SettingsError:
        return None
    return rest


def _event_field(fields: list[bytes]) -> tuple[bytes, bytes]:
    """Find the field that holds the events, and ignore a producer's own."""
    found = [p for p in zip(fields[::2], fields[1::2], strict=True) if p[0] in _EVENT_FIELDS]
    if len(found) != 1:
        raise InputError(f"an entry has one field, json or msgpack; this one has {len(found)} such")
    return found[0]


def _settings(payload: bytes) -> dict[str, Any]:
    try:
        return msgspec.json.decode(payload, type=dict[str, Any])
    except (msgspec.DecodeError, UnicodeError, RecursionError):
        raise InputError("an entry has one field, json or msgpack, not settings") from None
