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
    """(tasks, labels), in the smallest type that holds them. Widen it to multiply."""
    cells, times = np.unique(votes.task * n_labels + votes.label, return_counts=True)
    counts = np.zeros((n_tasks, n_labels), np.min_scalar_type(-1 - times.max(initial=0)))
    counts.put(cells, times)
    return counts


def agreement_of(counts: IntArray) -> Agreement | None:
    """None when no task has two votes."""
    from scipy.sparse import csr_array

    votes = counts.sum(axis=1)
    task, label = np.nonzero(counts)
    task, label = task[votes[task] > 1], label[votes[task] > 1]
    if not len(task):
        return None
    times, n_labels = counts[task, label].astype(float), counts.shape[1]
    weights = times / (votes[task] - 1)
    weighted, plain = (csr_array((each, (task, label)), counts.shape) for each in (weights, times))
    coincidences = (weighted.T @ plain).toarray() - np.diag(np.bincount(label, weights, n_labels))
    per_label, total = np.bincount(label, times, n_labels), float(times.sum())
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
