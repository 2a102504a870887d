"""Withdraw the queries that are no longer wanted, in any dispatch mode."""

from crowdd import events
from crowdd.engine.dispatch.placing import names_of
from crowdd.engine.ledger.leases import Lease
from crowdd.engine.ledger.tasks import OPEN
from crowdd.engine.step import StepContext
from crowdd.plugin import IntArray


def cancel_expired(step: StepContext) -> None:
    while (lease := step.ledger.leases.next_expiry()) and lease.expires <= step.now:
        cancel(step, lease, "expired")


def cancel_unaffordable(step: StepContext) -> None:
    """Withdraw the queries of excluded and benched workers, and the newest past the budget."""
    ledger = step.ledger
    leases = ledger.leases.by_id
    if ledger.changes.workers_changed and ledger.standings.most_unavailable:
        unavailable = ledger.standings.unavailable()
        for lease in list(leases.values()):
            if lease.worker is not None and unavailable[lease.worker]:
                cancel(step, lease, "excluded")
    while len(leases) > max(ledger.budget_left, 0):
        cancel(step, next(reversed(leases.values())), "not_needed")


def cancel_unwanted(step: StepContext, tasks: IntArray) -> None:
    """Withdraw queries on those of these tasks that are closed or would pass their maximum."""
    ledger, leases = step.ledger, step.ledger.leases
    if not leases.count:
        return
    if leases.tests and not ledger.tasks.by_status[OPEN]:
        for lease in [lease for lease in leases.by_id.values() if lease.id in leases.tests]:
            cancel(step, lease, "closed")
    tasks = tasks[leases.per_task.values[tasks] > 0]
    room = ledger.decisions.answer_bounds(tasks)[1] - ledger.votes.per_task.values[tasks]
    for task, wanted in zip(tasks.tolist(), room.tolist(), strict=True):
        is_open = ledger.tasks.present.cells[task] and ledger.tasks.status.cells[task] == OPEN
        if ledger.tasks.control.cells[task] and not ledger.tasks.removed.cells[task]:
            is_open, wanted = True, leases.count  # A control task takes any number of answers.
        for lease in list(leases.by_task.get(task, ())) if is_open else ():
            if not ledger.eligibility.allows(task, lease.worker):
                cancel(step, lease, "not_needed")
        for lease in leases.by_task.get(task, [])[max(wanted, 0) if is_open else 0 :]:
            if is_open or lease.id not in leases.tests or ledger.tasks.removed.cells[task]:
                cancel(step, lease, "not_needed" if is_open else "closed")


def cancel(step: StepContext, lease: Lease, reason: events.CancelReason) -> None:
    # The query's id would tie an erased worker's new name to their old one.
    is_erased = lease.worker is not None and step.ledger.workers.erased.cells[lease.worker]
    names = names_of(step.ledger, lease.task, None if is_erased else lease.worker)
    step.publish(events.QueryCancel, lease.id, *names, reason)
