"""Take in a run of plain answers as columns: the bulk of all input, at a third of the cost.

A plain answer is a worker's first on a task, and counts. The ledger ends up exactly as if
intake had accepted them one by one.
"""

from collections.abc import Mapping, Sequence
from itertools import compress, repeat, takewhile
from operator import attrgetter
from typing import Any

import numpy as np

from crowdd import limits
from crowdd.engine.answers import IMPORTED, STANDING, TIMED
from crowdd.engine.event_ids import digests
from crowdd.engine.ledger import Ledger
from crowdd.events import Answer
from crowdd.plugin import IntArray

SHORTEST_RUN = 24  # below this, the fixed cost of the arrays outweighs the gain
_FIRST_STRETCH = 256  # stretches grow, so that a run that ends early wastes little


def accept_run(ledger: Ledger, events: Sequence[Any], start: int) -> int:
    """Accept the plain answers from start on. Returns the place of the first event not taken."""
    size = _FIRST_STRETCH
    while True:
        room = min(
            size, ledger.most_tasks - ledger.tasks.size, limits.ANSWERS - ledger.answers.size
        )
        run = list(takewhile(Answer.__instancecheck__, events[start : start + max(room, 0)]))
        count = _accept_leading(ledger, run) if len(run) >= SHORTEST_RUN else 0
        start += count
        if count < size:
            return start
        size *= 16


def _accept_leading(ledger: Ledger, run: list[Answer]) -> int:
    tasks, workers = ledger.tasks, ledger.workers
    label = _indices(ledger.label_index, run, "label")
    worker = _indices(workers.index, run, "worker")
    task = _indices(tasks.index, run, "task")
    plain = (label >= 0) & (worker >= 0)
    plain[plain] = ~workers.excluded.values[worker[plain]]
    plain[task >= 0] &= ~tasks.removed.values[task[task >= 0]]
    if ledger.settings.kind == "concept":
        plain &= task >= 0
    retracted, asked = ledger.retracted_at, ledger.offers.leases_on
    if retracted or asked:
        for place in compress(range(len(run)), map(attrgetter("imported"), run)):
            if task[place] in asked or (run[place].task, run[place].worker) in retracted:
                plain[place] = False
    count = len(run) if plain.all() else int(plain.argmin())

    ids = list(map(attrgetter("id"), run[:count]))
    keys, with_id = digests(filter(None, ids)), list(compress(range(count), ids))
    if (n_new := ledger.ids.count_new(keys)) < len(keys):
        count = with_id[n_new]

    if count := _index(ledger, run[:count], task[:count], worker[:count]):
        rows = [ledger.answers.size + place for place in with_id if place < count]
        ledger.ids.add_facts(keys[: len(rows)], rows)
        _write_rows(ledger, run[:count], (task[:count], worker[:count], label[:count]))
    return count


def _indices(index: Mapping[str, int], run: list[Answer], field: str) -> IntArray:
    """-1 for a name that is not known."""
    return np.fromiter(map(index.get, map(attrgetter(field), run), repeat(-1)), np.int64, len(run))


def _index(ledger: Ledger, run: list[Answer], tasks: IntArray, workers: IntArray) -> int:
    """Index answers until one is not its pair's first, filling in new tasks. Returns how many."""
    names, index = ledger.tasks.names, ledger.tasks.index
    known, unknown = len(names), np.flatnonzero(tasks < 0)
    new_names = [run[place].task for place in unknown.tolist()]
    new = {name: known + number for number, name in enumerate(dict.fromkeys(new_names))}
    tasks[unknown] = list(map(new.__getitem__, new_names))
    count = ledger.answers.index_firsts(tasks, workers, len(new))
    added = list(new)[: max(int(tasks[:count].max(initial=-1)) + 1 - known, 0)]
    names += added
    index.update(zip(added, range(known, len(names)), strict=True))
    return count


def _write_rows(ledger: Ledger, run: Sequence[Answer], columns: Any) -> None:
    tasks, answers, tally = ledger.tasks, ledger.answers, ledger.tally
    task, worker, label = columns
    rows, known_tasks = slice(answers.size, None), tasks.size
    tasks.grow_to(len(tasks.names))
    answers.grow_to(answers.size + len(run))
    answers.task.values[rows], answers.worker.values[rows] = task, worker
    answers.label.values[rows] = label
    answers.flags.values[rows] = [STANDING | IMPORTED if a.imported else STANDING for a in run]
    if timed := [place for place, answer in enumerate(run) if answer.time is not None]:
        answers.time.values[rows][timed] = [run[place].time for place in timed]
        answers.flags.values[rows][timed] |= TIMED

    distinct, first_place, per_task = np.unique(task, return_index=True, return_counts=True)
    tasks.votes.values[distinct] += per_task
    tasks.standing.values[distinct] += per_task
    np.add.at(ledger.workers.votes.values, worker, np.int32(1))
    ledger.offers.answered_all(task, worker)
    tally.votes += len(run)
    tally.spent += len(run)

    changes = np.ones(len(run), np.int64)
    changes[first_place[distinct >= known_tasks]] = 2  # a new task is a change of its own
    np.maximum.at(tasks.changed_at.values, task, tally.version + changes.cumsum())
    tally.version += int(changes.sum())
    ledger.touched.update(distinct.tolist())
    absent = ~tasks.present.values[distinct]
    if absent.any():
        tasks.make_present(distinct[absent])
        tally.finished = None
