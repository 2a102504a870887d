"""What screening last concluded about each worker, and who is benched."""

from collections.abc import Mapping
from typing import Any

import msgspec
import numpy as np

from crowdd import events
from crowdd.engine.ledger.answers import Answers
from crowdd.engine.ledger.changes import Changes
from crowdd.engine.ledger.part import Part, handles
from crowdd.engine.ledger.records import REVIEW_ENTRY, Relabeled, SettingsChanged, WorkerReview
from crowdd.engine.ledger.workers import Workers
from crowdd.plugin import BoolArray, IntArray

# The chance that a worker only guesses, before any answer has been compared.
NEWCOMER_DOUBT = 0.25
PROBATION_DOUBT = 0.9
RESTORED_DOUBT = 0.05
NEWCOMER_SKILL = 0.45
# After worker.restore, a worker cannot be benched until they have given this many more answers.
RESTORED_ANSWERS = 50
_NO_ROW = np.iinfo(np.int32).max
_COUNTERS = ("requests", "turned_away", "last_query_time")


class Standings(Part):
    """A benched worker gets no query. Their votes stay in the belief, unlike an excluded one's."""

    name = "standings"

    def __init__(self, changes: Changes, workers: Workers, answers: Answers) -> None:
        super().__init__()
        self._changes, self._workers, self._answers = changes, workers, answers
        # The last review of each worker, with a column for each field of REVIEW_ENTRY.
        fills = {"skill": NEWCOMER_SKILL, "doubt": NEWCOMER_DOUBT}
        self.reviewed = {
            field: self.column(field, workers, kind, fills.get(field, 0))
            for field, kind in REVIEW_ENTRY[1:]
        }
        self.skill, self.doubt = self.reviewed["skill"], self.reviewed["doubt"]
        self.reviewed_at = self.column("reviewed_at", workers, np.int64)  # The ledger's version.
        # A review reads the answers from this row on, and starts from this doubt.
        self.judged_from = self.column("judged_from", workers, np.int32)
        self.first_doubt = self.column("first_doubt", workers, np.float32, NEWCOMER_DOUBT)

        self.benched = self.column("benched", workers, np.bool_)
        self.benchings: dict[int, events.WorkerBenched] = {}  # Those that are in force.
        self.times_benched = self.column("times_benched", workers, np.int32)
        self.benched_time = self.column("benched_time", workers, np.float64)
        self.benched_row = self.column("benched_row", workers, np.int32)
        # The rows between which a worker's answers were found to be guesses.
        self._guessed_from = self.column("guessed_from", workers, np.int32, _NO_ROW)
        self._guessed_until = self.column("guessed_until", workers, np.int32)
        self.has_guesses = False
        # The number of votes that a restored worker must have before they can be benched.
        self.spared_until = self.column("spared_until", workers, np.int32)
        # Whether the project needed the worker in spite of their price.
        self.needed = self.column("needed", workers, np.bool_)

        self.requests = 0  # It counts the queries and pass-overs, so that asked_at can be dated.
        self.asked_at = self.column("asked_at", workers, np.int64)
        self.turned_away = 0  # The requests of benched workers since the last query.
        self.last_query_time = 0.0

    @property
    def most_unavailable(self) -> int:
        """A worker who is away for several reasons counts once for each."""
        return self._workers.n_excluded + self._workers.n_erased + len(self.benchings)

    def unavailable(self, among: IntArray | slice = slice(None)) -> BoolArray:
        """The workers who may get no query."""
        away: BoolArray = self._workers.excluded.view[among]
        if self.benchings or self._workers.n_erased:
            away = away | self.benched.values[among] | self._workers.erased.values[among]
        return away

    def guessed(self, rows: IntArray) -> BoolArray:
        """Which of these answers are among those for which their worker was benched."""
        workers = self._answers.worker.values[rows]
        mask: BoolArray = rows >= self._guessed_from.values[workers]
        mask &= rows < self._guessed_until.values[workers]
        return mask

    @handles(WorkerReview)
    def _reviewed(self, review: WorkerReview, now: float) -> None:
        entries = review.entries
        workers = entries["worker"]
        for field, column in self.reviewed.items():
            column.values[workers] = entries[field]
        self.reviewed_at.values[workers] = self._changes.version
        cleared = workers[entries["doubt"] < RESTORED_DOUBT]
        self.first_doubt.values[cleared] = self.first_doubt.values[cleared].clip(0, NEWCOMER_DOUBT)

    @handles(events.WorkerBenched)
    def _benched(self, event: events.WorkerBenched, now: float) -> None:
        worker = self._workers.index[event.worker]
        self.benchings[worker] = event
        self.benched.cells[worker] = True
        self.times_benched.cells[worker] += 1
        self.benched_time.cells[worker], self.benched_row.cells[worker] = now, self._answers.size
        if event.reason == "guessing":
            first = min(self._guessed_from.cells[worker], self.reviewed["first_row"].cells[worker])
            self._mark_guesses(worker, first, _NO_ROW)
        self._changes.note_workers()

    @handles(events.WorkerReturned)
    def _returned(self, event: events.WorkerReturned, now: float) -> None:
        worker = self._workers.index[event.worker]
        del self.benchings[worker]
        self.benched.cells[worker] = False
        if event.reason == "probation":
            self._start_afresh(worker, PROBATION_DOUBT)
            self._mark_guesses(worker, self._guessed_from.cells[worker], self._answers.size)
        else:
            self._mark_guesses(worker, _NO_ROW, 0)
        self.needed.cells[worker] = event.reason == "needed"
        self.turned_away = 0
        self._changes.note_workers()

    @handles(events.WorkerRestore)
    def _restored(self, event: events.WorkerRestore, now: float) -> None:
        """The next step announces the return of a worker who is still benched."""
        worker = self._workers.index[event.worker]
        if self.times_benched.cells[worker]:
            self._start_afresh(worker, RESTORED_DOUBT)
            self._mark_guesses(worker, _NO_ROW, 0)
            self.spared_until.cells[worker] = (
                len(self._answers.of_worker(worker)) + RESTORED_ANSWERS
            )
            self._changes.note_workers()

    @handles(events.WorkerErase)
    def _erased(self, event: events.WorkerErase, now: float) -> None:
        """The record of a benching holds the worker's name."""
        if (worker := self._workers.index.get(event.worker)) is not None:
            self.benchings.pop(worker, None)
            self.benched.cells[worker] = False

    @handles(events.WorkerAdd)
    def _repriced(self, event: events.WorkerAdd, now: float) -> None:
        if event.price is not None:
            self.reviewed_at.cells[self._workers.index[event.worker]] = 0

    @handles(Relabeled)
    def _relabeled(self, change: Relabeled, now: float) -> None:
        favourite = self.reviewed["favourite"].values
        favourite[:] = change.labels(favourite)

    @handles(SettingsChanged)
    def _settings_changed(self, change: SettingsChanged, now: float) -> None:
        self.reviewed_at.values[:] = 0

    @handles(events.Query)
    def _asked(self, query: events.Query, now: float) -> None:
        self.turned_away, self.last_query_time = 0, now
        if query.worker is not None:
            self._note_request(query.worker)

    @handles(events.NoWork)
    def _turned_away(self, event: events.NoWork, now: float) -> None:
        self.turned_away += event.benched
        if event.passed_over:
            self._note_request(event.worker)

    def dump(self) -> dict[str, Any]:
        benchings = [[worker, msgspec.to_builtins(each)] for worker, each in self.benchings.items()]
        counters = {name: getattr(self, name) for name in _COUNTERS}
        return {**super().dump(), **counters, "benchings": benchings}

    def restore(self, state: Mapping[str, Any]) -> None:
        super().restore(state)
        for name in _COUNTERS:
            setattr(self, name, state[name])
        for worker, benching in state["benchings"]:
            self.benchings[worker] = msgspec.convert(benching, events.WorkerBenched)
        self.has_guesses = bool(self._guessed_until.values.any())

    def _note_request(self, name: str) -> None:
        self.requests += 1
        self.asked_at.cells[self._workers.index[name]] = self.requests

    def _start_afresh(self, worker: int, doubt: float) -> None:
        for field in ("slump", "doubt_by_truths", "overpriced", "compared", "agreed", "by_chance"):
            self.reviewed[field].cells[worker] = 0
        self.reviewed["first_row"].cells[worker] = self._answers.size
        self.judged_from.cells[worker] = self._answers.size
        self.first_doubt.cells[worker] = self.doubt.cells[worker] = doubt
        self.skill.cells[worker] = NEWCOMER_SKILL * (1 - doubt)

    def _mark_guesses(self, worker: int, first: int, until: int) -> None:
        """The worker's tasks are judged again, since guesses do not count against max_answers."""
        if until or self._guessed_until.cells[worker]:
            self._guessed_from.cells[worker], self._guessed_until.cells[worker] = first, until
            self.has_guesses = True
            answers = self._answers
            self._changes.touch_all(answers.task.values[answers.of_worker(worker)].tolist())
