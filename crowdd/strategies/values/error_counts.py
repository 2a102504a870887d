"""The chance that an estimate with many parts has few enough wrong ones."""

import numpy as np

from crowdd.plugin import FloatArray, IntArray
from crowdd.strategies.lazy import betainc
from crowdd.strategies.values.sums import total

# Three points stand for a normal distribution (Gauss-Hermite).
_POINTS, _WEIGHTS = np.array([-1, 0, 1]) * 3**0.5, np.array([1, 4, 1]) / 6


def chance_of_at_most(
    allowed: FloatArray,
    task: IntArray,
    chance: FloatArray,
    expected_more: FloatArray,
    spread: float,
) -> FloatArray:
    """(..., tasks): the chance of no more errors than allowed, which has that shape.

    task and chance list the errors that may have been made. expected_more is the mean number of
    others, of which each is unlikely. The count is taken as a binomial of that mean and variance.
    A task may be harder or easier than its answers show, and then all its parts are: spread is the
    standard deviation of the log of that factor on their odds.
    """
    n_tasks, found = len(expected_more), np.zeros(allowed.shape)
    allowed = np.floor(allowed + 1e-9)
    factors = np.exp(spread * _POINTS)
    for factor, weight in zip(factors / (factors @ _WEIGHTS) ** 0.5, _WEIGHTS, strict=True):
        moved = factor * chance / (1 + (factor - 1) * chance)
        mean = total(task, moved, n_tasks) + factor * expected_more + 1e-9
        each = (total(task, moved**2, n_tasks) / mean).clip(1e-6, 1 - 1e-6)
        spare = mean / each - allowed
        tail = betainc(np.maximum(spare, 1e-9), allowed + 1, 1 - each)
        found += weight * np.where(spare > 0, tail, 1.0)
    return found.clip(0, 1)
