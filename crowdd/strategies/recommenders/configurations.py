"""The search for feasible configurations, shared by the recommenders and by EVPI."""

import importlib
import time
from typing import Annotated, Any

import numpy as np
from msgspec import Meta

from crowdd.plugin import (
    BoolArray,
    ConceptModel,
    FloatArray,
    SettingsError,
    StrategyOptions,
    View,
)
from crowdd.strategies.recommenders.knapsack import knapsack

# The features up to which a search takes some milliseconds.
QUICK_KNAPSACK = 300
QUICK_PROGRAM = 12
FEASIBILITY_SECONDS = 10.0
REMEMBERED_SOLUTIONS = 64


class SolverOptions(StrategyOptions, frozen=True):
    """time_limit: the seconds of search in one call, after which the best so far is taken."""

    time_limit: Annotated[float, Meta(gt=0, le=60)] = 2.0


def all_marginals(view: View) -> FloatArray:
    """(features, 3): the belief about every feature."""
    return view.probabilities(np.arange(view.evidence.n_tasks))


def log_consistency(marginals: FloatArray) -> FloatArray:
    """(features, 2): log p- and log p+ of Equation 1, the chance that unset and set are right."""
    consistent = marginals[:, 1::-1] + marginals[:, 2:]
    return np.log(np.minimum(np.maximum(consistent, 1e-300), 1))


def setting_gains(logs: FloatArray) -> FloatArray:
    """(features,): Equation 2's weights. Rounded, so that order of arrival settles no tie."""
    return (logs[:, 1] - logs[:, 0]).round(10)


def satisfaction(view: View, configuration: BoolArray) -> float:
    """The chance of satisfying the concept: exact given a joint belief, or else Equation 1."""
    joint = view.belief.arrays.get("joint")
    if joint is not None:
        right = tuple(slice(0, 3, 2) if is_set else slice(1, 3) for is_set in configuration)
        return min(float(joint[right].sum()), 1.0)
    marginals = all_marginals(view)
    wrong = np.where(configuration, marginals[:, 1], marginals[:, 0])
    return float(np.maximum(1 - wrong, 0).prod())


class Solver:
    """Finds the feasible configuration of highest gain, by the cheapest exact means.

    Making one raises SettingsError if no configuration is feasible.
    """

    def __init__(self, concept: ConceptModel) -> None:
        self.concept = concept
        self.matrix = concept.constraint_matrix
        bounds = concept.constraint_bounds
        # Half of what ConceptModel.feasible allows, so that 0.1 + 0.2 fits a budget of 0.3.
        self.bounds = bounds + 5e-10 * np.maximum(1, np.abs(bounds))
        rows, features = self.matrix.shape
        self.slow = rows > 0 and features > (QUICK_KNAPSACK if rows == 1 else QUICK_PROGRAM)
        if rows > 1:
            # Before any fork, so that no child pays for the import.
            importlib.import_module("crowdd.strategies.recommenders.integer_program")
        self.fallback = self._any_feasible()

    def best(self, gains: FloatArray, deadline: float, cache: dict[str, Any]) -> BoolArray:
        """The optimum or, past the deadline, the best that is known."""
        found = self._search(gains, None, deadline, cache)
        return self.fallback if found is None else found

    def best_with(
        self, feature: int, value: bool, gains: FloatArray, deadline: float, cache: dict[str, Any]
    ) -> BoolArray | None:
        """The best among those that give a feature this value, if one is found."""
        return self._search(gains, (feature, value), deadline, cache)

    def _search(
        self,
        gains: FloatArray,
        forced: tuple[int, bool] | None,
        deadline: float,
        cache: dict[str, Any],
    ) -> BoolArray | None:
        found = gains >= 0
        if forced is not None:
            found[forced[0]] = forced[1]
        violated = self.matrix @ found > self.bounds
        if not violated.any():
            return found
        # The optimum under one row is the optimum under all, if it happens to meet them.
        relaxed = self._under_row(int(violated.argmax()), gains, forced)
        if relaxed is None or len(self.bounds) == 1 or self.concept.feasible(relaxed):
            return relaxed
        return self._under_all_rows(gains, forced, deadline, cache.setdefault("solutions", {}))

    def _under_row(
        self, row: int, gains: FloatArray, forced: tuple[int, bool] | None
    ) -> BoolArray | None:
        weights, bound = self.matrix[row], self.bounds[row]
        if forced is None:
            return knapsack(gains, weights, bound)
        feature, value = forced
        others = weights.copy()
        others[feature] = 0
        found = knapsack(gains, others, bound - value * weights[feature])
        if found is not None:
            found[feature] = value
        return found

    def _under_all_rows(
        self,
        gains: FloatArray,
        forced: tuple[int, bool] | None,
        deadline: float,
        solutions: dict[Any, tuple[BoolArray, FloatArray, float]],
    ) -> BoolArray | None:
        """An earlier optimum stands until the gains have moved against it by its lead."""
        from crowdd.strategies.recommenders.integer_program import solve

        earlier = None
        if forced in solutions:
            earlier, gains_then, lead = solutions[forced]
            against = np.where(earlier, gains_then - gains, gains - gains_then)
            if np.maximum(against, 0).sum() <= lead:
                return earlier
        outcome = solve(self.concept, gains, deadline, forced)
        found, lead = outcome.configuration, -1.0
        if found is None:
            return earlier
        if outcome.proven:
            second = solve(self.concept, gains, deadline, forced, other_than=found)
            if second.configuration is None:
                lead = np.inf if second.proven else 0.0
            else:
                lead = max(float(gains @ found - gains @ second.configuration), 0) * second.proven
        elif earlier is not None and gains @ earlier > gains @ found:
            found = earlier
        solutions.pop(forced, None)
        solutions[forced] = (found, gains, lead)
        if len(solutions) > REMEMBERED_SOLUTIONS:
            del solutions[next(iter(solutions))]
        return found

    def _any_feasible(self) -> BoolArray:
        rows, features = self.matrix.shape
        lightest = self.matrix.sum(axis=0) < 0
        for simple in (np.zeros(features, dtype=bool), lightest):
            if self.concept.feasible(simple):
                return simple
        if rows > 1:
            from crowdd.strategies.recommenders.integer_program import solve

            deadline = time.monotonic() + FEASIBILITY_SECONDS
            outcome = solve(self.concept, np.zeros(features), deadline)
            if outcome.configuration is not None:
                return outcome.configuration
            if not outcome.proven:
                raise SettingsError(
                    "no configuration that meets the constraints was found in "
                    f"{FEASIBILITY_SECONDS:g} seconds; loosen or remove a row"
                )
        raise SettingsError(
            "the constraints are infeasible: no choice of features meets them all; "
            "raise the budget, or loosen or remove a row"
        )
