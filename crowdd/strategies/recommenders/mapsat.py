"""The configuration most likely to satisfy the concept, taking features as independent."""

import time

import numpy as np

from crowdd.plugin import Choice, FloatArray, IntArray, Recommender, View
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

    Equations 1 to 4. A feature that is as likely T as F is set, where the constraints allow.
    """

    name = "mapsat"
    kinds = ("concept",)
    Options = SolverOptions

    def prepare(self) -> None:
        self.solver = Solver(self.concept)
        self.slow = self.solver.slow

    def recommend(self, view: View, tasks: IntArray, rng: np.random.Generator) -> Choice:
        deadline = time.monotonic() + self.options.time_limit
        configuration = self.solver.best(self.gains(view), deadline, self.cache)
        return Choice(configuration.astype(np.int64), satisfaction(view, configuration))

    def gains(self, view: View) -> FloatArray:
        """(features,): what setting each feature adds to the objective."""
        return setting_gains(log_consistency(all_marginals(view)))
