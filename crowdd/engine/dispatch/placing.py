"""Have the selectors choose tasks and workers, and publish the queries."""

from collections.abc import Callable, Iterator

import numpy as np

from crowdd import events
from crowdd.arrays import read_only
from crowdd.engine.dispatch.large_crowd import is_large_crowd, some_workers
from crowdd.engine.dispatch.pairing import comparison_for
from crowdd.engine.ledger.ledger import Ledger
from crowdd.engine.step import StepContext
from crowdd.plugin import BoolArray, IntArray, Pick

SHORTLIST = 4_096  # A feature selector weighs this many tasks at once, which bounds its cost.
SHORTLIST_CELLS = 409_600  # With many labels it weighs fewer, since each task costs more.
FEW_WORKERS = 16  # Up to this many workers are cheap to consider one by one.


# Given a worker and a count, it names the tasks that replace some of their next so many.
Substitutes = Callable[[int, int], list[int]]


def no_substitutes(worker: int, count: int) -> list[int]:
    return []


def place_queries(
    step: StepContext,
    allowed: BoolArray,
    most: int,
    to_anyone: bool,
    substitutes: Substitutes = no_substitutes,
) -> int:
    """Put out queries on allowed tasks until there are so many or no more can be placed.

    With to_anyone, only the queries on tasks that have a list of workers name one.
    """
    ledger, left = step.ledger, most
    while left > 0:
        allowed = _for_all_tasks(ledger, allowed)
        count, free = left, None
        if not to_anyone:
            free = free_workers(ledger)
            count = min(left, int(np.count_nonzero(free)))
            _keep_those_for(ledger, free, allowed)
        if count == 0 or not len(tasks := shortlist(step, allowed, count)):
            break
        before, asked = left, set[int]()
        view = step.view(free_workers=free)
        picks = step.strategies.select_tasks(view, tasks, min(count, len(tasks)), step.rng)
        for pick in by_priority(ledger, picks):
            if pick.task in asked:  # It stood in for an earlier pick, and may have no more room.
                continue
            if to_anyone and ledger.eligibility.allows(pick.task, None):
                ask(step, pick.task, None, pick.partner)
            elif (worker := _free_worker_for(step, pick)) is not None:
                [task] = as_urgent(ledger, substitutes(worker, 1), [pick.task]) or [pick.task]
                ask(step, task, worker, pick.partner)
                asked.add(task)
            else:
                allowed[pick.task] = False
                continue
            left -= 1
        if left == before:
            allowed &= ledger.eligibility.tasks_for_any(free_workers(ledger))
    return most - left


def ask(step: StepContext, task: int, worker: int | None, partner: int | None = None) -> None:
    ledger = step.ledger
    name, asked = names_of(ledger, task, worker)
    if ledger.kind.compares_items:
        name = comparison_for(step, task, partner, worker)
    expires = step.now + ledger.settings.lease_seconds
    step.publish(events.Query, name, asked, expires, *ledger.task_data.shown_with(name))


def names_of(ledger: Ledger, task: int, worker: int | None) -> tuple[str, str | None]:
    return ledger.tasks.names[task], None if worker is None else ledger.workers.names[worker]


def free_workers(ledger: Ledger) -> BoolArray:
    """Who has room for a query."""
    has_room = ledger.leases.per_worker.values < ledger.settings.max_per_worker
    return read_only(has_room & ~ledger.standings.unavailable())


def shortlist(step: StepContext, allowed: BoolArray, count: int) -> IntArray:
    """Allowed tasks with room for a query: all of them, or in a large project a random stretch.

    Where tasks have priorities, only the most urgent are on it.
    """
    ledger = step.ledger
    if not ledger.priorities.in_use:
        return _stretch(step, np.flatnonzero(allowed), count)
    asked = np.fromiter(ledger.leases.by_task, np.int64)
    allowed = allowed.copy()
    allowed[np.setdiff1d(asked, with_room(ledger, asked), assume_unique=True)] = False
    if len(tasks := _most_urgent(step, allowed, count)):
        return tasks
    # A goal can hold back tasks that have no query out. Finding those takes longer.
    with_any_room = np.zeros_like(allowed)
    with_any_room[with_room(ledger, np.flatnonzero(allowed))] = True
    return _stretch(
        step, np.flatnonzero(ledger.priorities.most_urgent(with_any_room, count)), count
    )


def by_priority(ledger: Ledger, picks: list[Pick]) -> list[Pick]:
    return sorted(picks, key=lambda pick: -ledger.priorities.of(pick.task))


def as_urgent(ledger: Ledger, substitutes: list[int], tasks: IntArray | list[int]) -> list[int]:
    """Only a control task may take the place of one that is more urgent."""
    if not substitutes or not ledger.priorities.in_use:
        return substitutes
    priority = ledger.priorities.of
    highest = ledger.priorities.highest(tasks)
    return [t for t in substitutes if ledger.tasks.control.cells[t] or priority(t) >= highest]


def _most_urgent(step: StepContext, allowed: BoolArray, count: int) -> IntArray:
    urgent = step.ledger.priorities.most_urgent(allowed, count)
    # Listing many scattered tasks is slow, and only a stretch of them is wanted.
    if (parts := int(np.count_nonzero(urgent)) // (2 * max(SHORTLIST, 4 * count))) > 1:
        length = len(urgent) // parts + 1
        start = length * int(step.rng.integers(parts))
        tasks = _stretch(step, start + np.flatnonzero(urgent[start : start + length]), count)
        if len(tasks) >= count:
            return tasks
    return _stretch(step, np.flatnonzero(urgent), count)


def _stretch(step: StepContext, tasks: IntArray, count: int) -> IntArray:
    width = step.beliefs.belief.probabilities.shape[1]
    size = max(min(SHORTLIST, SHORTLIST_CELLS // width), 4 * count)
    if len(tasks) > size:
        start = int(step.rng.integers(len(tasks)))
        wrapped = tasks[: max(start + size - len(tasks), 0)]
        stretch = with_room(step.ledger, np.concatenate([wrapped, tasks[start : start + size]]))
        if len(stretch) >= count:
            return stretch
    return with_room(step.ledger, tasks)[:size]


def with_room(ledger: Ledger, tasks: IntArray) -> IntArray:
    """Past its minimum a task gets few queries at a time, since one answer may well settle it."""
    votes = ledger.votes.per_task.values[tasks]
    least, most = ledger.decisions.answer_bounds(tasks)
    if ledger.predictions.count and ledger.decisions.models_may_stand_in:
        least = np.where(ledger.predictions.cover(tasks), 1, least)
    wanted = np.minimum(np.maximum(least - votes, ledger.kind.queries_per_task), most - votes)
    askable: IntArray = tasks[ledger.leases.per_task.values[tasks] < wanted]
    return askable


def _for_all_tasks(ledger: Ledger, mask: BoolArray) -> BoolArray:
    """A query on two items adds their comparison to the tasks, which an earlier mask lacks."""
    added = ledger.tasks.size - len(mask)
    return np.append(mask, np.zeros(added, np.bool_)) if added else mask


def _keep_those_for(ledger: Ledger, workers: BoolArray, allowed: BoolArray) -> None:
    """If the workers are few, cut allowed to the tasks that one of them can take."""
    if 0 < np.count_nonzero(workers) <= FEW_WORKERS:
        unseen = [ledger.eligibility.unseen_tasks(w) for w in np.flatnonzero(workers).tolist()]
        allowed &= np.logical_or.reduce(unseen)


def _free_worker_for(step: StepContext, pick: Pick) -> int | None:
    ledger = step.ledger
    for among in _ever_more_workers(step, pick):
        workers = ledger.eligibility.eligible_workers(pick.task, among)
        workers = workers[ledger.leases.per_worker.values[workers] < ledger.settings.max_per_worker]
        if len(workers):
            return step.strategies.select_worker(step.view(), pick, workers, step.rng)
    return None


def _ever_more_workers(step: StepContext, pick: Pick) -> Iterator[IntArray | None]:
    """Whom to look at, ascending; None is everyone."""
    if is_large_crowd(step.ledger):
        advised, size = pick.worker, step.ledger.workers.size
        is_known = isinstance(advised, int | np.integer) and 0 <= advised < size
        yield some_workers(step, [advised] if advised is not None and is_known else [])
    yield None
