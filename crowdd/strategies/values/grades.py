"""Votes that are grades, and the results that follow from each grade's probability."""

from typing import Any

import numpy as np

from crowdd.plugin import Change, Estimates, Evidence, FloatArray, IntArray
from crowdd.strategies.values.sums import numbers_at, total


def grades_at(evidence: Evidence, places: IntArray) -> IntArray:
    return numbers_at(evidence, places).astype(np.int64)


def tallied(change: Change, grades: IntArray, n_grades: int, weights: FloatArray) -> FloatArray:
    """(changed tasks, grades)"""
    cells = change.position.astype(np.int64) * n_grades + grades
    return total(cells, weights, len(change.tasks) * n_grades).reshape(-1, n_grades)


def grade_estimates(
    kind: Any, chances: FloatArray, means: FloatArray | None = None, grades: IntArray | None = None
) -> Estimates:
    """From (tasks, grades) chances. Unless it is given, the grade is the one most likely right."""
    distances = np.abs(kind.scale - kind.scale[:, None]) / kind.unit
    right = chances @ (distances <= kind.tolerance * (1 + 1e-9))
    losses = chances @ distances
    if grades is None:
        # Where a wide tolerance makes several about as safe, the nearest to the truth is best.
        is_safe = right >= right.max(axis=1, keepdims=True) - (0.05 if kind.is_lenient else 1e-9)
        grades = np.where(is_safe, losses, np.inf).argmin(axis=1)
    means = chances @ kind.scale if means is None else means
    digits = 4 - min(int(np.floor(np.log10(np.ptp(kind.scale)))), 0)
    details = [
        {"mean": mean, "probabilities": dict(zip(kind.labels, row, strict=True))}
        for mean, row in zip(means.round(digits).tolist(), chances.round(4).tolist(), strict=True)
    ]
    chosen = np.arange(len(chances)), grades
    return Estimates(grades.tolist(), right[chosen].clip(0, 1), losses[chosen], details)
