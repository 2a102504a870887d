"""Which answers count. Every answer comes in through here, and nothing else keeps the counts."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from crowdd import events
from crowdd.engine.ledger.answers import FIRST, IMPORTED, RETRACTED, STANDING, Answers
from crowdd.engine.ledger.changes import Changes
from crowdd.engine.ledger.eligibility import Eligibility
from crowdd.engine.ledger.event_ids import NOT_AN_ANSWER, EventIds, digest
from crowdd.engine.ledger.leases import Leases
from crowdd.engine.ledger.part import Part, handles
from crowdd.engine.ledger.records import SettingsChanged
from crowdd.engine.ledger.roster import admit_pair
from crowdd.engine.ledger.rules import Rules
from crowdd.engine.ledger.tasks import Tasks
from crowdd.engine.ledger.values import Labels
from crowdd.engine.ledger.workers import Workers
from crowdd.errors import InputError
from crowdd.plugin import BoolArray, IntArray


class Votes(Part):
    """A vote is a standing answer whose worker is not excluded and whose task is not removed."""

    name = "votes"

    def __init__(
        self,
        rules: Rules,
        values: Labels,
        changes: Changes,
        tasks: Tasks,
        workers: Workers,
        answers: Answers,
        event_ids: EventIds,
        eligibility: Eligibility,
        leases: Leases,
    ) -> None:
        super().__init__()
        self._rules, self._changes, self._tasks, self._workers = rules, changes, tasks, workers
        self._values, self._answers, self._event_ids = values, answers, event_ids
        self._eligibility, self._leases = eligibility, leases
        self.per_task = self.column("per_task", tasks, np.int32)
        self.per_worker = self.column("per_worker", workers, np.int32)
        self.count = 0
        self.spent = 0  # It counts every pair ever answered, because a retraction is no refund.
        self.retracted_at: dict[tuple[str, str], float] = {}  # By the names of task and worker.
        self._retractions = 0

    def counting(self, rows: IntArray | slice) -> BoolArray:
        """Which of these rows of the answers are votes."""
        answers, tasks, workers = self._answers, self._tasks, self._workers
        mask: BoolArray = (answers.flags.values[rows] & STANDING).view(np.bool_)
        if workers.n_excluded:
            mask &= ~workers.excluded.values[answers.worker.values[rows]]
        if tasks.count < tasks.size:
            mask &= ~tasks.removed.values[answers.task.values[rows]]
        return mask

    def add_firsts(self, rows: IntArray, imported: bool = False) -> None:
        """Count new rows at once, each a vote and its pair's first. The caller notes the change."""
        answers = self._answers
        task, worker = answers.task.values[rows], answers.worker.values[rows]
        self.spent += len(rows)
        self._leases.note_answers(task, worker, imported)
        self._eligibility.note_answers(task, worker)
        answers.flags.values[rows] |= FIRST | STANDING
        self._tasks.count_all_standing(task)
        np.add.at(self.per_task.values, task, np.int32(1))
        np.add.at(self.per_worker.values, worker, np.int32(1))
        self.count += len(rows)

    def settle_repeats(self) -> None:
        """Choose afresh the vote of each pair that has several answers."""
        for pair in self._answers.repeated_pairs():
            self._settle(*pair)

    def rename_in_retractions(self, worker: str, new_name: str | None) -> None:
        """With None, forget those that name the worker."""
        for task in [task for task, name in self.retracted_at if name == worker]:
            time = self.retracted_at.pop((task, worker))
            if new_name is not None:
                self.retracted_at[task, new_name] = time

    @handles(events.Answer)
    def _add(self, event: events.Answer, now: float) -> None:
        stored = self._values.checked(event.label, event.value)
        self._answers.check_room(1)
        task, worker = admit_pair(self._tasks, self._workers, event.task, event.worker)
        label, flags = self._values.admit(stored), 0
        if event.imported:
            flags = IMPORTED | (RETRACTED if self._was_retracted(event, task, worker, label) else 0)
        row, is_first = self._answers.add(task, worker, label, event.time, flags)
        if is_first:
            self.spent += 1
            self._leases.note_answer(task, worker, event.imported)
            self._eligibility.note_answer(task, worker)
        if is_first and not flags & RETRACTED:
            self._stand(row, task, worker, 1)
        else:
            self._settle(task, worker, challenger=row)

    @handles(events.AnswerRetract)
    def _retract(self, event: events.AnswerRetract, now: float) -> None:
        answers = self._answers
        if event.answer_id is not None:
            row = self._event_ids.row_of(digest(event.answer_id))
            if row is None or row == NOT_AN_ANSWER:
                return
            task, worker = answers.task.cells[row], answers.worker.cells[row]
            answers.history(task, worker).retract(row)
        elif event.task is not None and event.worker is not None:
            self.retracted_at[event.task, event.worker] = now
            task, worker = self._tasks.index.get(event.task), self._workers.index.get(event.worker)
            if task is None or worker is None or not answers.has_pair(task, worker):
                return
            answers.history(task, worker).retract_all()
        else:
            raise InputError("answer.retract needs answer_id, or both task and worker")
        self._retractions += 1
        self._settle(task, worker)

    @handles(events.TaskRemove, events.TaskAdd)
    def _remove_or_bring_back(self, event: events.TaskRemove | events.TaskAdd, now: float) -> None:
        task, removed = self._tasks.index.get(event.task), isinstance(event, events.TaskRemove)
        if task is not None and self._tasks.removed.cells[task] != removed:
            rows = self._answers.of_tasks([task])
            before = self.counting(rows)
            self._tasks.set_removed(task, removed)
            self._recount(rows, before)
            self._tasks.note_change(task)

    @handles(events.WorkerExclude, events.WorkerRestore)
    def _exclude_or_restore(
        self, event: events.WorkerExclude | events.WorkerRestore, now: float
    ) -> None:
        worker, excluded = self._workers.index[event.worker], type(event) is events.WorkerExclude
        if self._workers.excluded.cells[worker] != excluded:
            rows = self._answers.of_worker(worker)
            before = self.counting(rows)
            self._workers.set_excluded(worker, excluded)
            self._recount(rows, before)

    @handles(SettingsChanged)
    def _settings_changed(self, change: SettingsChanged, now: float) -> None:
        if self._rules.settings.repeats != change.earlier.repeats:
            self.settle_repeats()

    def dump(self) -> dict[str, Any]:
        return {
            **super().dump(),
            "count": self.count,
            "spent": self.spent,
            "retractions": self._retractions,
            "retracted_at": [[*pair, time] for pair, time in self.retracted_at.items()],
        }

    def restore(self, state: Mapping[str, Any]) -> None:
        super().restore(state)
        self.count, self.spent = state["count"], state["spent"]
        self._retractions = state["retractions"]
        self.retracted_at = {(task, worker): time for task, worker, time in state["retracted_at"]}

    def _was_retracted(self, event: events.Answer, task: int, worker: int, label: int) -> bool:
        """Whether an imported answer is one that the platform has since taken back."""
        retracted_at = self.retracted_at.get((event.task, event.worker))
        if retracted_at is not None:
            return event.time is None or event.time <= retracted_at
        if not self._retractions:
            return False
        return label in self._answers.history(task, worker).retracted_labels

    def _settle(self, task: int, worker: int, challenger: int | None = None) -> None:
        """Choose a pair's standing answer: among all its rows, or between it and a new row."""
        answers = self._answers
        holder = answers.standing_row(task, worker)
        latest = self._rules.settings.repeats == "latest"
        if challenger is None:
            rows = answers.history(task, worker).contenders(latest)
        else:
            rows = [challenger] if holder is None else [holder, challenger]
        winner = answers.choose_standing(task, worker, rows, latest)
        self._changes.touch(task)
        if winner == holder:
            return
        # The winner goes first, so that the task is never without an answer in between.
        if winner is not None:
            self._stand(winner, task, worker, 1)
        if holder is not None:
            self._stand(holder, task, worker, -1)
        self._changes.note_revision()

    def _stand(self, row: int, task: int, worker: int, step: int) -> None:
        """Make a row its pair's standing answer (step 1), or end that (step -1)."""
        self._answers.flags.cells[row] ^= STANDING
        self._tasks.count_standing(task, step)
        if not self._workers.excluded.cells[worker] and not self._tasks.removed.cells[task]:
            self._count(task, worker, step)

    def _recount(self, rows: IntArray, counted_before: BoolArray) -> None:
        answers = self._answers
        steps = self.counting(rows).astype(np.int64) - counted_before
        for row, step in zip(rows[steps != 0].tolist(), steps[steps != 0].tolist(), strict=True):
            self._count(answers.task.cells[row], answers.worker.cells[row], step)
        self._changes.note_revision()

    def _count(self, task: int, worker: int, step: int) -> None:
        self.per_task.cells[task] += step
        self.per_worker.cells[worker] += step
        self.count += step
        self._tasks.note_change(task)
