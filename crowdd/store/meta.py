"""The hash that holds a project's settings, counts and read position."""

from collections.abc import Mapping, Sequence

import msgspec

from crowdd.errors import StoreError
from crowdd.store.migrations import FORMAT
from crowdd.store.snapshots import DamagedError, NewerFormatError


class NoProjectError(StoreError):
    def __init__(self, name: str) -> None:
        super().__init__(f"there is no project {name}; `crowdd project list` shows those there are")


class Meta(msgspec.Struct, frozen=True):
    format: int
    epoch: str  # It is new with each create and restore.
    head: str
    commit: int
    cursor: str  # It is the id of the last input entry that was read.
    snapshot: str
    previous: str
    settings: str  # These are the latest, which a daemon may not have reached yet.
    summary: str
    halted: str = ""
    erased: int = 0  # The ids of this many erasures are gone from every key.
    lost: int = 0  # Someone else removed this many input entries unread.
    gap: str = ""  # An unknown number were removed after this entry.


def decode_meta(name: str, fields: Mapping[bytes, bytes] | Sequence[bytes] | None) -> Meta:
    """Decode HGETALL's reply, or a script's flat list of it."""
    if not fields:
        raise NoProjectError(name)
    if not isinstance(fields, Mapping):
        fields = dict(zip(fields[::2], fields[1::2], strict=True))
    if (version := fields.get(b"format", b"")).isdigit() and int(version) > FORMAT:
        raise NewerFormatError(int(version))
    try:
        text = {key.decode(): value.decode() for key, value in fields.items()}
        return msgspec.convert(text, Meta, strict=False)
    except (msgspec.ValidationError, UnicodeError) as error:
        raise damaged(name, error) from None


def damaged(name: str, error: Exception) -> DamagedError:
    return DamagedError(f"project {name} is damaged: {error}; see `crowdd restore --replace`")
