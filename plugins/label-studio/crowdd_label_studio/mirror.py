"""A copy of a project's tasks, kept fresh by polling."""

import math
import time
from collections import deque
from collections.abc import Iterable
from datetime import UTC, datetime, timedelta
from typing import Any

from crowdd_label_studio.api import IDS_PER_REQUEST, Api, among, condition
from crowdd_label_studio.records import Stamp, Task

# A change is stamped before it is committed, so it can appear with a time that a poll has passed.
LATE_COMMIT_SECONDS = 5.0
# Some changes move no timestamp. Reading everything now and then finds those too.
SWEEP_SECONDS = 600.0
_SWEEP_SHARE = 0.02  # of the time, at most
_LONG_AGO = datetime(2000, 1, 1, tzinfo=UTC)


class Mirror:
    def __init__(self, api: Api) -> None:
        self.tasks: dict[int, Task] = {}
        self._api = api
        self._stale: set[int] = set()
        self._changed: set[int] = set()
        self._sweep_at = -math.inf
        # (our clock, the server's newest stamp then). The two clocks are never compared.
        self._marks: deque[tuple[float, datetime]] = deque()

    def mark_stale(self, tasks: Iterable[int]) -> None:
        """Read these again at the next poll."""
        self._stale.update(tasks)

    def mark_all_stale(self) -> None:
        self._sweep_at = -math.inf

    def poll(self) -> set[int]:
        """Catch up, and return the ids of the tasks that are new, changed or gone."""
        started = time.monotonic()
        total, newest = self._api.newest()
        stamp = newest.updated_at if newest else _LONG_AGO
        if not self._marks:
            self._marks.append((-math.inf, stamp - timedelta(seconds=LATE_COMMIT_SECONDS)))
        if started < self._sweep_at:
            self._read_changes(stamp)
            if len(self.tasks) > total:
                self._drop(self.tasks.keys() - {task.id for task in self._api.tasks(Stamp)})
        if started >= self._sweep_at or len(self.tasks) < total:
            self._drop(set(self.tasks) - self._read())
            took = time.monotonic() - started
            self._sweep_at = started + max(SWEEP_SECONDS, took / _SWEEP_SHARE)
        self._marks.append((time.monotonic(), stamp))
        while self._marks[1][0] <= started - LATE_COMMIT_SECONDS:
            self._marks.popleft()
        changed, self._changed, self._stale = self._changed, set(), set()
        return changed

    def _read_changes(self, newest: datetime) -> None:
        since, stale = self._marks[0][1], self._stale
        if newest > since:
            text = since.astimezone(UTC).strftime("%Y-%m-%dT%H:%M:%S.%fZ")
            stale = stale - self._read(condition("updated_at", "greater", "Datetime", text))
        ids = sorted(stale)
        for start in range(0, len(ids), IDS_PER_REQUEST):
            some = ids[start : start + IDS_PER_REQUEST]
            self._drop(set(some) - self._read(among(some)))

    def _read(self, *conditions: dict[str, Any]) -> set[int]:
        found = set()
        for task in self._api.tasks(Task, *conditions):
            found.add(task.id)
            if self.tasks.get(task.id) != task:
                self.tasks[task.id] = task
                self._changed.add(task.id)
        return found

    def _drop(self, ids: Iterable[int]) -> None:
        self._changed.update(task for task in ids if self.tasks.pop(task, None))
