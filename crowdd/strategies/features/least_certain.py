"""Ask where the label is most likely wrong."""

import numpy as np

from crowdd.plugin import FeatureSelector, IntArray, View, best_first


class LeastCertain(FeatureSelector):
    """Tasks that no one was asked about, then those of lowest top probability."""

    name = "least-certain"

    def select(self, view: View, tasks: IntArray, count: int, rng: np.random.Generator) -> IntArray:
        in_flight = view.in_flight[tasks]
        doubt = 1 - view.probabilities(tasks).max(axis=1)
        untouched = view.evidence.answers_per_task[tasks] + in_flight == 0
        return best_first(tasks, untouched + doubt / (1 + in_flight), count, rng)
