"""Every answer ever accepted, as rows that can be found by task and by worker."""

from array import array
from bisect import bisect_left, insort
from collections.abc import Mapping, Sequence
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from crowdd import limits
from crowdd.engine.ledger.part import Part, handles
from crowdd.engine.ledger.records import Relabeled
from crowdd.engine.ledger.roster import check_limit
from crowdd.engine.ledger.tables import Table
from crowdd.engine.ledger.task_rows import TaskRows
from crowdd.plugin import FloatArray, IntArray

# The flags of a row. A standing answer is the one that is its worker's vote on its task.
# The first answer of a pair is the one that is paid for. Rows from before prices lack that flag.
STANDING, RETRACTED, IMPORTED, TIMED, FIRST = 1, 2, 4, 8, 16
_CONTENDERS = 16
_ROW_BITS = 32
_ROW_MASK = 2**_ROW_BITS - 1


class Answers(Part, Table):
    """A row is never deleted: retracting an edit must bring back the answer before it.

    A pair is a task and a worker. Which rows count is for Votes to say.
    """

    name = "answers"

    def __init__(self, tasks: Table, workers: Table, label_type: DTypeLike = np.int16) -> None:
        Part.__init__(self)
        Table.__init__(self)
        self._tasks, self._workers = tasks, workers
        self.task = self.column("task", self, np.int32)
        self.worker = self.column("worker", self, np.int32)
        self.label = self.column("label", self, label_type)
        self.time = self.column("time", self, np.float64)
        self.flags = self.column("flags", self, np.uint8)
        # The standing row of each edited pair, so that one more edit need not go through them all.
        self._standing: dict[tuple[int, int], int | None] = {}
        self._long_histories: dict[tuple[int, int], History] = {}
        self._task_rows = TaskRows(tasks, self.task, self.worker)
        workers.after_growth.append(self._index_new_workers)

    @cached_property
    def _by_task(self) -> TaskRows:
        """Both indices are made on first use, since aggregating a file needs neither."""
        self._task_rows.rebuild()
        return self._task_rows

    @cached_property
    def _by_worker(self) -> "list[array[int]]":
        by_worker = [array("i") for _ in range(self._workers.size)]
        for worker, rows in self._grouped_by_worker(0):
            by_worker[worker] = rows
        return by_worker

    def check_room(self, count: int) -> None:
        check_limit("answers", self.size + count, limits.ANSWERS)

    def add(
        self, task: int, worker: int, label: int, time: float | None, flags: int
    ) -> tuple[int, bool]:
        """Append an answer. Returns its row, and whether it is the pair's first."""
        by_task, own_rows = self._by_task, self._by_worker[worker]
        row = self.append()
        self.task.cells[row] = task
        self.worker.cells[row] = worker
        self.label.cells[row] = label
        if time is not None:
            self.time.cells[row] = time
            flags |= TIMED
        own_rows.append(row)
        is_first = by_task.add(task, worker, row)
        self.flags.cells[row] = flags | FIRST if is_first else flags
        if not is_first and (history := self._long_histories.get((task, worker))):
            history.add(row)
        return row, is_first

    def add_all(
        self,
        task: IntArray,
        worker: IntArray,
        label: IntArray,
        time: FloatArray | None,
        imported: Sequence[bool] = (),
    ) -> IntArray:
        """Append answers. A time may be NaN. Returns their rows."""
        new = slice(self.size, None)
        # In a live project both indices are kept up, or a request would wait for one to be made.
        by_worker = self._by_worker if "_by_task" in vars(self) else None
        self.grow_to(self.size + len(task))
        self.task.values[new], self.worker.values[new] = task, worker
        self.label.values[new] = label
        if any(imported):
            self.flags.values[new][np.array(imported)] = IMPORTED
        if time is not None:
            self.time.values[new] = np.nan_to_num(time)
            self.flags.values[new][~np.isnan(time)] |= TIMED
        rows = np.arange(new.start, self.size)
        if by_worker is None:
            self.drop_index()
        else:
            self._by_task.add_all(rows)
            for each, own_rows in self._grouped_by_worker(new.start):
                by_worker[each] += own_rows
        return rows

    def history(self, task: int, worker: int) -> "History":
        if (history := self._long_histories.get((task, worker))) is None:
            rows = self.of_pair(task, worker)
            history = History(self, rows)
            if len(rows) > _CONTENDERS:
                self._long_histories[task, worker] = history
        return history

    def has_pair(self, task: int, worker: int) -> bool:
        return self._by_task.has_pair(task, worker)

    def count_firsts(self, tasks: IntArray, workers: IntArray) -> int:
        """How many of these answers, from the front, would each be their pair's first."""
        return self._by_task.count_firsts(tasks, workers)

    def of_pair(self, task: int, worker: int) -> list[int]:
        return self._by_task.of_pair(task, worker)

    def of_tasks(self, tasks: IntArray | list[int]) -> IntArray:
        """Task by task, and within a task by worker."""
        return self._by_task.of_tasks(tasks)

    def of_worker(self, worker: int) -> IntArray:
        return np.array(self._by_worker[worker], np.int32)

    def workers_on(self, task: int) -> IntArray:
        return self.worker.values[self._by_task.of_task(task)]

    def standing_row(self, task: int, worker: int) -> int | None:
        if (task, worker) not in self._standing:
            flags = self.flags.cells
            rows = (row for row in self.of_pair(task, worker) if flags[row] & STANDING)
            self._standing[task, worker] = next(rows, None)
        return self._standing[task, worker]

    def choose_standing(self, task: int, worker: int, rows: list[int], latest: bool) -> int | None:
        """Which of a pair's rows, given oldest first, is to stand."""
        winner = None
        for row in rows:
            if self.flags.cells[row] & RETRACTED:
                continue
            if winner is None or self._is_newer(row, winner) == latest:
                winner = row
        self._standing[task, worker] = winner
        return winner

    def _is_newer(self, row: int, arrived_before: int) -> bool:
        flags, earlier_flags = self.flags.cells[row], self.flags.cells[arrived_before]
        time, earlier_time = self.time.cells[row], self.time.cells[arrived_before]
        if flags & earlier_flags & TIMED and time != earlier_time:
            return bool(time > earlier_time)
        return not flags & IMPORTED or bool(earlier_flags & IMPORTED)

    def repeated_pairs(self) -> list[tuple[int, int]]:
        pairs = np.sort(self._pair_keys())
        repeated = np.unique(pairs[1:][pairs[1:] == pairs[:-1]])
        return [(pair >> _ROW_BITS, pair & _ROW_MASK) for pair in repeated.tolist()]

    def first_rows(self) -> IntArray:
        """The first row of each pair, which is the one that is paid for."""
        pairs = self._pair_keys()
        rows = np.argsort(pairs, kind="stable")
        firsts: IntArray = rows[np.diff(pairs[rows], prepend=-1) != 0]
        return firsts

    def drop_index(self) -> None:
        """Before so many rows are added that making it anew is quicker."""
        for name in ("_by_task", "_by_worker"):
            vars(self).pop(name, None)

    @handles(Relabeled)
    def _relabeled(self, change: Relabeled, now: float) -> None:
        self.label.values[:] = change.new_index[self.label.values]
        self._long_histories.clear()

    def dump(self) -> dict[str, Any]:
        return {**super().dump(), "size": self.size}

    def restore(self, state: Mapping[str, Any]) -> None:
        self.grow_to(state["size"])
        super().restore(state)
        for column, size in ((self.task, self._tasks.size), (self.worker, self._workers.size)):
            if self.size and not 0 <= column.values.min() <= column.values.max() < size:
                raise ValueError("an answer refers to a task or worker that has no name")

    def _index_new_workers(self) -> None:
        if "_by_worker" in vars(self):
            self._by_worker += map(array, "i" * (self._workers.size - len(self._by_worker)))

    def _grouped_by_worker(self, first_row: int) -> "list[tuple[int, array[int]]]":
        """Each worker who has rows from this one on, with those rows."""
        # Numpy sorts the smallest integers by radix, several times as fast.
        workers = self.worker.values[first_row:].astype(np.min_scalar_type(self._workers.size))
        order = workers.argsort(kind="stable")
        rows, workers = array("i", (order + first_row).astype("i").tobytes()), workers[order]
        starts = np.flatnonzero(np.diff(workers, prepend=-1))
        bounds = pairwise([*starts.tolist(), len(rows)])
        return [
            (worker, rows[start:stop])
            for worker, (start, stop) in zip(workers[starts].tolist(), bounds, strict=True)
        ]

    def _pair_keys(self) -> Any:
        return self.task.values.astype(np.int64) << _ROW_BITS | self.worker.values


class History:
    """One worker's answers on one task, ordered so that a retraction need not read them all."""

    def __init__(self, answers: Answers, rows: list[int]) -> None:
        self._answers = answers
        # Answers with a time can be ordered among themselves, and so can those without.
        self._timed: list[tuple[float, bool, int]] = []
        self._untimed: list[tuple[float, bool, int]] = []
        self.retracted_labels: set[int] = set()
        for row in rows:
            self.add(row)

    def add(self, row: int) -> None:
        if self._answers.flags.cells[row] & RETRACTED:
            self.retracted_labels.add(self._answers.label.cells[row])
        else:
            insort(*self._list_and_key(row))

    def retract(self, row: int) -> None:
        if not self._answers.flags.cells[row] & RETRACTED:
            keys, key = self._list_and_key(row)
            del keys[bisect_left(keys, key)]
            self._answers.flags.cells[row] |= RETRACTED
            self.add(row)

    def retract_all(self) -> None:
        for *_, row in reversed(self._timed + self._untimed):
            self.retract(row)

    def contenders(self, latest: bool) -> list[int]:
        """The rows that may be the vote, in order of arrival."""
        ends = slice(-_CONTENDERS, None) if latest else slice(_CONTENDERS)
        return sorted(row for *_, row in self._timed[ends] + self._untimed[ends])

    def _list_and_key(
        self, row: int
    ) -> tuple[list[tuple[float, bool, int]], tuple[float, bool, int]]:
        flags = self._answers.flags.cells[row]
        key = (self._answers.time.cells[row], not flags & IMPORTED, row)
        return self._timed if flags & TIMED else self._untimed, key
