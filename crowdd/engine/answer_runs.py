"""Take in a run of plain answers as columns: the bulk of all input, at a third of the cost.

A plain answer is a worker's first on a task, and counts. The ledger ends up exactly as if
intake had accepted them one by one.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from crowdd import limits
from crowdd.engine.answers import IMPORTED, STANDING, TIMED
from crowdd.engine.event_ids import digest
from crowdd.engine.ledger import Ledger
from crowdd.events import Answer

SHORTEST_RUN = 24  # below this, the fixed cost of the arrays outweighs the gain


def accept_run(ledger: Ledger, events: Sequence[Any], start: int) -> int:
    """Accept the plain answers from start on. Returns the place of the first other event."""
    tasks, workers, answers = ledger.tasks, ledger.workers, ledger.answers
    room = min(ledger.most_tasks - tasks.size, limits.ANSWERS - answers.size)
    if len(events) - start < SHORTEST_RUN or room <= 0:
        return start
    label_of, task_of, worker_of = ledger.label_index.get, tasks.index.get, workers.index.get
    removed, excluded = tasks.removed.cells, workers.excluded.cells
    index_first, add_id, retracted = answers.index_first, ledger.ids.add_if_new, ledger.retracted_at
    takes_new_tasks, known_tasks = ledger.settings.kind == "labeling", tasks.size
    cells: list[int] = []
    row = answers.size
    for place in range(start, min(len(events), start + room)):
        event = events[place]
        if type(event) is not Answer:
            break
        label, task, worker = label_of(event.label), task_of(event.task), worker_of(event.worker)
        if label is None or worker is None or excluded[worker]:
            break
        if event.imported and (event.task, event.worker) in retracted:
            break
        if task is None:
            if not takes_new_tasks or (event.id is not None and not add_id(digest(event.id), row)):
                break
            task = tasks.index[event.task] = len(tasks.names)
            tasks.names.append(event.task)
            answers.add_task()
            index_first(task, worker, row)
        elif (task < known_tasks and removed[task]) or not index_first(task, worker, row):
            break
        elif event.id is not None and not add_id(digest(event.id), row):
            answers.unindex(task, worker, row)
            break
        cells += (task, worker, label)
        row += 1
    if count := row - answers.size:
        _write_rows(ledger, events[start : start + count], np.array(cells).reshape(-1, 3).T)
    return start + count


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
        spent_at_first = tally.spent - len(run) + int(first_place[absent].min()) + 1
        budget = ledger.settings.answer_budget
        if budget is None or spent_at_first < budget:
            tally.finished = None
