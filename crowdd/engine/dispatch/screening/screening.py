"""What screening does in one step, around the dispatcher."""

from collections import deque
from collections.abc import Iterable

from crowdd import events
from crowdd.engine.dispatch.dispatcher import Dispatcher
from crowdd.engine.dispatch.placing import Substitutes, ask, free_workers, no_substitutes
from crowdd.engine.dispatch.screening.bench import Bench, has_work
from crowdd.engine.dispatch.screening.controls import Controls
from crowdd.engine.dispatch.screening.placement import Placement
from crowdd.engine.dispatch.screening.review import any_suspect, due_for_review, review
from crowdd.engine.ledger.tasks import OPEN
from crowdd.engine.step import LoadHints, StepContext


class Screening:
    """It wraps any dispatcher. With screening off and no control tasks it changes nothing."""

    def __init__(self, dispatcher: Dispatcher) -> None:
        self._dispatcher, self._ledger = dispatcher, dispatcher.ledger
        self._passed_over: set[int] = set()  # Of those who ask in this step.
        self.put_off: list[int] = []  # These get their reply before their review.

    def screen(
        self, step: StepContext, hints: LoadHints, requests: Iterable[events.WorkerReady]
    ) -> None:
        """Review the workers whose answers call for it, and settle who may be asked."""
        ledger, standings = self._ledger, self._ledger.standings
        self._passed_over.clear()
        served, self.put_off = self.put_off, []
        bench = Bench(step)
        if not ledger.settings.screening:
            for worker in list(standings.benchings):
                bench.take_back(worker, "settings")
            if not len(ledger.controls.in_use):
                return
        asking = sorted({ledger.workers.index[request.worker] for request in requests})
        unasked = self._dispatcher.offers_unasked and ledger.tasks.by_status[OPEN] > 0
        reviewed = []
        if hints.reply_first and asking and not served and not any_suspect(ledger, asking):
            self.put_off = asking
        elif asking or served or hints.quiet or (unasked and not hints.behind):
            due = due_for_review(step, asking + served, unasked, hints)
            if reviewed := due.tolist():
                review(step, due)
        if not ledger.settings.screening:
            return
        if ledger.changes.workers_changed:
            bench.announce_restored()
        for worker in sorted({*reviewed}.difference(asking)):
            bench.consult(worker, asks=False)
        self._passed_over = {worker for worker in asking if bench.consult(worker, True) == "wait"}
        if standings.benchings:
            bench.offer_probation(list(standings.benchings) if self._invites() else asking)

    def recall_needed(self, step: StepContext) -> bool:
        """Before a project ends for want of workers, take back those benched for their price."""
        ledger = self._ledger
        benchings = ledger.standings.benchings
        if not benchings or ledger.tasks.by_status[OPEN]:
            return False
        costly = [worker for worker, benching in benchings.items() if benching.reason == "price"]
        if not costly or not has_work(ledger):
            return False
        for worker in costly:
            Bench(step).take_back(worker, "needed")
        return True

    def serve(self, step: StepContext, requests: deque[events.WorkerReady]) -> None:
        """Reply to those who ask for work. A request leaves the queue once it has a reply."""
        ledger, dispatcher = self._ledger, self._dispatcher
        placement = self._placement(step, chosen=False)
        while requests:
            request = requests[0]
            worker = ledger.workers.index[request.worker]
            if ledger.standings.benched.cells[worker] and not ledger.settings.paused:
                step.publish(events.NoWork, request.worker, "excluded", benched=True)
            elif worker in self._passed_over and has_work(ledger) and dispatcher.capacity() > 0:
                step.publish(events.NoWork, request.worker, "all_in_flight", passed_over=True)
            else:
                dispatcher.serve(step, request, placement)
            requests.popleft()

    def offer(self, step: StepContext) -> bool:
        """Fill the free slots, as far as one step may. Returns whether more would fit."""
        ledger, dispatcher = self._ledger, self._dispatcher
        placement = self._placement(step, chosen=True)
        if dispatcher.lists_tasks and len(ledger.controls.in_use) and not ledger.settings.paused:
            capacity = max(dispatcher.capacity(), 0)
            queries = min(capacity + ledger.leases.count, 2 * ledger.tasks.by_status[OPEN])
            for task in Controls(step).for_anyone(queries)[:capacity].tolist():
                ask(step, task, None)
        return dispatcher.offer(step, placement)

    def rehearse(self, step: StepContext) -> None:
        """Call the selectors as a step would, and publish nothing."""
        self._dispatcher.rehearse(step)
        if self._ledger.settings.screening and self._ledger.workers.size:
            step.strategies.screen(step.view(), Bench(step).standing(0))

    def _invites(self) -> bool:
        """Whether probation is offered to workers who have not asked for work."""
        ledger, dispatcher = self._ledger, self._dispatcher
        if not ledger.tasks.by_status[OPEN]:
            return False
        if not ledger.standings.requests or dispatcher.lists_tasks:
            return True  # The platform hands out the tasks, and may have shut benched workers out.
        return dispatcher.offers_unasked and dispatcher.capacity() > free_workers(ledger).sum()

    def _placement(self, step: StepContext, chosen: bool) -> Substitutes:
        ledger = self._ledger
        is_active = ledger.settings.screening or len(ledger.controls.in_use)
        return Placement(step, chosen) if is_active else no_substitutes
