"""Tasks and workers as of one moment, to filter, sort and page.

A listing shares nothing with its project that can change in place, so it can be read while the
project moves on.
"""

import re
from collections.abc import Sequence
from functools import cached_property
from itertools import islice
from typing import Any, Literal

import numpy as np
from msgspec import Struct

from crowdd import events
from crowdd.engine.goals.goal import Goal
from crowdd.engine.step import StepContext
from crowdd.engine.views.results import Results, results_of
from crowdd.engine.views.workers import WorkerReport
from crowdd.plugin import BoolArray, IntArray

TaskOrder = Literal["arrival", "task", "label", "confidence", "answers"]
WorkerOrder = Literal["answers", "worker", "accuracy"]
WorkerStanding = Literal["active", "benched", "excluded"]
SHOWN_CHARACTERS = 200
_KEPT_SELECTIONS = 16


class Point(Struct, frozen=True):
    """A moment of a project: the version of its evidence, and the time of its last decision."""

    version: int
    decided: float


class TaskFilter(Struct, frozen=True):
    """search is part of an id or a text, in any case.

    changed_since keeps the tasks whose evidence has changed, or that were decided, after a point.
    """

    search: str = ""
    status: events.Status | None = None
    label: str = ""
    min_confidence: float = 0.0
    max_confidence: float = 1.0
    changed_since: Point | None = None
    sort: TaskOrder = "arrival"
    descending: bool = False


class WorkerFilter(Struct, frozen=True):
    search: str = ""
    standing: WorkerStanding | None = None
    sort: WorkerOrder = "answers"
    descending: bool = True


class TaskRow(Struct, frozen=True):
    """Where answers are values, label is the value as text. text is only the task's beginning."""

    task: str
    label: str
    value: Any
    details: dict[str, Any] | None
    confidence: float
    answers: int
    status: events.Status
    tie: bool
    text: str | None
    data: dict[str, Any] | None


class TaskListing:
    def __init__(self, step: StepContext, goal: Goal) -> None:
        ledger = step.ledger
        self.results = results_of(step, goal)
        self._tasks = tasks = np.flatnonzero(ledger.tasks.present.values)
        self._texts = ledger.content.view().texts(tasks) if ledger.content.with_text else None
        self._data_of = ledger.task_data.of
        self._changed_at = ledger.tasks.changed_at.values[tasks]
        self._decided_at = ledger.decisions.time.values[tasks]
        self.point = Point(ledger.changes.version, float(self._decided_at.max(initial=0)))
        self._orders: dict[TaskOrder, IntArray] = {"arrival": np.arange(len(tasks))}
        self._selections: dict[TaskFilter, IntArray] = {}
        self._asked: list[TaskFilter] = []

    def page(self, wanted: TaskFilter, offset: int, limit: int) -> tuple[int, list[TaskRow]]:
        """How many tasks pass the filter, and some of them."""
        places = self._selected(wanted)
        self._asked = list(dict.fromkeys([wanted, *self._asked]))[:_KEPT_SELECTIONS]
        return len(places), [self._row(place) for place in places[offset : offset + limit].tolist()]

    def prepare_as(self, earlier: "TaskListing") -> None:
        """Sort and filter as the earlier listing was asked to, so that no page has to wait."""
        for wanted in earlier._asked:
            if not wanted.search and wanted.changed_since is None:
                self._selected(wanted)

    def _selected(self, wanted: TaskFilter) -> IntArray:
        if (places := self._selections.get(wanted)) is None:
            order = self._order(wanted.sort)[:: -1 if wanted.descending else 1]
            places = order[self._passing(wanted)[order]]
            if len(self._selections) > _KEPT_SELECTIONS:
                self._selections = {}
            self._selections[wanted] = places
        return places

    def _passing(self, wanted: TaskFilter) -> BoolArray:
        confidence = self.results.confidence
        mask = (wanted.min_confidence <= confidence) & (confidence <= wanted.max_confidence)
        if wanted.status:
            mask &= self._statuses.equal_to(wanted.status)
        if wanted.label:
            mask &= self._labels.equal_to(wanted.label)
        if since := wanted.changed_since:
            mask &= (self._changed_at > since.version) | (self._decided_at > since.decided)
        if wanted.search:
            found = self._names.containing(wanted.search)
            mask &= found | _containing(self._texts, wanted.search) if self._texts else found
        return mask

    def _order(self, sort: TaskOrder) -> IntArray:
        if sort not in self._orders:
            if sort == "task":
                self._orders[sort] = _by_name(self.results.tasks)
            elif sort == "label":
                self._orders[sort] = _by_result(self.results)
            else:
                self._orders[sort] = getattr(self.results, sort).argsort(kind="stable")
        return self._orders[sort]

    @cached_property
    def _names(self) -> "_Joined":
        return _Joined(self.results.tasks)

    @cached_property
    def _statuses(self) -> "_Coded":
        return _Coded(self.results.status)

    @cached_property
    def _labels(self) -> "_Coded":
        return _Coded(self.results.label)

    def _row(self, place: int) -> TaskRow:
        results = self.results
        return TaskRow(
            task=results.tasks[place],
            label=results.label[place],
            value=results.value[place] if results.value else None,
            details=results.details[place] if results.details else None,
            confidence=float(results.confidence[place]),
            answers=int(results.answers[place]),
            status=results.status[place],
            tie=bool(results.tie[place]),
            text=(self._texts[place][:SHOWN_CHARACTERS] or None) if self._texts else None,
            data=self._data_of(int(self._tasks[place])),
        )


class WorkerListing:
    def __init__(self, reports: list[WorkerReport]) -> None:
        self._reports = reports
        self._names = [report.worker for report in reports]
        self._standings = _Coded(
            ["excluded" if r.excluded else "benched" if r.benched else "active" for r in reports]
        )
        self._orders: dict[WorkerOrder, IntArray] = {
            "answers": np.arange(len(reports))[::-1],  # The reports come with most answers first.
            "worker": _by_name(self._names),
            "accuracy": np.argsort([report.accuracy for report in reports], kind="stable"),
        }

    def page(self, wanted: WorkerFilter, offset: int, limit: int) -> tuple[int, list[WorkerReport]]:
        """How many workers pass the filter, and some of them."""
        places = self._orders[wanted.sort][:: -1 if wanted.descending else 1]
        if wanted.standing:
            places = places[self._standings.equal_to(wanted.standing)[places]]
        if wanted.search:
            places = places[_containing(self._names, wanted.search)[places]]
        return len(places), [self._reports[each] for each in places[offset : offset + limit]]


class _Coded:
    """A column of strings as numbers, which are quick to compare."""

    def __init__(self, column: Sequence[str]) -> None:
        self._codes = {text: code for code, text in enumerate(set(column))}
        self._column = np.fromiter(map(self._codes.__getitem__, column), np.int32, len(column))

    def equal_to(self, text: str) -> BoolArray:
        mask: BoolArray = self._column == self._codes.get(text, -1)
        return mask


class _Joined:
    """Many short strings as one, in which a rare part is found several times as fast."""

    def __init__(self, texts: Sequence[str]) -> None:
        self._texts = texts
        folded = [text.casefold() for text in texts]
        self._whole = "\0".join(folded)
        self._ends = np.cumsum([len(text) + 1 for text in folded], dtype=np.int64)

    def containing(self, part: str) -> BoolArray:
        most = len(self._texts) // 8 + 8
        matches = islice(re.finditer(re.escape(part.casefold()), self._whole), most)
        if len(starts := [match.start() for match in matches]) == most or "\0" in part:
            return _containing(self._texts, part)
        mask = np.zeros(len(self._texts), np.bool_)
        mask[self._ends.searchsorted(starts, side="right")] = True
        return mask


def _containing(texts: Sequence[str], part: str) -> BoolArray:
    part = part.casefold()
    return np.array([part in text.casefold() for text in texts], np.bool_)


def _by_result(results: Results) -> IntArray:
    """Numbers go by size, but a ranking begins with its best item."""
    if not results.value or not all(isinstance(value, int | float) for value in results.value):
        return _by_name(results.label)
    numbers = np.array(results.value, np.float64)
    return (-numbers if results.are_ranked else numbers).argsort(kind="stable")


def _by_name(names: list[str]) -> IntArray:
    return np.array(sorted(range(len(names)), key=names.__getitem__), np.int64)
