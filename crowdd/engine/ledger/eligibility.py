"""Who has had which task, and who may still be asked about it."""

from collections import defaultdict
from collections.abc import Container, Mapping, Sequence
from typing import Any

import numpy as np

from crowdd import events
from crowdd.engine.ledger.answers import Answers
from crowdd.engine.ledger.changes import Changes
from crowdd.engine.ledger.part import Part, checks, handles
from crowdd.engine.ledger.roster import admit_pair
from crowdd.engine.ledger.skills import Skills
from crowdd.engine.ledger.standings import Standings
from crowdd.engine.ledger.tasks import Tasks
from crowdd.engine.ledger.workers import Workers
from crowdd.plugin import BoolArray, IntArray


class Eligibility(Part):
    """A worker has had a task after answering it, skipping it, or being sent a query on it."""

    name = "eligibility"

    def __init__(
        self,
        changes: Changes,
        tasks: Tasks,
        workers: Workers,
        answers: Answers,
        standings: Standings,
        skills: Skills,
    ) -> None:
        super().__init__()
        self._changes, self._tasks, self._workers, self._answers = changes, tasks, workers, answers
        self._standings, self._skills = standings, skills
        # The length of the task's list of workers, or -1 if anyone may be asked.
        self.listed = self.column("listed", tasks, np.int32, -1)
        # How many of those who may be asked have had the task.
        self.reached = self.column("reached", tasks, np.int32)
        self.skipped = self.column("skipped", tasks, np.bool_)
        # By task, the workers who had it and gave no answer. True means that they skipped it.
        self.unanswered: dict[int, dict[int, bool]] = {}
        self._unanswered_by: defaultdict[int, set[int]] = defaultdict(set)
        self._lists: dict[int, frozenset[int]] = {}
        self._listed_on: defaultdict[int, set[int]] = defaultdict(set)
        # When a worker first went without work, and how many workers there were then.
        self._unserved: tuple[float, int] | None = None

    @property
    def unserved_since(self) -> float | None:
        """When a worker first had no task left to take, unless another has joined since."""
        if self._unserved is None or self._unserved[1] != self._workers.size:
            return None
        return self._unserved[0]

    def eligible_workers(self, task: int, among: IntArray | None = None) -> IntArray:
        """Who may still be asked about the task, ascending.

        With among, which ascends too, it is those of them, unless the task has a list of workers.
        """
        if among is not None and task not in self._lists:
            kept = ~self._standings.unavailable(among)
            if self._skills.needs_of(task):
                kept &= self._skills.workers_for(task, among)
            had = np.fromiter(self._had(task), np.int64)
            places = among.searchsorted(had).clip(0, len(among) - 1)
            kept[places[among[places] == had]] = False
            some: IntArray = among[kept]
            return some
        mask = ~self._standings.unavailable()
        if self._skills.needs_of(task):
            mask &= self._skills.workers_for(task)
        if task in self._lists:
            left = np.array(sorted(self._lists[task] - self._had(task)), np.int64)
            eligible: IntArray = left[mask[left]]
            return eligible
        mask[self._answers.workers_on(task)] = False
        if task in self.unanswered:
            mask[list(self.unanswered[task])] = False
        return np.flatnonzero(mask)

    def unseen_tasks(self, worker: int) -> BoolArray:
        """The tasks that the worker could still be given."""
        if self._lists:
            mask: BoolArray = self.listed.values < 0
            mask[list(self._listed_on.get(worker, ()))] = True
        else:
            mask = np.ones(self._tasks.size, np.bool_)
        if self._skills.in_use:
            mask &= self._skills.tasks_for([worker])
        mask[self._answers.task.values[self._answers.of_worker(worker)]] = False
        if unanswered := self._unanswered_by.get(worker):
            mask[list(unanswered)] = False
        return mask

    def tasks_for_any(self, workers: BoolArray) -> BoolArray:
        """Leaves out the tasks for which none of these workers is skilled, or listed and left."""
        mask: BoolArray = self.listed.values < 0
        for worker, listed in self._listed_on.items():
            if workers[worker]:
                answered = self._answers.task.values[self._answers.of_worker(worker)].tolist()
                mask[list(listed.difference(answered, self._unanswered_by.get(worker, ())))] = True
        return mask & self._skills.tasks_for(workers) if self._skills.in_use else mask

    def for_anyone(self, tasks: IntArray | slice = slice(None)) -> BoolArray:
        """Which of these tasks have neither a list of workers nor needs."""
        mask: BoolArray = self.listed.values[tasks] < 0
        return mask & ~self._skills.have_needs(tasks) if self._skills.in_use else mask

    def allows(self, task: int, worker: int | None) -> bool:
        """Whether the task's list of workers and its needs allow a query for this worker."""
        return self._is_listed(task, worker) and self._skills.can_do(task, worker)

    def has_had(self, task: int, worker: int) -> bool:
        return worker in self.unanswered.get(task, ()) or self._answers.has_pair(task, worker)

    def first_unseen(self, worker: int, tasks: IntArray, count: int) -> list[int]:
        """The first so many different ones of these tasks that the worker could still be given."""
        found: list[int] = []
        for task in tasks.tolist():
            if self.allows(task, worker) and not self.has_had(task, worker):
                found += [] if task in found else [task]
                if len(found) >= count:
                    break
        return found

    def tasks_listing(self, worker: int) -> IntArray:
        """The tasks whose list of workers has this one, ascending."""
        listing = self._listed_on.get(worker, ())
        return np.sort(np.fromiter(listing, np.int64, len(listing)))

    def nobody_left(self, tasks: IntArray) -> BoolArray:
        listed = self.listed.values[tasks]
        left = np.where(listed < 0, self._workers.size, listed) - self.reached.values[tasks]
        nobody: BoolArray = left == 0
        if unavailable := self._standings.most_unavailable:
            for place in np.flatnonzero((left > 0) & (left <= unavailable)):
                nobody[place] = len(self.eligible_workers(int(tasks[place]))) == 0
        if self._skills.in_use:
            # Only a task that as many have had as could do it needs a closer look.
            places = np.flatnonzero(~nobody & self._skills.have_needs(tasks))
            able = self._skills.able_counts(tasks[places], ~self._standings.unavailable())
            nobody[places[able == 0]] = True
            doubtful = (able <= self.reached.values[tasks[places]]) | (listed[places] >= 0)
            for place in places[doubtful & (able > 0)]:
                nobody[place] = len(self.eligible_workers(int(tasks[place]))) == 0
        return nobody

    def note_answer(self, task: int, worker: int) -> None:
        """Note a worker's first answer on a task."""
        if task in self.unanswered and worker in self.unanswered[task]:
            self._forget(task, worker)
        else:
            self._reach(task, worker, 1)

    def note_answers(self, tasks: IntArray, workers: IntArray) -> None:
        """The same for many at once."""
        if self.unanswered or self._lists:
            unanswered, lists = self.unanswered, self._lists
            special = np.array(
                [task in unanswered or task in lists for task in tasks.tolist()], bool
            )
            for pair in zip(tasks[special].tolist(), workers[special].tolist(), strict=True):
                self.note_answer(*pair)
            tasks = tasks[~special]
        np.add.at(self.reached.values, tasks, np.int32(1))

    def forgive_lapses(self, task: int, still_asked: Container[int | None]) -> None:
        """Let workers whose query on the task ran out be asked again."""
        for worker, skipped in list(self.unanswered.get(task, {}).items()):
            if not skipped and worker not in still_asked:
                self._forget(task, worker)
                self._reach(task, worker, -1)

    @checks(events.TaskAdd)
    def _check_list(self, event: events.TaskAdd) -> None:
        self._workers.check_names(event.workers or ())

    @handles(events.TaskAdd)
    def _take_list(self, event: events.TaskAdd, now: float) -> None:
        if event.workers is not None:
            workers = [self._workers.admit(name) for name in event.workers]
            self._restrict(self._tasks.index[event.task], workers)

    @handles(events.Skip)
    def _skip(self, event: events.Skip, now: float) -> None:
        task, worker = admit_pair(self._tasks, self._workers, event.task, event.worker)
        self.skipped.cells[task] = True
        self._note_unanswered(task, worker, skipped=True)
        self._changes.touch(task)
        self._note_unserved(now)

    @handles(events.Query)
    def _asked(self, query: events.Query, now: float) -> None:
        if query.worker is not None:
            task, worker = self._tasks.index[query.task], self._workers.index[query.worker]
            self._note_unanswered(task, worker, skipped=False)

    @handles(events.NoWork)
    def _turned_away(self, event: events.NoWork, now: float) -> None:
        if event.reason == "none_eligible" or event.benched:
            self._note_unserved(now)

    def dump(self) -> dict[str, Any]:
        return {
            **super().dump(),
            "unanswered": [[task, list(had.items())] for task, had in self.unanswered.items()],
            "lists": [[task, sorted(workers)] for task, workers in self._lists.items()],
            "unserved_since": self.unserved_since,
        }

    def restore(self, state: Mapping[str, Any]) -> None:
        super().restore(state)
        for task, had in state["unanswered"]:
            self.unanswered[task] = dict(had)
            for worker, _ in had:
                self._unanswered_by[worker].add(task)
        for task, workers in state["lists"]:
            self._restrict(task, workers)
        if state["unserved_since"] is not None:
            self._note_unserved(state["unserved_since"])

    def _restrict(self, task: int, workers: Sequence[int]) -> None:
        for worker in self._lists.get(task, ()):
            self._listed_on[worker].discard(task)
        members = self._lists[task] = frozenset(workers)
        for worker in members:
            self._listed_on[worker].add(task)
        self.listed.cells[task] = len(members)
        self.reached.cells[task] = len(members & self._had(task))

    def _is_listed(self, task: int, worker: int | None) -> bool:
        return task not in self._lists or worker in self._lists[task]

    def _had(self, task: int) -> set[int]:
        return {*self._answers.workers_on(task).tolist(), *self.unanswered.get(task, ())}

    def _note_unserved(self, now: float) -> None:
        if self.unserved_since is None:
            self._unserved = (now, self._workers.size)

    def _note_unanswered(self, task: int, worker: int, skipped: bool) -> None:
        if self._answers.has_pair(task, worker):
            return
        had = self.unanswered.setdefault(task, {})
        if worker not in had:
            self._unanswered_by[worker].add(task)
            self._reach(task, worker, 1)
        had[worker] = skipped

    def _forget(self, task: int, worker: int) -> None:
        del self.unanswered[task][worker]
        if not self.unanswered[task]:
            del self.unanswered[task]
        self._unanswered_by[worker].discard(task)

    def _reach(self, task: int, worker: int, step: int) -> None:
        if self._is_listed(task, worker):
            self.reached.cells[task] += step
