"""Of the configurations that are all but as good as the best one, the cheapest."""

import importlib
from dataclasses import replace
from typing import Annotated

import numpy as np
from msgspec import Meta

from crowdd.plugin import BoolArray, ConceptModel, FloatArray
from crowdd.strategies.recommenders.configurations import QUICK_KNAPSACK, QUICK_PROGRAM
from crowdd.strategies.recommenders.knapsack import knapsack

ROUNDING = 1e-9
# The share of the best chance of satisfying the concept that may be given up to spend less.
Tolerance = Annotated[float, Meta(ge=0, lt=1)]
DEFAULT_TOLERANCE = 0.001


def cost_ceiling(cost: float) -> float:
    """The highest cost that differs from this one only by rounding."""
    return cost + 1e-12 * abs(cost)


class CostReducer:
    """Gives up a little gain where that lowers the cost, and keeps the constraints."""

    def __init__(self, concept: ConceptModel) -> None:
        self.concept = concept
        features = len(concept.costs)
        # Spending less cannot break a budget, so only other rows can call for an integer program.
        other_rows = (concept.constraint_matrix != concept.costs).any()
        most = QUICK_PROGRAM if other_rows else QUICK_KNAPSACK
        self.slow = bool(concept.costs.any()) and features > most
        if other_rows and concept.costs.any():
            # Before any fork, so that no child pays for the import.
            importlib.import_module("crowdd.strategies.recommenders.integer_program")

    def cheapest(
        self, best: BoolArray, gains: FloatArray, loss: float, deadline: float
    ) -> BoolArray:
        """The least cost within loss of the gain of best, and at that cost the highest gain."""
        costs = self.concept.costs
        if not costs.any():
            return best
        floor = float(gains @ best) - loss - ROUNDING
        cheap = self._optimum(-costs, -gains, -floor, best, deadline)
        ceiling = cost_ceiling(float(costs @ cheap))
        if ceiling >= costs @ best:
            return best
        return self._optimum(gains, costs, ceiling, cheap, deadline)

    def _optimum(
        self,
        values: FloatArray,
        weights: FloatArray,
        bound: float,
        known: BoolArray,
        deadline: float,
    ) -> BoolArray:
        """The feasible x of highest values @ x with weights @ x <= bound; known is one such x."""
        found = knapsack(values, weights, bound)
        if found is not None and not self.concept.feasible(found):
            if values @ found <= values @ known:
                return known
            from crowdd.strategies.recommenders.integer_program import solve

            narrowed = replace(
                self.concept,
                constraint_matrix=np.vstack([self.concept.constraint_matrix, weights]),
                constraint_bounds=np.append(self.concept.constraint_bounds, bound),
            )
            found = solve(narrowed, values, deadline).configuration
        return known if found is None or values @ found < values @ known else found
