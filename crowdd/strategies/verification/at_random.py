"""Verify any task."""

import numpy as np

from crowdd.plugin import IntArray, VerificationSelector, View


class RandomVerification(VerificationSelector):
    """Tasks drawn at random: a baseline. These do not count as an audit."""

    name = "random"
    kinds = ("labeling", "concept", "values")

    def select(self, view: View, tasks: IntArray, count: int, rng: np.random.Generator) -> IntArray:
        return rng.choice(tasks, min(count, len(tasks)), replace=False)
