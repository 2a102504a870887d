"""Open mode: crowdd lists tasks, and any worker who has not had one may take it."""

import numpy as np

from crowdd.engine.dispatch.dispatcher import Dispatcher
from crowdd.engine.dispatch.placing import (
    FEW_WORKERS,
    SHORTLIST,
    Substitutes,
    free_workers,
    place_queries,
    with_room,
)
from crowdd.engine.dispatch.withdrawal import cancel
from crowdd.engine.ledger.leases import Lease
from crowdd.engine.step import StepContext
from crowdd.plugin import BoolArray, IntArray

_RECENT_ANSWERS = 500


class OpenDispatcher(Dispatcher):
    lists_tasks = True

    def default_in_flight(self) -> int:
        return self.ledger.kind.queries_per_project or 100

    def fill(self, step: StepContext, most: int, substitutes: Substitutes) -> int:
        """First a task for each worker who has none to take, last those that await a newcomer."""
        ledger, left = self.ledger, most
        leases = ledger.leases.by_id.values()
        for worker in step.rng.permutation(self._likely_workers()).tolist():
            if left and not any(self._may_take(worker, lease) for lease in leases):
                allowed = ledger.eligibility.for_anyone() & self._open_to(worker)
                left -= place_queries(step, allowed, 1, to_anyone=True)
        is_open, for_anyone = ledger.tasks.open_mask(), ledger.eligibility.for_anyone()
        exhausted = self._exhausted(is_open)
        left -= place_queries(step, is_open & ~exhausted, left, to_anyone=True)
        left -= place_queries(step, exhausted & for_anyone, left, to_anyone=True)
        return most - left

    def make_room(self, step: StepContext) -> None:
        """Withdraw queries that only a newcomer could answer, if they keep out other tasks."""
        ledger, eligibility = self.ledger, self.ledger.eligibility
        leases = [lease for lease in ledger.leases.by_id.values() if lease.worker is None]
        tasks = np.array([lease.task for lease in leases], np.int64)
        stuck = eligibility.nobody_left(tasks) & (eligibility.reached.values[tasks] > 0)
        if stuck.any():
            is_open = ledger.tasks.open_mask()
            wanted = is_open & ~self._exhausted(is_open)
            wanted &= eligibility.tasks_for_any(free_workers(ledger))
            waiting = len(with_room(ledger, np.flatnonzero(wanted)))
            for place in np.flatnonzero(stuck)[: max(waiting - self.capacity(), 0)].tolist():
                cancel(step, leases[place], "not_needed")

    def _can_do_without_newcomers(self, tasks: IntArray) -> BoolArray:
        # A newcomer shows up only by answering, so the queries must stay out.
        eligibility = self.ledger.eligibility
        mask: BoolArray = eligibility.skipped.values[tasks]
        return mask

    def _waits_for_no_one(self, tasks: IntArray) -> BoolArray:
        # A query on such a task names its worker, as in push mode.
        return ~self.ledger.eligibility.for_anyone(tasks)

    def _askable(self) -> IntArray:
        return np.flatnonzero(self.ledger.tasks.open_mask())[:SHORTLIST]

    def _exhausted(self, tasks: BoolArray) -> BoolArray:
        """Those of these tasks that every known worker has had."""
        eligibility = self.ledger.eligibility
        exhausted = tasks & (eligibility.reached.values > 0)
        exhausted[exhausted] = eligibility.nobody_left(np.flatnonzero(exhausted))
        return exhausted

    def _likely_workers(self) -> IntArray:
        """All the workers of a small crowd, or else the few who answered last."""
        ledger = self.ledger
        workers = np.arange(ledger.workers.size)
        if len(workers) > FEW_WORKERS:
            latest_first = ledger.answers.worker.values[: -_RECENT_ANSWERS - 1 : -1].tolist()
            workers = np.array(list(dict.fromkeys(latest_first))[:FEW_WORKERS], np.int64)
        active: IntArray = workers[~ledger.standings.unavailable()[workers]]
        return active

    def _may_take(self, worker: int, lease: Lease) -> bool:
        if lease.worker is not None:
            return lease.worker == worker
        return not self.ledger.eligibility.has_had(lease.task, worker)
