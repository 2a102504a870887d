"""Equation 10 on the joint posterior."""

import numpy as np

from crowdd.plugin import FeatureSelector, FloatArray, IntArray, View, best_first
from crowdd.strategies.recommenders.joint_optimum import OverAllConfigurations, satisfied


class ExactEvpi(OverAllConfigurations, FeatureSelector):
    """The features of highest expected value of perfect information, under exact inference."""

    name = "exact-evpi"

    def select(self, view: View, tasks: IntArray, count: int, rng: np.random.Generator) -> IntArray:
        joint = view.belief.arrays["joint"]
        present = (satisfied(joint) * self.feasible).max()
        gains = np.array([self.value(joint, int(task)) for task in tasks]) - present
        return best_first(tasks, gains / (1 + view.in_flight[tasks]), count, rng)

    def value(self, joint: FloatArray, feature: int) -> float:
        """The expected chance of satisfying the concept, were this feature's value revealed."""
        true, false, either = np.moveaxis(satisfied(joint, apart_from=feature), feature, 0)
        may_set, may_unset = np.moveaxis(self.feasible, feature, 0)
        sides = (true * may_set, false * may_unset, either * (may_set | may_unset))
        return float(sum(side.max() for side in sides))
