"""What the report says about a project as it stands. Nothing here is replayed or drawn."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise as neighbours
from typing import NamedTuple

import numpy as np

from crowdd.engine.belief.evidence import evidence_of
from crowdd.engine.project import Project
from crowdd.engine.views.reader import Reader
from crowdd.engine.views.workers import WorkerReport
from crowdd.plugin import BoolArray, FloatArray, IntArray
from crowdd.reports.agreement import agreement_of, pairwise, vote_counts
from crowdd.reports.ratings import Rating, ratings_of

LISTED = 10  # rows in a table of examples
SHARED_TASKS = 5  # fewer say nothing about how a pair of workers agrees
CONFIDENCE_BANDS = (0.0, 0.5, 0.7, 0.9, 0.97, 1.0)


class TaskRow(NamedTuple):
    task: str
    label: str
    confidence: float
    status: str
    votes: list[tuple[str, int]]  # most votes first
    truth: str | None


class Band(NamedTuple):
    """Tasks of like confidence, and how many of those that were checked were right."""

    low: float
    high: float
    tasks: int
    confidence: float
    right: float


class LabelRow(NamedTuple):
    label: str
    tasks: int
    agreement: float | None  # how often a vote for it is matched by another on the task
    rival: str | None  # the label that most often stands against it


@dataclass(frozen=True)
class Pairs:
    workers: list[str]
    shared: list[list[int]]
    agreement: list[list[float | None]]


class Findings:
    def __init__(self, project: Project, truth: Mapping[str, str]) -> None:
        self._project = project
        self.truth, self.registry = truth, project.registry
        self.settings = project.ledger.settings
        self._reader = reader = Reader(project)
        self.results, self.summary = reader.results(copy=False), reader.summary()
        self.audit = self.summary.audit
        self.models = reader.models()
        self.evidence = evidence_of(project.ledger, canonical=True)

        labels = self.results.labels
        # These two have a row for every task of the ledger, control tasks too.
        self.vote_counts = vote_counts(self.evidence.votes, self.evidence.n_tasks, len(labels))
        self.deliverable: BoolArray = project.ledger.tasks.present.values
        self._counts = (
            self.vote_counts if self.deliverable.all() else self.vote_counts[self.deliverable]
        )
        index = {label: place for place, label in enumerate(labels)}
        self._label = np.array([index[label] for label in self.results.label], dtype=int)
        self._verified = np.array([status == "verified" for status in self.results.status], bool)
        self.unsettled = sum(status in ("open", "unresolved") for status in self.results.status)
        self.agreement = agreement_of(self._counts)

        most = self._counts.max(axis=1)
        self.overruled = self._counts[np.arange(len(most)), self._label] < most
        self.tied = ((self._counts == most[:, None]).sum(axis=1) > 1) & (most > 0) & ~self.overruled
        self.overruled_by_gold = int((self.overruled & self._verified).sum())

    def _row(self, place: int) -> TaskRow:
        found, counts = self.results, self._counts[place]
        voted = np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)]
        return TaskRow(
            found.tasks[place],
            found.label[place],
            float(found.confidence[place]),
            found.status[place],
            [(found.labels[label], int(counts[label])) for label in voted],
            self.truth.get(found.tasks[place]),
        )

    @cached_property
    def workers(self) -> list[WorkerReport]:
        return [each for each in self._reader.workers() if each.answers]

    @cached_property
    def true_labels(self) -> IntArray:
        """(tasks,): the label in the truth that was given for scoring, or -1."""
        index = {label: place for place, label in enumerate(self.results.labels)}
        truths = (self.truth.get(task, "") for task in self.evidence.task_names)
        return np.array([index.get(truth, -1) for truth in truths], dtype=int)

    @cached_property
    def ratings(self) -> list[Rating]:
        probabilities = self.results.probabilities
        if not self.deliverable.all():
            probabilities = np.zeros(self.vote_counts.shape)
            probabilities[self.deliverable] = self.results.probabilities
        known = np.where(self.true_labels >= 0, self.true_labels, self.evidence.verified)
        return ratings_of(self.evidence, probabilities, known)

    @cached_property
    def differing(self) -> IntArray:
        """Places in the results where the majority is overruled: surest first, verified last."""
        places = np.flatnonzero(self.overruled)
        return places[np.lexsort((-self.results.confidence[places], self._verified[places]))]

    @cached_property
    def who_was_right(self) -> tuple[int, int, int]:
        """Of the unverified differences with a truth: all, crowdd's wins, and the majority's."""
        rows = [
            self._row(place) for place in np.flatnonzero(self.overruled & ~self._verified).tolist()
        ]
        rows = [row for row in rows if row.truth is not None]
        majority = sum(dict(row.votes).get(str(row.truth)) == row.votes[0][1] for row in rows)
        return len(rows), sum(row.label == row.truth for row in rows), majority

    @cached_property
    def review_order(self) -> list[int]:
        """Places in the results of the unverified tasks, those most worth verifying first."""
        places = {task: place for place, task in enumerate(self.results.tasks)}
        return [places[task] for task in self._reader.review(len(places), audit=False)]

    @cached_property
    def to_verify(self) -> list[str]:
        return self._reader.review(LISTED, audit=False)

    @cached_property
    def features(self) -> list[tuple[TaskRow, list[float]]]:
        rows = enumerate(self.results.probabilities.tolist())
        return [(self._row(place), probabilities) for place, probabilities in rows]

    @cached_property
    def rated(self) -> list[Rating]:
        """The workers of whom some answer met another answer or a truth."""
        return [each for each in self.ratings if each.compared]

    @cached_property
    def weakest_workers(self) -> list[Rating]:
        """Those whose whole interval lies below the accuracy of the crowd's answers."""
        return [each for each in self.rated if each.high < self.crowd_accuracy]

    @cached_property
    def crowd_accuracy(self) -> float:
        answers = [each.answers for each in self.rated]
        return float(np.average([each.accuracy for each in self.rated], weights=answers))

    @cached_property
    def label_rows(self) -> list[LabelRow]:
        """The labels in use, those with most tasks first."""
        labels, rows = self.results.labels, []
        tasks = np.bincount(self._label[self._counts.any(axis=1)], minlength=len(labels))
        for label in np.argsort(-tasks, kind="stable"):
            pairs = self.agreement.coincidences[label] if self.agreement else np.zeros(len(labels))
            against = np.where(np.arange(len(labels)) == label, 0, pairs)
            if tasks[label] or pairs.any():
                share = float(pairs[label] / pairs.sum()) if pairs.any() else None
                rival = labels[against.argmax()] if against.any() else None
                rows.append(LabelRow(labels[label], int(tasks[label]), share, rival))
        return rows

    @cached_property
    def pairs(self) -> Pairs | None:
        """How the busiest workers agree. None if most of them hardly share a task."""
        names = [each.worker for each in sorted(self.ratings, key=lambda each: -each.answers)[:8]]
        if len(names) < 2:
            return None
        workers = np.array([self._project.ledger.workers.index[name] for name in names])
        shared, same = pairwise(self.evidence.votes, workers, self.evidence.n_tasks)
        telling = (shared >= SHARED_TASKS) & ~np.eye(len(names), dtype=bool)
        if telling.mean() < 0.25:
            return None
        agreement = (same / np.maximum(shared, 1)).astype(object)
        agreement[~telling] = None
        return Pairs(names, shared.tolist(), agreement.tolist())

    @cached_property
    def audit_bands(self) -> list[Band]:
        """The audited tasks, by the confidence that was held before their truth was known."""
        ledger = self._project.ledger
        confidence, right = [np.empty(0)], [np.empty(0, dtype=bool)]
        for checkpoint in ledger.verifications.checkpoints:
            truths, held = ledger.verifications.truths_of(checkpoint), np.array(checkpoint.labels)
            known = truths >= 0
            confidence.append(checkpoint.probabilities[np.arange(len(held)), held][known])
            right.append((truths == held)[known])
        return _bands(np.concatenate(confidence), np.concatenate(right))

    @cached_property
    def truth_bands(self) -> list[Band]:
        """The unverified tasks that have a truth, by their present confidence."""
        truths = [self.truth.get(task) for task in self.results.tasks]
        checked = np.array([each is not None for each in truths], dtype=bool) & ~self._verified
        right = np.array([a == b for a, b in zip(truths, self.results.label, strict=True)], bool)
        return _bands(self.results.confidence[checked], right[checked])

    @cached_property
    def confidence_bands(self) -> list[Band]:
        unverified = self.results.confidence[~self._verified]
        return _bands(unverified, np.zeros(len(unverified), dtype=bool))


def _bands(confidence: FloatArray, right: BoolArray) -> list[Band]:
    band = np.searchsorted(CONFIDENCE_BANDS[1:-1], confidence, side="right")
    return [
        Band(low, high, int(inside.sum()), confidence[inside].mean(), right[inside].mean())
        for index, (low, high) in enumerate(neighbours(CONFIDENCE_BANDS))
        if (inside := band == index).any()
    ][::-1]
