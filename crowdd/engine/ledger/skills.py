"""What tasks need and what workers can do. A worker may have a task only with all that it needs."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from crowdd import events
from crowdd.engine.ledger.changes import Changes
from crowdd.engine.ledger.part import Part, handles
from crowdd.engine.ledger.tables import Column, Table
from crowdd.engine.ledger.tasks import Tasks
from crowdd.engine.ledger.workers import Workers
from crowdd.plugin import BoolArray, IntArray


class _SkillSets:
    """Distinct sets of skills by number, since few serve many rows. Number 0 is the empty one."""

    def __init__(self) -> None:
        self.sets: list[frozenset[str]] = []
        self._numbers: dict[frozenset[str], int] = {}
        self._skills: dict[str, int] = {}
        self._members = Table()
        self._set, self._skill = Column(self._members, np.int64), Column(self._members, np.int64)
        self.number_of(())

    def number_of(self, skills: Iterable[str]) -> int:
        if (wanted := frozenset(skills)) not in self._numbers:
            self._numbers[wanted] = len(self.sets)
            for skill in wanted:
                member = self._members.append()
                self._set.cells[member] = len(self.sets)
                self._skill.cells[member] = self._skills.setdefault(skill, len(self._skills))
            self.sets.append(wanted)
        return self._numbers[wanted]

    def within(self, skills: frozenset[str]) -> BoolArray:
        """(sets,): which hold nothing but these skills."""
        mask: BoolArray = self._count(~self._among(skills)) == 0
        return mask

    def covering(self, skills: frozenset[str]) -> BoolArray:
        """(sets,): which hold all of these skills."""
        mask: BoolArray = self._count(self._among(skills)) == len(skills)
        return mask

    def dump(self) -> list[list[str]]:
        return [sorted(each) for each in self.sets]

    def _among(self, skills: frozenset[str]) -> BoolArray:
        mask = np.zeros(len(self._skills), np.bool_)
        mask[[self._skills[skill] for skill in skills if skill in self._skills]] = True
        return mask

    def _count(self, skills: BoolArray) -> IntArray:
        return np.bincount(self._set.values[skills[self._skill.values]], minlength=len(self.sets))


class Skills(Part):
    """Until some task needs a skill, in_use is False and the masks must not be asked for."""

    name = "skills"

    def __init__(self, changes: Changes, tasks: Tasks, workers: Workers) -> None:
        super().__init__()
        self._changes, self._tasks, self._workers = changes, tasks, workers
        self._needed, self._offered = _SkillSets(), _SkillSets()
        self._of_worker = self.column("of_worker", workers, np.int32)
        self.in_use = False
        self.losses = 0  # It counts the times that a worker lost a skill. It is not stored.
        self._revision = 0
        self._unmet: tuple[tuple[int, bytes], IntArray] | None = None

    def needs_of(self, task: int) -> frozenset[str]:
        return self._needed.sets[self._of_task.cells[task] if self.in_use else 0]

    def can_do(self, task: int, worker: int | None) -> bool:
        """A worker of None, who stands for anyone, has no skill."""
        has = self._offered.sets[0 if worker is None else self._of_worker.cells[worker]]
        return self.needs_of(task) <= has

    def have_needs(self, tasks: IntArray | slice) -> BoolArray:
        mask: BoolArray = self._of_task.values[tasks] > 0
        return mask

    def workers_for(self, task: int, among: IntArray | slice = slice(None)) -> BoolArray:
        mask: BoolArray = self._offered.covering(self.needs_of(task))[self._of_worker.values[among]]
        return mask

    def tasks_for(self, workers: IntArray | BoolArray | list[int]) -> BoolArray:
        """The tasks that at least one of these workers can do."""
        return self._met_by(workers).take(self._of_task.values, mode="clip")

    def able_counts(self, tasks: IntArray, workers: BoolArray) -> IntArray:
        """For each of these tasks, how many of these workers can do it."""
        _, firsts, places = np.unique(self._of_task.values[tasks], True, True)
        counts = [np.count_nonzero(self.workers_for(task) & workers) for task in tasks[firsts]]
        return np.array(counts, np.int64)[places]

    def beyond(self, workers: BoolArray) -> IntArray:
        """The tasks that need something, and that none of these workers can do."""
        key = (self._revision, workers.tobytes())
        if self._unmet is None or self._unmet[0] != key:
            unmet = ~self._met_by(workers)
            unmet[0] = False
            tasks = np.flatnonzero(unmet[self._of_task.values] if unmet.any() else ())
            self._unmet = (key, tasks)
        return self._unmet[1]

    @handles(events.TaskAdd)
    def _set_needs(self, event: events.TaskAdd, now: float) -> None:
        if event.needs is not None and (event.needs or self.in_use):
            self._start()
            self._of_task.cells[self._tasks.index[event.task]] = self._needed.number_of(event.needs)
            self._revision += 1

    @handles(events.WorkerAdd)
    def _set_skills(self, event: events.WorkerAdd, now: float) -> None:
        if event.skills is not None:
            worker = self._workers.index[event.worker]
            self.losses += not self._offered.sets[self._of_worker.cells[worker]] <= {*event.skills}
            self._of_worker.cells[worker] = self._offered.number_of(event.skills)
            self._revision += 1
            self._changes.note_workers()

    def dump(self) -> dict[str, Any]:
        return {**super().dump(), "needed": self._needed.dump(), "offered": self._offered.dump()}

    def restore(self, state: Mapping[str, Any]) -> None:
        if "of_task" in state:
            self._start()
        super().restore(state)
        for sets, stored in ((self._needed, state["needed"]), (self._offered, state["offered"])):
            for skills in stored:
                sets.number_of(skills)

    def _start(self) -> None:
        if not self.in_use:
            self.in_use = True
            # As 64 bits, because numpy would convert any narrower index at each request.
            self._of_task = self.column("of_task", self._tasks, np.int64)

    def _met_by(self, workers: IntArray | BoolArray | list[int]) -> BoolArray:
        met = np.zeros(len(self._needed.sets), np.bool_)
        for number in np.unique(self._of_worker.values[workers]).tolist():
            met |= self._needed.within(self._offered.sets[number])
        return met
