"""How far the facts have moved, so that a belief and the decisions can follow them."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from crowdd.engine.ledger.part import Part, handles
from crowdd.engine.ledger.records import Relabeled
from crowdd.plugin import IntArray


class Changes(Part):
    name = "changes"

    def __init__(self) -> None:
        super().__init__()
        self.version = 0  # It counts the changes that a belief must follow.
        self.revised_at = 0  # The version of the last change that was not merely a new vote.
        self.truths_at = 0  # The version of the last change of a truth or a worker's record.
        # The rest is work for the next step, and is not stored.
        self.workers_changed = False
        self._touched: set[int] = set()

    def count(self, changes: int = 1) -> int:
        """Returns the new version."""
        self.version += changes
        return self.version

    def note_revision(self) -> None:
        self.revised_at = self.count()

    def mark_as_truth(self) -> None:
        """The last change was knowledge from outside the crowd, which calls for a refit."""
        self.revised_at = self.truths_at = self.version

    def note_workers(self) -> None:
        """A worker has joined or left, which may change who can be asked about any task."""
        self.workers_changed = True

    def touch(self, task: int) -> None:
        """Have the next step judge the task again."""
        self._touched.add(task)

    def touch_all(self, tasks: Iterable[int]) -> None:
        self._touched.update(tasks)

    def touched(self) -> IntArray:
        """The tasks to judge again, ascending."""
        tasks = np.fromiter(self._touched, np.int64, len(self._touched))
        tasks.sort()
        return tasks

    def mark_as_judged(self) -> None:
        self._touched.clear()
        self.workers_changed = False

    @handles(Relabeled)
    def _relabeled(self, change: Relabeled, now: float) -> None:
        self.count()
        self.mark_as_truth()

    def dump(self) -> dict[str, Any]:
        return {"version": self.version, "revised_at": self.revised_at, "truths_at": self.truths_at}

    def restore(self, state: Mapping[str, Any]) -> None:
        self.version, self.revised_at = state["version"], state["revised_at"]
        self.truths_at = state["truths_at"]
