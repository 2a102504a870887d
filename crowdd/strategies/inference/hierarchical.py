"""The default worker model: each worker's confusion matrix is shrunk towards their skill."""

import numpy as np

from crowdd.plugin import Belief, Change, Evidence, FloatArray, InferenceBackend
from crowdd.strategies.inference import linear
from crowdd.strategies.inference.vote_matrix import VoteMatrix, softmax


def _tempered(logits: FloatArray) -> FloatArray:
    return softmax(-1.3 * np.log1p(logits.max(axis=0) - logits))


class Hierarchical(InferenceBackend):
    """Worker confusions shrunk towards each worker's skill, and skills towards the crowd's."""

    name = "hierarchical"
    kinds = ("labeling",)

    def fit(self, evidence: Evidence, rng: np.random.Generator) -> Belief:
        n_labels = len(self.problem.labels)
        table = VoteMatrix(evidence, n_labels)
        posterior = table.tallies()
        posterior /= posterior.sum(axis=0)
        prior = table.clamp(posterior).sum(axis=1) + 10
        bias = np.log(prior / prior.sum())
        own = np.arange(n_labels)[:, None] == table.pair_label
        newcomer = 0.5 + 0.5 / n_labels
        size = 4 + np.minimum(evidence.record_answers, 200)
        right = 4 * newcomer + (size - 4) * evidence.record_accuracy
        for _ in range(15):
            counts = table.per_pair(table.clamp(posterior))
            totals = table.per_worker(counts)
            agreed = table.per_worker((counts * own).sum(axis=0)) + right[table.workers]
            accuracy = agreed / (totals.sum(axis=0) + size[table.workers])
            chance = accuracy[table.pair_worker]
            base = np.where(own, chance, (1 - chance) / (n_labels - 1))
            weights = np.log((counts + 8 * base) / (totals[:, table.pair_worker] + 8))
            logits = table.per_task(weights) + bias[:, None]
            posterior = softmax(logits)
        quality = right / size
        quality[table.workers] = accuracy
        probabilities = table.for_all_tasks(_tempered(logits), _tempered(bias))
        return Belief(probabilities, quality, newcomer, linear.frozen(table, weights, bias))

    def rescore(self, belief: Belief, evidence: Evidence, change: Change) -> FloatArray:
        n_labels = len(self.problem.labels)
        votes = change.votes
        weights, unseen = linear.look_up(belief.arrays, votes, n_labels)
        if len(unseen):
            accuracy = belief.worker_quality[votes.worker[unseen]]
            weights[unseen] = 0
            weights[unseen, votes.label[unseen]] = np.log(
                accuracy * (n_labels - 1) / (1 - accuracy)
            )
        return _tempered(linear.summed(weights, belief.arrays["bias"], change)).T
