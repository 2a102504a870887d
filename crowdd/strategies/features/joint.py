"""Choose the feature and the expert together."""

import numpy as np

from crowdd.plugin import FeatureSelector, IntArray, Pick, View, best_first


class Joint(FeatureSelector):
    """The pairs of feature and expert whose answer does most for the recommendation."""

    name = "joint"
    kinds = ("concept",)
    needs = ("types",)

    def select(
        self, view: View, tasks: IntArray, count: int, rng: np.random.Generator
    ) -> list[Pick]:
        marginals = view.probabilities(tasks)
        doubt = np.sqrt(marginals[:, 0] * marginals[:, 1]) / (1 + view.in_flight[tasks])
        return [Pick(int(task)) for task in best_first(tasks, doubt, count, rng)]
