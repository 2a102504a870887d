"""The true optimum, by trying every configuration against the joint posterior."""

from functools import cached_property

import numpy as np

from crowdd.plugin import (
    BoolArray,
    Choice,
    FloatArray,
    IntArray,
    Recommender,
    Strategy,
    StrategyOptions,
    View,
)
from crowdd.strategies.recommenders.cheapest import DEFAULT_TOLERANCE, Tolerance, cost_ceiling
from crowdd.strategies.recommenders.configurations import Solver

QUICK_FEATURES = 10


class OverAllConfigurations(Strategy):
    """A strategy that needs the joint posterior. Along each axis, set comes before unset."""

    kinds = ("concept",)
    needs = ("joint",)

    def prepare(self) -> None:
        Solver(self.concept)  # refuses infeasible constraints
        self.slow = len(self.concept.feature_prior) > QUICK_FEATURES

    @cached_property
    def feasible(self) -> BoolArray:
        """An axis of 2 for each feature: whether that configuration meets the constraints."""
        shape = (2,) * len(self.concept.feature_prior)
        configurations = 1 - np.indices(shape).reshape(len(shape), -1).T
        return np.reshape([self.concept.feasible(each) for each in configurations], shape)


def satisfied(joint: FloatArray, apart_from: int | None = None) -> FloatArray:
    """Turn each axis of T, F, DC into one of set, unset, holding the chance of being right."""
    for axis in range(joint.ndim):
        if axis != apart_from:
            before = (slice(None),) * axis
            joint = joint[(*before, slice(2))] + joint[(*before, slice(2, 3))]
    return joint


class JointOptimum(OverAllConfigurations, Recommender):
    """The feasible configuration most likely to satisfy the concept, under exact inference.

    Of configurations that are all but equally likely to, it takes the cheapest.
    """

    name = "joint-optimum"

    class Options(StrategyOptions, frozen=True):
        """tolerance: the share of the best chance that may be given up to spend less."""

        tolerance: Tolerance = DEFAULT_TOLERANCE

    @cached_property
    def costs(self) -> FloatArray:
        """An axis of 2 for each feature: what that configuration costs."""
        total = np.zeros(())
        for cost in self.concept.costs:
            total = np.add.outer(total, [cost, 0.0])
        return total

    def recommend(self, view: View, tasks: IntArray, rng: np.random.Generator) -> Choice:
        chances = np.where(self.feasible, satisfied(view.belief.arrays["joint"]), -1)
        good_enough = chances >= chances.max() * (1 - self.options.tolerance - 1e-10)
        cheapest = self.costs <= cost_ceiling(self.costs[good_enough].min())
        chances = np.where(cheapest, chances, -1)
        best = np.unravel_index((chances >= chances.max() * (1 - 1e-10)).argmax(), chances.shape)
        return Choice(1 - np.array(best), min(float(chances[best]), 1.0))
