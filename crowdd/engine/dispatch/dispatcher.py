"""What every dispatch mode does, and what each must decide for itself."""

import math
from abc import ABC, abstractmethod
from typing import ClassVar

import numpy as np

from crowdd import events
from crowdd.engine.dispatch.placing import (
    SHORTLIST,
    Substitutes,
    as_urgent,
    ask,
    by_priority,
    shortlist,
)
from crowdd.engine.ledger.ledger import Ledger
from crowdd.engine.ledger.tasks import OPEN
from crowdd.engine.step import LoadHints, StepContext
from crowdd.plugin import BoolArray, IntArray

QUERIES_PER_STEP = 2_000
# Unless crowdd picks the workers, it cannot know that no other will come. It waits this long.
NEWCOMER_WAIT_SECONDS = 5.0


class Dispatcher(ABC):
    """It is made anew when the settings change. What it must not forget belongs in the ledger."""

    offers_unasked: ClassVar[bool] = True  # Whether queries go out that no worker asked for.
    lists_tasks: ClassVar[bool] = False  # Whether those name no worker.

    def __init__(self, ledger: Ledger) -> None:
        self.ledger = ledger

    @abstractmethod
    def default_in_flight(self) -> int:
        """How many queries may be out if max_in_flight is not set."""

    @abstractmethod
    def fill(self, step: StepContext, most: int, substitutes: Substitutes) -> int:
        """Put out up to so many queries that no worker asked for. Returns how many."""

    def make_room(self, step: StepContext) -> None:  # noqa: B027 - Most modes need none.
        """Withdraw queries that keep better ones out."""

    def capacity(self) -> int:
        """How many more queries may be out."""
        ledger = self.ledger
        most = ledger.settings.max_in_flight or self.default_in_flight()
        return int(min(most, ledger.budget_left)) - ledger.leases.count

    def serve(
        self, step: StepContext, request: events.WorkerReady, substitutes: Substitutes
    ) -> None:
        """Reply to a worker who asks for work."""
        ledger = self.ledger
        worker = ledger.workers.index[request.worker]
        count = min(request.count, self.capacity())
        reason: events.NoWorkReason
        if ledger.settings.paused:
            reason = "paused"
        elif ledger.workers.excluded.cells[worker] or ledger.workers.erased.cells[worker]:
            reason = "excluded"
        elif ledger.budget_left <= ledger.leases.count:
            reason = "budget"
        elif not ledger.tasks.by_status[OPEN]:
            reason = "no_tasks"
        elif not (allowed := self._open_to(worker)).any():
            reason = "none_eligible"
        elif count <= 0 or not len(tasks := shortlist(step, allowed, count)):
            reason = "all_in_flight"
        else:
            # A shortlist may end with its priority, and the next one then fills the request. So it
            # does where a few items can be compared many times.
            while count and len(tasks):
                count -= self._give(step, worker, tasks, min(count, len(tasks)), substitutes)
                if not count or not (ledger.priorities.in_use or ledger.kind.compares_items):
                    break
                tasks = shortlist(step, self._open_to(worker), count)
            return
        step.publish(events.NoWork, request.worker, reason)

    def offer(self, step: StepContext, substitutes: Substitutes) -> bool:
        """Fill the free slots, as far as one step may. Returns whether more would fit."""
        if self.ledger.settings.paused or not self.ledger.tasks.by_status[OPEN]:
            return False
        self.make_room(step)
        capacity = self.capacity()
        most = min(capacity, QUERIES_PER_STEP)
        return most > 0 and self.fill(step, most, substitutes) == most < capacity

    def holds_leases(self, hints: LoadHints) -> bool:
        """Whether queries past their time stay out for now."""
        return hints.behind or hints.unread

    def gave_up_waiting(self, now: float) -> bool:
        """Whether the known workers are taken to be all there are."""
        since = self.ledger.eligibility.unserved_since
        return since is not None and now >= since + NEWCOMER_WAIT_SECONDS

    def out_of_workers(self, tasks: IntArray, now: float) -> BoolArray:
        """Which of these tasks no one is left to answer, with no newcomer to be waited for."""
        eligibility = self.ledger.eligibility
        known = self._waits_for_no_one(tasks)
        if self.gave_up_waiting(now):
            known |= self._can_do_without_newcomers(tasks)
        return known & eligibility.nobody_left(tasks) if known.any() else known

    def next_deadline(self, now: float, hints: LoadHints) -> float:
        """When a query expires, or the wait for newcomers ends."""
        times = [math.inf]
        if not self.holds_leases(hints) and (lease := self.ledger.leases.next_expiry()):
            times.append(lease.expires)
        since = self.ledger.eligibility.unserved_since
        if since is not None and not self.gave_up_waiting(now):
            times.append(since + NEWCOMER_WAIT_SECONDS)
        return min(times)

    def rehearse(self, step: StepContext) -> None:
        """Call the selectors that this mode uses, and publish nothing."""
        if len(tasks := self._askable()):
            step.strategies.select_tasks(step.view(), tasks, 1, step.rng)

    def _give(
        self, step: StepContext, worker: int, tasks: IntArray, count: int, substitutes: Substitutes
    ) -> int:
        """Returns how many queries went out."""
        for task in (given := as_urgent(self.ledger, substitutes(worker, count), tasks)):
            ask(step, task, worker)
        if count := count - len(given):
            tasks = tasks[~np.isin(tasks, given)] if given else tasks
            picks = step.strategies.select_tasks(step.view(worker), tasks, count, step.rng)
            for pick in by_priority(self.ledger, picks):
                ask(step, pick.task, worker, pick.partner)
                given.append(pick.task)
        return len(given)

    def _open_to(self, worker: int) -> BoolArray:
        return self.ledger.tasks.open_mask() & self.ledger.eligibility.unseen_tasks(worker)

    def _waits_for_no_one(self, tasks: IntArray) -> BoolArray:
        """Which of these tasks could not use a newcomer who simply turns up."""
        listed: BoolArray = self.ledger.eligibility.listed.values[tasks] >= 0
        return listed

    def _can_do_without_newcomers(self, tasks: IntArray) -> BoolArray:
        return np.ones(len(tasks), np.bool_)

    def _askable(self) -> IntArray:
        """Some open tasks that a known worker could answer."""
        tasks = np.flatnonzero(self.ledger.tasks.open_mask())[:SHORTLIST]
        return tasks[~self.ledger.eligibility.nobody_left(tasks)]
