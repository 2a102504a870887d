"""The stored form of a step: msgpack, with the format in which it was written."""

import msgspec

from crowdd.engine.ledger.records import Step
from crowdd.store.migrations import FORMAT, migrated_step
from crowdd.store.snapshots import NewerFormatError


class _Versioned(msgspec.Struct):
    format: int = 1  # Format 1 did not name itself.


_encode = msgspec.msgpack.Encoder().encode
_decode_version = msgspec.msgpack.Decoder(_Versioned).decode
_decode_step = msgspec.msgpack.Decoder(Step).decode


def encode_step(step: Step) -> bytes:
    """Events are stored as the protocol spells them."""
    stored = {"format": FORMAT, "now": step.now, "inputs": step.inputs, "records": step.records}
    return _encode(stored)


def decode_step(blob: bytes) -> Step:
    version = _decode_version(blob).format
    if version == FORMAT:
        return _decode_step(blob)
    if version > FORMAT:
        raise NewerFormatError(version)
    return msgspec.convert(migrated_step(msgspec.msgpack.decode(blob), version), Step)
