"""The configuration most likely to satisfy the concept, taking features as independent."""

import math
import time

import numpy as np

from crowdd.plugin import Choice, FloatArray, IntArray, Recommender, View
from crowdd.strategies.recommenders.cheapest import DEFAULT_TOLERANCE, CostReducer, Tolerance
from crowdd.strategies.recommenders.configurations import (
    Solver,
    SolverOptions,
    all_marginals,
    log_consistency,
    satisfaction,
    setting_gains,
)


class MapSat(Recommender):
    """The feasible configuration with the highest product of its features' chances of being right.

    Equations 1 to 4. Of configurations that are all but equal in that, it takes the cheapest.
    A free feature that is as likely T as F is set, where the constraints allow.
    """

    name = "mapsat"
    kinds = ("concept",)

    class Options(SolverOptions, frozen=True):
        """tolerance: the share of the highest product that may be given up to spend less."""

        tolerance: Tolerance = DEFAULT_TOLERANCE

    def prepare(self) -> None:
        self.solver = Solver(self.concept)
        self.reducer = CostReducer(self.concept)
        self.slow = self.solver.slow or self.reducer.slow

    def recommend(self, view: View, tasks: IntArray, rng: np.random.Generator) -> Choice:
        deadline = time.monotonic() + self.options.time_limit
        gains = self.gains(view)
        best = self.solver.best(gains, deadline, self.cache)
        configuration = self.reducer.cheapest(best, gains, self.negligible_gain(), deadline)
        return Choice(configuration.astype(np.int64), satisfaction(view, configuration))

    def gains(self, view: View) -> FloatArray:
        """(features,): what setting each feature adds to the objective."""
        return setting_gains(log_consistency(all_marginals(view)))

    def negligible_gain(self) -> float:
        """How much of the objective may be given up to spend less."""
        return -math.log1p(-self.options.tolerance)
