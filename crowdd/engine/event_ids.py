"""The ids of accepted events, at 20 bytes each where a dict of strings would take 150."""

import struct
from collections import OrderedDict
from collections.abc import Mapping
from hashlib import blake2s
from itertools import pairwise
from typing import Any

import numpy as np

from crowdd import limits

NOT_AN_ANSWER = 2**32 - 1
_DIGEST_BYTES = 16
_RECORD = np.dtype([("bucket", "<u4"), ("rest", "V12"), ("row", "<u4")])
_RECORDS_PER_BUCKET = 24
_bucket_bits = struct.Struct("<I").unpack_from
_pack_record = struct.Struct("<16sI").pack


def digest(event_id: str) -> bytes:
    return blake2s(event_id.encode()).digest()[:_DIGEST_BYTES]


class EventIds:
    """Facts' ids are kept for good, each with its answer's row; requests' ids only for a while."""

    def __init__(self) -> None:
        self._buckets = [bytearray()]
        self._room = _RECORDS_PER_BUCKET  # until the buckets are doubled
        self._requests: OrderedDict[bytes, None] = OrderedDict()

    def row_of(self, key: bytes) -> int | None:
        """The row of the answer with this digest, NOT_AN_ANSWER for another event, or None."""
        bucket = self._buckets[_bucket_bits(key)[0] % len(self._buckets)]
        place = bucket.find(key)
        if place < 0:
            return NOT_AN_ANSWER if key in self._requests else None
        return int.from_bytes(bucket[place + _DIGEST_BYTES : place + _RECORD.itemsize], "little")

    def add_if_new(self, key: bytes, row: int) -> bool:
        buckets = self._buckets
        bucket = buckets[_bucket_bits(key)[0] % len(buckets)]
        if bucket.find(key) >= 0 or key in self._requests:
            return False
        bucket += _pack_record(key, row)
        self._room -= 1
        if not self._room:
            self._spread(b"".join(buckets))
        return True

    def add_request(self, key: bytes) -> None:
        self._requests[key] = None
        if len(self._requests) > limits.REMEMBERED_REQUESTS:
            self._requests.popitem(last=False)

    def dump(self) -> dict[str, Any]:
        return {"facts": b"".join(self._buckets), "requests": list(self._requests)}

    def restore(self, state: Mapping[str, Any]) -> None:
        self._spread(state["facts"])
        self._requests = OrderedDict.fromkeys(state["requests"])

    def _spread(self, packed: bytes) -> None:
        records = np.frombuffer(packed, _RECORD)
        n_buckets = 2 ** (len(records) // _RECORDS_PER_BUCKET).bit_length()
        self._room = n_buckets * _RECORDS_PER_BUCKET - len(records)
        bucket = records["bucket"] % n_buckets
        ordered = records.view(f"V{_RECORD.itemsize}")[np.argsort(bucket, kind="stable")].tobytes()
        ends = (np.cumsum(np.bincount(bucket, minlength=n_buckets)) * _RECORD.itemsize).tolist()
        self._buckets = [bytearray(ordered[start:stop]) for start, stop in pairwise([0, *ends])]
