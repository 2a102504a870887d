"""Verify where the present label is most likely wrong."""

from typing import Literal

import numpy as np

from crowdd.plugin import (
    FloatArray,
    IntArray,
    StrategyOptions,
    VerificationSelector,
    View,
    best_first,
)
from crowdd.strategies.features.entropy import entropy

CELLS_AT_ONCE = 1_000_000  # The rows of the belief are copied, so only this many at a time.


class Uncertainty(VerificationSelector):
    """The tasks of lowest top probability or, as in the verification paper, highest entropy."""

    name = "uncertainty"
    kinds = ("labeling", "concept", "values")

    class Options(StrategyOptions, frozen=True):
        measure: Literal["top", "entropy"] = "top"

    def select(self, view: View, tasks: IntArray, count: int, rng: np.random.Generator) -> IntArray:
        parts = np.array_split(tasks, 1 + view.belief.probabilities.size // CELLS_AT_ONCE)
        scores = np.concatenate([self._scores(view, part) for part in parts])
        return best_first(tasks, scores, count, rng)

    def _scores(self, view: View, tasks: IntArray) -> FloatArray:
        probabilities = view.probabilities(tasks)
        by_entropy = self.options.measure == "entropy"
        return entropy(probabilities) if by_entropy else -probabilities.max(axis=1)
