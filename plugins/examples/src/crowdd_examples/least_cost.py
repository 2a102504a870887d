"""Choose labels where some mistakes cost more than others."""

import numpy as np
from msgspec import field

from crowdd.plugin import Choice, IntArray, Recommender, SettingsError, StrategyOptions, View

from .amounts import Amount


class LeastCost(Recommender):
    """The label of least expected cost, given what it costs to miss each true label."""

    name = "least-cost"
    kinds = ("labeling",)

    class Options(StrategyOptions, frozen=True):
        miss_costs: dict[str, Amount] = field(default_factory=dict)

    def prepare(self) -> None:
        labels, costs = self.problem.labels, self.options.miss_costs
        for label in costs:
            if label not in labels:
                raise SettingsError(f"miss_costs names {label!r}, which is not among the labels")
        self.miss_costs = np.array([costs.get(label, 1.0) for label in labels])

    def recommend(self, view: View, tasks: IntArray, rng: np.random.Generator) -> Choice:
        # Choosing a label spares its own expected cost, and incurs those of all the others.
        return Choice((view.probabilities(tasks) * self.miss_costs).argmax(axis=1))
