"""The parts that differ where items are ranked. They find the comparison that an event means.

A vote or a query on a comparison also counts for both of its items.
"""

from collections.abc import Callable, Iterable
from typing import Any, TypeVar

import numpy as np
from msgspec.structs import replace

from crowdd import events
from crowdd.engine.ledger.items import Items
from crowdd.engine.ledger.leases import Lease, Leases
from crowdd.engine.ledger.verifications import Verifications
from crowdd.engine.ledger.votes import Votes
from crowdd.errors import InputError, quoted
from crowdd.kinds.comparisons import MIRRORED, Comparison, comparison_named
from crowdd.plugin import IntArray

Verdict = TypeVar("Verdict", events.Answer, events.Verification)


class ComparisonLeases(Leases):
    _tasks: Items

    def __init__(self, *parts: Any) -> None:
        super().__init__(*parts)
        self._by_pair: dict[frozenset[int], dict[str, Lease]] = {}

    def on_pair(self, one: int, other: int, worker: int | None) -> list[Lease]:
        """The worker's queries on two items, and then those for anyone, oldest first."""
        leases = self._by_pair.get(frozenset((one, other)), {}).values()
        return [each for holder in (worker, None) for each in leases if each.worker == holder]

    def note_answer(self, task: int, worker: int, imported: bool = False) -> None:
        """A platform may reply under a task id of its own, such as that of the prompt it chose."""
        before = self.count
        super().note_answer(task, worker, imported)
        if self.count == before and not imported:
            left, right = self._tasks.sides(task)
            for lease in self.on_pair(left, right, worker)[:1]:
                self._close(lease)

    def _count(self, lease: Lease, step: int) -> None:
        super()._count(lease, step)
        pair = frozenset(self._tasks.sides(lease.task))
        for item in pair:
            self.per_task.cells[item] += step
        if step > 0:
            self._by_pair.setdefault(pair, {})[lease.id] = lease
            return
        self._changes.touch_all(pair)
        del self._by_pair[pair][lease.id]
        if not self._by_pair[pair]:
            del self._by_pair[pair]


class ComparisonVotes(Votes):
    _tasks: Items
    _leases: ComparisonLeases

    def add_firsts(self, rows: IntArray, imported: bool = False) -> None:
        tasks, answers = self._tasks, self._answers
        on = answers.task.values[rows]
        left, right = tasks.left.values[on], tasks.right.values[on]
        for task in on[left == right][:1].tolist():
            raise InputError(f"{quoted(tasks.names[task])} names no comparison of two items")
        super().add_firsts(rows, imported)
        np.add.at(self.per_task.values, np.concatenate([left, right]), np.int32(1))

    def _add(self, event: events.Answer, now: float) -> None:
        super()._add(_resolved(event, lambda *items: self._unnamed(event, *items)), now)

    def _unnamed(self, event: events.Answer, left: str, right: str) -> Comparison:
        """The one that the worker was asked, or else a new one to them. So it is never an edit."""
        tasks, worker = self._tasks, self._workers.index.get(event.worker)
        if worker is None or left not in tasks.index or right not in tasks.index:
            return Comparison(left, right, 1)
        leases = self._leases.on_pair(tasks.index[left], tasks.index[right], worker)
        asked = [each.task for each in leases if not self._answers.has_pair(each.task, worker)]
        found = None if event.imported else _shown_as([tasks.names[t] for t in asked], left, right)
        return found or tasks.first_free(
            left, right, lambda task: self._eligibility.has_had(task, worker)
        )

    def _retract(self, event: events.AnswerRetract, now: float) -> None:
        for name in _meant_by(self._tasks, None if event.answer_id else event.task):
            super()._retract(replace(event, task=name), now)

    def _remove_or_bring_back(self, event: events.TaskRemove | events.TaskAdd, now: float) -> None:
        """An item takes its comparisons along."""
        tasks = self._tasks
        item = tasks.index.get(event.task)
        if item is None or tasks.removed.cells[item] == isinstance(event, events.TaskRemove):
            return
        super()._remove_or_bring_back(event, now)
        for task in tasks.answered_on(item).tolist():
            is_gone = task == item or any(tasks.removed.cells[each] for each in tasks.sides(task))
            follow = events.TaskRemove if is_gone else events.TaskAdd
            super()._remove_or_bring_back(follow(tasks.names[task]), now)

    def _count(self, task: int, worker: int, step: int) -> None:
        super()._count(task, worker, step)
        for item in self._tasks.sides(task):
            self.per_task.cells[item] += step
            self._changes.touch(item)


class ComparisonVerifications(Verifications):
    _tasks: Items

    def unverified(self) -> IntArray:
        """The comparisons that have answers, so that a truth also tests their workers."""
        tasks = self._tasks
        answered = (tasks.left.values >= 0) & (tasks.standing.values > 0) & ~tasks.removed.values
        return np.flatnonzero(answered & (tasks.truth.values < 0) & ~self.unverifiable.values)

    def _verify(self, event: events.Verification, now: float) -> None:
        super()._verify(_resolved(event, self._unnamed), now)

    def _unnamed(self, left: str, right: str) -> Comparison:
        tasks = self._tasks
        return _shown_as(self.requests, left, right) or tasks.first_free(
            left, right, lambda task: tasks.truth.cells[task] >= 0
        )

    def _retract(self, event: events.VerificationRetract, now: float) -> None:
        for name in _meant_by(self._tasks, event.task):
            super()._retract(replace(event, task=name), now)

    def _task_removed(self, event: events.TaskRemove, now: float) -> None:
        tasks = self._tasks
        for name in [name for name in self.requests if tasks.removed.cells[tasks.index[name]]]:
            self.withdraw_request(name)


def _resolved(event: Verdict, unnamed: Callable[[str, str], Comparison]) -> Verdict:
    """The event with its comparison's name as the task, and the outcome as the value."""
    held, left, right = comparison_named(event.task), event.left, event.right
    if held and left is None and right is None:
        left, right, _ = held
    if left is None or right is None:
        raise InputError("it needs the two items as `left` and `right`, or the `task` of a query")
    shown = Comparison(left, right, 1 if held or event.task == events.NO_TASK else event.task)
    shown.check()
    outcome = shown.outcome(event.label, event.value)
    held = held or (unnamed(left, right) if event.task == events.NO_TASK else shown)
    if {left, right} != {held.left, held.right}:
        raise InputError(f"task {quoted(event.task)} is not about its `left` and `right`")
    outcome = outcome if held.left == left else MIRRORED[outcome]
    return replace(event, task=held.name, label=None, value=outcome)


def _shown_as(names: Iterable[str], left: str, right: str) -> Comparison | None:
    """The first of these comparisons with the items on these sides, or else on the other ones."""
    found = list(filter(None, map(comparison_named, names)))
    orders = ((left, right), (right, left))
    return next((each for order in orders for each in found if each[:2] == order), None)


def _meant_by(tasks: Items, name: Any) -> list[Any]:
    """A task id of the platform's own stands for all the comparisons that were sent under it."""
    return [tasks.names[task] for task in tasks.by_occasion.get(name, ())] or [name]
