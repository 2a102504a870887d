"""Take in a run of plain answers as columns: the bulk of all input, at a third of the cost.

A plain answer is a worker's first on a task, and counts. The ledger ends up exactly as if
it had accepted them one by one.
"""

from collections.abc import Mapping, Sequence
from itertools import compress, repeat, takewhile
from operator import attrgetter
from typing import Any

import numpy as np

from crowdd import limits
from crowdd.engine.ledger.event_ids import digests
from crowdd.engine.ledger.ledger import Ledger
from crowdd.engine.ledger.roster import Roster
from crowdd.events import Answer
from crowdd.plugin import IntArray

SHORTEST_RUN = 24  # Below this, the fixed cost of the arrays outweighs the gain.
_FIRST_STRETCH = 256  # Stretches grow, so that a run that ends early wastes little.


def accept_run(ledger: Ledger, events: Sequence[Any], start: int) -> int:
    """Accept the plain answers from start on. Returns the place of the first event not taken."""
    size = _FIRST_STRETCH
    while True:
        rosters = ledger.tasks, ledger.workers
        room = min(size, limits.ANSWERS - ledger.answers.size, *(r.most - r.size for r in rosters))
        run = list(takewhile(Answer.__instancecheck__, events[start : start + max(room, 0)]))
        count = _accept_leading(ledger, run) if len(run) >= SHORTEST_RUN else 0
        start += count
        if count < size:
            return start
        size *= 16


def _accept_leading(ledger: Ledger, run: list[Answer]) -> int:
    tasks, workers = ledger.tasks, ledger.workers
    label = _indices(ledger.kind.label_index, run, "label")
    worker = _indices(workers.index, run, "worker")
    task = _indices(tasks.index, run, "task")
    plain = label >= 0
    plain[worker >= 0] &= ~workers.excluded.values[worker[worker >= 0]]
    plain[task >= 0] &= ~tasks.removed.values[task[task >= 0]]
    if ledger.kind.fixed_tasks:
        plain &= task >= 0
    retracted, asked = ledger.votes.retracted_at, ledger.leases.by_task
    if retracted or asked:
        for place in compress(range(len(run)), map(attrgetter("imported"), run)):
            if task[place] in asked or (run[place].task, run[place].worker) in retracted:
                plain[place] = False
    count = len(run) if plain.all() else int(plain.argmin())

    ids = list(map(attrgetter("id"), run[:count]))
    keys, with_id = digests(filter(None, ids)), list(compress(range(count), ids))
    if (n_new := ledger.event_ids.count_new(keys)) < len(keys):
        count = with_id[n_new]

    known_tasks, known_workers = tasks.size, workers.size
    if count := _index(ledger, run[:count], task[:count], worker[:count]):
        rows = [ledger.answers.size + place for place in with_id if place < count]
        ledger.event_ids.add_facts(keys[: len(rows)], rows)
        _add_rows(ledger, run[:count], task[:count], worker[:count], label[:count])
        # A new task is a change of its own. New tasks are numbered in the order that they appear.
        highest = np.maximum.accumulate(np.maximum(task[:count], known_tasks - 1))
        tasks.note_changes(task[:count], 1 + np.diff(highest, prepend=known_tasks - 1))
        if workers.size > known_workers:
            ledger.changes.note_workers()
    return count


def _indices(index: Mapping[str, int], run: list[Answer], field: str) -> IntArray:
    """-1 for a name that is not known."""
    return np.fromiter(map(index.get, map(attrgetter(field), run), repeat(-1)), np.int64, len(run))


def _index(ledger: Ledger, run: list[Answer], tasks: IntArray, workers: IntArray) -> int:
    """Index answers until one is not its pair's first, adding new names. Returns how many."""
    new_tasks = _number_new(ledger.tasks, run, "task", tasks)
    new_workers = _number_new(ledger.workers, run, "worker", workers)
    count = ledger.answers.index_firsts(tasks, workers, len(new_tasks), len(new_workers))
    for roster, new, rows in (
        (ledger.tasks, new_tasks, tasks),
        (ledger.workers, new_workers, workers),
    ):
        roster.add_names(new[: max(int(rows[:count].max(initial=-1)) + 1 - roster.size, 0)])
    return count


def _number_new(roster: Roster, run: list[Answer], field: str, rows: IntArray) -> list[str]:
    """Fill in the rows that unknown names would get, and return those names in order."""
    unknown = np.flatnonzero(rows < 0)
    names = [getattr(run[place], field) for place in unknown.tolist()]
    new = {name: roster.size + number for number, name in enumerate(dict.fromkeys(names))}
    rows[unknown] = list(map(new.__getitem__, names))
    return list(new)


def _add_rows(
    ledger: Ledger, run: list[Answer], task: IntArray, worker: IntArray, label: IntArray
) -> None:
    times = [answer.time for answer in run]
    # As a float, None becomes NaN.
    time = None if times.count(None) == len(run) else np.array(times, np.float64)
    rows = ledger.answers.add_all(task, worker, label, time, [answer.imported for answer in run])
    ledger.votes.add_firsts(rows)
