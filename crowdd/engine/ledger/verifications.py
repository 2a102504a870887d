"""What an expert was asked and has said, and the random audits."""

from collections.abc import Mapping
from typing import Any

import msgspec
import numpy as np

from crowdd import events
from crowdd.engine.ledger.part import Part, checks, handles
from crowdd.engine.ledger.records import Checkpoint, Relabeled, SettingsChanged
from crowdd.engine.ledger.rules import Rules
from crowdd.engine.ledger.tables import Column
from crowdd.engine.ledger.tasks import Tasks
from crowdd.engine.ledger.values import Labels
from crowdd.errors import InputError, quoted
from crowdd.plugin import IntArray

_NONE, _TARGETED, _AUDIT = range(3)


class Verifications(Part):
    name = "verifications"

    def __init__(self, rules: Rules, values: Labels, tasks: Tasks) -> None:
        super().__init__()
        self._rules, self._values, self._tasks = rules, values, tasks
        self.unverifiable = self.column("unverifiable", tasks, np.bool_)
        # The kind of request that the task's truth or skip answered, for an undo to make again.
        self._answered = self.column("answered_request", tasks, np.int8)
        self.drawn = Column(tasks, np.bool_)  # Whether the task is in some checkpoint.
        self.requests: dict[str, events.VerificationRequest] = {}  # By task, oldest first.
        self.targeted = 0  # Requested verifications that came, audits aside.
        self.audited = 0
        self.audits_drawn = 0
        self.checkpoints: list[Checkpoint] = []
        # The truths of a user's own audit wait here until a checkpoint has the labels to score.
        self.unscored_audits: dict[str, int] = {}

    @property
    def spent(self) -> int:
        return self.targeted + self.audited

    @property
    def budget(self) -> int:
        return self._rules.settings.verifications_allowed(self._tasks.count)

    def unverified(self) -> IntArray:
        """The tasks that an expert could be asked about."""
        tasks = self._tasks
        return np.flatnonzero(
            tasks.present.values & (tasks.truth.values < 0) & ~self.unverifiable.values
        )

    def truths_of(self, checkpoint: Checkpoint) -> IntArray:
        """The truth of each audited task, or -1."""
        tasks = self._tasks
        truths: IntArray = tasks.truth.values[[tasks.index[name] for name in checkpoint.tasks]]
        return truths

    def withdraw_request(self, task: str) -> None:
        self._close_request(task, is_answered=False)

    def keep_requests(self, most: float) -> None:
        """Withdraw the newest requests until no more than so many are out."""
        while len(self.requests) > max(most, 0):
            self.requests.popitem()

    def is_skipped(self, name: str) -> bool:
        return bool(self.unverifiable.cells[self._tasks.index[name]])

    def make_room_for(self, task: str, most: float) -> None:
        """The same, but the request for this task stays, and so do the audits."""
        others = [name for name, each in self.requests.items() if not each.audit and name != task]
        while others and len(self.requests) > most:
            del self.requests[others.pop()]

    def _close_request(self, name: str, is_answered: bool) -> events.VerificationRequest | None:
        request = self.requests.pop(name, None)
        if (task := self._tasks.index.get(name)) is not None:
            kind = _NONE if request is None else _AUDIT if request.audit else _TARGETED
            self._answered.cells[task] = kind if is_answered else _NONE
        return request

    @handles(events.Verification)
    def _verify(self, event: events.Verification, now: float) -> None:
        stored, tasks = self._values.checked(event.label, event.value), self._tasks
        task = tasks.admit(event.task)
        label = self._values.admit(stored)
        request = self._close_request(event.task, is_answered=True)
        if request is not None:
            self.audited += request.audit
            self.targeted += not request.audit
        tasks.declare(task)
        # A user's own audit keeps the tasks that were also requested, which are the hard ones.
        is_new = not (request and request.audit) and tasks.truth.cells[task] < 0
        is_audit = event.audit and self._rules.kind.delivers_labels
        if (is_new and is_audit) or event.task in self.unscored_audits:
            self.unscored_audits[event.task] = label
        else:
            tasks.set_truth(task, label)

    @handles(events.VerificationRetract)
    def _retract(self, event: events.VerificationRetract, now: float) -> None:
        self.unscored_audits.pop(event.task, None)
        if (task := self._tasks.index.get(event.task)) is not None:
            self._tasks.set_truth(task, -1)
            self._answered.cells[task] = _NONE

    @handles(events.VerificationSkip)
    def _skip(self, event: events.VerificationSkip, now: float) -> None:
        task = self._tasks.admit(event.task)
        self.unverifiable.cells[task] = True
        self._close_request(event.task, is_answered=True)

    @checks(events.VerificationUndo)
    def _has_reply(self, event: events.VerificationUndo) -> None:
        task = self._tasks.index.get(event.task)
        if task is None or not self._answered.cells[task] or self._tasks.removed.cells[task]:
            raise InputError(
                f"the last event about the truth of task {quoted(event.task)} was no reply to a "
                "request, so there is nothing to undo"
            )

    @handles(events.VerificationUndo)
    def _undo(self, event: events.VerificationUndo, now: float) -> None:
        """The request is open again, so the plan waits for it and draws nothing in its place."""
        task = self._tasks.index[event.task]
        audit = self._answered.cells[task] == _AUDIT
        if not self.unverifiable.cells[task]:
            self.audited -= audit
            self.targeted -= not audit
        self.unverifiable.cells[task] = False
        self._answered.cells[task] = _NONE
        self.unscored_audits.pop(event.task, None)
        self._tasks.set_truth(task, -1)
        # It has expired already, so the next step publishes it.
        self.requests[event.task] = events.VerificationRequest("", event.task, audit, now)

    @handles(events.TaskRemove)
    def _task_removed(self, event: events.TaskRemove, now: float) -> None:
        self.withdraw_request(event.task)

    @handles(SettingsChanged)
    def _drop_unaffordable(self, change: SettingsChanged, now: float) -> None:
        self.keep_requests(self.budget - self.spent)

    @handles(events.VerificationRequest)
    def _requested(self, request: events.VerificationRequest, now: float) -> None:
        self.audits_drawn += request.audit and request.task not in self.requests
        self.requests[request.task] = request

    @handles(Checkpoint)
    def _scored(self, checkpoint: Checkpoint, now: float) -> None:
        self._add_checkpoint(checkpoint)
        for name in checkpoint.tasks:
            if name in self.unscored_audits:
                self._tasks.set_truth(self._tasks.index[name], self.unscored_audits.pop(name))

    @handles(Relabeled)
    def _relabeled(self, change: Relabeled, now: float) -> None:
        new_index = change.new_index.tolist()
        self.unscored_audits = {task: new_index[old] for task, old in self.unscored_audits.items()}
        self.checkpoints = [
            msgspec.structs.replace(
                each,
                labels=[new_index[old] for old in each.labels],
                packed_probabilities=change.probabilities(each.probabilities)
                .astype("<f8")
                .tobytes(),
            )
            for each in self.checkpoints
        ]

    def dump(self) -> dict[str, Any]:
        return {
            **super().dump(),
            "requests": msgspec.to_builtins(self.requests),
            "targeted": self.targeted,
            "audited": self.audited,
            "audits_drawn": self.audits_drawn,
            "checkpoints": msgspec.to_builtins(self.checkpoints, builtin_types=[bytes]),
            "unscored_audits": self.unscored_audits,
        }

    def restore(self, state: Mapping[str, Any]) -> None:
        super().restore(state)
        self.requests = msgspec.convert(state["requests"], dict[str, events.VerificationRequest])
        self.targeted, self.audited = state["targeted"], state["audited"]
        self.audits_drawn = state["audits_drawn"]
        for checkpoint in msgspec.convert(state["checkpoints"], list[Checkpoint]):
            self._add_checkpoint(checkpoint)
        self.unscored_audits = dict(state["unscored_audits"])

    def _add_checkpoint(self, checkpoint: Checkpoint) -> None:
        self.checkpoints.append(checkpoint)
        self.drawn.values[[self._tasks.index[name] for name in checkpoint.tasks]] = True
