"""The plain ways to combine numbers and grades."""

from abc import abstractmethod

import numpy as np

from crowdd.plugin import (
    Change,
    CrowdModel,
    Estimates,
    Evidence,
    FloatArray,
    IntArray,
    ValueBackend,
)
from crowdd.strategies.values.grades import grade_estimates, grades_at, tallied
from crowdd.strategies.values.intervals import Guess, Warp, number_estimates
from crowdd.strategies.values.sums import medians, numbers_at, total


class Average(ValueBackend):
    """The confidence comes from the task's own answers, and nothing is learned about workers."""

    kinds = ("number", "rating")

    @abstractmethod
    def centres(self, task: IntArray, numbers: FloatArray, n_tasks: int) -> FloatArray: ...

    def learn(self, evidence: Evidence, rng: np.random.Generator) -> CrowdModel:
        return CrowdModel(np.full(evidence.n_workers, 0.7))

    def estimate(self, model: CrowdModel, evidence: Evidence, change: Change) -> Estimates:
        task, n_tasks, kind = change.position, len(change.tasks), self.kind
        counts = np.bincount(task, minlength=n_tasks)
        if kind.name == "rating":
            grades, n_grades = grades_at(evidence, change.votes.label), len(kind.labels)
            centres = self.centres(task, kind.scale[grades], n_tasks)
            centres[counts == 0] = kind.scale.mean()
            tallies = tallied(change, grades, n_grades, np.ones(len(grades)))
            chances = (tallies + 1 / n_grades) / (counts[:, None] + 1)
            nearest = np.abs(centres[:, None] - kind.scale).argmin(axis=1)
            return grade_estimates(kind, chances, centres, nearest)
        numbers = numbers_at(evidence, change.votes.label)
        centres, freedom = self.centres(task, numbers, n_tasks), np.maximum(counts - 1, 1)
        squares = total(task, (numbers - centres[task]) ** 2, n_tasks)
        errors = np.sqrt(squares / freedom / np.maximum(counts, 1))
        # Answers that agree are no proof, so one more is allowed for that would not.
        guess = Guess(centres, errors, freedom.astype(np.float64), counts / (counts + 1))
        return number_estimates(kind, guess, Warp(), centres)


class Mean(Average):
    """The mean of the answers: a baseline."""

    name = "mean"

    def centres(self, task: IntArray, numbers: FloatArray, n_tasks: int) -> FloatArray:
        return total(task, numbers, n_tasks) / np.maximum(np.bincount(task, minlength=n_tasks), 1)


class Median(Average):
    """The median of the answers: a baseline."""

    name = "median"

    def centres(self, task: IntArray, numbers: FloatArray, n_tasks: int) -> FloatArray:
        lower, upper = medians(task, numbers, n_tasks)
        return (lower + upper) / 2
