"""Ask the oracle about the features whose true value is worth most."""

import numpy as np

from crowdd.plugin import IntArray, VerificationSelector, View
from crowdd.strategies.features.evpi import NaiveEvpiRanking


class EvpiVerification(NaiveEvpiRanking, VerificationSelector):
    """The features of highest expected value of perfect information, under the constraints."""

    name = "evpi"

    def select(self, view: View, tasks: IntArray, count: int, rng: np.random.Generator) -> IntArray:
        return self.rank(view, tasks, count, rng)
