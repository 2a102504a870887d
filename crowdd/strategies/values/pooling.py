"""Combine the numbers given for each task, by their workers' precision and without outliers."""

from typing import NamedTuple

import numpy as np

from crowdd.plugin import FloatArray, IntArray
from crowdd.strategies.values.sums import total

# An answer begins to lose its weight so many standard deviations out, and then has none.
DOUBTED, IGNORED = 3.0, 6.0
MOST_HARDNESS = 4  # On a hard task those limits are up to so many times as wide.


class Answers(NamedTuple):
    task: IntArray
    worker: IntArray
    point: FloatArray
    n_tasks: int


class Workers(NamedTuple):
    """(workers + 1,) each. The last entry is a newcomer's."""

    offset: FloatArray
    slope: FloatArray
    variance: FloatArray


class Pooled(NamedTuple):
    """What the answers say with no prior. The first four are over the answers."""

    kept: FloatArray  # from 0 for an outlier to 1
    weight: FloatArray  # the precision that it adds
    full: FloatArray  # the precision that it would add if it were no outlier
    implied: FloatArray  # the truth, if it had no noise
    precision: FloatArray
    mean: FloatArray


def pooled(answers: Answers, workers: Workers) -> Pooled:
    """Outliers are judged from the weighted median, which no single wild answer can move."""
    task, n_tasks = answers.task, answers.n_tasks
    worker = np.minimum(answers.worker, len(workers.slope) - 1)
    slope = workers.slope[worker]
    slope = np.where(np.abs(slope) < 1e-3, 1e-3, slope)
    implied = (answers.point - workers.offset[worker]) / slope
    full = slope**2 / workers.variance[worker]
    order, spread = np.lexsort((implied, task)), total(task, full, n_tasks)
    spread = np.sqrt(1 / full + 1 / spread[task])

    def kept_around_median(say: FloatArray) -> FloatArray:
        centre = weighted_medians(task, implied, say, order, n_tasks)
        scores = np.abs(implied - centre[task]) / spread
        # Where many answers are somewhat far apart the task is hard, and none is an outlier.
        near = scores < MOST_HARDNESS * DOUBTED
        usual = total(task, scores.clip(max=IGNORED) * near, n_tasks) / (
            total(task, near, n_tasks) + 1e-9
        )
        scores /= np.maximum(usual, 1)[task]
        kept: FloatArray = ((IGNORED - scores) / (IGNORED - DOUBTED)).clip(0, 1) ** 2
        return kept

    kept = kept_around_median(np.sqrt(full) * plausibility(implied))
    if (kept < 1).any():
        # A number that is unlike all others still stands if more answers are near it.
        by_number = kept_around_median(np.sqrt(full))
        kept = np.where(total(task, by_number - kept, n_tasks)[task] > 0.5, by_number, kept)
    weight = kept * full
    precision = total(task, weight, n_tasks)
    mean = total(task, weight * implied, n_tasks) / np.maximum(precision, 1e-100)
    return Pooled(kept, weight, full, implied, precision, mean)


def plausibility(points: FloatArray) -> FloatArray:
    """Of two answers that cannot both be near, a slipped digit is the one far from all others."""
    return 1 / (1 + (points / 3) ** 2)


def weighted_medians(
    task: IntArray, points: FloatArray, weights: FloatArray, order: IntArray, n_tasks: int
) -> FloatArray:
    """order sorts by task, and then by point."""
    totals = total(task, weights, n_tasks)
    shares = (weights / totals[task])[order].cumsum()
    halfway = np.cumsum(totals > 0) - 0.5 - 1e-7
    return np.append(points[order], 0.0)[np.where(totals > 0, shares.searchsorted(halfway), -1)]
