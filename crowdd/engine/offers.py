"""Who has had which task, who still may, and the queries that are out."""

import heapq
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from crowdd.engine.answers import Answers
from crowdd.engine.roster import Tasks, Workers
from crowdd.plugin import BoolArray, IntArray


class Lease(NamedTuple):
    id: str
    task: int
    worker: int | None
    expires: float


class Offers:
    def __init__(self, tasks: Tasks, workers: Workers, answers: Answers) -> None:
        self._tasks, self._workers, self._answers = tasks, workers, answers
        self.leases: dict[str, Lease] = {}
        self.leases_on: dict[int, list[Lease]] = {}
        self._expiries: list[tuple[float, str]] = []  # a heap that may hold ended leases
        # Workers who had a task and gave no answer; True if they skipped it.
        self.unanswered: dict[int, dict[int, bool]] = {}
        self._unanswered_by: defaultdict[int, set[int]] = defaultdict(set)
        self._pools: dict[int, frozenset[int]] = {}
        self._pools_of: defaultdict[int, set[int]] = defaultdict(set)

    def open(self, lease: Lease) -> None:
        self._hold(lease)
        self._tasks.in_flight.cells[lease.task] += 1
        if lease.worker is not None:
            self._workers.in_flight.cells[lease.worker] += 1
            self._note_unanswered(lease.task, lease.worker, skipped=False)

    def close(self, lease: Lease) -> None:
        del self.leases[lease.id]
        others = self.leases_on[lease.task]
        others.remove(lease)
        if not others:
            del self.leases_on[lease.task]
        self._tasks.in_flight.cells[lease.task] -= 1
        if lease.worker is not None:
            self._workers.in_flight.cells[lease.worker] -= 1

    def answered(self, task: int, worker: int, imported: bool = False) -> None:
        """Note a worker's first answer on a task. History is no reply to a query for anyone."""
        if task in self.leases_on:
            self._close_for(task, (worker,) if imported else (worker, None))
        if task in self.unanswered and worker in self.unanswered[task]:
            self._forget(task, worker)
        else:
            self._reach(task, worker, 1)

    def answered_all(self, tasks: IntArray, workers: IntArray) -> None:
        """The same for many at once."""
        if self.leases_on or self.unanswered or self._pools:
            known = (self.leases_on, self.unanswered, self._pools)
            offered = np.array(
                [t in known[0] or t in known[1] or t in known[2] for t in tasks.tolist()]
            )
            for task, worker in zip(
                tasks[offered].tolist(), workers[offered].tolist(), strict=True
            ):
                self.answered(task, worker)
            tasks = tasks[~offered]
        np.add.at(self._tasks.reached.values, tasks, np.int32(1))

    def skipped(self, task: int, worker: int) -> None:
        self._tasks.skipped.cells[task] = True
        self._close_for(task, (worker, None))
        self._note_unanswered(task, worker, skipped=True)

    def forgive_lapses(self, task: int) -> None:
        """Let workers whose query on the task ran out be asked again."""
        holding = {lease.worker for lease in self.leases_on.get(task, ())}
        for worker, skipped in list(self.unanswered.get(task, {}).items()):
            if not skipped and worker not in holding:
                self._forget(task, worker)
                self._reach(task, worker, -1)

    def restrict(self, task: int, pool: Sequence[int]) -> None:
        """Ask only these workers about the task."""
        for worker in self._pools.get(task, ()):
            self._pools_of[worker].discard(task)
        members = self._pools[task] = frozenset(pool)
        for worker in members:
            self._pools_of[worker].add(task)
        self._tasks.pool.cells[task] = len(members)
        self._tasks.reached.cells[task] = len(members & self._had(task))

    def next_expiry(self) -> Lease | None:
        while self._expiries and self._expiries[0][1] not in self.leases:
            heapq.heappop(self._expiries)
        return self.leases[self._expiries[0][1]] if self._expiries else None

    def eligible_workers(self, task: int) -> IntArray:
        """Who may still be asked about the task, ascending."""
        if task in self._pools:
            pool = np.array(sorted(self._pools[task] - self._had(task)), np.int64)
            eligible: IntArray = pool[~self._workers.excluded.values[pool]]
            return eligible
        mask = ~self._workers.excluded.values
        mask[self._answers.workers_on(task)] = False
        if task in self.unanswered:
            mask[list(self.unanswered[task])] = False
        return np.flatnonzero(mask)

    def unseen_tasks(self, worker: int) -> BoolArray:
        if self._pools:
            mask: BoolArray = self._tasks.pool.values < 0
            mask[list(self._pools_of.get(worker, ()))] = True
        else:
            mask = np.ones(self._tasks.size, np.bool_)
        mask[self._answers.task.values[self._answers.of_worker(worker)]] = False
        if unanswered := self._unanswered_by.get(worker):
            mask[list(unanswered)] = False
        return mask

    def tasks_for_any(self, workers: BoolArray) -> BoolArray:
        """The tasks without a list of workers, and those that list one of these who is left."""
        mask: BoolArray = self._tasks.pool.values < 0
        for worker, listed in self._pools_of.items():
            if workers[worker]:
                answered = self._answers.task.values[self._answers.of_worker(worker)].tolist()
                mask[list(listed.difference(answered, self._unanswered_by.get(worker, ())))] = True
        return mask

    def is_listed(self, task: int, worker: int | None) -> bool:
        """Whether the task's list of workers, if it has one, allows a query for this worker."""
        return task not in self._pools or worker in self._pools[task]

    def nobody_left(self, tasks: IntArray) -> BoolArray:
        pool = self._tasks.pool.values[tasks]
        left = np.where(pool < 0, self._workers.size, pool) - self._tasks.reached.values[tasks]
        nobody: BoolArray = left == 0
        if self._workers.n_excluded:
            for place in np.flatnonzero((left > 0) & (left <= self._workers.n_excluded)):
                nobody[place] = len(self.eligible_workers(int(tasks[place]))) == 0
        return nobody

    def dump(self) -> dict[str, Any]:
        return {
            "leases": [list(lease) for lease in self.leases.values()],
            "unanswered": [[task, list(had.items())] for task, had in self.unanswered.items()],
            "pools": [[task, sorted(pool)] for task, pool in self._pools.items()],
        }

    def restore(self, state: Mapping[str, Any]) -> None:
        for lease in state["leases"]:
            self._hold(Lease(*lease))
        for task, had in state["unanswered"]:
            self.unanswered[task] = dict(had)
            for worker, _ in had:
                self._unanswered_by[worker].add(task)
        for task, pool in state["pools"]:
            self.restrict(task, pool)

    def _hold(self, lease: Lease) -> None:
        self.leases[lease.id] = lease
        self.leases_on.setdefault(lease.task, []).append(lease)
        heapq.heappush(self._expiries, (lease.expires, lease.id))

    def _close_for(self, task: int, holders: tuple[int | None, ...]) -> None:
        """End the oldest lease on the task of the first of these holders who has one."""
        leases = self.leases_on.get(task, ())
        for holder in holders:
            if lease := next((each for each in leases if each.worker == holder), None):
                self.close(lease)
                return

    def _had(self, task: int) -> set[int]:
        return {*self._answers.workers_on(task).tolist(), *self.unanswered.get(task, ())}

    def _note_unanswered(self, task: int, worker: int, skipped: bool) -> None:
        if self._answers.has_pair(task, worker):
            return
        had = self.unanswered.setdefault(task, {})
        if worker not in had:
            self._unanswered_by[worker].add(task)
            self._reach(task, worker, 1)
        had[worker] = skipped

    def _forget(self, task: int, worker: int) -> None:
        del self.unanswered[task][worker]
        if not self.unanswered[task]:
            del self.unanswered[task]
        self._unanswered_by[worker].discard(task)

    def _reach(self, task: int, worker: int, step: int) -> None:
        if task not in self._pools or worker in self._pools[task]:
            self._tasks.reached.cells[task] += step
