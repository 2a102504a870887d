"""The tasks of a project that ranks items: the items, and the comparisons between them.

Only items are present, so they are what is decided and delivered. Queries, answers and truths
belong to comparisons. A comparison's name says all about it, so nothing more is stored.
"""

from collections import defaultdict
from collections.abc import Callable, Sequence
from itertools import count

import numpy as np

from crowdd import events
from crowdd.engine.ledger.changes import Changes
from crowdd.engine.ledger.eligibility import Eligibility
from crowdd.engine.ledger.progress import Progress
from crowdd.engine.ledger.rules import Rules
from crowdd.engine.ledger.tables import Column
from crowdd.engine.ledger.tasks import Tasks
from crowdd.errors import InputError
from crowdd.kinds.comparisons import Comparison, check_item, comparison_named
from crowdd.plugin import BoolArray, Comparisons, IntArray


class Items(Tasks):
    def __init__(self, rules: Rules, changes: Changes, progress: Progress) -> None:
        super().__init__(rules, changes, progress)
        # The columns that plugin.Comparisons describes.
        self.left, self.right = Column(self, np.int32, -1), Column(self, np.int32, -1)
        self._question, self._repeat = Column(self, np.int32, -1), Column(self, np.int32)
        self.by_occasion: defaultdict[str, list[int]] = defaultdict(list)  # By the platform's id.

    def sides(self, task: int) -> tuple[int, ...]:
        left = self.left.cells[task]
        return () if left < 0 else (left, self.right.cells[task])

    def answered_on(self, task: int) -> IntArray:
        if self.sides(task):
            return np.array([task])
        return np.flatnonzero((self.left.values == task) | (self.right.values == task))

    def comparisons(self, eligibility: Eligibility) -> Comparisons:
        def have_met(one: int, other: int, worker: int | None) -> bool:
            first = Comparison(self.names[one], self.names[other], 1)
            rows = [self.index.get(each.name) for each in (first, first.mirrored)]
            return any(
                row is not None and (worker is None or eligibility.has_had(row, worker))
                for row in rows
            )

        sides, occasions = (
            (self.left.view, self.right.view),
            (self._question.view, self._repeat.view),
        )
        return Comparisons(self.present.view, *sides, *occasions, have_met)

    def open_mask(self) -> BoolArray:
        """A lone item waits for another."""
        return super().open_mask() if self.count > 1 else np.zeros(self.size, np.bool_)

    def first_free(self, left: str, right: str, is_taken: Callable[[int], bool]) -> Comparison:
        """A numbered comparison whose row is not taken. The taken ones mostly come first."""

        def taken(number: int) -> bool:
            row = self.index.get(Comparison(left, right, number).name)
            return row is not None and is_taken(row)

        high = next(2**power for power in count() if not taken(2**power))
        low = high // 2
        while high - low > 1:
            middle = (low + high) // 2
            low, high = (middle, high) if taken(middle) else (low, middle)
        return Comparison(left, right, high)

    def add_names(self, names: Sequence[str]) -> None:
        start = self.size
        super().add_names(names)
        found = {row: each for row, each in enumerate(map(comparison_named, names), start) if each}
        items = dict.fromkeys(item for each in found.values() for item in each[:2])
        super().add_names([item for item in items if item not in self.index])
        for row, comparison in found.items():
            self._link(row, comparison)

    def _check_addition(self, event: events.TaskAdd) -> None:
        check_item(event.task)
        if event.workers is not None or event.needs:
            raise InputError("an item takes no `workers` or `needs`: any two may be compared")
        super()._check_addition(event)

    def _check_new(self, names: list[str]) -> None:
        items = []
        for name in names:
            if comparison := comparison_named(name):
                comparison.check()
                items += [item for item in comparison[:2] if item not in self.index]
        super()._check_new(names + items)

    def _asked_about(self, query: events.Query, now: float) -> None:
        if query.task not in self.index:
            self._add(query.task)
        for item in self.sides(self.index[query.task]):
            self.declared.cells[item] = True

    def _added(self, row: int) -> None:
        super()._added(row)
        if comparison := comparison_named(self.names[row]):
            for item in comparison[:2]:
                if item not in self.index:
                    self._add(item)
            self._link(row, comparison)
            self.removed.cells[row] = any(self.removed.cells[item] for item in self.sides(row))

    def _link(self, row: int, comparison: Comparison) -> None:
        left, right, occasion = comparison
        self.left.cells[row], self.right.cells[row] = self.index[left], self.index[right]
        self._question.cells[row] = min(row, self.index.get(comparison.mirrored.name, row))
        if isinstance(occasion, str):
            self.by_occasion[occasion].append(row)
        else:
            self._repeat.cells[row] = occasion

    def declare(self, task: int) -> None:
        for each in (*self.sides(task), task):
            super().declare(each)

    def count_standing(self, task: int, step: int) -> None:
        for each in (*self.sides(task), task):
            super().count_standing(each, step)

    def count_all_standing(self, tasks: IntArray) -> None:
        left, right = self.left.values[tasks], self.right.values[tasks]
        super().count_all_standing(np.concatenate([tasks, left, right]))

    def _review_presence(self, task: int) -> None:
        if not self.sides(task):
            super()._review_presence(task)
            return
        self._changes.touch(task)
        self.verified.cells[task] = -1 if self.removed.cells[task] else self.truth.cells[task]

    def _make_present(self, tasks: IntArray) -> None:
        super()._make_present(tasks[self.left.values[tasks] < 0])
