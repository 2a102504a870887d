"""The tasks of a project: which there are, their status, and their truth where it is known."""

from collections.abc import Mapping, Sequence
from typing import Any, get_args

import numpy as np

from crowdd import events, limits
from crowdd.arrays import distinct
from crowdd.engine.ledger.changes import Changes
from crowdd.engine.ledger.part import checks, handles
from crowdd.engine.ledger.progress import Progress
from crowdd.engine.ledger.records import Relabeled, SettingsChanged
from crowdd.engine.ledger.roster import Roster
from crowdd.engine.ledger.rules import Rules
from crowdd.plugin import BoolArray, IntArray

STATUSES: tuple[events.Status, ...] = get_args(events.Status)
OPEN, DECIDED, VERIFIED, UNRESOLVED = range(4)


class Tasks(Roster):
    """The present tasks are the deliverables.

    A task is absent if it was removed, is a control task, or all that told of it was retracted.
    """

    name = "tasks"

    def __init__(self, rules: Rules, changes: Changes, progress: Progress) -> None:
        super().__init__()
        self._rules, self._changes, self._progress = rules, changes, progress
        self.present = self.column("present", self, np.bool_)
        # A declared task was named by more than an answer, so it stays without any.
        self.declared = self.column("declared", self, np.bool_)
        self.removed = self.column("removed", self, np.bool_)
        self.control = self.column("control", self, np.bool_)
        # Standing answers, those of excluded workers included.
        self.standing = self.column("standing", self, np.int32)
        # The ledger's version at the task's last change.
        self.changed_at = self.column("changed_at", self, np.int64)
        self.truth = self.column("truth", self, np.int32, -1)
        # The truth of a task that is present or a control task in use, and -1 otherwise.
        self.verified = self.column("verified", self, np.int32, -1)
        self.status = self.column("status", self, np.int8)
        self.by_status = [0] * len(STATUSES)  # It counts present tasks only.

    @property
    def count(self) -> int:
        return sum(self.by_status)

    @property
    def most(self) -> int:
        return min(limits.TASKS, limits.CELLS // len(self._rules.thresholds))

    def open_mask(self) -> BoolArray:
        mask: BoolArray = self.present.values & (self.status.values == OPEN)
        return mask

    def sides(self, task: int) -> tuple[int, ...]:
        """The two items of a comparison. Any other task has none."""
        return ()

    def answered_on(self, task: int) -> IntArray:
        """The tasks whose answers tell of this one, ascending."""
        return np.array([task])

    def note_change(self, task: int) -> None:
        """The belief must follow a change of this task."""
        self.changed_at.cells[task] = self._changes.count()
        self._changes.touch(task)

    def note_changes(self, tasks: IntArray, counts: IntArray) -> None:
        """The same for many in turn, each so many times."""
        np.maximum.at(self.changed_at.values, tasks, self._changes.version + counts.cumsum())
        self._changes.count(int(counts.sum()))
        self._changes.touch_all(distinct(tasks, self.size).tolist())

    def declare(self, task: int) -> None:
        self.declared.cells[task] = True
        self._review_presence(task)

    def declare_all(self, tasks: IntArray) -> None:
        """For tasks that were not removed."""
        self.declared.values[tasks] = True
        self._make_present(tasks)

    def add_fixed_tasks(self) -> None:
        for name in self._rules.kind.fixed_tasks:
            if name not in self.index:
                self.declare(self._add(name))

    def set_removed(self, task: int, removed: bool) -> None:
        self.removed.cells[task] = removed
        self._review_presence(task)

    def set_control(self, task: int, control: bool) -> None:
        self.control.cells[task] = control
        self._review_presence(task)

    def set_status(self, task: int, status: int) -> None:
        if self.present.cells[task]:
            self.by_status[self.status.cells[task]] -= 1
            self.by_status[status] += 1
        self.status.cells[task] = status

    def set_statuses(self, tasks: IntArray, statuses: Sequence[int]) -> None:
        """The same for many, each named once."""
        present = tasks[self.present.values[tasks]]
        self._count_statuses(present, -1)
        self.status.values[tasks] = statuses
        self._count_statuses(present)

    def set_truth(self, task: int, label: int) -> None:
        """Set a task's truth, or with -1 take it away."""
        if self.truth.cells[task] != label:
            self.truth.cells[task] = label
            self.note_change(task)
            self._changes.mark_as_truth()
        self._review_presence(task)

    def count_standing(self, task: int, step: int) -> None:
        self.standing.cells[task] += step
        if step < 0 or not self.present.cells[task]:
            self._review_presence(task)

    def count_all_standing(self, tasks: IntArray) -> None:
        """One more for each entry, on tasks that were not removed."""
        np.add.at(self.standing.values, tasks, np.int32(1))
        self._make_present(tasks)

    @checks(events.TaskAdd)
    def _check_addition(self, event: events.TaskAdd) -> None:
        self.check_names([event.task])

    @checks(events.TaskRemove)
    def _check_removal(self, event: events.TaskRemove) -> None:
        self._rules.kind.check_task_removal()

    @handles(events.TaskAdd, events.TaskReopen)
    def _named(self, event: events.TaskAdd | events.TaskReopen, now: float) -> None:
        self.declare(self.admit(event.task))

    @handles(events.Query)
    def _asked_about(self, query: events.Query, now: float) -> None:
        self.declared.cells[self.index[query.task]] = True

    @handles(SettingsChanged)
    def _settings_changed(self, change: SettingsChanged, now: float) -> None:
        self.add_fixed_tasks()

    @handles(Relabeled)
    def _relabeled(self, change: Relabeled, now: float) -> None:
        for column in (self.truth, self.verified):
            column.values[:] = change.labels(column.values)

    def restore(self, state: Mapping[str, Any]) -> None:
        super().restore(state)
        self._count_statuses(self.present.values)

    def _check_new(self, names: list[str]) -> None:
        self._rules.kind.check_new_task(names[0])
        super()._check_new(names)

    def _added(self, row: int) -> None:
        self.note_change(row)

    def _review_presence(self, task: int) -> None:
        self._changes.touch(task)
        known = self.declared.cells[task] or self.standing.cells[task] > 0
        in_use = known and not self.removed.cells[task]
        self.verified.cells[task] = self.truth.cells[task] if in_use else -1
        present = in_use and not self.control.cells[task]
        if present != self.present.cells[task]:
            self.present.cells[task] = present
            self.by_status[self.status.cells[task]] += 1 if present else -1
            if present:
                self._progress.resume()

    def _make_present(self, tasks: IntArray) -> None:
        if len(absent := tasks[~(self.present.values[tasks] | self.control.values[tasks])]):
            absent = distinct(absent, self.size)
            self.present.values[absent] = True
            self.verified.values[absent] = self.truth.values[absent]
            self._count_statuses(absent)
            self._progress.resume()

    def _count_statuses(self, tasks: IntArray | BoolArray, step: int = 1) -> None:
        for status, count in enumerate(np.bincount(self.status.values[tasks]).tolist()):
            self.by_status[status] += step * count
