"""What the report finds where answers are values, which are judged by their distances."""

from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property

import numpy as np

from crowdd.engine.belief.beliefs import share_right
from crowdd.engine.project import Project
from crowdd.engine.views.workers import with_interval
from crowdd.plugin import FloatArray, IntArray
from crowdd.reports.findings import Findings
from crowdd.reports.ratings import Rating, ranked


class ValueFindings(Findings):
    noun = "value"
    has_long_results = True
    habit_title = "Against crowdd's values"

    def __init__(self, project: Project, truth: Mapping[str, str]) -> None:
        super().__init__(project, truth)
        self.plain = f"the {self.kind.problem.answer_kind.baseline.replace('-', ' ')}"

    @property
    def differing(self) -> IntArray:
        return np.empty(0, np.int64)

    def agreeing(self, tasks: IntArray) -> FloatArray:
        """By rank, since a few distances may be huge."""
        votes = self.evidence.votes
        order = np.argsort(votes.task, kind="stable")
        first = votes.task[order].searchsorted(tasks)
        distances = self.values.distances(votes.label[order[first]], votes.label[order[first + 1]])
        return -np.sort(distances).searchsorted(distances).astype(np.float64)

    def habit_of(self, rating: Rating) -> str | None:
        return self._traits.get(rating.worker)

    @cached_property
    def _traits(self) -> dict[str, str]:
        return {
            each.worker: ", ".join(
                f"{name.replace('_', ' ')} {x:.3g}" for name, x in each.traits.items()
            )
            for each in self.workers
        }

    @cached_property
    def ratings(self) -> list[Rating]:
        evidence, votes = self.evidence, self.evidence.votes
        known = np.where(self.true_labels >= 0, self.true_labels, evidence.verified)
        references, confidence = np.full(evidence.n_tasks, -1), np.ones(evidence.n_tasks)
        references[self.deliverable] = list(map(self.number_of, self.results.label))
        confidence[self.deliverable] = self.results.confidence
        references[known >= 0], confidence[known >= 0] = known[known >= 0], 1
        is_right = ~self.values.wrong(votes.label, references[votes.task])
        accuracy = share_right(is_right.astype(np.float64), evidence, 0.5)
        estimates = with_interval(accuracy, confidence, replace(evidence, verified=known))
        return ranked(evidence, estimates, known, is_right, {})
