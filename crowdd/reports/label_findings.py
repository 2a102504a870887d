"""What the report finds where an answer is one label, so that votes can be counted."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from crowdd.engine.project import Project
from crowdd.plugin import FloatArray, IntArray
from crowdd.reports.agreement import agreement_of, pairwise, vote_counts
from crowdd.reports.findings import Findings
from crowdd.reports.ratings import Rating, ratings_of

SHARED_TASKS = 5  # fewer say nothing about how a pair of workers agrees


class TaskRow(NamedTuple):
    task: str
    label: str
    confidence: float
    status: str
    votes: list[tuple[str, int]]  # most votes first
    truth: str | None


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


class LabelFindings(Findings):
    def __init__(self, project: Project, truth: Mapping[str, str]) -> None:
        super().__init__(project, truth)
        labels = self.results.labels
        self.vote_counts = vote_counts(self.evidence.votes, self.evidence.n_tasks, len(labels))
        self._counts = (
            self.vote_counts if self.deliverable.all() else self.vote_counts[self.deliverable]
        )
        index = {label: place for place, label in enumerate(labels)}
        self._label = np.array([index[label] for label in self.results.label], dtype=int)
        self.agreement = agreement_of(self._counts)

        most = self._counts.max(axis=1)
        self.overruled = self._counts[np.arange(len(most)), self._label] < most
        self.tied = ((self._counts == most[:, None]).sum(axis=1) > 1) & (most > 0) & ~self.overruled
        self.overruled_by_gold = int((self.overruled & self._verified).sum())

    def habit_of(self, rating: Rating) -> str | None:
        if not (slip := rating.mistake):
            return None
        labels = self.results.labels
        return f"{labels[slip.said]} for {labels[slip.truth]}, {slip.times:,} of {slip.tasks:,}"

    def agreeing(self, tasks: IntArray) -> FloatArray:
        counts = self.vote_counts
        votes = counts.sum(axis=1)[tasks]
        pairs = np.einsum("tl,tl->t", counts, counts, dtype=np.int64)[tasks] - votes
        shares: FloatArray = pairs / (votes * (votes - 1))
        return shares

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
    def features(self) -> list[tuple[TaskRow, list[float]]]:
        rows = enumerate(self.results.probabilities.tolist())
        return [(self._row(place), probabilities) for place, probabilities in rows]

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
