"""Ask about the feature whose true value would most improve the recommendation."""

import time

import numpy as np

from crowdd.plugin import FeatureSelector, FloatArray, IntArray, Strategy, View, best_first
from crowdd.strategies.recommenders.configurations import (
    Solver,
    SolverOptions,
    all_marginals,
    log_consistency,
    setting_gains,
)

QUICK_EVPI = 40  # features up to which a knapsack for each of them is still quick


class NaiveEvpiRanking(Strategy):
    """Ranks features by naive EVPI (Observation 2), for the strategies of any hook."""

    kinds = ("concept",)
    Options = SolverOptions

    def prepare(self) -> None:
        self.solver = Solver(self.concept)
        rows, features = self.concept.constraint_matrix.shape
        self.slow = rows > 1 or (rows == 1 and features > QUICK_EVPI)

    def rank(
        self,
        view: View,
        tasks: IntArray,
        count: int,
        rng: np.random.Generator,
        in_flight: IntArray | int = 0,
    ) -> IntArray:
        """The count best of tasks, their gains shared among the queries in flight."""
        shares = np.broadcast_to(1 / (1 + in_flight), tasks.shape)
        _, gains = self.relative_gains(all_marginals(view), tasks, count, shares)
        return best_first(tasks, gains, count, rng)

    def relative_gains(
        self, marginals: FloatArray, tasks: IntArray, count: int, shares: FloatArray
    ) -> tuple[float, FloatArray]:
        """The present value V of Equation 1, and for each task (EVPI / V - 1) times its share.

        Relative, because V underflows when there are many features. Only the count highest are
        exact: a feature's side needs a search only while its upper bound could be among them.
        """
        deadline = time.monotonic() + self.options.time_limit
        logs = log_consistency(marginals)
        gains = setting_gains(logs)
        best = self.solver.best(gains, deadline, self.cache)
        kept = np.where(best, logs[:, 1], logs[:, 0])
        flipped = np.where(best, logs[:, 0], logs[:, 1])[tasks]
        true, false, either = marginals[tasks].T
        agrees = np.where(best[tasks], true, false)
        differs = np.where(best[tasks], false, true)

        def score(rest: FloatArray, at: int | slice) -> FloatArray:
            """Given the log of how the other features fare with this one flipped, over now."""
            ratio = np.exp(np.minimum(rest, 300))
            gain = differs[at] * ratio + either[at] * np.maximum(ratio - 1, 0)
            chance = agrees[at] + either[at]
            scores: FloatArray = gain / np.maximum(chance, 1e-150)
            return scores * shares[at]

        # With a flip the rest can do no better than if free, nor the whole better than now.
        shortfall = logs.max(axis=1) - kept
        bounds = np.minimum(shortfall.sum() - shortfall[tasks], kept[tasks] - flipped)
        scores = score(bounds, slice(None))
        exact: list[float] = []
        for at in np.argsort(-scores, kind="stable") if len(self.solver.bounds) else ():
            beaten = len(exact) >= count and scores[at] <= sorted(exact)[-count]
            if beaten or time.monotonic() > deadline:
                break
            feature = int(tasks[at])
            other = self.solver.best_with(feature, not best[feature], gains, deadline, self.cache)
            if other is None:
                scores[at] = 0
            else:
                changes = np.where(other, logs[:, 1], logs[:, 0]) - kept
                changes[feature] = 0
                scores[at] = score(changes.sum(), at)
            exact.append(scores[at])
        return float(np.exp(kept.sum())), scores


class NaiveEvpi(NaiveEvpiRanking, FeatureSelector):
    """The features of highest expected value of perfect information, under the constraints."""

    name = "naive-evpi"

    def select(self, view: View, tasks: IntArray, count: int, rng: np.random.Generator) -> IntArray:
        return self.rank(view, tasks, count, rng, view.in_flight[tasks])
