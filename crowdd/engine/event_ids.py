"""The ids of accepted events, at 20 bytes each where a dict of strings would take 150."""

from collections import OrderedDict
from collections.abc import Mapping
from hashlib import blake2b
from itertools import pairwise
from typing import Any

import numpy as np

from crowdd import limits

NOT_AN_ANSWER = 2**32 - 1
_DIGEST_BYTES = 16
_RECORD = np.dtype([("bucket", "<u4"), ("rest", "V12"), ("row", "<u4")])
_RECORDS_PER_BUCKET = 48


def digest(event_id: str) -> bytes:
    return blake2b(event_id.encode(), digest_size=_DIGEST_BYTES).digest()


class EventIds:
    """Facts' ids are kept for good, each with its answer's row; requests' ids only for a while."""

    def __init__(self) -> None:
        self._buckets = [bytearray()]
        self._count = 0
        self._requests: OrderedDict[bytes, None] = OrderedDict()

    def row_of(self, key: bytes) -> int | None:
        """The row of the answer with this digest, NOT_AN_ANSWER for another event, or None."""
        bucket = self._buckets[int.from_bytes(key[:4], "little") % len(self._buckets)]
        place = bucket.find(key)
        if place < 0:
            return NOT_AN_ANSWER if key in self._requests else None
        return int.from_bytes(bucket[place + _DIGEST_BYTES : place + _RECORD.itemsize], "little")

    def add_fact(self, key: bytes, row: int) -> None:
        bucket = self._buckets[int.from_bytes(key[:4], "little") % len(self._buckets)]
        bucket += key + row.to_bytes(4, "little")
        self._count += 1
        if self._count > _RECORDS_PER_BUCKET * len(self._buckets):
            self._spread(b"".join(self._buckets))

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
        self._count = len(records)
        n_buckets = 2 ** (self._count // _RECORDS_PER_BUCKET).bit_length()
        bucket = records["bucket"] % n_buckets
        ordered = records.view(f"V{_RECORD.itemsize}")[np.argsort(bucket, kind="stable")].tobytes()
        ends = (np.cumsum(np.bincount(bucket, minlength=n_buckets)) * _RECORD.itemsize).tolist()
        self._buckets = [bytearray(ordered[start:stop]) for start, stop in pairwise([0, *ends])]
