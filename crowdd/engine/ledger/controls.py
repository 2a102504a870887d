"""Control tasks: their truth comes with them, so that an answer on one shows a worker's skill."""

import numpy as np

from crowdd import events
from crowdd.engine.ledger.ignored_fields import IgnoredFields
from crowdd.engine.ledger.part import Part, handles
from crowdd.engine.ledger.rules import Rules
from crowdd.engine.ledger.tasks import Tasks
from crowdd.engine.ledger.values import Labels
from crowdd.engine.ledger.verifications import Verifications
from crowdd.errors import InputError
from crowdd.plugin import IntArray


class Controls(Part):
    """Tasks keeps the flag, since a control task is never present among the deliverables."""

    name = "controls"

    def __init__(
        self,
        rules: Rules,
        values: Labels,
        tasks: Tasks,
        verifications: Verifications,
        ignored: IgnoredFields,
    ) -> None:
        super().__init__()
        self._rules, self._tasks, self._verifications = rules, tasks, verifications
        self._values, self._ignored = values, ignored
        self._in_use: IntArray | None = None

    @property
    def in_use(self) -> IntArray:
        """The control tasks that were not removed, ascending."""
        if self._in_use is None:
            self._in_use = np.flatnonzero(self._tasks.control.values & ~self._tasks.removed.values)
        return self._in_use

    @handles(events.TaskAdd)
    def _take_gold(self, event: events.TaskAdd, now: float) -> None:
        if event.gold is None:
            return
        task = self._tasks.index[event.task]
        if not self._rules.kind.delivers_labels or (gold := self._number(event.gold)) is None:
            self._ignored.note(event, "gold")
            return
        self._tasks.set_control(task, True)
        self._tasks.set_truth(task, gold)
        self._verifications.withdraw_request(event.task)

    def _number(self, gold: object) -> int | None:
        text, value = (str(gold), None) if isinstance(gold, str | int) else (None, gold)
        try:
            return self._values.admit(self._values.checked(text, value))
        except InputError:
            return None

    @handles(events.VerificationRetract)
    def _lose_gold(self, event: events.VerificationRetract, now: float) -> None:
        if (task := self._tasks.index.get(event.task)) is not None:
            self._tasks.set_control(task, False)

    @handles(events.TaskAdd, events.TaskRemove, events.VerificationRetract)
    def _list_again(
        self, event: events.TaskAdd | events.TaskRemove | events.VerificationRetract, now: float
    ) -> None:
        task = self._tasks.index.get(event.task)
        retracted = isinstance(event, events.VerificationRetract)
        if task is not None and (retracted or self._tasks.control.cells[task]):
            self._in_use = None
