"""The ids of accepted events, at 20 bytes each where a dict of strings would take 150."""

from collections import OrderedDict
from collections.abc import Iterable, Mapping, Sequence
from hashlib import blake2s
from typing import Any

import numpy as np

from crowdd import limits
from crowdd.engine.ledger.part import Part
from crowdd.plugin import IntArray

NOT_AN_ANSWER = 2**32 - 1
_RECORD = np.dtype([("high", "<u8"), ("low", "<u8"), ("row", "<u4")])
# Recent ids wait in a dict until they are this share of the sorted ones, and at least so many.
_RECENT_SHARE = 1 / 12
_RECENT_LEAST = 8_192


def digests(event_ids: Iterable[str]) -> list[bytes]:
    """128 bits each, so that two ids never meet by chance."""
    return [blake2s(event_id.encode()).digest()[:16] for event_id in event_ids]


class EventIds(Part):
    """Facts' ids are kept for good, each with its answer's row; requests' ids only for a while."""

    name = "event_ids"

    def __init__(self) -> None:
        super().__init__()
        self._sorted = {name: np.empty(0, _RECORD[name]) for name in ("high", "low", "row")}
        self._recent: dict[bytes, int] = {}
        self._requests: OrderedDict[bytes, None] = OrderedDict()

    def row_of(self, key: bytes) -> int | None:
        """The row of the answer with this digest, NOT_AN_ANSWER for another event, or None."""
        if key in self._recent or key in self._requests:
            return self._recent.get(key, NOT_AN_ANSWER)
        highs, (high, low) = self._sorted["high"], np.frombuffer(key, "<u8")
        place = highs.searchsorted(high)
        while place < len(highs) and highs[place] == high:
            if self._sorted["low"][place] == low:
                return int(self._sorted["row"][place])
            place += 1
        return None

    def count_new(self, keys: Sequence[bytes]) -> int:
        """How many digests at the front are neither known nor repeated."""
        distinct, highs = set(keys), self._sorted["high"]
        wanted = np.sort(np.frombuffer(b"".join(keys), "<u8")[::2])
        if (
            len(distinct) == len(keys)
            and self._recent.keys().isdisjoint(distinct)
            and self._requests.keys().isdisjoint(distinct)
            and not (
                len(highs) and (highs.take(highs.searchsorted(wanted), mode="clip") == wanted).any()
            )
        ):
            return len(keys)
        before: set[bytes] = set()
        for key in keys:
            if key in before or self.row_of(key) is not None:
                break
            before.add(key)
        return len(before)

    def add_facts(self, keys: Iterable[bytes], rows: Iterable[int]) -> None:
        self._recent.update(zip(keys, rows, strict=True))
        if len(self._recent) > max(_RECENT_LEAST, _RECENT_SHARE * len(self._sorted["row"])):
            self._sort_in_recent()

    def add_request(self, key: bytes) -> None:
        self._requests[key] = None
        if len(self._requests) > limits.REMEMBERED_REQUESTS:
            self._requests.popitem(last=False)

    def unlink(self, rows: IntArray) -> None:
        """The ids of these answers stay known, but a guess at one no longer leads to its row."""
        self._sort_in_recent()
        self._sorted["row"][np.isin(self._sorted["row"], rows)] = NOT_AN_ANSWER

    def dump(self) -> dict[str, Any]:
        self._sort_in_recent()
        records = np.empty(len(self._sorted["row"]), _RECORD)
        for name, column in self._sorted.items():
            records[name] = column
        return {"facts": records.tobytes(), "requests": list(self._requests)}

    def restore(self, state: Mapping[str, Any]) -> None:
        records = np.frombuffer(state["facts"], _RECORD)
        order = np.argsort(records["high"], kind="stable")
        self._sorted = {name: records[name][order] for name in self._sorted}
        self._requests = OrderedDict.fromkeys(state["requests"])

    def _sort_in_recent(self) -> None:
        high, low = np.frombuffer(b"".join(self._recent), "<u8").reshape(-1, 2).T
        new = {"high": high, "low": low, "row": np.fromiter(self._recent.values(), np.uint32)}
        order = np.argsort(high)
        places = self._sorted["high"].searchsorted(high[order])
        for name, column in self._sorted.items():
            self._sorted[name] = np.insert(column, places, new[name][order])
        self._recent = {}
