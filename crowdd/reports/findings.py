"""What the report says about a project as it stands. Nothing here is replayed or drawn."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from functools import cached_property
from itertools import pairwise as neighbours
from typing import NamedTuple

import numpy as np

from crowdd.engine.belief.evidence import evidence_of
from crowdd.engine.project import Project
from crowdd.engine.views.reader import Reader
from crowdd.engine.views.workers import WorkerReport
from crowdd.plugin import BoolArray, FloatArray, IntArray
from crowdd.reports.agreement import Agreement
from crowdd.reports.ratings import Rating

LISTED = 10  # rows in a table of examples
CONFIDENCE_BANDS = (0.0, 0.5, 0.7, 0.9, 0.97, 1.0)


class Band(NamedTuple):
    """Tasks of like confidence, and how many of those that were checked were right."""

    low: float
    high: float
    tasks: int
    confidence: float
    right: float


class Findings(ABC):
    """What holds for any kind of project. noun and plain are what the page calls a result, and
    the usual way to get one.
    """

    noun, plain = "label", "majority vote"
    has_long_results = False
    habit_title = "Commonest mistake"
    agreement: Agreement | None = None

    def __init__(self, project: Project, truth: Mapping[str, str]) -> None:
        self._project = project
        self.truth, self.registry = truth, project.registry
        self.settings = project.ledger.settings
        self._reader = reader = Reader(project)
        self.results, self.summary = reader.results(copy=False), reader.summary()
        self.audit = self.summary.audit
        self.models = reader.models()
        self.evidence = evidence_of(project.ledger, canonical=True)
        # Like the evidence, this has a row for every task of the ledger, control tasks too.
        self.deliverable: BoolArray = project.ledger.tasks.present.values
        self._verified = np.array([status == "verified" for status in self.results.status], bool)
        self.unsettled = sum(status in ("open", "unresolved") for status in self.results.status)
        self.has_overlap = bool((self.results.answers > 1).any())
        self.kind, self.values = project.ledger.kind, project.ledger.values.copy()

    @property
    @abstractmethod
    def ratings(self) -> list[Rating]: ...

    @property
    @abstractmethod
    def differing(self) -> IntArray:
        """Places in the results where majority vote is overruled."""

    @abstractmethod
    def agreeing(self, tasks: IntArray) -> FloatArray:
        """How well two of each task's votes agree. Each task has two at least."""

    @abstractmethod
    def habit_of(self, rating: Rating) -> str | None:
        """How a worker tends to go wrong, for the column under habit_title."""

    def number_of(self, text: str) -> int:
        return self.values.admit(self.kind.checked(text, None))

    def is_right(self, text: str, truth: str) -> bool:
        return self.kind.is_right(self.kind.checked(text, None), self.kind.checked(truth, None))

    @cached_property
    def workers(self) -> list[WorkerReport]:
        return [each for each in self._reader.workers() if each.answers]

    @cached_property
    def true_labels(self) -> IntArray:
        """(tasks,): the label in the truth that was given for scoring, or -1."""
        truths = map(self.truth.get, self.evidence.task_names)
        return np.array([-1 if each is None else self.number_of(each) for each in truths], int)

    @cached_property
    def review_order(self) -> list[int]:
        """Places in the results of the unverified tasks, those most worth verifying first."""
        places = {task: place for place, task in enumerate(self.results.tasks)}
        return [places[task] for task in self._reader.review(len(places), audit=False)]

    @cached_property
    def to_verify(self) -> list[str]:
        return self._reader.review(LISTED, audit=False)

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
    def audit_bands(self) -> list[Band]:
        """The audited tasks, by the confidence that was held before their truth was known."""
        ledger = self._project.ledger
        confidence, right = [np.empty(0)], [np.empty(0, dtype=bool)]
        for checkpoint in ledger.verifications.checkpoints:
            truths, held = ledger.verifications.truths_of(checkpoint), np.array(checkpoint.labels)
            known = truths >= 0
            column = 0 if self.kind.has_values else held
            confidence.append(checkpoint.probabilities[np.arange(len(held)), column][known])
            right.append(~ledger.values.wrong(held, truths)[known])
        return _bands(np.concatenate(confidence), np.concatenate(right))

    @cached_property
    def truth_bands(self) -> list[Band]:
        """The unverified tasks that have a truth, by their present confidence."""
        truths = [self.truth.get(task) for task in self.results.tasks]
        checked = np.array([each is not None for each in truths], dtype=bool) & ~self._verified
        pairs = zip(self.results.label, truths, strict=True)
        right = np.array(
            [truth is None or self.is_right(text, truth) for text, truth in pairs], bool
        )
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
