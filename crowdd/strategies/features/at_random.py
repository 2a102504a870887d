"""Ask about any task."""

import numpy as np

from crowdd.plugin import FeatureSelector, IntArray, View


class RandomFeatures(FeatureSelector):
    """Tasks drawn at random: a baseline."""

    name = "random"
    kinds = ("labeling", "concept", "values")

    def select(self, view: View, tasks: IntArray, count: int, rng: np.random.Generator) -> IntArray:
        return rng.choice(tasks, min(count, len(tasks)), replace=False)
