"""The entries that have been read from Redis, and not yet given to their project."""

import time
from collections import deque

from crowdd.store.batches import LoneAnswers
from crowdd.store.connection import Entry

FIRST_READ_ENTRIES = 8
_MOST_GATHERED, _MOST_GATHERED_BYTES = 32, 1_024  # The entries, and the size of each.


class Inbox:
    def __init__(self, cursor: bytes) -> None:
        self.entries: deque[Entry] = deque()
        self.cursor = cursor  # It is the id of the last entry that was read.
        self.caught_up = False  # It says that the last read reached the end of the stream.
        # Entries may be large, as those with content are, so a read of them must be short. It is
        # None once they have been seen to be small.
        self.most_entries: int | None = FIRST_READ_ENTRIES
        self.decoded: LoneAnswers | None = None  # The first entries may be decoded ahead.
        # A step costs about the same for a few answers as for one. So until this monotonic time,
        # small entries may gather, unless a worker asks for work.
        self.gathers_until = 0.0
        self.is_gathering = False  # All the entries in hand can wait until then.

    @property
    def is_behind(self) -> bool:
        return bool(self.entries) or not self.caught_up

    @property
    def is_flowing(self) -> bool:
        """Whether the project lets entries gather, and took a step only a moment ago."""
        return time.monotonic() < self.gathers_until

    @property
    def wants_entries(self) -> bool:
        return not self.entries or self.is_gathering

    def add(self, entries: list[Entry], caught_up: bool) -> None:
        self.is_gathering = (
            self.wants_entries
            and caught_up
            and self.caught_up
            and len(self.entries) + len(entries) <= _MOST_GATHERED
            and self.is_flowing
            and all(_can_wait(value) for _, fields in entries for value in fields)
        )
        if entries:
            self.entries.extend(entries)
            self.cursor = entries[-1][0]
        self.caught_up = caught_up


def _can_wait(payload: bytes) -> bool:
    return len(payload) <= _MOST_GATHERED_BYTES and b"worker.ready" not in payload
