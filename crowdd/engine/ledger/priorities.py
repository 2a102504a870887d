"""Which tasks are urgent."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from crowdd import events
from crowdd.engine.ledger.part import Part, handles
from crowdd.engine.ledger.tables import Column
from crowdd.engine.ledger.tasks import Tasks
from crowdd.plugin import BoolArray, FloatArray, IntArray

_BLOCK = 1_024
_SIGN = np.uint32(2**31)


class Priorities(Part):
    """It takes no room until some task has a priority."""

    name = "priorities"

    def __init__(self, tasks: Tasks) -> None:
        super().__init__()
        self._tasks = tasks
        self.in_use = False
        self._keys_are_exact = True  # No two different priorities share a key.

    def of(self, task: int) -> float:
        return float(self._priority.cells[task]) if self.in_use else 0.0

    def highest(self, tasks: IntArray | list[int]) -> float:
        return float(self._priority.values[tasks].max()) if self.in_use else 0.0

    def most_urgent(self, allowed: BoolArray, count: int) -> BoolArray:
        """The allowed tasks of the highest priority.

        If those are fewer than count, it may add all those of the next priorities that fit.
        """
        keys = self._key.values * allowed
        if not len(keys):
            return allowed
        # The count most urgent tasks cannot lie below the count-th best of the blocks' maxima.
        maxima = np.sort(np.maximum.reduceat(keys, np.arange(0, len(keys), _BLOCK)))
        least = max(maxima[-count], 1) if count <= len(maxima) else 1
        urgent: BoolArray = keys >= least
        if (least == maxima[-1] and self._keys_are_exact) or np.count_nonzero(urgent) <= count:
            return urgent
        tasks = np.flatnonzero(urgent)
        priority = self._priority.values[tasks]
        if np.count_nonzero(on_top := priority == priority.max()) >= count:
            urgent[tasks[~on_top]] = False
        else:
            urgent[tasks[priority <= np.partition(priority, -count - 1)[-count - 1]]] = False
        return urgent

    @handles(events.TaskAdd)
    def _set(self, event: events.TaskAdd, now: float) -> None:
        if event.priority is not None and (event.priority or self.in_use):
            self._start()
            task, priority = self._tasks.index[event.task], float(event.priority)
            self._priority.cells[task] = priority
            self._set_keys(slice(task, task + 1))

    def restore(self, state: Mapping[str, Any]) -> None:
        if "priority" in state:
            self._start()
            super().restore(state)
            self._set_keys(slice(None))

    def _start(self) -> None:
        if not self.in_use:
            self.in_use = True
            self._priority = self.column("priority", self._tasks, np.float64)
            self._key = Column(self._tasks, np.uint32, int(_SIGN))

    def _set_keys(self, tasks: slice) -> None:
        """A key is a positive integer that orders as the priority does, and is quick to search."""
        priority: FloatArray = self._priority.values[tasks]
        rounded = priority.astype(np.float32) + np.float32(0)  # This turns -0 into 0.
        bits = rounded.view(np.uint32)
        self._key.values[tasks] = np.where(bits & _SIGN, ~bits, bits | _SIGN)
        self._keys_are_exact &= bool((rounded == priority).all())
