"""The last published decision on each task, and how many answers it should get."""

from collections.abc import Mapping
from typing import Any, get_args

import numpy as np

from crowdd import events
from crowdd.arrays import distinct
from crowdd.engine.ledger.answers import Answers
from crowdd.engine.ledger.order import Order
from crowdd.engine.ledger.part import Part, checks, handles, handles_runs
from crowdd.engine.ledger.records import Relabeled
from crowdd.engine.ledger.rules import Rules
from crowdd.engine.ledger.standings import Standings
from crowdd.engine.ledger.tasks import OPEN, STATUSES, UNRESOLVED, Tasks
from crowdd.engine.ledger.values import Labels
from crowdd.engine.ledger.votes import Votes
from crowdd.errors import InputError, quoted
from crowdd.plugin import BoolArray, IntArray

# A reason is stored as its place in this list, so new ones go at the end.
REASONS: tuple[events.StopReason, ...] = get_args(events.StopReason)
BY_CONFIDENCE, BY_VERIFICATION, BY_MAXIMUM, BY_BUDGET, BY_NO_WORKERS, BY_TARGET = range(6)
_REASON_NUMBERS = {reason: number for number, reason in enumerate(REASONS)}
_STATUS_NUMBERS = {status: number for number, status in enumerate(STATUSES)}
_NO_MAXIMUM = np.iinfo(np.int32).max


class Decisions(Part):
    name = "decisions"

    def __init__(
        self,
        rules: Rules,
        values: Labels,
        tasks: Tasks,
        answers: Answers,
        votes: Votes,
        standings: Standings,
        order: Order,
    ) -> None:
        super().__init__()
        self._rules, self._tasks, self._votes, self._order = rules, tasks, votes, order
        self._values, self._answers, self._standings = values, answers, standings
        self.label = self.column("label", tasks, np.int32, -1)
        self.reason = self.column("reason", tasks, np.int8)
        self.confidence = self.column("confidence", tasks, np.float64)
        self.threshold = self.column("threshold", tasks, np.float64)
        self.time = self.column("time", tasks, np.float64)
        self.votes = self.column("votes", tasks, np.int32)
        # The place in Rules.history of the stopping rule that was in force.
        self.rule = self.column("rule", tasks, np.int32)
        # The number of votes that a task.reopen asked for.
        self.requested = self.column("requested", tasks, np.int32)
        # By task, the name under which a decision was published, if its label was renamed since.
        self._former_names: dict[int, str] = {}

    def published_label(self, task: int) -> str:
        return self._former_names.get(task) or self._values.text(self.label.cells[task])

    def renamed(self, tasks: IntArray) -> BoolArray | bool:
        """Which of these tasks were last published under a label's former name."""
        former = self._former_names
        return bool(former) and np.array([task in former for task in tasks.tolist()], np.bool_)

    def answer_bounds(self, tasks: IntArray) -> tuple[IntArray, IntArray]:
        """The fewest and the most answers that each task should get."""
        requested, rule = self.requested.values[tasks], self._rules.stopping
        least: IntArray | int = rule.min_answers
        most: IntArray | int = rule.max_answers or _NO_MAXIMUM
        if self._order.active:
            least, most = self._order.answer_bounds(tasks)
        return np.maximum(requested, least), np.maximum(
            requested, most + self._guesses(tasks, most)
        )

    @property
    def models_may_stand_in(self) -> bool:
        """Whether predictions may close a task that has fewer answers than the default least."""
        return self._rules.settings.min_answers is None and not self._order.active

    def cut_short(self) -> BoolArray:
        """The tasks that closed for want of budget or workers."""
        mask: BoolArray = self._tasks.status.values == UNRESOLVED
        mask &= self.reason.values != BY_MAXIMUM
        return mask

    def _guesses(self, tasks: IntArray, most: IntArray | int) -> IntArray | int:
        """The votes on each task that are worth nothing, which its maximum does not count."""
        if not self._standings.has_guesses or not self._rules.settings.screening:
            return 0
        guesses, answers = np.zeros(len(tasks), np.int64), self._answers
        # They are looked up only where they can matter.
        votes = self._votes.per_task.values[tasks]
        full = (votes + self._rules.kind.queries_per_task > most) & (most > 0)
        if full.any():
            ascending = distinct(tasks[full], self._tasks.size)
            rows = answers.of_tasks(ascending)
            rows = rows[self._standings.guessed(rows) & self._votes.counting(rows)]
            counts = np.bincount(
                ascending.searchsorted(answers.task.values[rows]), None, len(ascending)
            )
            guesses[full] = counts[ascending.searchsorted(tasks[full])]
        return guesses

    @checks(events.TaskReopen)
    def _check_request(self, event: events.TaskReopen) -> None:
        task = self._tasks.index.get(event.task)
        if task is None or not self._tasks.present.cells[task]:
            raise InputError(f"there is no task {quoted(event.task)} to reopen")
        if self._tasks.truth.cells[task] >= 0:
            raise InputError(
                f"task {quoted(event.task)} is verified; send verification.retract first"
            )

    @handles(events.TaskReopen)
    def _request_an_answer(self, event: events.TaskReopen, now: float) -> None:
        task = self._tasks.index[event.task]
        self.requested.cells[task] = self._votes.per_task.cells[task] + 1

    @handles(events.TaskReopened)
    def _reopened(self, event: events.TaskReopened, now: float) -> None:
        task = self._tasks.index[event.task]
        self._tasks.set_status(task, OPEN)
        self._former_names.pop(task, None)

    @handles(events.Certificate)
    def _certified(self, certificate: events.Certificate, now: float) -> None:
        self._order.note_certificate(certificate, self.label.values)

    @handles_runs(events.TaskDecided)
    def _decided(self, decisions: list[events.TaskDecided], now: float) -> None:
        rules, index = self._rules, self._tasks.index
        labels: dict[str, tuple[int, float]] = {}  # By text, with their thresholds.
        chosen: dict[int, tuple[int, float]] = {}
        latest: dict[int, events.TaskDecided] = {}
        for decision in decisions:
            if decision.value is not None or decision.label not in labels:
                label = self._values.admit(rules.kind.checked(decision.label, decision.value))
                labels[decision.label] = label, rules.threshold_of(label)
            task = index[decision.task]
            latest[task], chosen[task] = decision, labels[decision.label]
        for task in latest.keys() & self._former_names.keys():
            del self._former_names[task]
        tasks, kept = np.fromiter(latest, np.int64, len(latest)), latest.values()
        self._tasks.set_statuses(tasks, [_STATUS_NUMBERS[each.status] for each in kept])
        self.label.values[tasks], self.threshold.values[tasks] = zip(*chosen.values(), strict=True)
        self.reason.values[tasks] = [_REASON_NUMBERS[each.reason] for each in kept]
        self.confidence.values[tasks] = [each.confidence for each in kept]
        self.votes.values[tasks] = [each.answers for each in kept]
        self.time.values[tasks], self.rule.values[tasks] = now, len(rules.history) - 1

    @handles(Relabeled)
    def _relabeled(self, change: Relabeled, now: float) -> None:
        closed = np.flatnonzero(self._tasks.status.values != OPEN).tolist()
        published = [change.earlier_names[self.label.cells[task]] for task in closed]
        former = dict(zip(closed, published, strict=True)) | self._former_names
        self.label.values[:] = change.labels(self.label.values)
        names, labels = self._rules.settings.labels, self.label.cells
        self._former_names = {t: name for t, name in former.items() if name != names[labels[t]]}

    def dump(self) -> dict[str, Any]:
        return {**super().dump(), "former_names": sorted(self._former_names.items())}

    def restore(self, state: Mapping[str, Any]) -> None:
        super().restore(state)
        self._former_names = dict(state.get("former_names", ()))
