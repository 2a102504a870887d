"""What the votes say by themselves, with no model: the majority, and how far workers agree."""

from dataclasses import dataclass

import numpy as np

from crowdd.plugin import FloatArray, IntArray, Votes


@dataclass(frozen=True, eq=False)
class Agreement:
    """Over the tasks with two votes or more, each vote weighing the same.

    observed: how often another vote on the task is the same as a given one.
    chance: that share, were the same votes dealt out to the tasks at random.
    coincidences: (labels, labels), Krippendorff's table of pairs of votes.
    """

    observed: float
    chance: float
    coincidences: FloatArray

    @property
    def alpha(self) -> float | None:
        """Krippendorff's alpha for nominal labels. None when every vote is the same."""
        return 1 - (1 - self.observed) / (1 - self.chance) if self.chance < 1 - 1e-12 else None


def vote_counts(votes: Votes, n_tasks: int, n_labels: int) -> IntArray:
    """(tasks, labels)"""
    cells = np.bincount(votes.task * n_labels + votes.label, minlength=n_tasks * n_labels)
    return cells.reshape(n_tasks, n_labels)


def agreement_of(counts: IntArray) -> Agreement | None:
    """None when no task has two votes."""
    counts = counts[counts.sum(axis=1) > 1]
    if not len(counts):
        return None
    weighted = counts / (counts.sum(axis=1, keepdims=True) - 1)
    coincidences = weighted.T @ counts - np.diag(weighted.sum(axis=0))
    per_label, total = counts.sum(axis=0), float(counts.sum())
    chance = float(per_label @ (per_label - 1.0)) / (total * (total - 1))
    return Agreement(float(coincidences.trace()) / total, chance, coincidences)


def pairwise(votes: Votes, workers: IntArray, n_tasks: int) -> tuple[IntArray, IntArray]:
    """Two (workers, workers) arrays: the tasks that a pair shares, and those it agrees on."""
    said = np.full((len(workers), n_tasks), -1, dtype=np.int16)
    for row, worker in enumerate(workers):
        own = votes.worker == worker
        said[row, votes.task[own]] = votes.label[own]
    answered = said >= 0
    shared = np.array([(answered & row).sum(axis=1) for row in answered])
    same = np.array([(answered & (said == row)).sum(axis=1) for row in said])
    return shared, same
