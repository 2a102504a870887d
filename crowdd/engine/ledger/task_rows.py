"""The rows of each task's answers, kept so that a batch is added and read without a loop."""

from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from typing import TypeVar

import numpy as np

from crowdd.arrays import distinct
from crowdd.engine.ledger.tables import Column, Table
from crowdd.plugin import IntArray

Size = TypeVar("Size", int, IntArray)

# Adding a batch sorts all the rows of its tasks. Past so many for each new one, a loop is quicker.
_MOST_SORTED_PER_ROW = 40


class TaskRows:
    """Each task has a stretch of one long column, and moves to a longer one when that is full.

    Its rows are in order of worker, so a pair's rows lie together, oldest first.
    """

    def __init__(self, tasks: Table, task_of: Column, worker_of: Column) -> None:
        self._tasks, self._task_of, self._worker_of = tasks, task_of, worker_of
        self._start = Column(tasks, np.int64)
        self._count, self._room = Column(tasks, np.int32), Column(tasks, np.int32)
        self._places = Table()
        self._rows = Column(self._places, np.int32)

    def rebuild(self) -> None:
        task = self._task_of.values
        counts = np.bincount(task, minlength=self._tasks.size)
        self._start.values[:] = counts.cumsum() - counts
        self._count.values[:] = self._room.values[:] = counts
        self._places.grow_to(max(len(task), self._places.size))
        self._rows.values[: len(task)] = _pairs(task, self._worker_of.values).argsort(kind="stable")

    def of_task(self, task: int) -> IntArray:
        start = self._start.cells[task]
        rows: IntArray = self._rows.view[start : start + self._count.cells[task]]
        return rows

    def of_tasks(self, tasks: IntArray | Sequence[int]) -> IntArray:
        if len(tasks) == 1:
            return self.of_task(tasks[0]).astype(np.int64)
        return self._rows.values[self._places_of(np.asarray(tasks, np.int64))].astype(np.int64)

    def of_pair(self, task: int, worker: int) -> list[int]:
        rows, worker_of = self._cells_of(task), self._worker_of.cells.__getitem__
        first = bisect_left(rows, worker, key=worker_of)
        return list(rows[first : bisect_right(rows, worker, first, key=worker_of)])

    def has_pair(self, task: int, worker: int) -> bool:
        rows, worker_of = self._cells_of(task), self._worker_of.cells.__getitem__
        place = bisect_left(rows, worker, key=worker_of)
        return place < len(rows) and worker_of(rows[place]) == worker

    def count_firsts(self, tasks: IntArray, workers: IntArray) -> int:
        """How many pairs at the front are neither known nor repeated. Some tasks may be new."""
        is_known = tasks < self._tasks.size
        known = distinct(tasks[is_known], self._tasks.size)
        if self._count.values[known].sum() <= _MOST_SORTED_PER_ROW * len(tasks):
            rows = self.of_tasks(known)
            held = _pairs(self._task_of.values[rows], self._worker_of.values[rows])
            # An edited pair is held more than once, but those rows are neighbours.
            held = np.concatenate([held[:1], held[1:][held[1:] != held[:-1]]])
            pairs = np.sort(np.concatenate([held, _pairs(tasks, workers)]))
            if (pairs[1:] != pairs[:-1]).all():
                return len(tasks)
        before: set[tuple[int, int]] = set()
        for pair in zip(tasks.tolist(), workers.tolist(), strict=True):
            if pair in before or (pair[0] < self._tasks.size and self.has_pair(*pair)):
                break
            before.add(pair)
        return len(before)

    def add(self, task: int, worker: int, row: int) -> bool:
        """Returns whether the row is its pair's first."""
        start, count = self._start.cells[task], self._count.cells[task]
        if count == self._room.cells[task]:
            held, start = self._cells_of(task), self._places.size
            self._start.cells[task], self._room.cells[task] = start, _room_for(count + 1)
            self._places.grow_to(start + self._room.cells[task])
            self._rows.cells[start : start + count] = held
        rows, worker_of, end = self._rows.cells, self._worker_of.cells.__getitem__, start + count
        place = bisect_right(rows, worker, start, end, key=worker_of)
        if place < end:
            rows[place + 1 : end + 1] = rows[place:end]
        rows[place] = row
        self._count.cells[task] = count + 1
        return bool(place == start or worker_of(rows[place - 1]) != worker)

    def add_all(self, new: IntArray) -> None:
        task_of, worker_of = self._task_of.values, self._worker_of.values
        tasks = distinct(task_of[new], self._tasks.size).astype(np.int64)
        if self._count.values[tasks].sum() > _MOST_SORTED_PER_ROW * len(new):
            for each in zip(
                task_of[new].tolist(), worker_of[new].tolist(), new.tolist(), strict=True
            ):
                self.add(*each)
            return
        rows = np.concatenate([self.of_tasks(tasks), new])
        rows = rows[_pairs(task_of[rows], worker_of[rows]).argsort(kind="stable")]
        np.add.at(self._count.values, task_of[new], np.int32(1))
        moving = tasks[self._count.values[tasks] > self._room.values[tasks]]
        rooms = self._room.values[moving] = _room_for(self._count.values[moving])
        self._start.values[moving] = self._places.size + rooms.cumsum() - rooms
        self._places.grow_to(self._places.size + int(rooms.sum()))
        self._rows.values[self._places_of(tasks)] = rows

    def _cells_of(self, task: int) -> Sequence[int]:
        start = self._start.cells[task]
        rows: Sequence[int] = self._rows.cells[start : start + self._count.cells[task]]
        return rows

    def _places_of(self, tasks: IntArray) -> IntArray:
        counts = self._count.values[tasks]
        places: IntArray = (self._start.values[tasks] + counts - counts.cumsum()).repeat(counts)
        places += np.arange(len(places))
        return places


def _pairs(tasks: IntArray, workers: IntArray) -> IntArray:
    return tasks.astype(np.int64) << 32 | workers


def _room_for(count: Size) -> Size:
    return count + count // 2 + 2
