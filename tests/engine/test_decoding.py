import json

import jsonschema
import msgpack
import msgspec
import pytest
from hypothesis import given
from hypothesis import strategies as st

from crowdd import InputError, limits
from crowdd.engine.ingest.decoding import EVENT_TYPES, Refusal, decode_entry
from crowdd.events import Answer, json_schemas

GOOD = {"type": "answer", "task": "t", "worker": "w", "label": "cat"}
ENCODERS = {b"json": lambda value: json.dumps(value).encode(), b"msgpack": msgpack.packb}


def nested(depth):
    return [nested(depth - 1)] if depth else 0


@pytest.mark.parametrize("field", ENCODERS)
@pytest.mark.parametrize(
    ("bad", "cause"),
    [
        ({**GOOD, "type": "anser"}, 'did you mean "answer"'),
        ({"type": "answer", "task": "t", "label": "cat"}, "`worker`"),
        ({"task": "t"}, "`type`"),
        ({**GOOD, "time": float("nan")}, "NaN"),
        ({**GOOD, "label": float("nan")}, "NaN"),
        ({**GOOD, "time": float("inf")}, "time"),
        ({**GOOD, "time": "noon"}, "ISO 8601"),
        ({**GOOD, "label": True}, "label"),
        ({**GOOD, "task": ""}, "task"),
        ({**GOOD, "id": "x" * (limits.NAME_LENGTH + 1)}, str(limits.NAME_LENGTH)),
        ({**GOOD, "extra": nested(limits.NESTING)}, "nested"),
        ({"type": "worker.ready", "worker": "w", "count": 0}, "count"),
        ("answer", "an object"),
    ],
)
def test_a_bad_event_is_refused_between_good_neighbours(field, bad, cause):
    before, refusal, after = decode_entry(field, ENCODERS[field]([GOOD, bad, GOOD]))
    assert before == after == Answer("t", "w", "cat")
    assert cause in refusal.reason


@pytest.mark.parametrize("text", [b"\xff", rb"\ud800"])
def test_text_that_is_not_unicode_spoils_only_its_own_event(text):
    good = json.dumps(GOOD).encode()
    refusal, after = decode_entry(b"json", b"[%s,%s]" % (good.replace(b"cat", text), good))
    assert "UTF-8" in refusal.reason
    assert after == Answer("t", "w", "cat")


@pytest.mark.parametrize("field", ENCODERS)
def test_integers_are_their_digits_and_unknown_fields_are_ignored(field):
    event = {**GOOD, "id": 1, "task": 7, "label": -1, "time": "1970-01-01T01:00:10+01:00", "x": {}}
    assert decode_entry(field, ENCODERS[field](event)) == [Answer("7", "w", "-1", 10.0, id="1")]
    jsonschema.validate(event, json_schemas()["inbound"])


@pytest.mark.parametrize(
    ("field", "payload", "cause"),
    [
        (b"xml", b"<a/>", "json or msgpack"),
        (b"json", b'{"type":', "not valid json"),
        (b"msgpack", b"\xc1", "not valid msgpack"),
        (b"json", b"[" * 100_000, "nested"),
        (b"msgpack", b"\x91" * 100_000, "nested"),
        (b"json", b" " * (limits.ENTRY_BYTES + 1), "bytes at most"),
        (b"json", b"[%s0]" % (b"0," * limits.EVENTS_PER_ENTRY), "events at most"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_an_unreadable_entry_is_refused_with_its_cause(field, payload, cause):
    with pytest.raises(InputError, match=cause):
        decode_entry(field, payload)


values = st.recursive(
    st.none() | st.booleans() | st.integers(-(2**63), 2**63) | st.floats() | st.text(max_size=5),
    lambda inner: (
        st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=3), inner, max_size=3)
    ),
    max_leaves=5,
)
fields = sorted({name for kind in EVENT_TYPES.values() for name in kind.__struct_fields__})
near_events = st.builds(
    lambda tag, changes: {**GOOD, "type": tag, **changes},
    st.sampled_from(list(EVENT_TYPES)),
    st.dictionaries(st.sampled_from([*fields, "type"]), values, max_size=2),
)


@given(
    st.sampled_from(list(ENCODERS)), near_events | values, st.binary(max_size=3), st.integers(0, 80)
)
def test_garbage_gives_events_that_can_be_stored_or_a_refusal(field, value, noise, place):
    payload = ENCODERS[field](value)
    try:
        decoded = decode_entry(field, payload[:place] + noise + payload[place + len(noise) :])
    except InputError as error:
        assert "entry" in str(error)
        return
    for event in decoded:
        if not isinstance(event, Refusal):
            assert decode_entry(b"msgpack", msgspec.msgpack.encode(event)) == [event]
