"""The ids of accepted events, at 20 bytes each where a dict of strings would take 150."""

import struct
from bisect import bisect_left
from collections import OrderedDict
from collections.abc import Iterable, Mapping
from hashlib import blake2s
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from crowdd import limits
from crowdd.engine.ledger.part import Part
from crowdd.plugin import IntArray

NOT_AN_ANSWER = 2**32 - 1
_RECORD = np.dtype([("high", "<u8"), ("low", "<u8"), ("row", "<u4")])
_HALVES = struct.Struct("<QQ")
_RECENT_MOST = 8_192  # Ids that come one at a time wait in a dict until there are so many.
_GROWTH = 8  # A sorted block is merged into the one before it, unless that is so many times larger.

Digests = NDArray[np.uint64]  # (ids, 2): the high and the low half of each.


def digest(event_id: str) -> bytes:
    """128 bits, so that two ids never meet by chance."""
    return blake2s(event_id.encode()).digest()[:16]


def digests(event_ids: Iterable[str]) -> Digests:
    joined = b"".join([blake2s(event_id.encode()).digest() for event_id in event_ids])
    return np.frombuffer(joined, "<u8").reshape(-1, 4)[:, :2].copy()


class _Block(NamedTuple):
    """Digests with their rows, in order of the high half."""

    high: NDArray[np.uint64]
    low: NDArray[np.uint64]
    row: NDArray[np.uint32]

    @classmethod
    def sorting(cls, high: NDArray[Any], low: NDArray[Any], row: NDArray[Any]) -> Self:
        order = high.argsort() if (high[1:] < high[:-1]).any() else np.arange(len(high))
        return cls(high[order], low[order], row[order].astype(np.uint32, copy=False))

    def merged(self, other: Self) -> Self:
        size = len(self.high) + len(other.high)
        places = self.high.searchsorted(other.high) + np.arange(len(other.high))
        is_own = np.ones(size, np.bool_)
        is_own[places] = False

        def merge(own: NDArray[Any], others: NDArray[Any]) -> NDArray[Any]:
            column = np.empty(size, own.dtype)
            column[is_own], column[places] = own, others
            return column

        return type(self)(
            merge(self.high, other.high), merge(self.low, other.low), merge(self.row, other.row)
        )

    def may_hold(self, ascending: NDArray[np.uint64]) -> bool:
        return bool(
            (self.high.take(self.high.searchsorted(ascending), mode="clip") == ascending).any()
        )

    def row_of(self, high: int, low: int) -> int | None:
        highs = self.high.data
        place = bisect_left(highs, high)
        while place < len(highs) and highs[place] == high:
            if self.low[place] == low:
                return int(self.row[place])
            place += 1
        return None


class EventIds(Part):
    """Facts' ids are kept for good, each with its answer's row; requests' ids only for a while."""

    name = "event_ids"

    def __init__(self) -> None:
        super().__init__()
        self._blocks: list[_Block] = []  # The largest comes first, and none is empty.
        self._recent: dict[bytes, int] = {}
        self._requests: OrderedDict[bytes, None] = OrderedDict()

    def row_of(self, key: bytes) -> int | None:
        """The row of the answer with this digest, NOT_AN_ANSWER for another event, or None."""
        if key in self._recent or key in self._requests:
            return self._recent.get(key, NOT_AN_ANSWER)
        high, low = _HALVES.unpack(key)
        for block in self._blocks:
            if (row := block.row_of(high, low)) is not None:
                return row
        return None

    def count_new(self, keys: Digests) -> int:
        """How many digests at the front are neither known nor repeated."""
        highs = np.sort(keys[:, 0])
        singly = [held.keys() for held in (self._recent, self._requests) if held]
        if (
            (highs[1:] != highs[:-1]).all()
            and not any(block.may_hold(highs) for block in self._blocks)
            and all(held.isdisjoint(_as_bytes(keys)) for held in singly)
        ):
            return len(keys)
        before: set[bytes] = set()
        for key in _as_bytes(keys):
            if key in before or self.row_of(key) is not None:
                break
            before.add(key)
        return len(before)

    def add_fact(self, key: bytes, row: int) -> None:
        self._recent[key] = row
        if len(self._recent) > _RECENT_MOST:
            self._sort_in_recent()

    def add_facts(self, keys: Digests, rows: IntArray) -> None:
        self._add_block(_Block.sorting(keys[:, 0], keys[:, 1], rows))

    def add_request(self, key: bytes) -> None:
        self._requests[key] = None
        if len(self._requests) > limits.REMEMBERED_REQUESTS:
            self._requests.popitem(last=False)

    def unlink(self, rows: IntArray) -> None:
        """The ids of these answers stay known, but a guess at one no longer leads to its row."""
        self._sort_in_recent()
        for block in self._blocks:
            block.row[np.isin(block.row, rows)] = NOT_AN_ANSWER

    def dump(self) -> dict[str, Any]:
        """They are stored in order of digest, since that of arrival would give away their rows."""
        self._sort_in_recent()
        while len(self._blocks) > 1:
            self._merge_last()
        records = np.empty(sum(len(block.row) for block in self._blocks), _RECORD)
        for block in self._blocks:
            records["high"], records["low"], records["row"] = block
        return {"facts": records.tobytes(), "requests": list(self._requests)}

    def restore(self, state: Mapping[str, Any]) -> None:
        records = np.frombuffer(state["facts"], _RECORD)
        self._add_block(_Block.sorting(records["high"], records["low"], records["row"]))
        self._requests = OrderedDict.fromkeys(state["requests"])

    def _sort_in_recent(self) -> None:
        keys = np.frombuffer(b"".join(self._recent), "<u8").reshape(-1, 2)
        self.add_facts(keys, np.fromiter(self._recent.values(), np.int64))
        self._recent = {}

    def _add_block(self, block: _Block) -> None:
        blocks = self._blocks
        if len(block.row):
            blocks.append(block)
        while len(blocks) > 1 and _GROWTH * len(blocks[-1].row) > len(blocks[-2].row):
            self._merge_last()

    def _merge_last(self) -> None:
        self._blocks[-2:] = [self._blocks[-2].merged(self._blocks[-1])]


def _as_bytes(keys: Digests) -> list[bytes]:
    each: list[bytes] = keys.view("V16").ravel().tolist()
    return each
