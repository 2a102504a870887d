"""Spend a tight budget on the tasks that matter most."""

import numpy as np
from msgspec import field

from crowdd.plugin import FeatureSelector, IntArray, StrategyOptions, View, best_first

from .amounts import Amount


class Priority(FeatureSelector):
    """The tasks of highest weight times chance of error, with weights by the start of the name."""

    name = "priority"

    class Options(StrategyOptions, frozen=True):
        weights: dict[str, Amount] = field(default_factory=dict)

    def select(self, view: View, tasks: IntArray, count: int, rng: np.random.Generator) -> IntArray:
        weights = np.array(
            [self._weight(view.evidence.task_names[task]) for task in tasks.tolist()]
        )
        doubt = 1 - view.probabilities(tasks).max(axis=1)
        return best_first(tasks, weights * doubt / (1 + view.in_flight[tasks]), count, rng)

    def _weight(self, task: str) -> float:
        weights: dict[str, float] = self.options.weights
        matching = [prefix for prefix in weights if task.startswith(prefix)]
        return weights[max(matching, key=len)] if matching else 1.0
