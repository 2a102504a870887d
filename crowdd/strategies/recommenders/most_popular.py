"""The paper's baseline: count the answers."""

import numpy as np

from crowdd.plugin import FloatArray, View
from crowdd.strategies.recommenders.configurations import SolverOptions
from crowdd.strategies.recommenders.mapsat import MapSat


class MostPopular(MapSat):
    """Sets a feature that has at least as many T answers as F answers: a baseline.

    Under constraints, it takes the feasible configuration that agrees with the most answers.
    Of those that agree with equally many, it takes the cheapest.
    """

    name = "most-popular"
    Options = SolverOptions  # type: ignore[assignment]

    def negligible_gain(self) -> float:
        return 0.0

    def gains(self, view: View) -> FloatArray:
        votes, verified = view.evidence.votes, view.evidence.verified
        sign = np.array([1.0, -1.0, 0.0])
        margins = np.bincount(votes.task, sign[votes.label], len(verified))
        return np.where(verified >= 0, sign[verified] * (len(votes) + 1), margins)
