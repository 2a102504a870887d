"""The queries that are out."""

import heapq
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from crowdd import events
from crowdd.engine.ledger.changes import Changes
from crowdd.engine.ledger.eligibility import Eligibility
from crowdd.engine.ledger.part import Part, handles
from crowdd.engine.ledger.tables import Column
from crowdd.engine.ledger.tasks import OPEN, Tasks
from crowdd.engine.ledger.workers import Workers
from crowdd.plugin import IntArray


class Lease(NamedTuple):
    id: str
    task: int
    worker: int | None  # None means that anyone may answer.
    expires: float


class Leases(Part):
    name = "leases"

    def __init__(
        self, changes: Changes, tasks: Tasks, workers: Workers, eligibility: Eligibility
    ) -> None:
        super().__init__()
        self._changes, self._tasks, self._workers = changes, tasks, workers
        self._eligibility = eligibility
        self.by_id: dict[str, Lease] = {}  # The oldest comes first.
        self.by_task: dict[int, list[Lease]] = {}
        # The ids of the queries that test a worker, on a task that needed no answer.
        self.tests: set[str] = set()
        self.per_task = Column(tasks, np.int32)
        self.per_worker = Column(workers, np.int32)
        self._expiries: list[tuple[float, str]] = []  # This heap may hold leases that have ended.

    @property
    def count(self) -> int:
        return len(self.by_id)

    def next_expiry(self) -> Lease | None:
        while self._expiries and self._expiries[0][1] not in self.by_id:
            heapq.heappop(self._expiries)
        return self.by_id[self._expiries[0][1]] if self._expiries else None

    def note_answer(self, task: int, worker: int, imported: bool = False) -> None:
        """End the query that a first answer replies to.

        An imported answer does not close a query that names no worker.
        """
        if task in self.by_task:
            self._close_for(task, (worker,) if imported else (worker, None))

    def note_answers(self, tasks: IntArray, workers: IntArray, imported: bool) -> None:
        """The same for many at once."""
        if self.by_id:
            asked = self.per_task.values[tasks] > 0
            for task, worker in zip(tasks[asked].tolist(), workers[asked].tolist(), strict=True):
                self.note_answer(task, worker, imported)

    @handles(events.Query)
    def _asked(self, query: events.Query, now: float) -> None:
        worker = None if query.worker is None else self._workers.index[query.worker]
        task = self._tasks.index[query.task]
        self._open(Lease(query.id, task, worker, query.expires))
        if self._tasks.status.cells[task] != OPEN or not self._tasks.present.cells[task]:
            self.tests.add(query.id)

    @handles(events.QueryCancel)
    def _cancelled(self, event: events.QueryCancel, now: float) -> None:
        lease = self.by_id[event.query]
        self._close(lease)
        self._changes.touch(lease.task)

    @handles(events.Skip)
    def _skipped(self, event: events.Skip, now: float) -> None:
        self._close_for(self._tasks.index[event.task], (self._workers.index[event.worker], None))

    @handles(events.TaskReopen)
    def _reopened(self, event: events.TaskReopen, now: float) -> None:
        task = self._tasks.index[event.task]
        still_asked = {lease.worker for lease in self.by_task.get(task, ())}
        self._eligibility.forgive_lapses(task, still_asked)

    def dump(self) -> dict[str, Any]:
        leases = self.by_id.values()
        return {
            "leases": [[each.id, each.task, each.worker, each.expires] for each in leases],
            "tests": sorted(self.tests),
        }

    def restore(self, state: Mapping[str, Any]) -> None:
        for query, task, worker, expires in state["leases"]:
            self._open(Lease(query, task, worker, expires))
        self.tests = set(state.get("tests", ()))

    def _open(self, lease: Lease) -> None:
        self.by_id[lease.id] = lease
        self.by_task.setdefault(lease.task, []).append(lease)
        heapq.heappush(self._expiries, (lease.expires, lease.id))
        self._count(lease, 1)

    def _close(self, lease: Lease) -> None:
        del self.by_id[lease.id]
        self.tests.discard(lease.id)
        others = self.by_task[lease.task]
        others.remove(lease)
        if not others:
            del self.by_task[lease.task]
        self._count(lease, -1)

    def _count(self, lease: Lease, step: int) -> None:
        self.per_task.cells[lease.task] += step
        if lease.worker is not None:
            self.per_worker.cells[lease.worker] += step

    def _close_for(self, task: int, holders: tuple[int | None, ...]) -> None:
        """End the oldest lease on the task of the first of these holders who has one."""
        leases = self.by_task.get(task, ())
        for holder in holders:
            if lease := next((each for each in leases if each.worker == holder), None):
                self._close(lease)
                return
