"""Count the votes."""

import numpy as np

from crowdd.plugin import Belief, Change, Evidence, FloatArray, InferenceBackend, IntArray


class MajorityVote(InferenceBackend):
    """Each label's share of the votes, with one more vote spread evenly over the labels."""

    name = "majority-vote"

    def fit(self, evidence: Evidence, rng: np.random.Generator) -> Belief:
        return Belief(self._shares(evidence.votes.task, evidence.votes.label, evidence.n_tasks))

    def rescore(self, belief: Belief, evidence: Evidence, change: Change) -> FloatArray:
        return self._shares(change.position, change.votes.label, len(change.tasks))

    def _shares(self, task: IntArray, label: IntArray, n_tasks: int) -> FloatArray:
        n_labels = len(self.problem.labels)
        counts = np.bincount(task * np.int64(n_labels) + label, minlength=n_tasks * n_labels)
        voters = np.bincount(task, minlength=n_tasks)
        shares: FloatArray = (counts.reshape(-1, n_labels) + 1 / n_labels) / (voters[:, None] + 1)
        return shares
