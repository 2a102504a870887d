"""Hand out queries as leases, and withdraw those that are no longer wanted."""

import sys

import numpy as np

from crowdd import events
from crowdd.engine.ledger import Ledger
from crowdd.engine.offers import Lease
from crowdd.engine.roster import OPEN
from crowdd.engine.stopping import answer_bounds
from crowdd.engine.tables import read_only
from crowdd.engine.turn import Turn
from crowdd.plugin import BoolArray, IntArray, Pick

SHORTLIST = 4_096  # tasks that a feature selector weighs at once, so its cost is bounded
QUERIES_PER_STEP = 2_000
QUERIES_PER_FEATURE = 3  # in flight at once
_FEW_WORKERS = 16
_RECENT_ANSWERS = 500


def expire_leases(turn: Turn) -> None:
    while (lease := turn.ledger.offers.next_expiry()) and lease.expires <= turn.now:
        _cancel(turn, lease, "expired")


def cancel_unaffordable(turn: Turn, roster_changed: bool) -> None:
    """Withdraw the queries of excluded workers, and the newest of those past the budget."""
    ledger = turn.ledger
    leases = ledger.offers.leases
    if roster_changed and ledger.workers.n_excluded:
        for lease in list(leases.values()):
            if lease.worker is not None and ledger.workers.excluded.cells[lease.worker]:
                _cancel(turn, lease, "excluded")
    while len(leases) > max(ledger.budget_left, 0):
        _cancel(turn, next(reversed(leases.values())), "not_needed")


def cancel_unwanted(turn: Turn, tasks: IntArray) -> None:
    """Withdraw queries on those of these tasks that are closed or would pass their maximum."""
    ledger, table = turn.ledger, turn.ledger.tasks
    if not ledger.offers.leases:
        return
    tasks = tasks[table.in_flight.values[tasks] > 0]
    room = answer_bounds(ledger, tasks)[1] - table.votes.values[tasks]
    for task, wanted in zip(tasks.tolist(), room.tolist(), strict=True):
        is_open = table.present.cells[task] and table.status.cells[task] == OPEN
        for lease in list(ledger.offers.leases_on[task]) if is_open else ():
            if not ledger.offers.is_listed(task, lease.worker):
                _cancel(turn, lease, "not_needed")
        for lease in ledger.offers.leases_on.get(task, [])[max(wanted, 0) if is_open else 0 :]:
            _cancel(turn, lease, "not_needed" if is_open else "closed")


def serve(turn: Turn, request: events.WorkerReady) -> None:
    """Reply to a worker who asks for work."""
    ledger = turn.ledger
    worker = ledger.workers.index[request.worker]
    count = min(request.count, _capacity(ledger))
    reason: events.NoWorkReason
    if ledger.settings.paused:
        reason = "paused"
    elif ledger.workers.excluded.cells[worker]:
        reason = "excluded"
    elif ledger.budget_left <= len(ledger.offers.leases):
        reason = "budget"
    elif not ledger.tasks.by_status[OPEN]:
        reason = "no_tasks"
    elif not (allowed := ledger.tasks.open_mask() & ledger.offers.unseen_tasks(worker)).any():
        reason = "none_eligible"
    elif count <= 0 or not len(tasks := _shortlist(turn, allowed, count)):
        reason = "all_in_flight"
    else:
        count = min(count, len(tasks))
        for pick in turn.toolkit.select_tasks(turn.view(worker), tasks, count, turn.rng):
            _ask(turn, pick.task, worker)
        return
    turn.publish(events.NoWork, request.worker, reason)


def offer(turn: Turn) -> bool:
    """In push and open mode, put out what queries there is room for. Says if more would fit."""
    ledger = turn.ledger
    settings = ledger.settings
    if settings.dispatch == "pull" or settings.paused or not ledger.tasks.by_status[OPEN]:
        return False
    if settings.dispatch == "open":
        _make_room(turn)
    capacity = _capacity(ledger)
    left = min(capacity, QUERIES_PER_STEP)
    if left <= 0:
        return False
    if settings.dispatch == "open":
        left -= _offer_openly(turn, left)
    else:
        left -= _fill(turn, ledger.tasks.open_mask(), left, to_anyone=False)
    return left == 0 and capacity > QUERIES_PER_STEP


def _fill(turn: Turn, allowed: BoolArray, most: int, to_anyone: bool) -> int:
    """Put out queries on allowed tasks until there are so many or no more can be placed."""
    ledger, left = turn.ledger, most
    while left > 0:
        count, free = left, None
        if not to_anyone:
            free = _free_workers(ledger, allowed)
            count = min(left, int(np.count_nonzero(free)))
        if count == 0 or not len(tasks := _shortlist(turn, allowed, count)):
            break
        before = left
        view = turn.view(free_workers=free)
        for pick in turn.toolkit.select_tasks(view, tasks, min(count, len(tasks)), turn.rng):
            if to_anyone and ledger.offers.is_listed(pick.task, None):
                _ask(turn, pick.task, None)
            elif not _push(turn, pick):
                allowed[pick.task] = False
                continue
            left -= 1
        if left == before:
            allowed &= ledger.offers.tasks_for_any(_with_room_for_a_query(ledger))
    return most - left


def _offer_openly(turn: Turn, most: int) -> int:
    """First a task for each worker who has none to take, last those that await a newcomer."""
    ledger, left = turn.ledger, most
    is_open, offers = ledger.tasks.open_mask(), ledger.offers
    for worker in turn.rng.permutation(_likely_workers(ledger)).tolist():
        if left and not any(_may_take(ledger, worker, lease) for lease in offers.leases.values()):
            unlisted = is_open & (ledger.tasks.pool.values < 0)
            left -= _fill(turn, unlisted & offers.unseen_tasks(worker), 1, to_anyone=True)
    exhausted = _exhausted(ledger, is_open)
    left -= _fill(turn, is_open & ~exhausted, left, to_anyone=True)
    left -= _fill(turn, exhausted & (ledger.tasks.pool.values < 0), left, to_anyone=True)
    return most - left


def _make_room(turn: Turn) -> None:
    """Withdraw queries that only a newcomer could answer, if they keep out other tasks."""
    ledger = turn.ledger
    if not ledger.offers.leases:
        return
    leases = [lease for lease in ledger.offers.leases.values() if lease.worker is None]
    tasks = np.array([lease.task for lease in leases], np.int64)
    stuck = ledger.offers.nobody_left(tasks) & (ledger.tasks.reached.values[tasks] > 0)
    if stuck.any():
        is_open = ledger.tasks.open_mask()
        wanted = is_open & ~_exhausted(ledger, is_open)
        wanted &= ledger.offers.tasks_for_any(_with_room_for_a_query(ledger))
        waiting = len(_with_room(ledger, np.flatnonzero(wanted)))
        for place in np.flatnonzero(stuck)[: max(waiting - _capacity(ledger), 0)].tolist():
            _cancel(turn, leases[place], "not_needed")


def _exhausted(ledger: Ledger, tasks: BoolArray) -> BoolArray:
    """Those of these tasks that every known worker has had."""
    exhausted = tasks & (ledger.tasks.reached.values > 0)
    exhausted[exhausted] = ledger.offers.nobody_left(np.flatnonzero(exhausted))
    return exhausted


def _likely_workers(ledger: Ledger) -> IntArray:
    """All the workers of a small crowd, or else the few who answered last."""
    workers = np.arange(ledger.workers.size)
    if len(workers) > _FEW_WORKERS:
        latest_first = ledger.answers.worker.values[: -_RECENT_ANSWERS - 1 : -1].tolist()
        workers = np.array(list(dict.fromkeys(latest_first))[:_FEW_WORKERS], np.int64)
    active: IntArray = workers[~ledger.workers.excluded.values[workers]]
    return active


def _may_take(ledger: Ledger, worker: int, lease: Lease) -> bool:
    if lease.worker is not None:
        return lease.worker == worker
    passed = worker in ledger.offers.unanswered.get(lease.task, ())
    return not passed and not ledger.answers.has_pair(lease.task, worker)


def _with_room_for_a_query(ledger: Ledger) -> BoolArray:
    workers = ledger.workers
    has_room = workers.in_flight.values < ledger.settings.max_per_worker
    return read_only(has_room & ~workers.excluded.values)


def _free_workers(ledger: Ledger, allowed: BoolArray) -> BoolArray:
    """Who has room for a query. If few do, allowed is cut to the tasks that they can take."""
    free = _with_room_for_a_query(ledger)
    if 0 < np.count_nonzero(free) <= _FEW_WORKERS:
        unseen = [ledger.offers.unseen_tasks(worker) for worker in np.flatnonzero(free).tolist()]
        allowed &= np.logical_or.reduce(unseen)
    return free


def _push(turn: Turn, pick: Pick) -> bool:
    ledger = turn.ledger
    workers = ledger.offers.eligible_workers(pick.task)
    workers = workers[ledger.workers.in_flight.values[workers] < ledger.settings.max_per_worker]
    if len(workers):
        _ask(turn, pick.task, turn.toolkit.select_worker(turn.view(), pick, workers, turn.rng))
    return len(workers) > 0


def _capacity(ledger: Ledger) -> int:
    """How many more queries may be out."""
    most = ledger.settings.max_in_flight or _usual_in_flight(ledger)
    return int(min(most, ledger.budget_left)) - len(ledger.offers.leases)


def _usual_in_flight(ledger: Ledger) -> int:
    settings = ledger.settings
    if settings.dispatch == "pull":
        return sys.maxsize
    if settings.kind == "concept":
        return 5
    if settings.dispatch == "open":
        return 100
    # With every worker kept busy, the expert selector could not pass over the poor ones.
    active = ledger.workers.size - ledger.workers.n_excluded
    return max(10, active // 4) * settings.max_per_worker


def _shortlist(turn: Turn, allowed: BoolArray, count: int) -> IntArray:
    """Allowed tasks with room for a query: all of them, or in a large project a random stretch."""
    tasks = np.flatnonzero(allowed)
    size = max(SHORTLIST, 4 * count)
    if len(tasks) > size:
        start = int(turn.rng.integers(len(tasks)))
        wrapped = tasks[: max(start + size - len(tasks), 0)]
        stretch = _with_room(turn.ledger, np.concatenate([wrapped, tasks[start : start + size]]))
        if len(stretch) >= count:
            return stretch
    return _with_room(turn.ledger, tasks)[:size]


def _with_room(ledger: Ledger, tasks: IntArray) -> IntArray:
    """Past its minimum a task gets one query at a time, since that answer may well settle it."""
    votes = ledger.tasks.votes.values[tasks]
    least, most = answer_bounds(ledger, tasks)
    at_once = QUERIES_PER_FEATURE if ledger.settings.kind == "concept" else 1
    wanted = np.minimum(np.maximum(least - votes, at_once), most - votes)
    with_room: IntArray = tasks[ledger.tasks.in_flight.values[tasks] < wanted]
    return with_room


def _ask(turn: Turn, task: int, worker: int | None) -> None:
    expires = turn.now + turn.ledger.settings.lease_seconds
    turn.publish(events.Query, *_names(turn.ledger, task, worker), expires)


def _cancel(turn: Turn, lease: Lease, reason: events.CancelReason) -> None:
    turn.publish(
        events.QueryCancel, lease.id, *_names(turn.ledger, lease.task, lease.worker), reason
    )


def _names(ledger: Ledger, task: int, worker: int | None) -> tuple[str, str | None]:
    return ledger.tasks.names[task], None if worker is None else ledger.workers.names[worker]
