"""The scores that Gaussian evidence on their differences implies."""

from typing import NamedTuple

import numpy as np

from crowdd.plugin import FloatArray, IntArray
from crowdd.strategies.lazy import LinearOperator, cg, coo_array

MOST_DENSE = 150  # Up to so many items the covariance is exact. Its cost grows with their cube.
_GRADIENT_STEPS = 8  # For each solve, which starts from the last one's result.


class Scores(NamedTuple):
    mean: FloatArray  # (items,)
    variance: FloatArray  # (items,)
    gap_variance: FloatArray  # (pairs,): that of the first item's score less the second's.
    covariance: FloatArray | None  # (items, items), if they are few.
    fit_gain: float  # Twice the log likelihood that these scores gain over equal ones.


class Graph:
    """Items, and the distinct pairs of them that were compared."""

    def __init__(self, n_items: int, first: IntArray, second: IntArray) -> None:
        self.n_items, self.first, self.second = n_items, first, second
        self._mean = np.zeros(n_items)
        self._to_first = self._to_second = np.zeros(len(first))

    def solve(self, precision: FloatArray, pull: FloatArray, prior_variance: float) -> Scores:
        """Each pair adds pull * gap - precision * gap**2 / 2 to the log density of the scores."""
        pulls = self._at_items(pull, -pull)
        diagonal = self._at_items(precision, precision) + 1 / prior_variance
        if self.n_items <= MOST_DENSE:
            return self._exactly(precision, diagonal, pulls)
        self._mean = self._conjugate_gradients(precision, diagonal, pulls)
        variances = self._variances(precision, prior_variance)
        return Scores(self._mean, *variances, None, float(self._mean @ pulls))

    def _exactly(self, precision: FloatArray, diagonal: FloatArray, pulls: FloatArray) -> Scores:
        first, second, matrix = self.first, self.second, np.diag(diagonal)
        matrix[first, second] = matrix[second, first] = -precision
        covariance = np.linalg.inv(matrix).astype(np.float64, copy=False)
        variance = covariance.diagonal()
        gaps = variance[first] + variance[second] - 2 * covariance[first, second]
        mean = covariance @ pulls
        return Scores(mean, variance, gaps, covariance, float(mean @ pulls))

    def _conjugate_gradients(
        self, precision: FloatArray, diagonal: FloatArray, pulls: FloatArray
    ) -> FloatArray:
        shape = (self.n_items, self.n_items)
        upper = coo_array((precision, (self.first, self.second)), shape)
        lower = upper.T
        system = LinearOperator(shape, lambda x: diagonal * x - upper @ x - lower @ x, dtype=float)
        scaling = LinearOperator(shape, lambda x: x / diagonal, dtype=float)
        mean: FloatArray = cg(system, pulls, self._mean, maxiter=_GRADIENT_STEPS, M=scaling)[0]
        return mean

    def _variances(
        self, precision: FloatArray, prior_variance: float
    ) -> tuple[FloatArray, FloatArray]:
        """Two more rounds of Gaussian belief propagation, which is exact on a tree."""
        for _ in range(2):
            known = self._at_items(self._to_first, self._to_second) + 1 / prior_variance
            of_first = 1 / (known[self.first] - self._to_first)
            of_second = 1 / (known[self.second] - self._to_second)
            self._to_first = precision / (1 + precision * of_second)
            self._to_second = precision / (1 + precision * of_first)
        known = self._at_items(self._to_first, self._to_second) + 1 / prior_variance
        return 1 / known, 1 / (precision + 1 / (of_first + of_second))

    def _at_items(self, at_first: FloatArray, at_second: FloatArray) -> FloatArray:
        size = self.n_items
        sums = np.bincount(self.first, at_first, size) + np.bincount(self.second, at_second, size)
        return sums.astype(np.float64, copy=False)
