"""Verify where the present label is most likely wrong."""

from typing import Literal

import numpy as np

from crowdd.plugin import IntArray, StrategyOptions, VerificationSelector, View, best_first
from crowdd.strategies.features.entropy import entropy


class Uncertainty(VerificationSelector):
    """The tasks of lowest top probability or, as in the verification paper, highest entropy."""

    name = "uncertainty"
    kinds = ("labeling", "concept", "values")

    class Options(StrategyOptions, frozen=True):
        measure: Literal["top", "entropy"] = "top"

    def select(self, view: View, tasks: IntArray, count: int, rng: np.random.Generator) -> IntArray:
        probabilities = view.probabilities(tasks)
        by_entropy = self.options.measure == "entropy"
        scores = entropy(probabilities) if by_entropy else -probabilities.max(axis=1)
        return best_first(tasks, scores, count, rng)
