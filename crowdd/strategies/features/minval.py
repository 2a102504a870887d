"""Ask about the feature that the recommendation is most likely to get wrong."""

import numpy as np

from crowdd.plugin import FeatureSelector, FloatArray, IntArray, View, best_first


def chance_of_error(marginals: FloatArray) -> FloatArray:
    """(features,): 1 - max(p+, p-), which is the smaller of P(T) and P(F)."""
    return np.minimum(marginals[:, 0], marginals[:, 1])


class MinVal(FeatureSelector):
    """The features whose best guess is least likely to be right, constraints aside."""

    name = "minval"
    kinds = ("concept",)

    def select(self, view: View, tasks: IntArray, count: int, rng: np.random.Generator) -> IntArray:
        scores = chance_of_error(view.probabilities(tasks)) / (1 + view.in_flight[tasks])
        return best_first(tasks, scores, count, rng)
