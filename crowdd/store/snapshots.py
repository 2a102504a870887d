"""The stored form of a project: msgpack, with arrays as raw bytes.

In every format a blob starts with the msgpack list ["crowdd", format, crc32], and the checksum
covers the format and the rest. So any version can tell a newer blob from a damaged one.
"""

import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import msgpack
import msgspec
import numpy as np

from crowdd.errors import KindError, SettingsError, StoreError
from crowdd.store.migrations import FORMAT, migrated_project

_MAGIC = "crowdd"
_ARRAY = 1  # a msgpack extension: the list [dtype, shape], then the bytes
_HEADER_BYTES = 1_024


class DamagedError(StoreError):
    pass


class NewerFormatError(StoreError):
    def __init__(self, version: int) -> None:
        super().__init__(
            f"the project is stored in format {version}, and this crowdd reads only up to "
            f"{FORMAT}; upgrade crowdd"
        )


def encode(state: Mapping[str, Any], version: int = FORMAT) -> bytes:
    body: bytes = msgpack.packb(state, default=_pack_array)
    header: bytes = msgpack.packb([_MAGIC, version, _checksum(version, body)])
    return header + body


def decode_project(blob: bytes) -> dict[str, Any]:
    """A snapshot, in the present format. Raises DamagedError or NewerFormatError."""
    version, state = decode(blob)
    with as_damage():
        return migrated_project(state, version)


def decode(blob: bytes) -> tuple[int, Any]:
    """The format of a blob, and what it holds. Raises DamagedError or NewerFormatError."""
    with as_damage():
        (magic, version, checksum), body = _split(blob)
        if magic != _MAGIC or checksum != _checksum(version, body):
            raise DamagedError("a checksum does not match")
        if version > FORMAT:
            raise NewerFormatError(version)
        return version, msgpack.unpackb(body, ext_hook=_unpack_array)


@contextmanager
def as_damage() -> Iterator[None]:
    """Report stored data of the wrong shape as what it is."""
    try:
        yield
    except KindError:
        raise
    except (
        ArithmeticError,
        AttributeError,
        LookupError,
        TypeError,
        ValueError,
        SettingsError,
        msgpack.UnpackException,
        msgspec.DecodeError,
    ) as error:
        raise DamagedError(f"its data cannot be decoded ({type(error).__name__})") from error


def _checksum(version: int, body: bytes | memoryview) -> int:
    return zlib.crc32(body, zlib.crc32(str(version).encode()))


def _split(data: bytes) -> tuple[Any, memoryview]:
    """The first msgpack value, and the bytes after it."""
    unpacker = msgpack.Unpacker(max_buffer_size=_HEADER_BYTES)
    unpacker.feed(data[:_HEADER_BYTES])
    return unpacker.unpack(), memoryview(data)[unpacker.tell() :]


def _pack_array(array: Any) -> Any:
    if not isinstance(array, np.ndarray):
        raise TypeError(f"a snapshot cannot hold a {type(array).__name__}")
    return msgpack.ExtType(_ARRAY, msgpack.packb([array.dtype.str, array.shape]) + array.tobytes())


def _unpack_array(code: int, data: bytes) -> Any:
    (dtype, shape), raw = _split(data)
    if code != _ARRAY or np.dtype(dtype).kind not in "biuf":
        raise ValueError("not an array of numbers")
    return np.frombuffer(raw, dtype).reshape(shape).copy()  # the copy is aligned
