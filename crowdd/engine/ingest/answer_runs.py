"""Take in a run of plain answers as columns: the bulk of all input, at a fifth of the cost.

A plain answer is a worker's first on a task, and counts. The ledger ends up exactly as if
it had accepted them one by one.
"""

import itertools
from collections import defaultdict
from collections.abc import Mapping, Sequence
from contextlib import suppress
from itertools import compress, repeat, takewhile
from operator import attrgetter
from typing import Any

import msgspec
import numpy as np

from crowdd import limits
from crowdd.engine.ledger.event_ids import digests
from crowdd.engine.ledger.ledger import Ledger
from crowdd.events import Answer
from crowdd.plugin import IntArray

SHORTEST_RUN = 32  # Below this, the fixed cost of the arrays outweighs the gain.
_FIRST_STRETCH = 256


def accept_run(ledger: Ledger, events: Sequence[Any], start: int) -> int:
    """Accept the plain answers from start on. Returns the place of the first event not taken."""
    # A batch is mostly one run. Where it is not, stretches grow, so that little work is wasted.
    size = _FIRST_STRETCH * (32 if start == 0 else 1)
    while len(events) - start >= SHORTEST_RUN:
        rosters = ledger.tasks, ledger.workers
        room = min(size, limits.ANSWERS - ledger.answers.size, *(r.most - r.size for r in rosters))
        run = list(takewhile(Answer.__instancecheck__, events[start : start + max(room, 0)]))
        count = _accept_leading(ledger, run) if len(run) >= SHORTEST_RUN else 0
        start += count
        if count < size:
            break
        size *= 16
    return start


def _accept_leading(ledger: Ledger, run: list[Answer]) -> int:
    tasks, workers = ledger.tasks, ledger.workers
    known_tasks, known_workers = tasks.size, workers.size
    label, _ = _numbered(ledger.kind.label_index, [answer.label or "" for answer in run])
    if label[0] >= len(ledger.kind.label_index):  # Every answer is such where they are values.
        return 0
    worker, new_workers = _numbered(workers.index, [answer.worker for answer in run])
    task, new_tasks = _numbered(tasks.index, [answer.task for answer in run])
    plain = label < len(ledger.kind.label_index)
    if workers.n_excluded:
        plain &= ~(workers.excluded.values.take(worker, mode="clip") & (worker < known_workers))
    if tasks.count < known_tasks:
        plain &= ~(tasks.removed.values.take(task, mode="clip") & (task < known_tasks))
    if ledger.kind.fixed_tasks:
        plain &= task < known_tasks
    retracted, asked = ledger.votes.retracted_at, ledger.leases.by_task
    if retracted or asked:
        for place in compress(range(len(run)), map(attrgetter("imported"), run)):
            if task[place] in asked or (run[place].task, run[place].worker) in retracted:
                plain[place] = False
    count = len(run) if plain.all() else int(plain.argmin())
    count = ledger.answers.count_firsts(task[:count], worker[:count])

    ids = [answer.id for answer in run[:count]]
    keys = digests(filter(None, ids))
    with_id = np.arange(count) if len(keys) == count else np.flatnonzero(list(map(bool, ids)))
    if (n_new := ledger.event_ids.count_new(keys)) < len(keys):
        count = int(with_id[n_new])
    if not count:
        return 0

    task, worker = task[:count], worker[:count]
    ledger.event_ids.add_facts(keys[:n_new], ledger.answers.size + with_id[:n_new])
    for roster, new, rows in ((tasks, new_tasks, task), (workers, new_workers, worker)):
        if (n_names := int(rows.max()) + 1 - roster.size) > 0:
            roster.add_names(_copied(new[:n_names]))
    _add_rows(ledger, run[:count], task, worker, label[:count])
    # A new task is a change of its own. New tasks are numbered in the order that they appear.
    highest = np.maximum.accumulate(np.maximum(task, known_tasks - 1))
    tasks.note_changes(task, 1 + np.diff(highest, prepend=known_tasks - 1))
    if workers.size > known_workers:
        ledger.changes.note_workers()
    return count


def _numbered(index: Mapping[str, int], names: list[str]) -> tuple[IntArray, list[str]]:
    """Each name's number, and the unknown names, which are numbered on as they appear."""
    with suppress(KeyError):
        return np.fromiter([index[name] for name in names], np.int64, len(names)), []
    places = defaultdict[str, int](itertools.count().__next__)
    place = np.fromiter([places[name] for name in names], np.int64, len(names))
    numbers = np.fromiter(map(index.get, places, repeat(-1)), np.int64, len(places))
    new = list(compress(places, (is_new := numbers < 0).tolist()))
    numbers[is_new] = np.arange(len(index), len(index) + len(new))
    return numbers[place], new


def _copied(names: list[str]) -> list[str]:
    """New strings, which lie together in memory.

    Keeping the events' own would leave holes all over the heap, and cost a quarter of the intake.
    """
    return msgspec.msgpack.decode(msgspec.msgpack.encode(names), type=list[str])


def _add_rows(
    ledger: Ledger, run: list[Answer], task: IntArray, worker: IntArray, label: IntArray
) -> None:
    times = [answer.time for answer in run]
    # As a float, None becomes NaN.
    time = None if times.count(None) == len(run) else np.array(times, np.float64)
    rows = ledger.answers.add_all(task, worker, label, time, [answer.imported for answer in run])
    ledger.votes.add_firsts(rows)
