"""Turn what a platform sends into typed events, refusing bad ones one at a time."""

import json
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from datetime import UTC, datetime
from functools import cache
from itertools import takewhile
from numbers import Integral, Real
from typing import Any, NamedTuple, get_args, get_type_hints

import msgpack
import msgspec
import numpy as np

from crowdd import limits
from crowdd.errors import InputError, quoted, suggestion
from crowdd.events import LATER_FIELDS, NO_TASK, Answer, Inbound, TaskAdd, WorkerRecord

EVENT_TYPES: dict[str, Any] = {kind.__struct_config__.tag: kind for kind in get_args(Inbound)}
_NAME_FIELDS = ("id", "task", "worker", "label", "answer_id", "model", "gold")
_NAME_LISTS = {"workers", "needs", "skills"}
_RECORD_FIELDS = WorkerRecord.__struct_fields__

_Entry = Inbound | list[Inbound]
_STRICT: dict[bytes, Callable[[bytes], _Entry]] = {
    b"json": msgspec.json.Decoder(_Entry).decode,
    b"msgpack": msgspec.msgpack.Decoder(_Entry).decode,
}
# These let through what the strict ones stop at, such as NaN, so one event can be refused alone.
_LOOSE: dict[bytes, Any] = {
    b"json": lambda payload: json.loads(payload.decode(errors="surrogateescape")),
    b"msgpack": lambda payload: msgpack.unpackb(
        payload, strict_map_key=False, timestamp=1, unicode_errors="surrogateescape"
    ),
}


class Refusal(NamedTuple):
    """What stands in the place of an event that could not be decoded."""

    reason: str
    text: bytes


def decode_entry(field: bytes, payload: bytes) -> list[Inbound | Refusal]:
    """The events of a stream entry. Raises InputError if it cannot be read at all."""
    return events_of_entry(field, payload, decode_strictly(field, payload))


def decode_strictly(field: bytes, payload: bytes) -> _Entry | None:
    """The quick first try at an entry. Only a lone answer needs no events_of_entry after it."""
    try:
        return _STRICT[field](payload) if len(payload) <= limits.ENTRY_BYTES else None
    except (KeyError, msgspec.DecodeError, UnicodeError, RecursionError):
        return None


def leading_answers(field: bytes, payloads: Iterable[bytes]) -> list[Answer]:
    """The events of these small entries, for as long as each is a lone answer."""
    answers: list[Any] = []
    with suppress(KeyError, msgspec.DecodeError, UnicodeError, RecursionError):
        # An error leaves in the list what was decoded before it.
        answers.extend(takewhile(Answer.__instancecheck__, map(_STRICT[field], payloads)))
    return answers


def events_of_entry(
    field: bytes, payload: bytes, decoded: _Entry | None
) -> list[Inbound | Refusal]:
    """What decode_entry gives, after decode_strictly gave decoded."""
    if decoded is not None:
        events = _listed(decoded)
        added = events if TaskAdd in map(type, events) else ()
        if all(_can_be_echoed(e.data) for e in added if type(e) is TaskAdd and e.data):
            return events
    if field not in _STRICT:
        name = quoted(field.decode(errors="replace"))
        raise InputError(f"an entry has one field, json or msgpack, not {name}")
    if len(payload) > limits.ENTRY_BYTES:
        raise InputError(f"an entry may hold {limits.ENTRY_BYTES:,} bytes at most; split it")
    return [_decode_one(item) for item in _listed(_parse(field, payload))]


def as_event(values: Any) -> Inbound:
    """Check an event or its plain form. Unknown fields are dropped. Raises InputError."""
    if isinstance(values, msgspec.Struct):
        values = msgspec.to_builtins(values, enc_hook=_plain)
    if not isinstance(values, Mapping):
        raise InputError(f"an event is an object with a type, not {type(values).__name__}")
    if "type" not in values:
        raise InputError("the event has no field `type`")
    tag = values["type"]
    if not isinstance(tag, str) or tag not in EVENT_TYPES:
        hint = suggestion(str(tag), EVENT_TYPES)
        raise InputError(f"unknown event type {quoted(str(tag))}; {hint}")
    kind = EVENT_TYPES[tag]
    fields = {name: values[name] for name in kind.__struct_fields__ if name in values}
    if kind in LATER_FIELDS:
        fields = _without_unusable(kind, fields)
    if "value" in kind.__struct_fields__:
        fields = _with_usable_sides(_with_usable_value(tag, fields))
    try:
        event: Inbound = msgspec.convert(_respelled(fields), kind)
        msgspec.msgpack.encode(event)  # fails on text that is not Unicode
    except msgspec.ValidationError as error:
        raise InputError(f"{tag}: {error}") from None
    except UnicodeError:
        raise InputError(f"{tag}: its text is not valid UTF-8") from None
    return event


def several(events: Iterable[Any] | Any) -> Iterable[Any]:
    """A lone event as a list of one: iterating over a dict would give its keys."""
    return [events] if isinstance(events, Mapping | msgspec.Struct) else events


def event_or_refusal(values: Any) -> Inbound | Refusal:
    try:
        return as_event(values)
    except InputError as error:
        return Refusal(str(error), b"")


def _without_unusable(kind: type, fields: dict[str, Any]) -> dict[str, Any]:
    """Drop each later field whose value cannot be used, and list it under `unusable`."""
    listed = fields.pop("unusable", ())  # A client has checked the event before the daemon does.
    unusable = [
        name for name in LATER_FIELDS[kind] if type(listed) in (list, tuple) and name in listed
    ]
    for name in filter(fields.__contains__, LATER_FIELDS[kind]):
        try:
            value = _respelled({name: fields[name]})[name]
            usable = name != "data" or _can_be_echoed(value)
            if usable:
                msgspec.msgpack.encode(_as_field(kind, name, value))
        except (InputError, msgspec.ValidationError, UnicodeError, OverflowError):
            usable = False
        if not usable:
            del fields[name]
            unusable.append(name)
    return {**fields, "unusable": unusable} if unusable else fields


def _with_usable_value(tag: str, fields: dict[str, Any]) -> dict[str, Any]:
    """Beside a label, a value that cannot be used is dropped, as any unknown field is."""
    value, has_label = fields.pop("value", None), fields.get("label") is not None
    if value is None and not has_label:
        raise InputError(f"{tag}: it needs a `label` or a `value`")
    if value is None:
        return fields
    try:
        value = _as_field(Answer, "value", msgspec.to_builtins(value, enc_hook=_plain))
        msgspec.msgpack.encode(value)
    except (InputError, msgspec.ValidationError, TypeError, ValueError, RecursionError) as error:
        if has_label:
            return fields
        cause = str(error).replace("`$[0]", "`$").removesuffix(" - at `$`")
        raise InputError(f"{tag}: its `value` cannot be used: {cause}") from None
    return fields if has_label and value != value else {**fields, "value": value}


def _with_usable_sides(fields: dict[str, Any]) -> dict[str, Any]:
    """Two items and a value need no task. Beside one, a side that names no item is dropped."""
    sides: dict[str, Any] = {side: fields.pop(side) for side in ("left", "right") if side in fields}
    if not sides:
        return fields
    names: dict[str, Any] = {
        side: str(name) if _is_integer(name) else name for side, name in sides.items()
    }
    if fields.get("task") is None and len(names) == 2:
        if fields.get("label") is not None:
            raise InputError(
                "it needs a `task`; a comparison without one has the better item as its `value`, "
                "and no `label`"
            )
        return {**fields, **names, "task": NO_TASK}
    return fields | {side: name for side, name in names.items() if _is_name(name)}


def _is_name(value: Any) -> bool:
    try:
        return (
            isinstance(value, str) and 0 < len(value) <= limits.NAME_LENGTH and bool(value.encode())
        )
    except UnicodeError:
        return False


def _can_be_echoed(data: Any) -> bool:
    """Whether a task's data is small, and means the same as JSON and as msgpack."""
    try:
        text = msgspec.json.encode(data)
        if len(text) > limits.TASK_DATA_BYTES or _too_deep([plain := msgspec.json.decode(text)]):
            return False
        return msgspec.msgpack.encode(plain) == msgspec.msgpack.encode(data)
    except (TypeError, ValueError, OverflowError, RecursionError, msgspec.MsgspecError):
        return False


def _as_field(kind: type, name: str, value: Any) -> Any:
    return msgspec.convert([value], _holder(kind, name)).value


@cache
def _holder(kind: type, name: str) -> Any:
    """msgspec analyses a struct's types only once, but a bare type at every call."""
    field = ("value", get_type_hints(kind, include_extras=True)[name])
    return msgspec.defstruct("Holder", [field], array_like=True)


def _plain(value: Any) -> Any:
    if isinstance(value, np.ndarray):
        return value.tolist()
    if hasattr(value, "item"):  # a numpy scalar
        return value.item()
    raise InputError(f"an event cannot hold a {type(value).__name__}")


def _listed(decoded: Any) -> list[Any]:
    if not isinstance(decoded, list):
        return [decoded]
    if len(decoded) > limits.EVENTS_PER_ENTRY:
        raise InputError(f"an entry may hold {limits.EVENTS_PER_ENTRY:,} events at most; split it")
    return decoded


def _parse(field: bytes, payload: bytes) -> Any:
    try:
        return _LOOSE[field](payload)
    except (RecursionError, msgpack.StackError):
        raise InputError(f"the entry is nested more than {limits.NESTING} deep") from None
    except (ValueError, TypeError, OverflowError) as error:
        raise InputError(f"the entry is not valid {field.decode()}: {error}") from None


def _decode_one(item: Any) -> Inbound | Refusal:
    if _too_deep(item):
        return Refusal(f"the event is nested more than {limits.NESTING} deep", b"")
    if isinstance(event := event_or_refusal(item), Refusal):
        return event._replace(text=json.dumps(item, skipkeys=True, default=repr).encode())
    return event


def _too_deep(item: Any) -> bool:
    level = [item]
    for _ in range(limits.NESTING + 1):
        level = [each for each in level if isinstance(each, list | dict)]
        if not level:
            return False
        level = [x for each in level for x in (each.values() if isinstance(each, dict) else each)]
    return True


def _is_integer(value: Any) -> bool:
    # Nearly every field is text or absent, and the test for an abstract class is slow.
    if value is None or type(value) is str:
        return False
    return isinstance(value, Integral) and not isinstance(value, bool)


def _respelled_probability(item: tuple[Any, Any]) -> tuple[Any, Any]:
    label, value = item
    if isinstance(value, Real) and not isinstance(value, bool):
        if not 0 <= value <= 1:  # type: ignore[operator]
            what = "NaN" if value != value else "not between 0 and 1"
            raise InputError(f"the probability of {quoted(str(label))} is {what}")
        value = float(value)
    return str(label) if _is_integer(label) else label, value


def _respelled(fields: dict[str, Any]) -> dict[str, Any]:
    """Integers as their digits, dates as Unix seconds, and a record without unknown fields."""
    for name in _NAME_FIELDS:
        if _is_integer(fields.get(name)):
            fields[name] = str(fields[name])
    for field in fields.keys() & _NAME_LISTS:
        if isinstance(names := fields[field], list | tuple):
            fields[field] = [str(name) if _is_integer(name) else name for name in names]
    if "record" in fields and isinstance(record := fields["record"], Mapping):
        fields["record"] = {key: record[key] for key in _RECORD_FIELDS if key in record}
    if "probabilities" in fields and isinstance(given := fields["probabilities"], Mapping):
        fields["probabilities"] = dict(map(_respelled_probability, given.items()))
    if isinstance(confidence := fields.get("confidence"), np.floating):
        fields["confidence"] = float(confidence)
    features = fields.get("features")
    if isinstance(features, np.ndarray):
        fields["features"] = features.tolist()
    elif isinstance(features, list | tuple) and features and isinstance(features[0], np.generic):
        fields["features"] = [x.item() if isinstance(x, np.generic) else x for x in features]
    time = fields.get("time")
    if isinstance(time, str):
        try:
            time = datetime.fromisoformat(time)
        except ValueError:
            raise InputError(
                f"time {quoted(fields['time'])} is neither Unix seconds nor ISO 8601"
            ) from None
    if isinstance(time, datetime):
        fields["time"] = (time if time.tzinfo else time.replace(tzinfo=UTC)).timestamp()
    for name, value in fields.items():
        if isinstance(value, float) and value != value:
            raise InputError(f"`{name}` is NaN")
    return fields
