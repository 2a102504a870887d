"""Ask where the belief is most spread out."""

import numpy as np

from crowdd.plugin import FeatureSelector, FloatArray, IntArray, View, best_first


def entropy(probabilities: FloatArray) -> FloatArray:
    """The entropy of each row of a (tasks, labels) array, in nats."""
    if probabilities.shape[1] == 1:
        # An estimate is right or it is not. Below even odds it could hardly be less certain.
        right = np.maximum(probabilities, 0.5)
        probabilities = np.hstack([right, 1 - right])
    logs = np.log(np.maximum(probabilities, 1e-300))
    nats: FloatArray = -np.einsum("tl,tl->t", probabilities, logs)
    return nats


class Entropy(FeatureSelector):
    """The tasks of highest entropy, shared out among the queries that are already in flight."""

    name = "entropy"
    kinds = ("labeling", "concept", "values")

    def select(self, view: View, tasks: IntArray, count: int, rng: np.random.Generator) -> IntArray:
        scores = entropy(view.probabilities(tasks)) / (1 + view.in_flight[tasks])
        return best_first(tasks, scores, count, rng)


class MaxEnt(Entropy):
    """Entropy, under the name that the concept learning paper gives it."""

    name = "maxent"
