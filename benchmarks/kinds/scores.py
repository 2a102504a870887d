"""Figures that several kinds share. Only the tasks of the truth count."""

from collections.abc import Callable

import numpy as np

from benchmarks.kinds.sets import Values


def micro_f1(truth: Values, found: Values, matches: Callable[[list, list], int]) -> float:
    """matches(true list, found list) counts the hits of one task."""
    pairs = [(true, found.get(task, [])) for task, true in truth.items()]
    listed = sum(len(true) + len(ours) for true, ours in pairs)
    return 2 * sum(matches(*pair) for pair in pairs) / listed if listed else 1.0


def rmse(truth: Values, found: Values) -> float:
    errors = np.array([found[task] - true for task, true in truth.items()])
    return float(np.sqrt(np.mean(errors**2)))


def calibration_error(confidence: np.ndarray, right: np.ndarray) -> float:
    """The expected calibration error, over 10 equal bins."""
    bins = np.minimum(confidence * 10, 9).astype(int)
    return float(np.abs(np.bincount(bins, confidence - right)).sum() / len(right))
