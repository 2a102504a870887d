"""Votes as a sparse matrix, on which a round of EM is two matrix products.

Arrays here have the label first, (labels, tasks) or (labels, pairs), because numpy reduces over
a short last axis several times more slowly than over a short first one.
"""

from functools import cached_property
from typing import Any

import numpy as np

from crowdd.plugin import Evidence, FloatArray, IntArray
from crowdd.strategies.lazy import csr_array

# Below this many cells a dense product beats the overhead of a sparse one.
_DENSE_CELLS = 20_000


def incidence(rows: IntArray, columns: IntArray, shape: tuple[int, int]) -> Any:
    """A matrix with a one at each (row, column), which must all differ."""
    if shape[0] * shape[1] <= _DENSE_CELLS:
        dense = np.zeros(shape)
        dense[rows, columns] = 1
        return dense
    if (rows[1:] < rows[:-1]).any():
        columns = columns[np.argsort(rows, kind="stable")]
    starts = np.zeros(shape[0] + 1, np.int32)
    np.cumsum(np.bincount(rows, minlength=shape[0]), out=starts[1:])
    return csr_array((np.ones(len(rows)), columns.astype(np.int32), starts), shape=shape)


def _by_first_appearance(indices: IntArray, size: int) -> tuple[IntArray, IntArray]:
    """The different indices in order of appearance, and the place of each entry among them."""
    first = np.full(size, len(indices))
    np.minimum.at(first, indices, np.arange(len(indices)))
    present = np.flatnonzero(first < len(indices))
    present = present[np.argsort(first[present], kind="stable")]
    place = np.empty(size, np.intp)
    place[present] = np.arange(len(present))
    return present, place[indices]


class VoteMatrix:
    """The paper's X: a row for each task with votes, a column for each (worker, answer) pair given.

    Tasks and workers are numbered as they appear in the votes. These are sorted by name, so every
    sum is taken in the same order whatever the order of arrival was.
    """

    def __init__(self, evidence: Evidence, n_labels: int) -> None:
        votes = evidence.votes
        self.evidence = evidence
        self.n_labels = n_labels
        self.tasks, self.vote_task = _by_first_appearance(votes.task, evidence.n_tasks)
        self.workers, vote_worker = _by_first_appearance(votes.worker, evidence.n_workers)
        keys = vote_worker * n_labels + votes.label
        pairs, self.vote_pair = _distinct(keys, len(self.workers) * n_labels)
        self.pair_worker, self.pair_label = np.divmod(pairs, n_labels)
        self.n_pairs = len(pairs)
        self.matrix = incidence(self.vote_task, self.vote_pair, (len(self.tasks), self.n_pairs))
        self._transposed = self.matrix.T
        self._worker_starts = np.flatnonzero(np.diff(self.pair_worker, prepend=-1))
        truths = evidence.verified[self.tasks]
        self.known = np.flatnonzero(truths >= 0)
        self.truths = truths[self.known]

    def per_task(self, values: FloatArray) -> FloatArray:
        """(rows, pairs) to (rows, tasks): sum over each task's votes."""
        return np.ascontiguousarray((self.matrix @ values.T).T)

    def logits(self, weights: FloatArray, bias: FloatArray) -> FloatArray:
        """(labels, tasks), from (labels, pairs) weights and a (labels,) bias (Eq 2)."""
        logits = self.per_task(weights)
        logits += bias[:, None]
        return logits

    def per_pair(self, values: FloatArray) -> FloatArray:
        """(rows, tasks) to (rows, pairs): sum over the tasks on which each pair was given."""
        return np.ascontiguousarray((self._transposed @ values.T).T)

    def per_worker(self, values: FloatArray) -> FloatArray:
        """(..., pairs) to (..., workers): sum over each worker's answers."""
        return np.add.reduceat(values, self._worker_starts, axis=-1)

    def tallies(self) -> FloatArray:
        """(labels, tasks): the number of votes for each label."""
        cells = self.evidence.votes.label.astype(np.intp) * len(self.tasks) + self.vote_task
        counts = np.bincount(cells, minlength=self.n_labels * len(self.tasks))
        return counts.reshape(self.n_labels, -1).astype(float)

    @cached_property
    def given(self) -> FloatArray:
        """(pairs,): how often each was given."""
        return np.bincount(self.vote_pair, minlength=self.n_pairs).astype(float)

    def label_shares(self) -> FloatArray:
        """(labels, workers): how each divides their votes, after one more divided as all are."""
        overall = np.bincount(self.pair_label, self.given, self.n_labels) / max(self.given.sum(), 1)
        shares = np.outer(overall, np.ones(len(self.workers)))
        shares[self.pair_label, self.pair_worker] += self.given
        shares /= shares.sum(axis=0)
        return shares

    def clamp(self, posterior: FloatArray) -> FloatArray:
        """Pin the verified tasks of a (labels, tasks) array to their truths, in place."""
        if len(self.known):
            posterior[:, self.known] = 0
            posterior[self.truths, self.known] = 1
        return posterior

    def for_all_tasks(self, posterior: FloatArray, unanswered: FloatArray) -> FloatArray:
        """(labels, tasks with votes) to the project's (tasks, labels)."""
        probabilities = np.empty((self.evidence.n_tasks, self.n_labels))
        probabilities[:] = unanswered
        probabilities[self.tasks] = posterior.T
        return probabilities


def _distinct(keys: IntArray, size: int) -> tuple[IntArray, IntArray]:
    """np.unique with the inverse, for keys below size; without a sort where that is cheaper."""
    if size > 8 * len(keys):
        return np.unique(keys, return_inverse=True)
    used = np.zeros(size, bool)
    used[keys] = True
    return np.flatnonzero(used), (np.cumsum(used) - 1)[keys]
